#include <atomic>
#include <numeric>

#include "kernels/array/arguments.h"
#include "kernels/array/indexed_copy.h"
#include "kernels/gpu/primitives.h"
#include "kernels/math/elementwise.h"
#include "kernels/math/families.h"
#include "kernels/math/seeds.h"
#include "kernels/registry.h"
#include "kernels/scopes.h"

namespace graphmill::kernels {
namespace {

using formula::RandomPosition;

// Words that the inner loop has made ahead.
struct ReadyBits {
  uint32_t Next() { return *next++; }

  const uint32_t* next;
};

template <class Distribution, class Group>
void DrawGroups(Distribution distribution, const RandomPosition& first, int64_t count, Group* groups) {
  constexpr int64_t kTileBlocks = 8 * kRandomGrain;
  int64_t done = 0;
  while (Distribution::kBlocksPerGroup == 1 && count - done >= kRandomGrain / 2) {
    uint32_t words[4 * kTileBlocks];
    const int64_t blocks = std::min(kTileBlocks, count - done);
    Loops().random(first.After(done), blocks, words);
    for (int64_t i = 0; i < blocks; ++i) {
      ReadyBits bits{words + 4 * i};
      distribution(bits, groups[done++]);
    }
  }
  for (; done < count; ++done) {
    formula::RandomBits bits(first.After(done * Distribution::kBlocksPerGroup));
    distribution(bits, groups[done]);
  }
}

// Gives the op's output.
template <class Distribution>
void Draw(KernelContext& c, const Distribution& distribution, const RandomPosition& first) {
  using T = typename Distribution::Result;
  using Group = formula::Group<T>;
  constexpr int64_t kGroupSize = std::tuple_size_v<Group>;
  constexpr double kNanosPerGroup = 10;
  Tensor values(kDTypeOf<T>, c.output_shape(0));
  const int64_t whole = values.size() / kGroupSize;
  ParallelFor(whole, kNanosPerGroup, [&](int64_t begin, int64_t end) {
    DrawGroups(distribution, first.After(begin * Distribution::kBlocksPerGroup), end - begin,
               reinterpret_cast<Group*>(values.raw()) + begin);
  });
  if (const int64_t rest = values.size() % kGroupSize; rest > 0) {
    Group last;
    DrawGroups(distribution, first.After(whole * Distribution::kBlocksPerGroup), 1, &last);
    std::copy_n(last.begin(), rest, values.data<T>() + whole * kGroupSize);
  }
  c.set_output(0, CastTo(c.op().outputs[0].dtype, std::move(values)));
}

// What a stateful op and its stateless twin share.
using Sampler = Status (*)(KernelContext& c, const RandomPosition& first);

template <template <class> class Distribution>
Status DrawFloats(KernelContext& c, const RandomPosition& first) {
  if (c.device() != nullptr) {
    on_gpu::Draw(formula::FloatDistributions<float>::kIndexOf<Distribution<float>>, first, c.output(0));
  } else {
    FloatingTypes::Visit(c.op().outputs[0].dtype, [&]<class T>() { Draw(c, Distribution<T>(), first); });
  }
  return OkStatus();
}

// The bounds are the last two inputs.
Status DrawIntegers(KernelContext& c, const RandomPosition& first) {
  GM_ASSIGN_OR_RETURN(const int64_t low, c.ScalarInt(c.num_inputs() - 2, "minval"));
  GM_ASSIGN_OR_RETURN(const int64_t high, c.ScalarInt(c.num_inputs() - 1, "maxval"));
  if (low >= high && c.output_shape(0).num_elements() > 0)
    return InvalidArgument("Need minval < maxval, got ", low, " >= ", high);
  Types<int32_t, int64_t>::Visit(c.op().outputs[0].dtype, [&]<class T>() {
    Draw(c, formula::UniformInt<T>{static_cast<T>(low), static_cast<T>(high)}, first);
  });
  return OkStatus();
}

Status DrawAnyIntegers(KernelContext& c, const RandomPosition& first) {
  Types<int32_t, int64_t, uint32_t, uint64_t>::Visit(c.op().outputs[0].dtype,
                                                     [&]<class T>() { Draw(c, formula::AnyInt<T>(), first); });
  return OkStatus();
}

StatusOr<Shape> RequestedShape(const ShapeContext& c) { return ShapeArgument(c, 0, "shape"); }

// Where a node has got to in its random numbers. Thread-safe.
class RandomStream final : public Resource {
 public:
  static constexpr char kKind[] = "random stream";

  static auto Of(const KernelSetup& setup) {
    const ResourceName name{setup.session.device, "", setup.node_name};
    return setup.session.of_nodes.FindOrMake<RandomStream>(name, setup.attr<int64_t>("seed"),
                                                           setup.attr<int64_t>("seed2"));
  }

  RandomStream(ResourceName name, int64_t seed, int64_t seed2)
      : Resource(std::move(name)), start_(StartOfSeeds(seed, seed2)) {}

  // Later runs match TensorFlow's only if each sets aside as many blocks as it does there.
  RandomPosition Reserve(uint64_t blocks) {
    return start_.After(next_block_.fetch_add(blocks, std::memory_order_relaxed));
  }

 private:
  const RandomPosition start_;
  std::atomic<uint64_t> next_block_ = 0;
};

void AddStateful(OpRegistry& ops, std::string_view signature, Sampler sampler) {
  const auto make = [sampler](const KernelSetup& setup) -> StatusOr<KernelFunction> {
    GM_ASSIGN_OR_RETURN(auto stream, RandomStream::Of(setup));
    return [sampler, stream = std::move(stream)](KernelContext& c) {
      constexpr uint64_t kBlocksPerValue = 256;
      return sampler(c, stream->Reserve(c.output_shape(0).num_elements() * kBlocksPerValue));
    };
  };
  ops.Add(signature).Shape(RequestedShape).PreparedKernel(make).Stateful().OnGpu();
}

// The shuffle of Fisher and Yates, along the first axis.
StatusOr<Tensor> Shuffled(const Tensor& x, RandomStream& stream) {
  if (x.size() <= 1 || x.dim(0) <= 1) return x;
  const int64_t count = x.dim(0);
  formula::RandomBits bits(stream.Reserve(CeilDiv(count - 1, 4)));
  const auto shuffle = [&]<class T>(T* items) {
    for (int64_t i = 0; i + 1 < count; ++i)
      std::swap(items[i], items[i + bits.Next() % static_cast<uint64_t>(count - i)]);
  };
  if (x.size() == count && x.bytes() == count * sizeof(uint32_t) && x.device() == nullptr) {
    Tensor y = x.Clone();
    shuffle(reinterpret_cast<uint32_t*>(y.raw()));
    return y;
  }
  Tensor order(DType::kInt64, {count});
  std::iota(order.data<int64_t>(), order.data<int64_t>() + count, int64_t{0});
  shuffle(order.data<int64_t>());
  return Gather(x, order);
}

StatusOr<KernelFunction> MakeShuffle(const KernelSetup& setup) {
  GM_ASSIGN_OR_RETURN(auto stream, RandomStream::Of(setup));
  return [stream = std::move(stream)](KernelContext& c) {
    GM_ASSIGN_OR_RETURN(Tensor shuffled, Shuffled(c.input(0), *stream));
    c.set_output(0, std::move(shuffled));
    return OkStatus();
  };
}

StatusOr<Shape> StatelessShape(const ShapeContext& c) {
  constexpr int kPhilox = 1;
  constexpr int kAutomatic = 3;
  const Shape& counter = c.shape(2);
  if (!c.shape(1).CompatibleWith({1})) return InvalidArgument("key must have shape [1], not ", c.shape(1));
  if (!counter.CompatibleWith({Shape::kUnknown}) || (counter.fully_known() && counter[0] < 2)) {
    return InvalidArgument("counter must be a vector with length at least 2; got shape: ", counter);
  }
  if (c.shape(3).rank() != 0) return InvalidArgument("algorithm must be of shape [], not ", c.shape(3));
  if (const std::optional<Ints> id = c.known_ints(3); id && id->front() != kPhilox && id->front() != kAutomatic) {
    return InvalidArgument("Unsupported algorithm id: ", id->front(), ". Only Philox, whose id is ", kPhilox,
                           ", is built.");
  }
  return RequestedShape(c);
}

void AddStateless(OpRegistry& ops, std::string_view name, std::string_view dtype, Sampler sampler,
                  std::string_view bounds = "") {
  ops.Add(Cat(name, "<dtype: ", dtype,
              ", Tshape: int32|int64 = int32>(shape: Tshape, key: uint64, counter: uint64, alg: int32", bounds,
              ") -> (output: dtype)"))
      .Shape(StatelessShape)
      .OnGpu()
      .Kernel([sampler](KernelContext& c) {
        const uint64_t* counter = c.input(2).data<uint64_t>();
        return sampler(c, {.key = c.input(1).item<uint64_t>(), .high = counter[1], .low = counter[0]});
      });
}

StatusOr<Shapes> KeyAndCounterShapes(const ShapeContext& c) {
  if (!c.shape(0).CompatibleWith({2})) return InvalidArgument("seed must have shape [2], not ", c.shape(0));
  return Shapes{Shape{1}, Shape{2}};
}

// One block under a fixed key scrambles the seed, so that it does not matter which of its bits vary.
Status KeyAndCounter(KernelContext& c) {
  constexpr uint64_t kScramblingKey = 0x02461e29'3ec8f720;
  const Ints seed = c.ints(0);
  formula::RandomBits bits({kScramblingKey, static_cast<uint64_t>(seed[1]), static_cast<uint64_t>(seed[0])});
  formula::Group<uint64_t> scrambled;
  formula::AnyInt<uint64_t>()(bits, scrambled);
  c.set_output(0, Tensor::Of<uint64_t>({1}, {scrambled[0]}));
  c.set_output(1, Tensor::Of<uint64_t>({2}, {0, scrambled[1]}));
  return OkStatus();
}

template <template <class> class Distribution>
void AddFloatOps(OpRegistry& ops, std::string_view stateful, std::string_view stateless) {
  AddStateful(
      ops,
      Cat(stateful, "<seed: int = 0, seed2: int = 0, dtype: floating, T: int32|int64>(shape: T) -> (output: dtype)"),
      DrawFloats<Distribution>);
  AddStateless(ops, stateless, "floating = float", DrawFloats<Distribution>);
}

}  // namespace

void AddRandomOps(OpRegistry& ops) {
  AddFloatOps<formula::Uniform>(ops, "RandomUniform", "StatelessRandomUniformV2");
  AddFloatOps<formula::Normal>(ops, "RandomStandardNormal", "StatelessRandomNormalV2");
  AddFloatOps<formula::TruncatedNormal>(ops, "TruncatedNormal", "StatelessTruncatedNormalV2");
  AddStateful(ops,
              "RandomUniformInt<seed: int = 0, seed2: int = 0, Tout: int32|int64, T: int32|int64>"
              "(shape: T, minval: Tout, maxval: Tout) -> (output: Tout)",
              DrawIntegers);
  AddStateless(ops, "StatelessRandomUniformIntV2", "int32|int64", DrawIntegers, ", minval: dtype, maxval: dtype");
  AddStateless(ops, "StatelessRandomUniformFullIntV2", "int32|int64|uint32|uint64 = uint64", DrawAnyIntegers);
  ops.Add("StatelessRandomGetKeyCounter<Tseed: int32|int64 = int64>(seed: Tseed) -> (key: uint64, counter: uint64)")
      .Shape(KeyAndCounterShapes)
      .Kernel(KeyAndCounter);
  ops.Add("RandomShuffle<seed: int = 0, seed2: int = 0, T>(value: T) -> (output: T)")
      .StaticShape(SameAsFirstInput)
      .PreparedKernel(MakeShuffle)
      .OnGpu()
      .Stateful();
}

}  // namespace graphmill::kernels
