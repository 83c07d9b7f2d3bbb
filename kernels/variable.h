#pragma once

#include <mutex>

#include "common/resource.h"
#include "common/tensor.h"

namespace graphmill::kernels {

// A tensor that outlives steps. Thread-safe.
//
// A resource variable is copied on write if anybody still holds its value, so a read never changes afterwards. A
// reference variable changes in place, and a read of it sees later writes, as TensorFlow 1 programs expect.
//
// The value lies wherever it was assigned, which need not be where a later node of the task runs.
class Variable final : public Resource {
 public:
  static constexpr char kKind[] = "variable";
  // The shared name with which TensorFlow asks for a new variable, known only to its handle, on every run.
  static constexpr char kAnonymous[] = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

  using Resource::Resource;

  bool initialized() const;

  // These fail unless the variable holds a tensor of type `dtype`.
  // The value, without a copy.
  StatusOr<Tensor> Read(DType dtype) const;
  // A whole value that no later write will change.
  StatusOr<Tensor> Snapshot(DType dtype) const;

  // Says what shape the first value should have. Does nothing once there is one.
  void Declare(const Shape& shape);

  // Replaces the value. With `keep_shape`, refuses another shape than it has, or than was declared.
  Status Assign(Tensor value, bool keep_shape);

  void Clear() override;

  // For work in place: hold mutex(), which is recursive because an op may be given one variable twice. Unlike Read(),
  // a look at the value this way never makes a concurrent write copy it. As in TensorFlow, these say NOT_FOUND of a
  // resource variable that has no value. A `dtype` of kInvalid accepts any.
  std::recursive_mutex& mutex() const { return mutex_; }
  StatusOr<const Tensor*> ValueLocked(DType dtype) const;
  StatusOr<Tensor*> WritableLocked(DType dtype);
  // The value must exist.
  void MoveLocked(Device* device);

 private:
  bool Holds(DType dtype) const { return value_.defined() && value_.dtype() == dtype; }
  // Why Holds() is false. `missing` is the code for a resource variable that has no value.
  Status Lacks(DType dtype, absl::StatusCode missing = absl::StatusCode::kFailedPrecondition) const;

  mutable std::recursive_mutex mutex_;
  Tensor value_;
  Shape declared_ = Shape::UnknownRank();
};

}  // namespace graphmill::kernels
