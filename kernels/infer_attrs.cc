#include "kernels/infer_attrs.h"

namespace graphmill::kernels {
namespace {

constexpr int64_t kOpenLength = -1;

bool IsTypedByList(const Signature& signature, const ArgSpec& arg) {
  return !arg.type_attr.empty() && !std::holds_alternative<DType>(signature.FindAttr(arg.type_attr)->example);
}

int64_t StatedLength(const Signature& signature, const ArgSpec& arg, const Attrs& attrs) {
  if (!arg.count_attr.empty()) {
    const auto* count = attrs.Find<int64_t>(arg.count_attr);
    return count != nullptr && *count >= 0 ? *count : kOpenLength;
  }
  if (!IsTypedByList(signature, arg)) return 1;
  const auto* types = attrs.Find<std::vector<DType>>(arg.type_attr);
  return types != nullptr ? std::ssize(*types) : kOpenLength;
}

// The inputs that each argument of the signature takes.
using Shares = absl::InlinedVector<std::span<InputType>, 4>;

StatusOr<Shares> Divide(const Signature& signature, std::span<InputType> inputs, const Attrs& attrs) {
  Ints lengths;
  int64_t spare = std::ssize(inputs);
  for (const ArgSpec& arg : signature.inputs) {
    lengths.push_back(StatedLength(signature, arg, attrs));
    spare -= std::min(std::max<int64_t>(lengths.back(), 0), std::ssize(inputs) + 1);
  }
  const int64_t open = std::ranges::count(lengths, kOpenLength);
  if (spare < 0 || (open == 0 ? spare : spare % open) != 0) {
    std::vector<std::string> names;
    for (const ArgSpec& arg : signature.inputs) names.push_back(arg.name);
    return InvalidArgument(inputs.size(), " inputs do not fit (", Join(names, ", "), ")");
  }
  Shares shares;
  for (const int64_t length : lengths) {
    shares.push_back(inputs.first(length == kOpenLength ? spare / open : length));
    inputs = inputs.subspan(shares.back().size());
  }
  return shares;
}

// Of the inputs that share a type: a typed one decides, and among literals one that is not an integer.
DType ChooseType(const Signature& signature, const Shares& shares, const AttrSpec& attr) {
  DType literal = DType::kInvalid;
  for (size_t i = 0; i < shares.size(); ++i) {
    if (signature.inputs[i].type_attr != attr.name) continue;
    for (const InputType input : shares[i]) {
      // A reference may be given as its variable's handle, which does not tell the type.
      if (signature.inputs[i].is_ref && input.dtype == DType::kResource) continue;
      if (!input.is_literal) return input.dtype;
      if (literal == DType::kInvalid || IntegerTypes::kSet.contains(literal)) literal = input.dtype;
    }
  }
  return attr.default_value && !attr.dtypes.contains(literal) ? std::get<DType>(*attr.default_value) : literal;
}

}  // namespace

Status InferAttrs(const Signature& signature, std::span<InputType> inputs, Attrs& attrs) {
  GM_ASSIGN_OR_RETURN(const Shares shares, Divide(signature, inputs, attrs));
  attrs.reserve(signature.attrs.size());
  for (size_t i = 0; i < shares.size(); ++i) {
    const ArgSpec& arg = signature.inputs[i];
    if (!arg.count_attr.empty() && attrs.Find(arg.count_attr) == nullptr)
      attrs.Set(arg.count_attr, std::ssize(shares[i]));
    if (!arg.type_attr.empty() && attrs.Find(arg.type_attr) == nullptr) {
      if (IsTypedByList(signature, arg)) {
        std::vector<DType> types(shares[i].size());
        std::ranges::transform(shares[i], types.begin(), &InputType::dtype);
        attrs.Set(arg.type_attr, std::move(types));
      } else if (const DType type = ChooseType(signature, shares, *signature.FindAttr(arg.type_attr));
                 type != DType::kInvalid) {
        attrs.Set(arg.type_attr, type);
      }
    }
    const DType* single = arg.type_attr.empty() ? &arg.dtype : attrs.Find<DType>(arg.type_attr);
    const auto* list = attrs.Find<std::vector<DType>>(arg.type_attr);
    for (size_t j = 0; j < shares[i].size(); ++j) {
      if (!shares[i][j].is_literal) continue;
      if (single != nullptr) shares[i][j].dtype = *single;
      if (list != nullptr && j < list->size()) shares[i][j].dtype = (*list)[j];
    }
  }
  return OkStatus();
}

}  // namespace graphmill::kernels
