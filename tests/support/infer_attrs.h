#pragma once

#include <vector>

#include "kernels/signature.h"

namespace graphmill::test {

// Adds the type and count attributes that follow from the inputs, of which only one may be a list of unstated length.
// The type of a reference is never inferred from it.
inline void InferAttrs(const kernels::Signature& signature, const std::vector<DType>& inputs, Attrs& attrs) {
  size_t next = 0;
  for (const kernels::ArgSpec& arg : signature.inputs) {
    const bool typed_by_list =
        !arg.type_attr.empty() && !std::holds_alternative<DType>(signature.FindAttr(arg.type_attr)->example);
    int64_t count = typed_by_list || !arg.count_attr.empty() ? inputs.size() + 1 - signature.inputs.size() : 1;
    if (const auto* stated = attrs.Find<int64_t>(arg.count_attr)) count = *stated;
    if (!arg.count_attr.empty()) attrs.Set(arg.count_attr, count);
    std::vector<DType> dtypes;
    for (; count > 0; --count) dtypes.push_back(inputs.at(next++));
    if (arg.type_attr.empty() || arg.is_ref || attrs.Find(arg.type_attr) != nullptr) continue;
    attrs.Set(arg.type_attr, typed_by_list ? AttrValue(dtypes) : AttrValue(dtypes.at(0)));
  }
}

}  // namespace graphmill::test
