#include "kernels/state/tensor_array.h"

#include "kernels/math/arithmetic.h"
#include "kernels/state/storage.h"

namespace graphmill::kernels {
namespace {

// An array owns its gradients, so a chain of them is destroyed by recursion.
constexpr int kMaxGradientOrder = 64;

}  // namespace

Status TensorArray::GrowTo(int64_t size) {
  if (size <= this->size()) return OkStatus();
  if (size > slots_.capacity()) GM_RETURN_IF_ERROR(CheckRoomFor(size));
  slots_.resize(size);
  return OkStatus();
}

Status TensorArray::RefineElementShape(const Shape& shape) {
  GM_ASSIGN_OR_RETURN(Shape merged, Merge(element_shape(), shape));
  GM_RETURN_IF_ERROR(merged.Check());
  options_.element_shape = std::move(merged);
  return OkStatus();
}

Status TensorArray::Write(int64_t index, Tensor value) {
  if (index < 0 || index >= size()) {
    if (index < 0 || !dynamic_size()) {
      return Error("Tried to write to index ", index, " but array is not resizeable and size is: ", size());
    }
    GM_RETURN_IF_ERROR(GrowTo(index + 1));
  }
  if (value.shape() != element_shape()) {
    if (!element_shape().CompatibleWith(value.shape())) {
      return Error("Could not write to TensorArray index ", index, " because the value shape is ", value.shape(),
                   " which is incompatible with the TensorArray's inferred element shape: ", element_shape(),
                   " (consider setting infer_shape=False).");
    }
    if (options_.identical_element_shapes) options_.element_shape = value.shape();
  }
  Slot& slot = slots_[index];
  if (slot.read) return Error("Could not write to TensorArray index ", index, " because it has already been read.");
  if (slot.shape != Slot::kNoShape) {
    if (gradient_order_ > 0) return Accumulate(index, std::move(value));
    return Error("Could not write to TensorArray index ", index, " because it has already been written to.");
  }
  slot.shape = Remember(value.shape());
  slot.value = std::move(value);
  return gradients_.empty() ? OkStatus() : TellGradients(index, slot.value.shape());
}

Status TensorArray::TellGradients(int64_t index, const Shape& shape) {
  for (const auto& [source, gradient] : gradients_) {
    if (gradient->closed()) continue;
    const Shape gradient_shape = gradient->prefix_.Appending(shape);
    GM_RETURN_IF_ERROR(gradient_shape.Check());
    GM_RETURN_IF_ERROR(gradient->GrowTo(index + 1));
    int32_t& known = gradient->slots_[index].shape;
    if (known == Slot::kNoShape) known = gradient->Remember(gradient_shape);
    GM_RETURN_IF_ERROR(gradient->TellGradients(index, gradient_shape));
  }
  return OkStatus();
}

void TensorArray::SetSplitSize(int64_t size) {
  split_size_ = size;
  for (const auto& [source, gradient] : gradients_) gradient->SetSplitSize(size);
}

Status TensorArray::Accumulate(int64_t index, Tensor value) {
  Slot& slot = slots_[index];
  if (value.shape() != shapes_[slot.shape]) {
    return Error("Could not aggregate to TensorArray index ", index, " because the existing shape is ",
                 shapes_[slot.shape], " but the new input shape is ", value.shape(), ".");
  }
  if (slot.value.defined()) {
    GM_ASSIGN_OR_RETURN(value, Add(std::move(slot.value), value));
  }
  slot.value = std::move(value);
  return OkStatus();
}

StatusOr<Tensor> TensorArray::Read(int64_t index) {
  if (index < 0 || index >= size()) {
    if (index < 0 || gradient_order_ == 0) {
      return InvalidArgument("Tried to read from index ", index, " but array size is: ", size());
    }
    // The forward array grew after its gradient was made, which stop_gradient allows.
    GM_RETURN_IF_ERROR(GrowTo(index + 1));
  }
  Slot& slot = slots_[index];
  if (!slot.value.defined()) GM_RETURN_IF_ERROR(FillWithZeros(index));
  slot.read = true;
  return options_.clear_after_read ? std::move(slot.value) : Tensor(slot.value);
}

Status TensorArray::FillWithZeros(int64_t index) {
  Slot& slot = slots_[index];
  if (slot.read) {
    return Error(
        "Could not read index ", index,
        " twice because it was cleared after a previous read (perhaps try setting clear_after_read = false?).");
  }
  if (slot.shape == Slot::kNoShape) {
    if (!element_shape().fully_known() && gradient_order_ == 0) {
      return Error("Could not read from TensorArray index ", index,
                   " because it was never written, and the element shape is not fully defined: ", element_shape(),
                   ". With a full element_shape it would read as zeros.");
    }
    slot.shape = Remember(element_shape().fully_known() ? element_shape() : Shape());
  }
  slot.value = Tensor::Zeros(dtype(), shapes_[slot.shape]);
  return OkStatus();
}

int32_t TensorArray::Remember(const Shape& shape) {
  if (shapes_.empty() || shapes_.back() != shape) shapes_.push_back(shape);
  return static_cast<int32_t>(shapes_.size() - 1);
}

StatusOr<std::shared_ptr<TensorArray>> TensorArray::Gradient(const std::string& source, const Shape& prefix) {
  if (const auto found = gradients_.find(source); found != gradients_.end()) return found->second;
  if (gradient_order_ == kMaxGradientOrder) return Error("Gradients may nest at most ", kMaxGradientOrder, " deep");

  // Each of the writes that add up in a gradient array becomes a read of the array after it.
  auto gradient =
      std::make_shared<TensorArray>(ResourceName{name().device, name().container, Cat(name().name, "@", source)},
                                    Options{.dtype = dtype(),
                                            .element_shape = prefix.Appending(element_shape()),
                                            .clear_after_read = gradient_order_ == 0,
                                            .identical_element_shapes = options_.identical_element_shapes});
  GM_RETURN_IF_ERROR(gradient->element_shape().Check());
  for (const Shape& shape : shapes_)
    GM_RETURN_IF_ERROR(gradient->shapes_.emplace_back(prefix.Appending(shape)).Check());
  GM_RETURN_IF_ERROR(gradient->GrowTo(size()));
  for (int64_t index = 0; index < size(); ++index) gradient->slots_[index].shape = slots_[index].shape;
  gradient->prefix_ = prefix;
  gradient->split_size_ = split_size_;
  gradient->gradient_order_ = gradient_order_ + 1;
  return gradients_[source] = std::move(gradient);
}

void TensorArray::Clear() {
  closed_ = true;
  slots_ = std::vector<Slot>();
  gradients_.clear();
}

}  // namespace graphmill::kernels
