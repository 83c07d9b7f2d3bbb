#include "kernels/variable.h"

namespace graphmill::kernels {

bool Variable::initialized() const {
  const std::lock_guard lock(mutex_);
  return value_.defined();
}

StatusOr<Tensor> Variable::Read(DType dtype) const {
  const std::lock_guard lock(mutex_);
  if (!Holds(dtype)) return Lacks(dtype);
  return value_;
}

StatusOr<Tensor> Variable::Snapshot(DType dtype) const {
  const std::lock_guard lock(mutex_);
  if (!Holds(dtype)) return Lacks(dtype);
  return Tensor(value_).Frozen();
}

void Variable::Declare(const Shape& shape) {
  const std::lock_guard lock(mutex_);
  if (!value_.defined()) declared_ = shape;
}

Status Variable::Assign(Tensor value, bool keep_shape) {
  const std::lock_guard lock(mutex_);
  if (value_.defined() && !Holds(value.dtype())) return Lacks(value.dtype());
  const Shape& shape = value_.defined() ? value_.shape() : declared_;
  if (keep_shape && !shape.CompatibleWith(value.shape())) {
    return InvalidArgument("Assign requires shapes of both tensors to match. Variable ", name().name, " has shape ",
                           shape, ", and the value has shape ", value.shape());
  }
  // Strings are never changed in place: a reader without the lock could follow a freed pointer.
  if (!name().is_reference || !IsPlain(value.dtype())) {
    value_ = std::move(value).Frozen();
  } else if (value_.defined() && value_.size() == value.size()) {
    if (value.raw() != value_.raw()) CopyElements(value, 0, value_, 0, value.size());
    if (value.shape() != value_.shape()) value_ = value_.Reshaped(value.shape());
  } else {
    value_ = std::move(value).Writable();
    value_.MarkVolatile();
  }
  return OkStatus();
}

void Variable::Clear() {
  const std::lock_guard lock(mutex_);
  value_ = Tensor();
}

StatusOr<const Tensor*> Variable::ValueLocked(DType dtype) const {
  if (Holds(dtype) || (value_.defined() && dtype == DType::kInvalid)) return &value_;
  return Lacks(dtype, absl::StatusCode::kNotFound);
}

StatusOr<Tensor*> Variable::WritableLocked(DType dtype) {
  GM_RETURN_IF_ERROR(ValueLocked(dtype).status());
  if ((!name().is_reference || !IsPlain(dtype)) && !value_.unique()) value_ = value_.Clone();
  return &value_;
}

void Variable::MoveLocked(Device* device) {
  if (value_.device() == device) return;
  value_ = value_.On(device);
  if (name().is_reference) value_.MarkVolatile();
}

Status Variable::Lacks(DType dtype, absl::StatusCode missing) const {
  if (value_.defined()) {
    return InvalidArgument("Trying to use variable ", name().name, " with wrong dtype: it holds ", value_.dtype(),
                           ", not ", dtype);
  }
  if (name().is_reference) return FailedPrecondition("Attempting to use uninitialized value ", name().name);
  return {missing, Cat("Could not find variable ", name().name, " on ", name().device,
                       ". A step cannot use uninitialized or deleted variables: run its initializer first")};
}

}  // namespace graphmill::kernels
