#pragma once

#include "kernels/state/waiting_resource.h"

namespace graphmill::kernels {

// Adds up the gradients that workers compute for one variable at one step, for whoever waits to apply them.
// Thread-safe, and no call blocks. A take that is cancelled leaves the gradients for the next.
class Accumulator final : public WaitingResource {
 public:
  static constexpr char kKind[] = "gradient accumulator";

  struct Options {
    DType dtype;
    Shape shape;  // What is known of the variable's.
    bool sparse;
    bool mean;
  };

  // A dense gradient is only values. A sparse one is rows of them, and the index in the variable of each.
  struct Gradient {
    Tensor values;
    Tensor indices;
    Tensor dense_shape;  // Undefined if it is not known.
  };

  Accumulator(ResourceName name, Options options) : WaitingResource(std::move(name)), options_(std::move(options)) {}

  const Options& options() const { return options_; }
  int64_t count() const;

  void SetStep(int64_t step);

  // Drops a gradient that was computed before the current step. It must have the dtype and the form of the options.
  Status Apply(int64_t step, Gradient gradient);

  // Waits until `count` gradients have been applied, takes all that have, and moves on to the next step. The outputs
  // are their sum or mean: values, or if sparse indices, values and dense shape. Takes `done` with it.
  void Take(int64_t count, Cancellation& cancellation, Completion& done);

  // Cancels every take, and goes back to step 0 with no gradients.
  void Clear() override;

 private:
  bool Serve() override;

  // These need the lock.
  Status CheckDense(const Gradient& gradient) const;
  Status CheckSparse(const Gradient& gradient) const;
  void AddRows(const Gradient& gradient);

  const Options options_;
  int64_t step_ = 0;
  int64_t count_ = 0;
  // While the count is not 0:
  Tensor sum_;
  Tensor indices_;
  Tensor row_counts_;  // How many gradients have each row of a sparse sum.
  Line takes_;
};

}  // namespace graphmill::kernels
