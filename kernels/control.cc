#include "kernels/control.h"

#include <absl/strings/str_replace.h>

#include "kernels/registry.h"
#include "kernels/scopes.h"

namespace graphmill::kernels {
namespace {

// Frames, iterations and dead tokens, which the executor carries out.
void AddDataflowOps(OpRegistry& ops) {
  // Each has a second form for references, which passes them on wherever "&" stands.
  for (const char* signature : {
           "Switch<T>(data: &T, pred: bool) -> (output_false: &T, output_true: &T)",
           "Merge<T, N: int >= 1>(inputs: &N*T) -> (output: &T, value_index: int32)",
           "Enter<T, frame_name: string, is_constant: bool = false, parallel_iterations: int >= 1 = 10>"
           "(data: &T) -> (output: &T)",
           "Exit<T>(data: &T) -> (output: &T)",
           "NextIteration<T>(data: &T) -> (output: &T)",
       }) {
    ops.Add(absl::StrReplaceAll(signature, {{"&", ""}}));
    ops.Add("Ref" + absl::StrReplaceAll(signature, {{"&", "ref "}}));
  }
  ops.Add("ControlTrigger() -> ()");
  // Passes `data` to the output that `index` names, or to the last if it names none.
  ops.Add("_SwitchN<T, num_outs: int >= 1>(data: T, index: int32) -> (outputs: num_outs*T)");
}

// What the compiler adds where a step meets its client or another task. `edge` pairs a send with its receive.
// `node` and `port` name the output that a feed or a receive stands for, and `job` and `task` the other end.
void AddBoundaryOps(OpRegistry& ops) {
  ops.Add("_Feed<T, edge: int, node: string, port: int>() -> (value: T)");
  ops.Add("_Fetch<T, edge: int>(value: T) -> ()");
  // T is empty for a control edge.
  ops.Add("_Send<T: list(type), edge: int, job: string, task: int>(value: T) -> ()");
  ops.Add("_Recv<T: list(type), edge: int, job: string, task: int, node: string, port: int>() -> (value: T)");
  // A task's share of a loop that spans tasks: the first opens the loop's frame, and the second starts a further
  // iteration if it is live and has no condition that is false.
  ops.Add("_JoinLoop() -> ()");
  ops.Add("_FollowLoop<N: int>(condition: N*bool) -> ()");
}

// Calls of functions, which the compiler expands into the ops above. Each has a stateless and a stateful name.
void AddFunctionalOps(OpRegistry& ops) {
  const auto add = [&](const char* stateless, const char* stateful, const char* rest) {
    ops.Add(Cat(stateless, rest));
    ops.Add(Cat(stateful, rest)).Stateful();
  };
  add("StatelessIf", "If",
      "<Tcond, Tin: list(type), Tout: list(type), then_branch: func, else_branch: func, "
      "output_shapes: list(shape) = []>(cond: Tcond, input: Tin) -> (output: Tout)");
  add("StatelessCase", "Case",
      "<Tin: list(type), Tout: list(type), branches: list(func) >= 1, output_shapes: list(shape) = []>"
      "(branch_index: int32, input: Tin) -> (output: Tout)");
  add("StatelessWhile", "While",
      "<T: list(type), cond: func, body: func, output_shapes: list(shape) = [], parallel_iterations: int >= 1 = 10>"
      "(input: T) -> (output: T)");
  add("PartitionedCall", "StatefulPartitionedCall",
      "<Tin: list(type), Tout: list(type), f: func, config: string = '', config_proto: string = '', "
      "executor_type: string = ''>(args: Tin) -> (output: Tout)");
}

// A step of these is how a master resets the containers of other tasks.
Status ClearContainers(KernelContext& c) {
  for (const std::string& container : c.attr<std::vector<std::string>>("containers")) {
    c.step().session().shared->Clear(container);
  }
  return OkStatus();
}

// As in Python: a scalar is true unless it is zero or empty, and any other tensor unless it has no elements.
Status ToBool(KernelContext& c) {
  Tensor x = c.TakeInput(0);
  if (x.rank() == 0) x = std::move(x).On(nullptr);
  if (x.dtype() == DType::kBool && x.rank() == 0) {
    c.set_output(0, std::move(x));
    return OkStatus();
  }
  bool truth = x.size() > 0;
  if (x.rank() == 0) {
    Union<PlainTypes, Types<std::string>>::Visit(x.dtype(), [&]<class T>() {
      if constexpr (std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>) {
        truth = static_cast<float>(x.item<T>()) != 0;
      } else {
        truth = x.item<T>() != T();
      }
    });
  }
  c.set_output(0, Tensor::Scalar(truth));
  return OkStatus();
}

// Stands in for a result of the branch not taken, which nothing reads.
Status FakeParam(KernelContext& c) {
  Shape shape = c.attr<Shape>("shape");
  for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = std::max<int64_t>(shape[axis], 0);
  c.set_output(0, Tensor::Zeros(c.attr<DType>("dtype"), shape.has_rank() ? shape : Shape()));
  return OkStatus();
}

}  // namespace

void AddControlOps(OpRegistry& ops) {
  AddDataflowOps(ops);
  AddBoundaryOps(ops);
  AddFunctionalOps(ops);
  ops.Add("_ClearContainers<containers: list(string)>() -> ()").Stateful().Kernel(ClearContainers);
  ops.Add("ToBool<T: plain|string>(input: T) -> (output: bool)").StaticShape(ScalarOutputs).Kernel(ToBool).OnGpu();
  ops.Add("FakeParam<dtype, shape: shape>() -> (output: dtype)")
      .StaticShape([](const ShapeContext& c) { return c.attr<Shape>("shape"); })
      .Kernel(FakeParam)
      .OnGpu();
}

}  // namespace graphmill::kernels
