#include "common/tensor.h"

#include <cstdlib>
#include <cstring>
#include <memory>

#include "common/allocator.h"
#include "common/parallel.h"
#include "common/turn.h"
#include "common/variant.h"

namespace graphmill {
namespace {

// Elements that fill several vector registers start on a cache line.
constexpr size_t kCacheLineBytes = 64;
constexpr size_t kAlignedFromBytes = 512;

[[noreturn, gnu::cold]] void ThrowOutOfMemory(DType dtype, const Shape& shape) {
  throw OutOfMemory(Cat("cannot allocate a ", dtype, " tensor of shape ", shape));
}

}  // namespace

Tensor::Tensor(DType dtype, const Shape& shape) {
  assert(shape.fully_known());
  const int element_bytes = SizeOf(dtype);
  int64_t size = 1;
  int64_t bytes = 0;
  bool overflow = false;
  for (const int64_t dim : shape.dims()) overflow |= __builtin_mul_overflow(size, dim, &size);
  if (overflow || __builtin_mul_overflow(size, element_bytes, &bytes) || bytes < 0) ThrowOutOfMemory(dtype, shape);

  const bool large = bytes >= kLargeBufferBytes;
  const size_t alignment = bytes >= kAlignedFromBytes ? kCacheLineBytes : alignof(std::max_align_t);
  void* block = std::malloc(sizeof(Rep) + (large ? 0 : alignment + bytes));
  if (block == nullptr) ThrowOutOfMemory(dtype, shape);
  std::byte* data = static_cast<std::byte*>(block) + sizeof(Rep);
  data += -reinterpret_cast<uintptr_t>(data) & (alignment - 1);
  if (large && (data = static_cast<std::byte*>(AllocateLarge(bytes))) == nullptr) {
    std::free(block);
    ThrowOutOfMemory(dtype, shape);
  }
  rep_ = new (block) Rep{1, dtype, false, element_bytes, size, data, nullptr, shape};
  if (bytes >= kSlowBytes) BeforeSlowWork();
  ObjectTypes::Visit(dtype, [&]<class T>() { std::uninitialized_value_construct_n(this->data<T>(), size); });
}

void Tensor::Destroy(Rep* rep) {
  if (rep->owner != nullptr) {
    Release(rep->owner);
  } else {
    ObjectTypes::Visit(rep->dtype, [&]<class T>() { std::destroy_n(reinterpret_cast<T*>(rep->data), rep->size); });
    const size_t bytes = rep->size * rep->element_bytes;
    if (bytes >= kLargeBufferBytes) FreeLarge(rep->data, bytes);
  }
  rep->~Rep();
  std::free(rep);
}

Tensor Tensor::Zeros(DType dtype, const Shape& shape) {
  Tensor zeros(dtype, shape);
  if (IsPlain(dtype)) {
    ParallelFor(zeros.bytes(), kNanosPerByte,
                [&](int64_t begin, int64_t end) { std::memset(zeros.raw() + begin, 0, end - begin); });
  }
  return zeros;
}

Tensor Tensor::View(int64_t offset, const Shape& shape) const {
  const int64_t count = shape.num_elements();
  assert(offset >= 0 && count >= 0 && offset + count <= size());
  void* block = std::malloc(sizeof(Rep));
  if (block == nullptr) ThrowOutOfMemory(dtype(), shape);
  Rep& owner = rep_->buffer();
  std::byte* data = rep_->data + offset * rep_->element_bytes;
  Tensor view;
  view.rep_ = new (block) Rep{1, dtype(), false, rep_->element_bytes, count, data, &owner, shape};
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
  view.rep_->dtype = dtype;
  view.rep_->element_bytes = SizeOf(dtype);
  view.rep_->size = shape.num_elements();
  view.rep_->shape = shape;
  return view;
}

Tensor Tensor::Clone() const {
  Tensor clone(dtype(), shape());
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
