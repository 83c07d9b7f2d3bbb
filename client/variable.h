#pragma once

#include <string>

#include "client/operand.h"

namespace graphmill {

namespace internal {
struct VariableData;
}  // namespace internal

struct VariableOptions {
  // Sessions on one cluster share the variables of one name, unless they are isolated.
  std::string name = "Variable";
  bool trainable = true;
  // If false, an assignment may change the shape, and so nothing is known of it while building.
  bool validate_shape = true;
};

// A tensor that outlives steps, and that an op reads when given the variable. Copies are the same variable.
//
// Updates take the variable's lock, so concurrent ones are never lost and a read is never torn. In eager mode and
// inside a function, loop or branch, ops on a variable run in the order in which they are written. At the top of a
// graph, only inputs and ControlDependencies order them.
class Variable : public operators::Enabled {
 public:
  // In a graph it has no value until initializer() has run. One that is made inside a function belongs to the graph
  // around it. `initial` may read other variables, and then gets their initial values.
  explicit Variable(const Operand& initial, const VariableOptions& options = {});

  const std::string& name() const { return name_; }
  const std::string& node_name() const { return name_; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  bool trainable() const { return trainable_; }

  // What gradients are taken with respect to, and what ops such as ResourceApplyAdam take.
  const Value& handle() const { return handle_; }
  const Value& initializer() const { return initializer_; }

  Value Read(Location where = Location()) const;
  Value ToValue(Location where) const { return Read(where); }
  Value IsInitialized(Location where = Location()) const;

  // Rows by index, without reading the rest. The gradient is sparse.
  Value Gather(const Operand& indices) const;

  // These give the value afterwards.
  Value Assign(const Operand& value) const { return Update("AssignVariableOp", value); }
  Value AssignAdd(const Operand& change) const { return Update("AssignAddVariableOp", change); }
  Value AssignSub(const Operand& change) const { return Update("AssignSubVariableOp", change); }

 private:
  friend class Graph;
  explicit Variable(const internal::VariableData& data);

  Value Update(std::string_view op, const Operand& operand) const;

  std::string name_;
  DType dtype_;
  Shape shape_;
  bool trainable_;
  Value handle_;
  Value initializer_;
};

}  // namespace graphmill
