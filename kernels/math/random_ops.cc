#include <atomic>
#include <random>

#include "kernels/math/distributions.h"
#include "kernels/math/elementwise.h"
#include "kernels/math/families.h"
#include "kernels/registry.h"
#include "kernels/scopes.h"

namespace graphmill::kernels {
namespace {

// Where a node has got to in its random numbers. Thread-safe.
class RandomStream final : public Resource {
 public:
  static constexpr char kKind[] = "random stream";

  // Two seeds of 0 ask for different numbers in every session.
  RandomStream(ResourceName name, int64_t seed, int64_t seed2) : Resource(std::move(name)), key_(seed), stream_(seed2) {
    if (seed != 0 || seed2 != 0) return;
    std::random_device entropy;
    key_ = std::uniform_int_distribution<uint64_t>()(entropy);
    stream_ = std::uniform_int_distribution<uint64_t>()(entropy);
  }

  template <class Distribution>
  Tensor Draw(const Distribution& distribution, const Shape& shape) {
    using T = typename Distribution::Result;
    constexpr int64_t kGroupSize = std::tuple_size_v<formula::Group<T>>;
    Tensor values(kDTypeOf<T>, shape);
    const int64_t count = values.size();
    const uint64_t first_block = next_block_.fetch_add(count * kBlocksPerValue, std::memory_order_relaxed);
    ParallelFor(CeilDiv(count, kGroupSize), kNanosPerGroup, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        formula::RandomBits bits(key_, stream_, first_block + i * Distribution::kBlocksPerGroup);
        formula::Group<T> group;
        distribution(bits, group);
        std::copy_n(group.begin(), std::min(kGroupSize, count - i * kGroupSize), values.data<T>() + i * kGroupSize);
      }
    });
    return values;
  }

 private:
  // What a run sets aside, whatever the distribution. Later runs match TensorFlow's only if this does.
  static constexpr uint64_t kBlocksPerValue = 256;
  static constexpr double kNanosPerGroup = 20;

  uint64_t key_;
  uint64_t stream_;
  std::atomic<uint64_t> next_block_ = 0;
};

KernelFactory WithStream(Status (*kernel)(KernelContext&, RandomStream&)) {
  return [kernel](const KernelSetup& setup) -> StatusOr<KernelFunction> {
    const ResourceName name{setup.session.device, "", setup.node_name};
    GM_ASSIGN_OR_RETURN(auto stream, setup.session.of_nodes.FindOrMake<RandomStream>(name, setup.attr<int64_t>("seed"),
                                                                                     setup.attr<int64_t>("seed2")));
    return [kernel, stream = std::move(stream)](KernelContext& c) { return kernel(c, *stream); };
  };
}

StatusOr<Shape> RequestedShape(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape vector, WithRank(c.shape(0), 1, "shape"));
  if (vector[0] > Shape::kMaxRank)
    return InvalidArgument("shape has ", vector[0], " dimensions, but the limit is ", Shape::kMaxRank);
  const std::optional<Ints> dims = c.known_ints(0);
  if (!dims) return vector.fully_known() ? Shape::UnknownDims(vector[0]) : Shape::UnknownRank();
  for (const int64_t size : *dims) {
    if (size < 0) return InvalidArgument("Dimension ", size, " must be >= 0");
  }
  return Shape(*dims);
}

template <template <class> class Distribution>
Status DrawFloats(KernelContext& c, RandomStream& stream) {
  FloatingTypes::Visit(c.op().outputs[0].dtype, [&]<class T>() {
    c.set_output(0, CastTo(kDTypeOf<T>, stream.Draw(Distribution<T>(), c.output_shape(0))));
  });
  return OkStatus();
}

StatusOr<Shape> IntegersShape(const ShapeContext& c) {
  if (c.shape(1).rank() != 0) return InvalidArgument("minval must be 0-D, got shape ", c.shape(1));
  if (c.shape(2).rank() != 0) return InvalidArgument("maxval must be 0-D, got shape ", c.shape(2));
  return RequestedShape(c);
}

Status DrawIntegers(KernelContext& c, RandomStream& stream) {
  const int64_t low = c.ints(1)[0];
  const int64_t high = c.ints(2)[0];
  if (low >= high && c.output_shape(0).num_elements() > 0)
    return InvalidArgument("Need minval < maxval, got ", low, " >= ", high);
  Types<int32_t, int64_t>::Visit(c.input(1).dtype(), [&]<class T>() {
    c.set_output(0, stream.Draw(formula::UniformInt<T>{static_cast<T>(low), static_cast<T>(high)}, c.output_shape(0)));
  });
  return OkStatus();
}

template <template <class> class Distribution>
void AddFloatOp(OpRegistry& ops, std::string_view name) {
  ops.Add(Cat(name, "<seed: int = 0, seed2: int = 0, dtype: floating, T: int32|int64>(shape: T) -> (output: dtype)"))
      .Shape(RequestedShape)
      .PreparedKernel(WithStream(DrawFloats<Distribution>))
      .Stateful();
}

}  // namespace

void AddRandomOps(OpRegistry& ops) {
  AddFloatOp<formula::Uniform>(ops, "RandomUniform");
  AddFloatOp<formula::Normal>(ops, "RandomStandardNormal");
  AddFloatOp<formula::TruncatedNormal>(ops, "TruncatedNormal");
  ops.Add(
         "RandomUniformInt<seed: int = 0, seed2: int = 0, Tout: int32|int64, T: int32|int64>"
         "(shape: T, minval: Tout, maxval: Tout) -> (output: Tout)")
      .Shape(IntegersShape)
      .PreparedKernel(WithStream(DrawIntegers))
      .Stateful();
}

}  // namespace graphmill::kernels
