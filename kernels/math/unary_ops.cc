#include "kernels/math/elementwise.h"
#include "kernels/math/families.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

KernelFunction UnaryKernel(UnaryLoop loop, const Operation& op, double nanos) {
  const bool keeps_dtype = op.inputs[0].dtype == op.outputs[0].dtype;
  return [f = Elementwise(loop, op.inputs[0].dtype, op.outputs[0].dtype, nanos), keeps_dtype](KernelContext& c) {
    const std::byte* x = c.input(0).raw();
    Tensor& y = keeps_dtype && c.CanOverwrite(0) ? c.set_output(0, c.TakeInput(0)) : c.AllocateOutput(0, c.shape(0));
    Apply(f, x, y.raw(), y.size());
    return OkStatus();
  };
}

void AddUnaryOp(OpRegistry& ops, const char* signature, DTypeSet dtypes, const ByDType<UnaryLoop>& loops,
                double nanos) {
  OpBuilder op = ops.Add(signature)
                     .StaticShape(SameAsFirstInput)
                     .PreparedKernel([&loops, nanos](const KernelSetup& setup) -> StatusOr<KernelFunction> {
                       GM_RETURN_IF_ERROR(CheckPrecisionKept(setup.op));
                       return UnaryKernel(loops[setup.op.inputs[0].dtype], setup.op, nanos);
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
  if (!setup.attr<bool>("Truncate")) return UnaryKernel(Loops().cast[from][to], setup.op, 0);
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
    AddUnaryOp(ops, signature, F::Types::kSet, Loops().unary.of<F>(), F::kNanos);
  };
  formula::Unary::ForEach([&]<class F>() {
    if constexpr (requires { F::kSignature; }) add(F(), F::kSignature);
  });
  add(formula::Round(), "Rint<T: floating>(x: T) -> (y: T)");
  ops.Add("Cast<SrcT, DstT, Truncate: bool = false>(x: SrcT) -> (y: DstT)")
      .StaticShape(SameAsFirstInput)
      .PreparedKernel(MakeCast);
}

}  // namespace graphmill::kernels
