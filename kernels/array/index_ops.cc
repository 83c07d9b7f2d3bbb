#include <bit>
#include <cmath>
#include <numeric>

#include <absl/container/flat_hash_map.h>

#include "kernels/array/arguments.h"
#include "kernels/array/array_ops.h"
#include "kernels/array/element.h"
#include "kernels/array/indexed_copy.h"
#include "kernels/array/join.h"
#include "kernels/array/strided_copy.h"
#include "kernels/math/elementwise.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

StatusOr<Shape> GatherV2Shape(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(WithRank(c.shape(2), 0, "axis").status());
  if (c.value(2) == nullptr) return Shape::UnknownRank();
  return GatherShape(c.shape(0), c.shape(1), ToInts(*c.value(2))[0], c.attr<int64_t>("batch_dims"));
}

KernelFunction MakeGatherV2(const KernelSetup& setup) {
  return [batch_dims = setup.attr<int64_t>("batch_dims")](KernelContext& c) {
    GM_ASSIGN_OR_RETURN(const int64_t axis, c.ScalarInt(2, "axis"));
    return SetOutput(c, 0, Gather(c.input(0), c.input(1), axis, batch_dims));
  };
}

KernelFunction MakeGatherNd(const KernelSetup& setup) {
  return [zeros_for_bad = setup.attr<std::string>("bad_indices_policy") == "IGNORE"](KernelContext& c) {
    return SetOutput(c, 0, GatherNd(c.input(0), c.input(1), zeros_for_bad));
  };
}

// The distinct values of a vector, numbered in order of first appearance.
struct Numbering {
  Rows firsts;   // Where each first appears.
  Rows numbers;  // For each element.
};

template <class Key>
Numbering NumberByKey(std::span<const Key> keys) {
  constexpr size_t kMostReserved = 1 << 16;  // A table larger than the distinct values need only misses the cache.
  constexpr size_t kAhead = 8;
  Numbering numbering{.numbers = Rows(keys.size())};
  absl::flat_hash_map<Key, int64_t> seen;
  seen.reserve(std::min(keys.size(), kMostReserved));
  for (int64_t i = 0; i < keys.size(); ++i) {
    if (std::is_integral_v<Key> && i + kAhead < keys.size()) seen.prefetch(keys[i + kAhead]);
    const auto [entry, is_new] = seen.try_emplace(keys[i], std::ssize(numbering.firsts));
    numbering.numbers[i] = entry->second;
    if (is_new) numbering.firsts.push_back(i);
  }
  return numbering;
}

// Equal for equal elements. The two zeros are equal, and a NaN is equal to nothing, so each gets a payload of its own.
Tensor IntegerKeys(const Tensor& x) {
  if (!FloatingTypes::kSet.contains(x.dtype())) return CastTo(DType::kInt64, x);
  constexpr int64_t kQuietNan = int64_t{0x7ff8} << 48;
  const Tensor values = CastTo(DType::kDouble, x);
  Tensor keys(DType::kInt64, x.shape());
  for (int64_t i = 0; i < x.size(); ++i) {
    const double value = values.data<double>()[i];
    keys.data<int64_t>()[i] = std::isnan(value) ? kQuietNan | i : std::bit_cast<int64_t>(value + 0.0);
  }
  return keys;
}

Numbering NumberDistinct(const Tensor& x) {
  if (x.dtype() != DType::kString) return NumberByKey<int64_t>(IntegerKeys(x.On(nullptr)).elements<int64_t>());
  const auto strings = x.elements<std::string>();
  return NumberByKey<absl::string_view>(std::vector<absl::string_view>(strings.begin(), strings.end()));
}

StatusOr<Shapes> UniqueShapes(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape x, WithRank(c.shape(0), 1, "x"));
  Shapes shapes(c.num_outputs(), Shape::UnknownDims(1));
  shapes[1] = x;
  return shapes;
}

// A third output counts each value's appearances.
Status Unique(KernelContext& c) {
  const Numbering numbering = NumberDistinct(c.input(0));
  c.set_output(0, TakeRows(c.input(0), numbering.firsts, {}));
  GM_RETURN_IF_ERROR(SetInts(c, 1, c.shape(0), numbering.numbers));
  if (c.num_outputs() == 2) return OkStatus();
  Rows counts(numbering.firsts.size());
  for (const int64_t number : numbering.numbers) ++counts[number];
  return SetInts(c, 2, {std::ssize(counts)}, counts);
}

StatusOr<Shapes> ListDiffShapes(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(CheckVector(c, 0, "x"));
  GM_RETURN_IF_ERROR(CheckVector(c, 1, "y"));
  return Shapes(2, Shape::UnknownDims(1));
}

// With y put before x, the elements to keep are those whose values first appear after y.
Status ListDiff(KernelContext& c) {
  const Tensor& x = c.input(0);
  const Tensor& y = c.input(1);
  GM_ASSIGN_OR_RETURN(const Tensor both, Concatenate(x.dtype(), {}, std::array{y, x}, Ints{y.size(), x.size()}));
  const Numbering numbering = NumberDistinct(both);
  Rows kept;
  for (int64_t i = 0; i < x.size(); ++i) {
    if (numbering.firsts[numbering.numbers[y.size() + i]] >= y.size()) kept.push_back(i);
  }
  c.set_output(0, TakeRows(x, kept, {}));
  return SetInts(c, 1, {std::ssize(kept)}, kept);
}

int OneHotAxis(const ShapeContext& c) {
  const int64_t axis = c.attr<int64_t>("axis");
  return axis == -1 ? c.shape(0).rank() : axis;
}

StatusOr<Shape> OneHotShape(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const int64_t depth, SizeArgument(c, 1, "depth"));
  GM_RETURN_IF_ERROR(WithRank(c.shape(2), 0, "on_value").status());
  GM_RETURN_IF_ERROR(WithRank(c.shape(3), 0, "off_value").status());
  const Shape& indices = c.shape(0);
  if (!indices.has_rank()) return indices;
  if (const int64_t axis = c.attr<int64_t>("axis"); axis < -1 || axis > indices.rank()) {
    return InvalidArgument("Expected axis to be -1 or between [0, ", indices.rank() + 1, "). But received: ", axis);
  }
  return indices.Inserting(OneHotAxis(c), depth);
}

// An index outside [0, depth) turns nothing on.
Status OneHot(KernelContext& c) {
  Tensor& output = c.output(0);
  if (output.size() == 0) return OkStatus();
  const int axis = OneHotAxis(c);
  const int64_t depth = output.dim(axis);
  const int64_t inner = Extent(output.shape(), axis + 1, output.rank());
  const int64_t slab = depth * inner;
  const Tensor indices = CastTo(DType::kInt64, c.input(0));
  if (output.device() != nullptr) {
    Rows places(indices.size());
    for (int64_t i = 0; i < indices.size(); ++i) {
      const int64_t index = indices.data<int64_t>()[i];
      places[i] = index >= 0 && index < depth ? i / inner * slab + index * inner + i % inner : -1;
    }
    Tensor on(output.dtype(), indices.shape(), output.device());
    Fill(c.input(2), on, Layout(on.shape()));
    Fill(c.input(3), output, Layout(output.shape()));
    ScatterRows(on, places, 1, output);
    return OkStatus();
  }
  const int64_t bytes = SizeOf(output.dtype());
  const double nanos_each = static_cast<double>(slab * bytes) * kNanosPerByte + static_cast<double>(inner);
  ParallelFor(output.size() / slab, nanos_each, [&](int64_t begin, int64_t end) {
    Layout slabs({(end - begin) * slab});
    slabs.offset = begin * slab;
    Fill(c.input(3), output, slabs);
    VisitElement(output.dtype(), bytes, [&]<class T>() {
      const std::byte* on = c.input(2).raw();
      const int64_t* next = indices.data<int64_t>() + begin * inner;
      for (std::byte* to = output.raw() + begin * slab * bytes; begin < end; ++begin, to += slab * sizeof(T)) {
        for (int64_t i = 0; i < inner; ++i) {
          if (const int64_t index = *next++; index >= 0 && index < depth)
            CopyRun<T>(on, to + (index * inner + i) * sizeof(T));
        }
      }
    });
  });
  return OkStatus();
}

StatusOr<Shapes> PartitionShapes(const ShapeContext& c) {
  const Shape& data = c.shape(0);
  const Shape& partitions = c.shape(1);
  if (!data.has_rank() || !partitions.has_rank()) return UnknownOutputs(c);
  if (data.rank() < partitions.rank() || !data.Slice(0, partitions.rank()).CompatibleWith(partitions)) {
    return InvalidArgument("data.shape must start with partitions.shape, got data.shape = ", data,
                           ", partitions.shape = ", partitions);
  }
  return Shapes(c.num_outputs(), data.From(partitions.rank()).Inserting(0, Shape::kUnknown));
}

Status Partition(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Rows parts, CheckedRows(c.input(1), c.num_outputs()));
  Rows next(c.num_outputs());  // First each part's count, and then where in `order` its next row goes.
  for (const int64_t part : parts) ++next[part];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), int64_t{0});
  Rows order(parts.size());
  for (int64_t row = 0; row < parts.size(); ++row) order[next[parts[row]]++] = row;
  const Shape row_shape = c.output_shape(0).From(1);
  for (int64_t part = 0, begin = 0; part < next.size(); begin = next[part++]) {
    c.set_output(part, TakeRows(c.input(0), {order.data() + begin, order.data() + next[part]}, row_shape));
  }
  return OkStatus();
}

// Each data[i] is a row of one common shape for each element of indices[i].
StatusOr<Shape> StitchedShape(const ShapeContext& c) {
  const int count = c.num_inputs() / 2;
  Shape row = Shape::UnknownRank();
  int64_t rows = 0;
  bool rows_known = true;
  for (int i = 0; i < count; ++i) {
    const Shape& indices = c.shape(i);
    const Shape& data = c.shape(count + i);
    if (c.value(i) == nullptr) {
      rows_known = false;
    } else {
      for (const int64_t index : c.value(i)->elements<int32_t>()) rows = std::max(rows, index + 1);
    }
    if (!indices.has_rank() || !data.has_rank()) continue;
    if (data.rank() < indices.rank() || !data.Slice(0, indices.rank()).CompatibleWith(indices)) {
      return InvalidArgument("data[", i, "].shape = ", data, " does not start with indices[", i, "].shape = ", indices);
    }
    StatusOr<Shape> merged = Merge(row, data.From(indices.rank()));
    if (!merged.ok()) {
      return InvalidArgument("data[", i, "] has rows of shape ", data.From(indices.rank()), ", but earlier ones have ",
                             row);
    }
    row = *std::move(merged);
  }
  return row.Inserting(0, rows_known ? rows : Shape::kUnknown);
}

Status Stitch(KernelContext& c) {
  const int count = c.num_inputs() / 2;
  const Shape& shape = c.output_shape(0);
  const int64_t width = shape.From(1).num_elements();
  Tensor& merged = c.set_output(0, Tensor::Zeros(c.input(count).dtype(), shape, c.device()));
  for (int i = 0; i < count; ++i) {
    GM_ASSIGN_OR_RETURN(const Rows rows, CheckedRows(c.input(i), shape[0]));
    ScatterRows(c.input(count + i), rows, width, merged);
  }
  return OkStatus();
}

}  // namespace

void AddIndexOps(OpRegistry& ops) {
  // Indices are checked whatever validate_indices says, as in TensorFlow.
  ops.Add(
         "Gather<validate_indices: bool = true, Tparams, Tindices: int32|int64>(params: Tparams, indices: Tindices) -> "
         "(output: Tparams)")
      .StaticShape([](const ShapeContext& c) { return GatherShape(c.shape(0), c.shape(1)); })
      .Kernel([](KernelContext& c) { return SetOutput(c, 0, Gather(c.input(0), c.input(1))); })
      .OnGpu();
  ops.Add(
         "GatherV2<batch_dims: int = 0, Tparams, Tindices: int16|int32|int64, Taxis: int32|int64>(params: Tparams, "
         "indices: Tindices, axis: Taxis) -> (output: Tparams)")
      .StaticShape(GatherV2Shape)
      .PreparedKernel(MakeGatherV2)
      .OnGpu();
  ops.Add(
         "GatherNd<Tparams, Tindices: int16|int32|int64, bad_indices_policy: ''|'DEFAULT'|'ERROR'|'IGNORE' = ''>("
         "params: Tparams, indices: Tindices) -> (output: Tparams)")
      .StaticShape([](const ShapeContext& c) { return GatherNdShape(c.shape(0), c.shape(1)); })
      .PreparedKernel(MakeGatherNd)
      .OnGpu();
  ops.Add("Unique<T: real|bool|string, out_idx: int32|int64 = int32>(x: T) -> (y: T, idx: out_idx)")
      .Shape(UniqueShapes)
      .Kernel(Unique)
      .OnGpu();
  ops.Add(
         "UniqueWithCounts<T: real|bool|string, out_idx: int32|int64 = int32>(x: T)"
         " -> (y: T, idx: out_idx, count: out_idx)")
      .Shape(UniqueShapes)
      .Kernel(Unique)
      .OnGpu();
  ops.Add("ListDiff<T: real|string, out_idx: int32|int64 = int32>(x: T, y: T) -> (out: T, idx: out_idx)")
      .Shape(ListDiffShapes)
      .Kernel(ListDiff)
      .OnGpu();
  ops.Add(
         "OneHot<axis: int = -1, T, TI: uint8|int8|int32|int64 = int64>(indices: TI, depth: int32, on_value: T, "
         "off_value: T) -> (output: T)")
      .Shape(OneHotShape)
      .Kernel(OneHot)
      .OnGpu();
  ops.Add("DynamicPartition<num_partitions: int >= 1, T>(data: T, partitions: int32) -> (outputs: num_partitions*T)")
      .Shape(PartitionShapes)
      .Kernel(Partition)
      .OnGpu();
  for (const char* name : {"DynamicStitch", "ParallelDynamicStitch"}) {
    ops.Add(Cat(name, "<N: int >= 1, T>(indices: N*int32, data: N*T) -> (merged: T)"))
        .Shape(StitchedShape)
        .Kernel(Stitch)
        .OnGpu();
  }
}

}  // namespace graphmill::kernels
