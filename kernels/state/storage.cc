#include "kernels/state/storage.h"

#include <set>

#include "common/allocator.h"
#include "common/turn.h"
#include "common/variant.h"
#include "kernels/scopes.h"

namespace graphmill::kernels {
namespace {

// What the smallest tensor costs, together with its place in a container.
constexpr int64_t kBytesPerTensor = 128;

bool MayHoldHandles(DType dtype) { return dtype == DType::kResource || dtype == DType::kVariant; }

// Lists share their items, so without `seen` the search could take exponential time.
bool HoldsHandles(const Tensor& tensor, std::set<const Variant*>& seen) {
  if (tensor.dtype() != DType::kVariant) return tensor.dtype() == DType::kResource;
  for (const Variant& variant : tensor.elements<Variant>()) {
    if (variant.kind == Variant::Kind::kList && !MayHoldHandles(variant.element_dtype)) continue;
    if (!seen.insert(&variant).second) continue;
    for (const Tensor& item : variant.items) {
      if (item.defined() && HoldsHandles(item, seen)) return true;
    }
  }
  return false;
}

}  // namespace

Status CheckRoomFor(int64_t count) {
  if (count < kSlowBytes / kBytesPerTensor) return OkStatus();
  if (count > MemoryLimit() / kBytesPerTensor)
    return ResourceExhausted("Out of memory: cannot hold ", count, " tensors");
  BeforeSlowWork();
  return OkStatus();
}

Tensor HandleForStep(StepScope& step, const ResourceHandle& resource, DType dtype) {
  if (MayHoldHandles(dtype)) step.ClearAtEnd(resource);
  return Tensor::Of<ResourceHandle>({2}, {resource, resource});
}

Status CheckMayOutliveStep(const Tensor& value) {
  if (std::set<const Variant*> seen; MayHoldHandles(value.dtype()) && HoldsHandles(value, seen)) {
    return Unimplemented("The handle of a resource cannot be stored in a variable or a queue");
  }
  return OkStatus();
}

StatusOr<std::vector<Tensor>> SplitRows(const Tensor& value, const Tensor& lengths) {
  if (lengths.rank() != 1) return InvalidArgument("Expected lengths to be a vector, received shape: ", lengths.shape());
  if (value.rank() == 0) return InvalidArgument("Expected value to be at least a vector, but received shape: []");
  const Ints counts = ToInts(lengths);
  int64_t total = 0;
  for (const int64_t count : counts) {
    if (count < 0 || __builtin_add_overflow(total, count, &total)) {
      return InvalidArgument("Invalid value in lengths: ", count);
    }
  }
  if (total != value.dim(0)) {
    return InvalidArgument("Expected sum of lengths to be equal to values.shape[0], but sum of lengths is ", total,
                           " and value's shape is: ", value.shape());
  }
  std::vector<Tensor> runs;
  runs.reserve(counts.size());
  Shape shape = value.shape();
  int64_t offset = 0;
  for (const int64_t count : counts) {
    shape[0] = count;
    offset += runs.emplace_back(value.View(offset, shape)).size();
  }
  return runs;
}

StatusOr<Shape> RowShapeForConcat(const Tensor& item, int64_t index) {
  if (item.rank() > 0) return item.shape().From(1);
  return InvalidArgument("Concat saw a scalar shape at index ", index, " but requires at least vectors.");
}

Status CheckOneRowEach(const Shape& value, const Shape& indices) {
  if (value.rank() == 0) return InvalidArgument("Expected value to be at least a vector, but received shape: []");
  if (indices.rank() != 1) return InvalidArgument("Expected indices to be a vector, but received shape: ", indices);
  if (indices[0] == value[0]) return OkStatus();
  return InvalidArgument("Invalid number of rows in input tensor. Expected: ", indices[0], " Actual: ", value[0]);
}

}  // namespace graphmill::kernels
