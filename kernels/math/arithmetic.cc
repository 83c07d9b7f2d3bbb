#include "kernels/math/arithmetic.h"

#include "common/variant.h"
#include "kernels/math/elementwise.h"

namespace graphmill::kernels {
namespace {

Tensor LaidOutAs(const Tensor& model, const Tensor& x) {
  return x.shape() == model.shape() ? x : x.Reshaped(model.shape());
}

Status MergeListTypes(Variant& a, const Variant& b) {
  if (a.element_dtype != b.element_dtype) {
    return InvalidArgument("Trying to add two lists of tensors of different dtypes: ", a.element_dtype, " and ",
                           b.element_dtype);
  }
  if (!a.element_shape.CompatibleWith(b.element_shape)) {
    return InvalidArgument("Trying to add two lists of tensors with incompatible element shapes: ", a.element_shape,
                           " and ", b.element_shape);
  }
  if (a.items.size() != b.items.size()) {
    return InvalidArgument("Trying to add two lists of tensors with different lengths: ", a.items.size(), " and ",
                           b.items.size());
  }
  GM_ASSIGN_OR_RETURN(a.element_shape, Merge(a.element_shape, b.element_shape));
  a.max_size = -1;
  return a.element_shape.Check();
}

// The depth of the recursion through Add() is bounded by Variant::kMaxNesting.
Status AddVariant(Variant& a, const Variant& b) {
  const auto is_optional = [](const Variant& v) {
    return v.kind == Variant::Kind::kNone || v.kind == Variant::Kind::kSome;
  };
  if (a.kind == Variant::Kind::kList && b.kind == Variant::Kind::kList) {
    GM_RETURN_IF_ERROR(MergeListTypes(a, b));
  } else if (!is_optional(a) || !is_optional(b)) {
    return Internal("Variants can be added only if both are lists or both are optionals");
  } else if (a.kind != b.kind) {
    return InvalidArgument("Cannot add optionals because one has a value and the other doesn't.");
  } else if (a.items.size() != b.items.size()) {
    return InvalidArgument("Cannot add optionals because they have different numbers of components: ", a.items.size(),
                           " and ", b.items.size());
  }
  a.nesting = std::max(a.nesting, b.nesting);
  for (size_t i = 0; i < a.items.size(); ++i) {
    if (!a.items[i].defined()) {
      a.items[i] = b.items[i];
    } else if (b.items[i].defined()) {
      GM_ASSIGN_OR_RETURN(a.items[i], Add(std::move(a.items[i]), b.items[i]));
    }
  }
  return OkStatus();
}

}  // namespace

StatusOr<Tensor> Add(Tensor a, const Tensor& b) {
  if (a.dtype() != b.dtype()) {
    return InvalidArgument("Trying to add two tensors with incompatible element types: ", a.dtype(), " and ",
                           b.dtype());
  }
  if (a.shape() != b.shape()) {
    return InvalidArgument("Trying to add two tensors with incompatible element shapes: ", a.shape(), " and ",
                           b.shape());
  }
  if (a.dtype() == DType::kVariant) {
    Tensor sum = std::move(a).Writable();
    for (int64_t i = 0; i < sum.size(); ++i)
      GM_RETURN_IF_ERROR(AddVariant(sum.data<Variant>()[i], b.data<Variant>()[i]));
    return sum;
  }
  if (!NumericTypes::kSet.contains(a.dtype())) return InvalidArgument("Trying to add unsupported dtype ", a.dtype());
  Device* const device = a.device() != nullptr ? a.device() : b.device();
  if (a.unique() && a.device() == device) {
    AddInto(a, b);
    return a;
  }
  Tensor sum(a.dtype(), a.shape(), device);
  Combine<formula::Add>(a, b, sum);
  return sum;
}

void AddInto(Tensor& target, const Tensor& x) { CombineInto<formula::Add>(target, LaidOutAs(target, x)); }

void SubtractFrom(Tensor& target, const Tensor& x) { CombineInto<formula::Sub>(target, LaidOutAs(target, x)); }

}  // namespace graphmill::kernels
