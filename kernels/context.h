#pragma once

#include <optional>
#include <span>
#include <string>
#include <typeinfo>

#include <absl/functional/function_ref.h>

#include "common/resource.h"
#include "kernels/operation.h"

namespace graphmill::kernels {

class Gpu;
class StepScope;
struct SessionScope;

using Shapes = absl::InlinedVector<Shape, 1>;

// An input as its holder lends it to a kernel.
struct Input {
  Tensor* tensor;
  bool expendable;  // The holder has no further use for it.
};

// What a shape function sees. Before a kernel runs, every input is known. While a graph is built, an input's tensor
// may be null, and `partial_shapes` then says what is known of it.
class ShapeContext {
 public:
  ShapeContext(const Operation& op, std::span<const Input> inputs, std::span<const Shape> partial_shapes = {})
      : op_(op), inputs_(inputs), partial_shapes_(partial_shapes) {}

  const Operation& op() const { return op_; }
  template <class T>
  const T& attr(std::string_view name) const {
    return op_.attr<T>(name);
  }

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  int num_outputs() const { return static_cast<int>(op_.outputs.size()); }
  const Shape& shape(int input) const { return value(input) ? value(input)->shape() : partial_shapes_[input]; }

  // Null, or empty, if the value is not known yet.
  const Tensor* value(int input) const { return inputs_[input].tensor; }
  std::optional<Ints> known_ints(int input) const {
    return value(input) ? std::optional(ToInts(*value(input))) : std::nullopt;
  }

 protected:
  const Operation& op_;
  std::span<const Input> inputs_;

 private:
  std::span<const Shape> partial_shapes_;
};

// What a kernel sees in one run. Inputs have the dtypes of the signature, and the kernel must give every output.
class KernelContext : public ShapeContext {
 public:
  KernelContext(const Operation& op, std::span<const Input> inputs, Tensor* outputs, StepScope& step)
      : ShapeContext(op, inputs), outputs_(outputs), step_(step) {}

  StepScope& step() const { return step_; }

  // Where the kernel computes, or null for the host. See OpBuilder::OnGpu() for where its inputs then lie.
  Device* device() const { return device_; }

  // Runs `kernel` on other inputs, which it may use up, and on another device. Its outputs are this context's.
  Status RunWith(std::span<Tensor> inputs, Device* device, absl::FunctionRef<Status(KernelContext&)> kernel);

  const Tensor& input(int index) const { return *inputs_[index].tensor; }
  Ints ints(int index) const { return ToInts(input(index)); }

  // The value of an integer input, or an error that calls it `what` if it is not a scalar.
  StatusOr<int64_t> ScalarInt(int index, std::string_view what) const;

  // The input itself, so that it may be unique. input(index) must not be used afterwards.
  Tensor TakeInput(int index) {
    const Input& input = inputs_[index];
    return input.expendable ? std::move(*input.tensor) : *input.tensor;
  }

  // Whether TakeInput() would give a tensor that is safe to write.
  bool CanOverwrite(int index) const {
    return inputs_[index].expendable && input(index).unique() && input(index).device() == device_;
  }

  // The resource behind a handle or a reference. R is a final class, and R::kKind says what it is in messages.
  template <class R>
  StatusOr<R*> resource(int index) const {
    const Tensor& handle = input(index);
    Resource* found = handle.size() > 0 ? handle.item<ResourceHandle>().get() : nullptr;
    if (found == nullptr || typeid(*found) != typeid(R)) [[unlikely]] {
      GM_ASSIGN_OR_RETURN(found, FindByName(found, typeid(R), R::kKind));
    }
    return static_cast<R*>(found);
  }

  // For an op registered with Shape(): what that function gave, and a tensor of that shape, allocated on first use.
  const Shape& output_shape(int index) const { return output_shapes_[index]; }
  Tensor& output(int index) {
    return outputs_[index].defined() ? outputs_[index] : AllocateOutput(index, output_shapes_[index]);
  }

  Tensor& AllocateOutput(int index, const Shape& shape) {
    const DType dtype = op_.outputs[index].dtype;
    const bool on_host = device_ == nullptr || IntegerTypes::kSet.contains(dtype);
    return outputs_[index] = on_host ? Tensor(dtype, shape) : Tensor(dtype, shape, device_);
  }
  Tensor& set_output(int index, Tensor tensor) { return outputs_[index] = std::move(tensor); }

 private:
  friend class Kernel;

  StatusOr<Resource*> FindByName(const Resource* stand_in, const std::type_info& type, std::string_view kind) const;

  Tensor* outputs_;
  const Shape* output_shapes_ = nullptr;
  StepScope& step_;
  Device* device_ = nullptr;
};

// A node's part in a group of elementwise ops: see math/fusion.h.
enum class Fusion : uint8_t { kNone, kDefers, kEnds };

// What is known when a node's kernel is made. All of it outlives the kernel.
struct KernelSetup {
  template <class T>
  const T& attr(std::string_view name) const {
    return op.attr<T>(name);
  }

  const Operation& op;
  const std::string& node_name;
  SessionScope& session;
  Gpu* gpu = nullptr;  // Where the node is placed, or null for the CPU.
  Fusion fusion = Fusion::kNone;
};

}  // namespace graphmill::kernels
