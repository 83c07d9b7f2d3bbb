#pragma once

#include <atomic>
#include <cassert>
#include <cstddef>
#include <span>
#include <utility>

#include "common/dtype.h"
#include "common/shape.h"

namespace graphmill {

class Device;

// A dense, row-major array. A Tensor is one pointer, and copies share their elements, so write only to a tensor that
// you have just made or that is unique(). Whatever allocates throws OutOfMemory if the machine cannot hold the result.
//
// Plain elements may lie on a Device instead of the host. Their address is then only for that device's commands.
class Tensor {
 public:
  // No tensor at all: an unset element, or the value of a branch not taken. Only defined() may be asked of it.
  Tensor() = default;

  // Plain elements are left uninitialised; the others start empty. `shape` must be fully known.
  Tensor(DType dtype, const Shape& shape);
  // A null `device` is the host, where anything but plain elements stays.
  Tensor(DType dtype, const Shape& shape, Device* device);

  static Tensor Zeros(DType dtype, const Shape& shape, Device* device = nullptr);

  // Plain elements in memory that `keeper` holds, and that no other tensor covers.
  static Tensor Over(std::byte* elements, DType dtype, const Shape& shape, ResourceHandle keeper);

  template <class T>
  static Tensor Scalar(T value) {
    Tensor tensor(kDTypeOf<T>, {});
    tensor.item<T>() = std::move(value);
    return tensor;
  }

  template <class T>
  static Tensor Of(const Shape& shape, std::initializer_list<T> values) {
    Tensor tensor(kDTypeOf<T>, shape);
    assert(values.size() == tensor.size());
    std::ranges::copy(values, tensor.data<T>());
    return tensor;
  }

  Tensor(const Tensor& other) : rep_(other.rep_) {
    if (rep_ != nullptr) rep_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Tensor(Tensor&& other) noexcept : rep_(std::exchange(other.rep_, nullptr)) {}
  Tensor& operator=(const Tensor& other) { return *this = Tensor(other); }  // NOLINT(*-unhandled-self-assignment)
  Tensor& operator=(Tensor&& other) noexcept {
    Release(std::exchange(rep_, std::exchange(other.rep_, nullptr)));
    return *this;
  }
  ~Tensor() { Release(rep_); }

  bool defined() const { return rep_ != nullptr; }
  DType dtype() const { return rep_->dtype; }
  const Shape& shape() const { return rep_->shape; }
  Device* device() const { return rep_->device; }
  int rank() const { return rep_->shape.rank(); }
  int64_t dim(int axis) const { return rep_->shape[axis]; }
  int64_t size() const { return rep_->size; }
  int64_t bytes() const { return rep_->size * rep_->element_bytes; }

  const std::byte* raw() const { return rep_->data; }
  std::byte* raw() { return rep_->data; }

  template <class T>
  const T* data() const {
    assert(dtype() == kDTypeOf<T>);
    return reinterpret_cast<const T*>(rep_->data);
  }
  template <class T>
  T* data() {
    return const_cast<T*>(std::as_const(*this).data<T>());
  }
  template <class T>
  std::span<const T> elements() const {
    return {data<T>(), static_cast<size_t>(size())};
  }
  template <class T>
  std::span<T> elements() {
    return {data<T>(), static_cast<size_t>(size())};
  }
  // The first element.
  template <class T>
  const T& item() const {
    return *data<T>();
  }
  template <class T>
  T& item() {
    return *data<T>();
  }

  // Whether nothing else can see these elements.
  bool unique() const { return rep_->unshared() && (rep_->owner == nullptr || rep_->owner->unshared()); }

  // Shares the run of elements that starts at element `offset` and fills `shape`.
  Tensor View(int64_t offset, const Shape& shape) const;
  // Shares the slice at `index` of the first dimension, which the result lacks.
  Tensor Row(int64_t index) const;
  // Shares all the elements. `shape` must have as many.
  Tensor Reshaped(const Shape& shape) const& { return View(0, shape); }
  Tensor Reshaped(const Shape& shape) &&;
  // The same bytes as another plain dtype, shared unless they are not aligned for it. `shape` must fill as many.
  Tensor Reinterpreted(DType dtype, const Shape& shape) const;

  // The tensor itself if it lies there, and otherwise a copy that does. Going to the host, a list takes its items
  // along.
  Tensor On(Device* device) const& { return Tensor(*this).On(device); }
  Tensor On(Device* device) && {
    return rep_->device == device && dtype() != DType::kVariant ? std::move(*this) : CopiedTo(device);
  }

  Tensor Clone() const;
  // The tensor itself if it is unique, and otherwise a clone: in either case safe to write.
  Tensor Writable() && { return unique() ? std::move(*this) : Clone(); }

  // The buffer of a reference variable is the one exception to the rule above: it changes under those who share it.
  // Whoever keeps or sends a tensor beyond the current op takes it Frozen(), which clones only such a buffer.
  void MarkVolatile() { rep_->buffer().is_volatile = true; }
  bool is_volatile() const { return rep_->buffer().is_volatile; }
  Tensor Frozen() && { return is_volatile() ? Clone() : std::move(*this); }

 private:
  // Small elements follow the Rep in one allocation. A view has none, and holds the Rep that owns them.
  struct Rep {
    bool unshared() const { return references.load(std::memory_order_acquire) == 1; }
    Rep& buffer() { return owner != nullptr ? *owner : *this; }

    std::atomic<int64_t> references;
    DType dtype;
    bool is_volatile;
    int32_t element_bytes;
    int64_t size;
    std::byte* data;
    Rep* owner;
    Shape shape;
    Device* device = nullptr;
  };

  Tensor CopiedTo(Device* device) const;
  void Redescribe(DType dtype, const Shape& shape);

  static void Release(Rep* rep) {
    // A sole owner needs no atomic write.
    if (rep != nullptr && (rep->unshared() || rep->references.fetch_sub(1, std::memory_order_acq_rel) == 1)) {
      Destroy(rep);
    }
  }
  static void Destroy(Rep* rep);

  Rep* rep_ = nullptr;
};

// Copies `count` consecutive elements of any dtype, from anywhere to anywhere. The two runs must not overlap.
void CopyElements(const Tensor& from, int64_t from_offset, Tensor& to, int64_t to_offset, int64_t count);

// The elements of an integer tensor, widened.
Ints ToInts(const Tensor& tensor);

// An int32 or int64 tensor of `shape` that holds `values`, or an error if one does not fit.
StatusOr<Tensor> FromInts(DType dtype, const Shape& shape, std::span<const int64_t> values);

}  // namespace graphmill
