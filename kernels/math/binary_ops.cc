#include <optional>

#include "kernels/math/arithmetic.h"
#include "kernels/math/elementwise.h"
#include "kernels/math/families.h"
#include "kernels/math/fusion.h"

namespace graphmill::kernels {
namespace {

// What a binary formula says, as values, so that one kernel serves them all.
struct BinaryOp {
  template <class F>
  static BinaryOp Of() {
    BinaryOp op{Expression::Formula::Of<F>(), F::Types::kSet, F::kBroadcasts};
    if constexpr (requires { F::kRefusal; }) op.refusal = F::kRefusal;
    if constexpr (requires { F::kIfShapesClash; }) op.if_shapes_clash = F::kIfShapesClash;
    return op;
  }

  Expression::Formula formula;
  DTypeSet dtypes;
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
      : f_(Loops().binary.at(op.formula.index)[input], input, output, op.formula.nanos),
        keeps_dtype_(input == output),
        op_(op) {}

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

StatusOr<KernelFunction> MakeBinary(const BinaryOp& op, const KernelSetup& setup) {
  GM_RETURN_IF_ERROR(CheckPrecisionKept(setup.op));
  const DType output = setup.op.outputs[0].dtype;
  const auto expression_of = [=](std::span<Expression> xs) -> std::optional<Expression> {
    if (xs[0].shape() != xs[1].shape()) {
      const StatusOr<Shape> shape = Broadcast(xs[0].shape(), xs[1].shape());
      if (!op.broadcasts || !shape.ok() || !shape->Check().ok()) return {};
    }
    return Expression(op.formula, output, xs);
  };
  return Fusing(setup, expression_of, BinaryKernel(op, setup.op.inputs[0].dtype, output));
}

// In half precision TensorFlow rounds the quotient first, which may carry it to the next whole number.
template <class F>
StatusOr<KernelFunction> MakeWholeQuotient(KernelSetup setup) {
  const DType dtype = setup.op.outputs[0].dtype;
  if (AccumulatorOf(dtype) == dtype) return MakeBinary(BinaryOp::Of<F>(), setup);
  if (setup.fusion == Fusion::kDefers) setup.fusion = Fusion::kEnds;
  GM_ASSIGN_OR_RETURN(KernelFunction divide, MakeBinary(BinaryOp::Of<formula::Div>(), setup));
  return [divide = std::move(divide)](KernelContext& c) {
    GM_RETURN_IF_ERROR(divide(c));
    CombineInto<F>(c.output(0), Tensor::Scalar(1));
    return OkStatus();
  };
}

OpBuilder AddBinaryOp(OpRegistry& ops, const char* signature, const BinaryOp& op) {
  OpBuilder builder = ops.Add(signature)
                          .StaticShape([op](const ShapeContext& c) { return ResultShape(op, c); })
                          .PreparedKernel([op](const KernelSetup& setup) { return MakeBinary(op, setup); })
                          .Elementwise();
  if (op.dtypes.bits != formula::BoolType::kSet.bits) builder.Constrain("T", op.dtypes);
  return builder;
}

Status AddAll(KernelContext& c) {
  for (int i = 1; i < c.num_inputs(); ++i) {
    if (c.shape(i) != c.shape(0)) return CommonShape(c).status();
  }
  const DType dtype = c.input(0).dtype();
  if (c.num_inputs() > 2 && IsPlain(dtype)) {
    const auto term = [&](int i) { return Expression(CastTo(AccumulatorOf(dtype), c.TakeInput(i))); };
    Expression sum = term(0);
    for (int i = 1; i < c.num_inputs(); ++i) sum = std::move(sum) + term(i);
    c.set_output(0, CastTo(dtype, std::move(sum).Compute()));
    return OkStatus();
  }
  // Swapping the first two terms leaves the sum's bits as they are, and may save a buffer.
  const int first = c.num_inputs() > 1 && !c.CanOverwrite(0) && c.CanOverwrite(1) && &c.input(0) != &c.input(1) ? 1 : 0;
  Tensor sum = c.TakeInput(first);
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (i == first) continue;
    GM_ASSIGN_OR_RETURN(sum, Add(std::move(sum), c.TakeInput(i)));
  }
  c.set_output(0, std::move(sum));
  return OkStatus();
}

StatusOr<Shape> ClippedShape(const ShapeContext& c) {
  for (const int bound : {1, 2}) {
    if (c.shape(bound).rank() == 0 || c.shape(bound).CompatibleWith(c.shape(0))) continue;
    return InvalidArgument(
        "clip_value_min and clip_value_max must be either of the same shape as input, or a scalar, but have shapes ",
        c.shape(1), " and ", c.shape(2), " for an input of ", c.shape(0));
  }
  return c.shape(0);
}

Status Clip(KernelContext& c) {
  c.set_output(0, Map<formula::AtLeast>(Map<formula::AtMost>(c.TakeInput(0), c.input(2)), c.input(1)).Compute());
  return OkStatus();
}

// The first input times the slope at the last. That is LeakyRelu as well as its gradient.
KernelFunction MakeLeaky(const KernelSetup& setup) {
  return [alpha = CastTo(setup.attr<DType>("T"), Tensor::Scalar(setup.attr<float>("alpha")))](KernelContext& c) {
    Expression slope = Map<formula::LeakySlope>(c.input(c.num_inputs() - 1), alpha);
    c.set_output(0, (std::move(slope) * c.TakeInput(0)).Compute());
    return OkStatus();
  };
}

// The first input over 1 + |x|, where x is the last. For the gradient, it is over the square of that.
KernelFunction MakeSoftsign(const KernelSetup& setup) {
  return [one = CastTo(setup.attr<DType>("T"), Tensor::Scalar(1))](KernelContext& c) {
    Expression divisor = Map<formula::Abs>(c.input(c.num_inputs() - 1)) + one;
    if (c.num_inputs() == 2) divisor = Map<formula::Square>(std::move(divisor));
    c.set_output(0, (c.TakeInput(0) / std::move(divisor)).Compute());
    return OkStatus();
  };
}

}  // namespace

void AddBinaryOps(OpRegistry& ops) {
  formula::Binary::ForEach([&]<class F>() {
    if constexpr (std::same_as<F, formula::FloorDiv> || std::same_as<F, formula::TruncateDiv>) {
      AddBinaryOp(ops, F::kSignature, BinaryOp::Of<F>()).PreparedKernel(MakeWholeQuotient<F>);
    } else if constexpr (requires { F::kSignature; }) {
      AddBinaryOp(ops, F::kSignature, BinaryOp::Of<F>());
    }
  });
  AddBinaryOp(ops, "AddV2<T>(x: T, y: T) -> (z: T)", BinaryOp::Of<formula::Add>());
  AddBinaryOp(ops, "RealDiv<T>(x: T, y: T) -> (z: T)", BinaryOp::Of<formula::Div>());
  ops.Add("AddN<N: int >= 1, T: numeric|variant>(inputs: N*T) -> (sum: T)")
      .StaticShape(CommonShape)
      .Kernel(AddAll)
      .OnGpu();
  ops.Add("ClipByValue<T: numeric>(t: T, clip_value_min: T, clip_value_max: T) -> (output: T)")
      .Shape(ClippedShape)
      .Kernel(Clip)
      .OnGpu();
  for (const char* signature : {
           "LeakyRelu<alpha: float = 0.2, T: floating = float>(features: T) -> (activations: T)",
           "LeakyReluGrad<alpha: float = 0.2, T: floating = float>(gradients: T, features: T) -> (backprops: T)",
       }) {
    ops.Add(signature).Shape(CommonShape).PreparedKernel(MakeLeaky).OnGpu();
  }
  for (const char* signature : {
           "Softsign<T: floating>(features: T) -> (activations: T)",
           "SoftsignGrad<T: floating>(gradients: T, features: T) -> (backprops: T)",
       }) {
    ops.Add(signature).Shape(CommonShape).PreparedKernel(MakeSoftsign).OnGpu();
  }
}

}  // namespace graphmill::kernels
