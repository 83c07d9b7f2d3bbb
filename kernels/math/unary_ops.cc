#include "kernels/math/elementwise.h"
#include "kernels/math/families.h"
#include "kernels/math/fusion.h"

namespace graphmill::kernels {
namespace {

KernelFunction UnaryKernel(const KernelSetup& setup, UnaryLoop loop, const Expression::Formula& formula) {
  const DType from = setup.op.inputs[0].dtype;
  const DType to = setup.op.outputs[0].dtype;
  const auto plain = [f = Elementwise(loop, from, to, formula.nanos), keeps_dtype = from == to](KernelContext& c) {
    const std::byte* x = c.input(0).raw();
    Tensor& y = keeps_dtype && c.CanOverwrite(0) ? c.set_output(0, c.TakeInput(0)) : c.AllocateOutput(0, c.shape(0));
    Apply(f, x, y.raw(), y.size());
    return OkStatus();
  };
  return Fusing(
      setup, [=](std::span<Expression> x) { return Expression(formula, to, x); }, plain);
}

void AddUnaryOp(OpRegistry& ops, const char* signature, DTypeSet dtypes, const Expression::Formula& formula) {
  OpBuilder op = ops.Add(signature)
                     .StaticShape(SameAsFirstInput)
                     .Elementwise()
                     .PreparedKernel([formula](const KernelSetup& setup) -> StatusOr<KernelFunction> {
                       GM_RETURN_IF_ERROR(CheckPrecisionKept(setup.op));
                       return UnaryKernel(setup, Loops().unary.at(formula.index)[setup.op.inputs[0].dtype], formula);
                     });
  if (dtypes.bits != formula::BoolType::kSet.bits) op.Constrain("T", dtypes);
}

StatusOr<KernelFunction> MakeCast(const KernelSetup& setup) {
  const DType from = setup.attr<DType>("SrcT");
  const DType to = setup.attr<DType>("DstT");
  if (from == to) {
    return [](KernelContext& c) {
      c.set_output(0, c.TakeInput(0));
      return OkStatus();
    };
  }
  if (!IsPlain(from) || !IsPlain(to)) return Unimplemented("Cast ", from, " to ", to, " is not supported");
  if (!setup.attr<bool>("Truncate")) return UnaryKernel(setup, Loops().cast[from][to], {Recipe::kCast});
  return [to](KernelContext& c) {
    c.set_output(0, TruncateTo(to, c.TakeInput(0)));
    return OkStatus();
  };
}

}  // namespace

Status CheckPrecisionKept(const Operation& op) {
  const DType from = op.inputs[0].dtype;
  const DType to = op.outputs[0].dtype;
  if (to == from || to == DType::kBool) return OkStatus();
  const DType wanted = from == DType::kFloat       ? DType::kComplex64
                       : from == DType::kDouble    ? DType::kComplex128
                       : from == DType::kComplex64 ? DType::kFloat
                                                   : DType::kDouble;
  return to == wanted ? OkStatus() : InvalidArgument(op.name, " of ", from, " needs Tout ", wanted, ", not ", to);
}

void AddUnaryOps(OpRegistry& ops) {
  const auto add = [&]<class F>(F /*formula*/, const char* signature) {
    AddUnaryOp(ops, signature, F::Types::kSet, Expression::Formula::Of<F>());
  };
  formula::Unary::ForEach([&]<class F>() {
    if constexpr (requires { F::kSignature; }) add(F(), F::kSignature);
  });
  add(formula::Round(), "Rint<T: floating>(x: T) -> (y: T)");
  ops.Add("Cast<SrcT, DstT, Truncate: bool = false>(x: SrcT) -> (y: DstT)")
      .StaticShape(SameAsFirstInput)
      .PreparedKernel(MakeCast)
      .OnGpu();
}

}  // namespace graphmill::kernels
