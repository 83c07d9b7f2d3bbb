#pragma once

#include <string>

#include "common/tensor.h"

namespace graphmill {

// How many a floating-point number gets: six, or as in TensorFlow's ops enough to read it back exactly.
enum class Digits { kFew, kExact };

// One element as text, by its row-major position. Bytes of a string that are not printable are escaped.
std::string ElementText(const Tensor& tensor, int64_t index, Digits digits = Digits::kFew);

// The tensor in nested brackets: "[[1 2]\n [3 4]]". A dimension shows at most `edge_items` entries at either end, with
// "..." between them; a negative number shows all.
std::string TensorText(const Tensor& tensor, int64_t edge_items, Digits digits = Digits::kFew);

// As NumPy prints it: whole, unless it has over a thousand elements.
std::string TensorText(const Tensor& tensor);

}  // namespace graphmill
