#include <bit>
#include <cmath>

#include <absl/container/flat_hash_map.h>

#include "kernels/array/arguments.h"
#include "kernels/array/array_ops.h"
#include "kernels/array/indexed_copy.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

Status SetResult(KernelContext& c, StatusOr<Tensor> result) {
  if (!result.ok()) return result.status();
  c.set_output(0, *std::move(result));
  return OkStatus();
}

StatusOr<Shape> GatherV2Shape(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(WithRank(c.shape(2), 0, "axis").status());
  if (c.value(2) == nullptr) return Shape::UnknownRank();
  return GatherShape(c.shape(0), c.shape(1), ToInts(*c.value(2))[0], c.attr<int64_t>("batch_dims"));
}

KernelFunction MakeGatherV2(const KernelSetup& setup) {
  return [batch_dims = setup.attr<int64_t>("batch_dims")](KernelContext& c) {
    GM_ASSIGN_OR_RETURN(const int64_t axis, c.ScalarInt(2, "axis"));
    return SetResult(c, Gather(c.input(0), c.input(1), axis, batch_dims));
  };
}

KernelFunction MakeGatherNd(const KernelSetup& setup) {
  return [zeros_for_bad = setup.attr<std::string>("bad_indices_policy") == "IGNORE"](KernelContext& c) {
    return SetResult(c, GatherNd(c.input(0), c.input(1), zeros_for_bad));
  };
}

// The distinct values of a vector, numbered in order of first appearance.
struct Numbering {
  Rows firsts;   // Where each first appears.
  Rows numbers;  // For each element.
};

// `key_of(i)` is equal for equal elements, and empty for one that equals no other.
template <class Key>
Numbering NumberByKey(int64_t count, absl::FunctionRef<std::optional<Key>(int64_t)> key_of) {
  constexpr int64_t kMostReserved = 1 << 14;  // A table larger than the distinct values need only misses the cache.
  Numbering numbering{.numbers = Rows(count)};
  absl::flat_hash_map<Key, int64_t> seen;
  seen.reserve(std::min(count, kMostReserved));
  for (int64_t i = 0; i < count; ++i) {
    const int64_t next = std::ssize(numbering.firsts);
    const std::optional<Key> key = key_of(i);
    numbering.numbers[i] = key ? seen.try_emplace(*key, next).first->second : next;
    if (numbering.numbers[i] == next) numbering.firsts.push_back(i);
  }
  return numbering;
}

// The two zeros are equal, and NaN is equal to nothing.
template <class T>
std::optional<uint64_t> KeyOf(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else if constexpr (!std::is_same_v<T, double>) {
    return KeyOf<double>(static_cast<float>(value));
  } else {
    return std::isnan(value) ? std::nullopt : std::optional(value == 0 ? 0 : std::bit_cast<uint64_t>(value));
  }
}

Numbering NumberDistinct(const Tensor& x) {
  Numbering numbering;
  const bool is_number = Union<RealTypes, Types<bool>>::Visit(x.dtype(), [&]<class T>() {
    numbering = NumberByKey<uint64_t>(x.size(), [&](int64_t i) { return KeyOf(x.data<T>()[i]); });
  });
  if (is_number) return numbering;
  return NumberByKey<absl::string_view>(x.size(), [&](int64_t i) { return ToAbsl(x.data<std::string>()[i]); });
}

StatusOr<Shapes> UniqueShapes(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape x, WithRank(c.shape(0), 1, "x"));
  return Shapes{Shape::UnknownDims(1), x};
}

Status Unique(KernelContext& c) {
  const Numbering numbering = NumberDistinct(c.input(0));
  GM_RETURN_IF_ERROR(SetInts(c, 1, c.shape(0), numbering.numbers));
  GM_ASSIGN_OR_RETURN(const Tensor firsts, FromInts(DType::kInt64, {std::ssize(numbering.firsts)}, numbering.firsts));
  return SetResult(c, Gather(c.input(0), firsts));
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
  Tensor& merged = c.set_output(0, Tensor::Zeros(c.input(count).dtype(), shape));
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
      .Kernel([](KernelContext& c) { return SetResult(c, Gather(c.input(0), c.input(1))); });
  ops.Add(
         "GatherV2<batch_dims: int = 0, Tparams, Tindices: int16|int32|int64, Taxis: int32|int64>(params: Tparams, "
         "indices: Tindices, axis: Taxis) -> (output: Tparams)")
      .StaticShape(GatherV2Shape)
      .PreparedKernel(MakeGatherV2);
  ops.Add(
         "GatherNd<Tparams, Tindices: int16|int32|int64, bad_indices_policy: ''|'DEFAULT'|'ERROR'|'IGNORE' = ''>("
         "params: Tparams, indices: Tindices) -> (output: Tparams)")
      .StaticShape([](const ShapeContext& c) { return GatherNdShape(c.shape(0), c.shape(1)); })
      .PreparedKernel(MakeGatherNd);
  ops.Add("Unique<T: real|bool|string, out_idx: int32|int64 = int32>(x: T) -> (y: T, idx: out_idx)")
      .Shape(UniqueShapes)
      .Kernel(Unique);
  for (const char* name : {"DynamicStitch", "ParallelDynamicStitch"}) {
    ops.Add(Cat(name, "<N: int >= 1, T>(indices: N*int32, data: N*T) -> (merged: T)"))
        .Shape(StitchedShape)
        .Kernel(Stitch);
  }
}

}  // namespace graphmill::kernels
