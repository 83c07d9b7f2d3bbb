#include <bit>
#include <cmath>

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
  OpBuilder op =
      ops.Add(signature).StaticShape(SameAsFirstInput).PreparedKernel([&loops, nanos](const KernelSetup& setup) {
        return UnaryKernel(loops[setup.op.inputs[0].dtype], setup.op, nanos);
      });
  if (dtypes.bits != formula::BoolType::kSet.bits) op.Constrain("T", dtypes);
}

// How many low bits of the mantissa Truncate clears so that the cast has nothing to round.
int BitsToClear(DType from, DType to) {
  const bool from_double = from == DType::kDouble || from == DType::kComplex128;
  const bool from_float = from == DType::kFloat || from == DType::kComplex64;
  if (to == DType::kFloat || to == DType::kComplex64) return from_double ? 52 - 23 : 0;
  if (to == DType::kHalf) return from_double ? 52 - 10 : from_float ? 23 - 10 : 0;
  // TensorFlow rounds to bfloat16 from every other type, whatever Truncate says.
  return to == DType::kBFloat16 && from == DType::kFloat ? 23 - 7 : 0;
}

// `tensor` holds numbers of type T, or complex numbers made of them.
template <class T, class Bits>
void ClearLowBits(Tensor& tensor, int bits) {
  const Bits mask = ~Bits{0} << bits;
  for (T& x : std::span(reinterpret_cast<T*>(tensor.raw()), tensor.bytes() / sizeof(T))) {
    x = std::isnan(x) ? x : std::bit_cast<T>(std::bit_cast<Bits>(x) & mask);
  }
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
  const int bits = setup.attr<bool>("Truncate") ? BitsToClear(from, to) : 0;
  if (bits == 0) return UnaryKernel(Loops().cast[from][to], setup.op, 0);
  const bool from_double = from == DType::kDouble || from == DType::kComplex128;
  const auto clear = from_double ? ClearLowBits<double, uint64_t> : ClearLowBits<float, uint32_t>;
  return [to, bits, clear](KernelContext& c) {
    Tensor x = c.TakeInput(0).Writable();
    clear(x, bits);
    c.set_output(0, CastTo(to, std::move(x)));
    return OkStatus();
  };
}

}  // namespace

void AddUnaryOps(OpRegistry& ops) {
  formula::Unary::ForEach(
      [&]<class F>() { AddUnaryOp(ops, F::kSignature, F::Types::kSet, Loops().unary.of<F>(), F::kNanos); });
  ops.Add("Cast<SrcT, DstT, Truncate: bool = false>(x: SrcT) -> (y: DstT)")
      .StaticShape(SameAsFirstInput)
      .PreparedKernel(MakeCast);
}

}  // namespace graphmill::kernels
