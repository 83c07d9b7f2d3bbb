#include <optional>

#include "kernels/math/arithmetic.h"
#include "kernels/math/elementwise.h"
#include "kernels/math/families.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

// What a binary formula says, as values, so that one kernel serves them all.
struct BinaryOp {
  template <class F>
  static BinaryOp Of() {
    BinaryOp op{&Loops().binary.of<F>(), F::Types::kSet, F::kNanos, !std::derived_from<F, formula::Gradient>};
    if constexpr (requires { F::kRefusal; }) op.refusal = F::kRefusal;
    if constexpr (requires { F::kIfShapesClash; }) op.if_shapes_clash = F::kIfShapesClash;
    return op;
  }

  const ByDType<BinaryLoop>* loops;
  DTypeSet dtypes;
  double nanos;
  bool broadcasts;
  const char* refusal = "";
  std::optional<bool> if_shapes_clash;
};

StatusOr<Shape> CommonShape(const ShapeContext& c) {
  Shape common = c.shape(0);
  for (int i = 1; i < c.num_inputs(); ++i) {
    if (!common.CompatibleWith(c.shape(i))) {
      return InvalidArgument("Inputs to operation ", c.op().name,
                             " must have the same size and shape. Input 0: ", c.shape(0), " != input ", i, ": ",
                             c.shape(i));
    }
    GM_ASSIGN_OR_RETURN(common, Merge(common, c.shape(i)));
  }
  return common;
}

bool ToleratesClash(const BinaryOp& op, const ShapeContext& c) {
  return op.if_shapes_clash.has_value() && !c.attr<bool>("incompatible_shape_error");
}

StatusOr<Shape> ResultShape(const BinaryOp& op, const ShapeContext& c) {
  if (!op.broadcasts) return CommonShape(c);
  StatusOr<Shape> shape = Broadcast(c.shape(0), c.shape(1));
  if (!ToleratesClash(op, c)) return shape;
  if (!shape.ok()) return StatusOr<Shape>(absl::in_place);  // A scalar.
  return c.shape(0).fully_known() && c.shape(1).fully_known() ? shape : Shape::UnknownRank();
}

class BinaryKernel {
 public:
  BinaryKernel(const BinaryOp& op, DType input, DType output)
      : f_((*op.loops)[input], input, output, op.nanos), keeps_dtype_(input == output), op_(op) {}

  // Small tensors of one shape, or with a scalar, are most of what a loop runs. They go straight to the inner loop.
  Status operator()(KernelContext& c) const {
    const Tensor& x = c.input(0);
    const Tensor& y = c.input(1);
    const bool repeat_x = op_.broadcasts && x.rank() == 0 && y.rank() > 0;
    const bool repeat_y = op_.broadcasts && y.rank() == 0 && x.rank() > 0;
    const Tensor& full = repeat_x ? y : x;
    const int64_t count = full.size();
    if (!(repeat_x || repeat_y || x.shape() == y.shape()) ||
        static_cast<double>(count) * f_.nanos_each >= kParallelFromNanos) {
      return RunInGeneral(c);
    }
    const std::byte* x_data = x.raw();
    const std::byte* y_data = y.raw();
    Tensor& z = keeps_dtype_ && !repeat_x && c.CanOverwrite(0)   ? c.set_output(0, c.TakeInput(0))
                : keeps_dtype_ && !repeat_y && c.CanOverwrite(1) ? c.set_output(0, c.TakeInput(1))
                                                                 : c.AllocateOutput(0, full.shape());
    if (!f_.loop(x_data, repeat_x ? 0 : 1, y_data, repeat_y ? 0 : 1, z.raw(), count))
      return InvalidArgument(op_.refusal);
    return OkStatus();
  }

 private:
  [[gnu::noinline]] Status RunInGeneral(KernelContext& c) const {
    const StatusOr<Shape> shape = op_.broadcasts ? Broadcast(c.shape(0), c.shape(1)) : CommonShape(c);
    if (!shape.ok()) {
      if (!ToleratesClash(op_, c)) return shape.status();
      c.set_output(0, Tensor::Scalar(*op_.if_shapes_clash));
      return OkStatus();
    }
    GM_RETURN_IF_ERROR(shape->Check());
    const auto reusable = [&](int i) { return keeps_dtype_ && c.CanOverwrite(i) && c.shape(i) == *shape; };
    Tensor z = reusable(0) ? c.input(0) : reusable(1) ? c.input(1) : Tensor(c.op().outputs[0].dtype, *shape);
    if (!Apply(f_, c.input(0), c.input(1), z)) return InvalidArgument(op_.refusal);
    c.set_output(0, std::move(z));
    return OkStatus();
  }

  Elementwise<BinaryLoop> f_;
  bool keeps_dtype_;
  BinaryOp op_;
};

void AddBinaryOp(OpRegistry& ops, const char* signature, const BinaryOp& op) {
  OpBuilder builder = ops.Add(signature)
                          .StaticShape([op](const ShapeContext& c) { return ResultShape(op, c); })
                          .PreparedKernel([op](const KernelSetup& setup) -> KernelFunction {
                            return BinaryKernel(op, setup.op.inputs[0].dtype, setup.op.outputs[0].dtype);
                          });
  if (op.dtypes.bits != formula::BoolType::kSet.bits) builder.Constrain("T", op.dtypes);
}

Status AddAll(KernelContext& c) {
  for (int i = 1; i < c.num_inputs(); ++i) {
    if (c.shape(i) != c.shape(0)) return CommonShape(c).status();
  }
  // Swapping the first two terms leaves the sum's bits as they are, and may save a buffer.
  const int first = c.num_inputs() > 1 && !c.CanOverwrite(0) && c.CanOverwrite(1) && &c.input(0) != &c.input(1) ? 1 : 0;
  const DType dtype = c.input(0).dtype();
  const DType accumulator = c.num_inputs() > 2 ? AccumulatorOf(dtype) : dtype;
  Tensor sum = CastTo(accumulator, c.TakeInput(first));
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (i == first) continue;
    GM_ASSIGN_OR_RETURN(sum, Add(std::move(sum), CastTo(accumulator, c.TakeInput(i))));
  }
  c.set_output(0, CastTo(dtype, std::move(sum)));
  return OkStatus();
}

}  // namespace

void AddBinaryOps(OpRegistry& ops) {
  formula::Binary::ForEach([&]<class F>() { AddBinaryOp(ops, F::kSignature, BinaryOp::Of<F>()); });
  AddBinaryOp(ops, "AddV2<T>(x: T, y: T) -> (z: T)", BinaryOp::Of<formula::Add>());
  AddBinaryOp(ops, "RealDiv<T>(x: T, y: T) -> (z: T)", BinaryOp::Of<formula::Div>());
  ops.Add("AddN<N: int >= 1, T: numeric|variant>(inputs: N*T) -> (sum: T)").StaticShape(CommonShape).Kernel(AddAll);
}

}  // namespace graphmill::kernels
