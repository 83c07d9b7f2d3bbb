#include "common/tensor.h"

#include <sanitizer/asan_interface.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>

#include "common/allocator.h"
#include "common/device.h"
#include "common/parallel.h"
#include "common/turn.h"
#include "common/variant.h"

namespace graphmill {
namespace {

// Elements that fill several vector registers start on a cache line.
constexpr size_t kCacheLineBytes = 64;
constexpr size_t kAlignedFromBytes = 512;

[[noreturn, gnu::cold]] void ThrowOutOfMemory(DType dtype, const Shape& shape) {
  throw OutOfMemory(
      Cat("cannot allocate a ", dtype, " tensor of shape ", shape, " within the task's ", MemoryLimit() >> 20, " MiB"));
}

void* AllocateBlock(size_t bytes, DType dtype, const Shape& shape) {
  void* block = HasRoomFor(bytes) ? std::malloc(bytes) : nullptr;
  if (block == nullptr) ThrowOutOfMemory(dtype, shape);
  return block;
}

const Shape& NoElements() {
  static const Shape shape = {0};
  return shape;
}

// Throws if the elements would take more bytes than can be counted.
int64_t CountElements(DType dtype, const Shape& shape, int element_bytes) {
  assert(shape.fully_known());
  int64_t size = 1;
  int64_t bytes = 0;
  bool overflow = false;
  for (const int64_t dim : shape.dims()) overflow |= __builtin_mul_overflow(size, dim, &size);
  if (overflow || __builtin_mul_overflow(size, element_bytes, &bytes) || bytes < 0) ThrowOutOfMemory(dtype, shape);
  return size;
}

// Lists may hold one inner list many times over, so each is visited once.
using ListsOnHost = std::map<const Variant*, Tensor>;

// Gives `tensor` itself if none of it lies on a device. The depth of the recursion is at most Variant::kMaxNesting.
Tensor WithItemsOnHost(const Tensor& tensor, ListsOnHost& done) {
  if (tensor.dtype() != DType::kVariant) return tensor.On(nullptr);
  Tensor& result = done[tensor.data<Variant>()];
  if (result.defined() && result.shape() == tensor.shape()) return result;
  result = tensor;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const std::vector<Tensor>& items = tensor.data<Variant>()[i].items;
    for (size_t j = 0; j < items.size(); ++j) {
      if (!items[j].defined() || (items[j].device() == nullptr && items[j].dtype() != DType::kVariant)) continue;
      Tensor item = WithItemsOnHost(items[j], done);
      if (item.raw() == items[j].raw()) continue;
      if (result.raw() == tensor.raw()) result = tensor.Clone();
      result.data<Variant>()[i].items[j] = std::move(item);
    }
  }
  return result;
}

}  // namespace

Tensor::Tensor(DType dtype, const Shape& shape) {
  const int element_bytes = SizeOf(dtype);
  const int64_t size = CountElements(dtype, shape, element_bytes);
  const int64_t bytes = size * element_bytes;
  const bool large = bytes >= kLargeBufferBytes;
  const size_t alignment = bytes >= kAlignedFromBytes ? kCacheLineBytes : alignof(std::max_align_t);
  void* block = AllocateBlock(sizeof(Rep) + (large ? 0 : alignment + bytes), dtype, shape);
  std::byte* data = static_cast<std::byte*>(block) + sizeof(Rep);
  const size_t gap = -reinterpret_cast<uintptr_t>(data) & (alignment - 1);
  if (!large) {  // So that AddressSanitizer sees a step beyond either end.
    ASAN_POISON_MEMORY_REGION(data, gap);
    ASAN_POISON_MEMORY_REGION(data + gap + bytes, alignment - gap);
  }
  data += gap;
  if (large && (data = static_cast<std::byte*>(AllocateLarge(bytes))) == nullptr) {
    std::free(block);
    ThrowOutOfMemory(dtype, shape);
  }
  rep_ = new (block) Rep{1, dtype, false, element_bytes, size, data, nullptr, shape};
  if (bytes >= kSlowBytes) BeforeSlowWork();
  ObjectTypes::Visit(dtype, [&]<class T>() { std::uninitialized_value_construct_n(this->data<T>(), size); });
}

Tensor::Tensor(DType dtype, const Shape& shape, Device* device)
    : Tensor(dtype, device != nullptr && IsPlain(dtype) ? NoElements() : shape) {
  if (device == nullptr || !IsPlain(dtype)) return;
  const int64_t size = CountElements(dtype, shape, rep_->element_bytes);
  rep_->shape = shape;
  rep_->data = device->Allocate(size * rep_->element_bytes);
  if (rep_->data == nullptr) throw OutOfMemory(Cat("the GPU has no room for a ", dtype, " tensor of shape ", shape));
  rep_->size = size;
  rep_->device = device;
}

void Tensor::Destroy(Rep* rep) {
  if (rep->owner != nullptr) {
    Release(rep->owner);
  } else if (rep->device != nullptr) {
    rep->device->Free(rep->data, rep->size * rep->element_bytes);
  } else {
    ObjectTypes::Visit(rep->dtype, [&]<class T>() { std::destroy_n(reinterpret_cast<T*>(rep->data), rep->size); });
    const size_t bytes = rep->size * rep->element_bytes;
    if (bytes >= kLargeBufferBytes) FreeLarge(rep->data, bytes);
  }
  rep->~Rep();
  std::free(rep);
}

Tensor Tensor::Zeros(DType dtype, const Shape& shape, Device* device) {
  Tensor zeros(dtype, shape, device);
  if (zeros.device() != nullptr) {
    device->Zero(zeros.raw(), zeros.bytes());
  } else if (IsPlain(dtype)) {
    ParallelFor(zeros.bytes(), kNanosPerByte,
                [&](int64_t begin, int64_t end) { std::memset(zeros.raw() + begin, 0, end - begin); });
  }
  return zeros;
}

Tensor Tensor::Over(std::byte* elements, DType dtype, const Shape& shape, ResourceHandle keeper) {
  Tensor view = Scalar(std::move(keeper)).View(0, {});
  view.Redescribe(dtype, shape);
  view.rep_->data = elements;
  return view;
}

void Tensor::Redescribe(DType dtype, const Shape& shape) {
  rep_->dtype = dtype;
  rep_->element_bytes = SizeOf(dtype);
  rep_->size = shape.num_elements();
  rep_->shape = shape;
}

Tensor Tensor::View(int64_t offset, const Shape& shape) const {
  const int64_t count = shape.num_elements();
  assert(offset >= 0 && count >= 0 && offset + count <= size());
  void* block = AllocateBlock(sizeof(Rep), dtype(), shape);
  Rep& owner = rep_->buffer();
  std::byte* data = rep_->data + offset * rep_->element_bytes;
  Tensor view;
  view.rep_ = new (block) Rep{1, dtype(), false, rep_->element_bytes, count, data, &owner, shape, rep_->device};
  owner.references.fetch_add(1, std::memory_order_relaxed);
  return view;
}

Tensor Tensor::Row(int64_t index) const { return View(index * (size() / dim(0)), shape().From(1)); }

Tensor Tensor::Reshaped(const Shape& shape) && {
  if (!rep_->unshared()) return View(0, shape);
  assert(shape.num_elements() == size());
  rep_->shape = shape;
  return std::move(*this);
}

Tensor Tensor::Reinterpreted(DType dtype, const Shape& shape) const {
  assert(IsPlain(dtype) && IsPlain(this->dtype()) && shape.num_elements() * SizeOf(dtype) == bytes());
  const bool aligned = reinterpret_cast<uintptr_t>(raw()) % SizeOf(dtype) == 0;
  Tensor view = (aligned ? *this : Clone()).View(0, this->shape());
  view.Redescribe(dtype, shape);
  return view;
}

Tensor Tensor::CopiedTo(Device* device) const {
  if (ListsOnHost done; !IsPlain(dtype())) return device == nullptr ? WithItemsOnHost(*this, done) : *this;
  Tensor copy(dtype(), shape(), device);
  // A download is not in step with later commands, which may change a reference variable.
  CopyElements(this->device() != nullptr ? Tensor(*this).Frozen() : *this, 0, copy, 0, size());
  return copy;
}

Tensor Tensor::Clone() const {
  Tensor clone(dtype(), shape(), device());
  CopyElements(*this, 0, clone, 0, size());
  return clone;
}

void CopyElements(const Tensor& from, int64_t from_offset, Tensor& to, int64_t to_offset, int64_t count) {
  assert(from.dtype() == to.dtype() && from_offset + count <= from.size() && to_offset + count <= to.size());
  const auto copy_objects = [&]<class T>() {
    std::copy_n(from.data<T>() + from_offset, count, to.data<T>() + to_offset);
  };
  if (ObjectTypes::Visit(from.dtype(), copy_objects)) return;
  const int element_bytes = SizeOf(from.dtype());
  const std::byte* source = from.raw() + from_offset * element_bytes;
  std::byte* target = to.raw() + to_offset * element_bytes;
  if (from.device() != nullptr || to.device() != nullptr) [[unlikely]] {
    const size_t bytes = count * element_bytes;
    if (bytes == 0) return;
    if (from.device() == to.device()) return to.device()->Copy(source, target, bytes);
    if (from.device() == nullptr) return to.device()->Upload(source, target, bytes);
    if (to.device() == nullptr) return from.device()->Download(source, target, bytes);
    return CopyElements(from.View(from_offset, {count}).On(nullptr), 0, to, to_offset, count);
  }
  ParallelFor(count * element_bytes, kNanosPerByte,
              [&](int64_t begin, int64_t end) { std::memcpy(target + begin, source + begin, end - begin); });
}

Ints ToInts(const Tensor& tensor) {
  Ints values;
  IntegerTypes::Visit(tensor.dtype(),
                      [&]<class T>() { values.assign(tensor.data<T>(), tensor.data<T>() + tensor.size()); });
  return values;
}

StatusOr<Tensor> FromInts(DType dtype, const Shape& shape, std::span<const int64_t> values) {
  Tensor tensor(dtype, shape);
  assert(tensor.size() == values.size());
  if (dtype == DType::kInt64) {
    std::ranges::copy(values, tensor.data<int64_t>());
    return tensor;
  }
  for (int64_t i = 0; i < values.size(); ++i) {
    if (!std::in_range<int32_t>(values[i])) return InvalidArgument(values[i], " does not fit in int32; ask for int64");
    tensor.data<int32_t>()[i] = static_cast<int32_t>(values[i]);
  }
  return tensor;
}

}  // namespace graphmill
