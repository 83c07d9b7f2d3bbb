#pragma once

#include <string>
#include <vector>

#include "client/gradients.h"
#include "client/ops/index.h"

// Ops on variables, beyond Variable's own, and queues. One that only changes something gives that it has run.

namespace graphmill {

// `rows` has a row for each index, or is a scalar.
Value ScatterUpdate(const Variable& variable, const Operand& indices, const Operand& rows);
Value ScatterAdd(const Variable& variable, const Operand& indices, const Operand& rows);
Value ScatterSub(const Variable& variable, const Operand& indices, const Operand& rows);
Value ScatterMul(const Variable& variable, const Operand& indices, const Operand& rows);
Value ScatterDiv(const Variable& variable, const Operand& indices, const Operand& rows);
Value ScatterMin(const Variable& variable, const Operand& indices, const Operand& rows);
Value ScatterMax(const Variable& variable, const Operand& indices, const Operand& rows);
// `positions` are as for GatherNd(), and `updates` has the shape that it would give.
Value ScatterNdUpdate(const Variable& variable, const Operand& positions, const Operand& updates);
Value ScatterNdAdd(const Variable& variable, const Operand& positions, const Operand& updates);
Value ScatterNdSub(const Variable& variable, const Operand& positions, const Operand& updates);
Value AssignSlice(const Variable& variable, const Index& index, const Operand& value);

// Reads those positions alone.
Value GatherNd(const Variable& variable, const Operand& positions);

// Adds one to an integer scalar and gives what it was, or fails with OUT_OF_RANGE if it has reached `limit`.
Value CountUpTo(const Variable& counter, int64_t limit, Location where = Location());

// One step of an optimizer, in place and under the variables' locks. The variables have one shape and dtype. The first
// three touch only the rows that a sparse gradient has.
Value ApplyGradientDescent(const Variable& variable, const Gradient& gradient, const Operand& rate);

struct MomentumOptions {
  Operand momentum = 0.9;
  bool nesterov = false;
};
Value ApplyMomentum(const Variable& variable, const Variable& velocity, const Gradient& gradient, const Operand& rate,
                    const MomentumOptions& options = {});

// `squares` sums those of the gradients so far, and must start above zero.
Value ApplyAdagrad(const Variable& variable, const Variable& squares, const Gradient& gradient, const Operand& rate);

struct AdamOptions {
  Operand beta1 = 0.9;
  Operand beta2 = 0.999;
  Operand epsilon = 1e-8;
  bool nesterov = false;
};
// `step` counts from 1.
Value ApplyAdam(const Variable& variable, const Variable& mean, const Variable& mean_square, const Gradient& gradient,
                const Operand& rate, const Operand& step, const AdamOptions& options = {});

struct QueueOptions {
  std::vector<Shape> shapes = {};  // Of the components. Needed to dequeue several elements at once.
  int64_t capacity = -1;           // Unbounded.
  std::string shared_name = {};    // Sessions on one cluster share the queues of one name.
};

// A queue that outlives steps, whose elements each have one component for each dtype. Copies are the same queue, and
// an eager one lasts as long as the process. Ops wait for room or for elements; on a closed queue that has too few,
// they fail with OUT_OF_RANGE.
class FifoQueue {
 public:
  explicit FifoQueue(std::vector<DType> dtypes, QueueOptions options = {}, Location where = Location());

  const Value& handle() const { return handle_; }

  Value Enqueue(const Operands& components, Location where = Location()) const;
  Values Dequeue(Location where = Location()) const;

  // Here each component has a row for each element.
  Value EnqueueMany(const Operands& components, Location where = Location()) const;
  Values DequeueMany(const Operand& count) const;
  Values DequeueUpTo(const Operand& count) const;  // Settles for fewer once the queue is closed.

  Value Size(Location where = Location()) const;
  Value Close(bool cancel_pending_enqueues = false, Location where = Location()) const;

 private:
  Value Put(std::string_view op, const Operands& components, Location where) const;
  Values Take(std::string_view op, const Operands& inputs, const Shape& leading, Location where) const;

  std::vector<DType> dtypes_;
  std::vector<Shape> shapes_;
  Value handle_;
};

}  // namespace graphmill
