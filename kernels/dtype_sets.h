#pragma once

#include <string_view>
#include <utility>

#include "common/dtype.h"

namespace graphmill::kernels {

// The sets of dtypes that signatures and the list of ops call by name. A set comes before those that it contains.
inline constexpr std::pair<std::string_view, DTypeSet> kNamedDTypeSets[] = {
    {"type", AllTypes::kSet},        {"plain", PlainTypes::kSet},     {"numeric", NumericTypes::kSet},
    {"real", RealTypes::kSet},       {"integer", IntegerTypes::kSet}, {"floating", FloatingTypes::kSet},
    {"complex", ComplexTypes::kSet}, {"signed", SignedTypes::kSet},   {"unsigned", UnsignedTypes::kSet}};

}  // namespace graphmill::kernels
