#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <absl/functional/any_invocable.h>

#include "kernels/context.h"
#include "kernels/signature.h"

namespace graphmill::kernels {

using ShapeFunction = std::function<StatusOr<Shapes>(const ShapeContext&)>;

// Several steps may run one kernel at once.
using KernelFunction = std::function<Status(KernelContext&)>;
using KernelFactory = std::function<StatusOr<KernelFunction>(const KernelSetup&)>;

// A kernel that waits returns at once, and later calls `done` exactly once, from any thread, with its outputs. The
// context lasts only for the first call, and its step until `done`. It must end when the step is cancelled.
using Completion = absl::AnyInvocable<void(StatusOr<std::vector<Tensor>>) &&>;
using WaitingKernelFunction = std::function<void(KernelContext&, Completion done)>;

inline constexpr char kKernelLabelAttr[] = "_kernel";

// All that is known about an op. Those that steer execution (Switch, While, _Send) have no kernel.
struct OpDef {
  Signature signature;
  ShapeFunction shape;
  bool shape_guards_kernel = false;
  KernelFactory make_kernel;
  std::map<std::string, KernelFunction> labelled_kernels;
  WaitingKernelFunction waiting_kernel;
  bool stateful = false;
  bool costly = false;
  bool on_gpu = false;
  bool elementwise = false;
};

// Completes the definition that OpRegistry::Add() began.
class OpBuilder {
 public:
  explicit OpBuilder(OpDef& def) : def_(def) {}

  // `function` takes a ShapeContext and returns a Shape or Shapes, or a StatusOr of either. It runs before the kernel
  // as well as while a graph is built, so the kernel may rely on its checks and gets its outputs allocated.
  template <class Function>
  OpBuilder& Shape(Function function) {
    def_.shape_guards_kernel = true;
    return StaticShape(std::move(function));
  }

  // The same, but only for building graphs: the kernel makes its own checks and outputs.
  template <class Function>
  OpBuilder& StaticShape(Function function) {
    def_.shape = [function = std::move(function)](const ShapeContext& c) { return AsShapes(function(c)); };
    return *this;
  }

  OpBuilder& Kernel(KernelFunction kernel);
  // For a kernel with something to settle once for each node: its attributes, its inner loop, its resource.
  OpBuilder& PreparedKernel(KernelFactory factory);
  OpBuilder& WaitingKernel(WaitingKernelFunction kernel);
  // An alternative, for the nodes whose kKernelLabelAttr is `label`.
  OpBuilder& LabelledKernel(const std::string& label, KernelFunction kernel);

  // It has effects, or results that its inputs do not determine. Such a node never moves to another device.
  OpBuilder& Stateful();
  // Its time grows faster than its inputs, so a large one is worth a thread of its own.
  OpBuilder& Costly();

  // The kernel touches floating-point and bool elements only through functions that work wherever those lie. On a GPU,
  // its floating-point inputs lie there unless they are scalars, integers lie on the host, and bools on either.
  OpBuilder& OnGpu();
  // The kernel is made by Fusing(). This implies OnGpu().
  OpBuilder& Elementwise();

  // Narrows a type attribute to the types that the kernel is instantiated for.
  OpBuilder& Constrain(std::string_view attr, DTypeSet dtypes);

 private:
  static StatusOr<Shapes> AsShapes(StatusOr<Shapes> shapes) { return shapes; }
  static StatusOr<Shapes> AsShapes(StatusOr<graphmill::Shape> shape);

  OpDef& def_;
};

class OpRegistry {
 public:
  // Every op of this process. A program may add its own, before any other thread uses the registry.
  static OpRegistry& Global();

  // See Signature for the notation. Throws std::logic_error for a mistake in it, or a name that is taken.
  OpBuilder Add(std::string_view signature);

  // Null if there is no such op.
  const OpDef* Find(std::string_view name) const;

  const auto& by_name() const { return ops_; }

 private:
  std::map<std::string, OpDef, std::less<>> ops_;
};

// Shape functions that many ops share.
inline Shape SameAsFirstInput(const ShapeContext& c) { return c.shape(0); }
template <int kInput>
Shape SameAsInput(const ShapeContext& c) {
  return c.shape(kInput);
}
inline Shapes UnknownOutputs(const ShapeContext& c) { return Shapes(c.num_outputs(), Shape::UnknownRank()); }
inline Shapes ScalarOutputs(const ShapeContext& c) { return Shapes(c.num_outputs()); }

}  // namespace graphmill::kernels
