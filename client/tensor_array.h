#pragma once

#include <memory>
#include <string>

#include "client/op.h"
#include "client/structure.h"

namespace graphmill {

struct TensorArrayOptions {
  std::string name = "TensorArray";
  // Whether a write past the end makes it grow.
  bool dynamic_size = false;
  // Whether a read frees the element, which can then not be read again.
  bool clear_after_read = true;
  // Whether all elements have one shape. Each write then tells more of it, and one that does not fit throws.
  bool infer_shape = true;
  // Where this is fully known, an element that was never written reads as zeros.
  Shape element_shape = Shape::UnknownRank();
  // Whether the array lives with the first value that is written to it, rather than on the device where it is made.
  bool colocate_with_first_write = true;
};

// A row of tensors, each written once, that stays on one device and lasts for one step.
//
// A write changes the array itself, and gives a TensorArray that stands for it after that write. In a graph, this is
// all that orders its ops, and a write whose result is not used does not run. Copies are the same array, and one thread
// at a time may write to them.
//
//   auto squares = TensorArray(float32, 2).Write(0, x * x).Write(1, y * y);
//   Value both = squares.Stack();
class TensorArray {
 public:
  TensorArray(DType dtype, const Operand& size, const TensorArrayOptions& options = {});

  DType dtype() const;
  const Shape& element_shape() const;    // All that is known so far.
  const std::string& node_name() const;  // Of the node that makes it.

  // What the TensorArray ops take. To run the flow is to run the writes.
  const Value& handle() const { return handle_; }
  const Value& flow() const { return flow_; }

  [[nodiscard]] TensorArray Write(const Operand& index, const Operand& value) const;
  // Writes rows[i] at i, or at indices[i].
  [[nodiscard]] TensorArray Unstack(const Operand& rows) const;
  [[nodiscard]] TensorArray Scatter(const Operand& indices, const Operand& rows) const;
  // Writes the first lengths[0] rows at 0, the next lengths[1] at 1, and so on.
  [[nodiscard]] TensorArray Split(const Operand& rows, const Operand& lengths) const;

  // Each undoes one of the above.
  Value Read(const Operand& index) const;
  Value Stack(Location where = Location()) const;
  Value Gather(const Operand& indices) const;
  Value Concat(Location where = Location()) const;

  Value Size(Location where = Location()) const;

  // Frees the elements. Gives that this has run.
  Value Close(Location where = Location()) const;

  // The same array, once the current ControlDependencies have run.
  [[nodiscard]] TensorArray Identity(Location where = Location()) const;

  // The array of this one's gradients, of which there is one for each `source`. Writes to the same index add up.
  TensorArray Grad(const std::string& source, Location where = Location()) const;

  // See structure.h. A Function is recorded anew for each array.
  void Flatten(Operands& parts) const;
  TensorArray Rebuild(std::span<const Value>& rest) const;
  std::string Signature() const;

 private:
  struct Shared;

  TensorArray(std::shared_ptr<Shared> shared, Value handle, Value flow);

  TensorArray WithFlow(Value flow) const { return {shared_, handle_, std::move(flow)}; }
  Value Admit(const Operand& operand) const;
  void NoteElementShape(const Shape& shape, const CalledAt& caller) const;

  std::shared_ptr<Shared> shared_;
  Value handle_;
  Value flow_;
};

}  // namespace graphmill
