#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/resource.h"
#include "common/tensor.h"

namespace graphmill::kernels {

// An array of tensors, each written once, which is what makes it differentiable: the gradient of a read is a write to
// a second array, and the reverse.
//
// It belongs to one step, whose kernels use it one at a time, so it has no lock. See CheckMayOutliveStep().
class TensorArray final : public Resource {
 public:
  static constexpr char kKind[] = "TensorArray";

  struct Options {
    DType dtype;
    Shape element_shape;
    bool dynamic_size = false;
    bool clear_after_read = true;
    bool identical_element_shapes = false;
  };

  TensorArray(ResourceName name, Options options) : Resource(std::move(name)), options_(std::move(options)) {}

  DType dtype() const { return options_.dtype; }
  const Shape& element_shape() const { return options_.element_shape; }
  bool dynamic_size() const { return options_.dynamic_size; }
  bool closed() const { return closed_; }
  int64_t size() const { return std::ssize(slots_); }

  // Only ever adds elements.
  Status GrowTo(int64_t size);

  // Adds what `shape` says to what is known of every element.
  Status RefineElementShape(const Shape& shape);

  // `value` must have the array's dtype and be frozen. In a gradient array, writes to one index add up.
  Status Write(int64_t index, Tensor value);

  // An element that was never written reads as zeros, if its shape is known.
  StatusOr<Tensor> Read(int64_t index);

  // The gradient of a split is a concatenation of as many elements, even if the array has grown since.
  void NoteSplit() {
    if (gradient_order_ == 0) SetSplitSize(size());
  }
  int64_t concat_size() const { return gradient_order_ > 0 ? split_size_.value_or(size()) : size(); }

  // The array in which `source` gathers gradients, made on first use. Its elements have the shapes of this one's,
  // after `prefix`, including those written later: nothing orders a gradient after writes that it does not depend on.
  StatusOr<std::shared_ptr<TensorArray>> Gradient(const std::string& source, const Shape& prefix);

  // Closes the array for good.
  void Clear() override;

 private:
  struct Slot {
    static constexpr int32_t kNoShape = -1;

    Tensor value;              // Undefined for zeros, and once cleared.
    int32_t shape = kNoShape;  // In `shapes_`. It outlasts the value, for the gradient's sake.
    bool read = false;
  };

  int32_t Remember(const Shape& shape);
  Status TellGradients(int64_t index, const Shape& shape);
  void SetSplitSize(int64_t size);
  Status Accumulate(int64_t index, Tensor value);
  Status FillWithZeros(int64_t index);

  template <class... Pieces>
  [[gnu::cold]] Status Error(const Pieces&... pieces) const {
    return InvalidArgument("TensorArray ", name().name, ": ", pieces...);
  }

  Options options_;
  std::vector<Slot> slots_;
  std::vector<Shape> shapes_;  // Usually just one.
  std::optional<int64_t> split_size_;
  std::map<std::string, std::shared_ptr<TensorArray>> gradients_;
  int gradient_order_ = 0;  // 1 for a gradient array, 2 for its gradient, and so on.
  Shape prefix_;            // What a gradient array's elements have before the forward array's shapes.
  bool closed_ = false;
};

}  // namespace graphmill::kernels
