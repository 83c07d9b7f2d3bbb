#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "kernels/context.h"

// What the ops on strings have in common.

namespace graphmill::kernels {

// Roughly what it costs to make, hash or parse one short string.
inline constexpr double kNanosPerString = 20;

// FarmHash's fingerprint. Trained models depend on its values, which are the same on every machine.
uint64_t Fingerprint(std::string_view text);

// The value of a string input, or an error that calls it `what` if it is not a scalar.
StatusOr<std::string_view> ScalarString(const KernelContext& c, int input, std::string_view what);

// A vector of copies.
Tensor StringVector(std::span<const std::string_view> texts);

// The start of some bytes from data, quoted and escaped for a message.
std::string Excerpt(std::string_view bytes);

using ParsedTypes = Types<float, double, int32_t, int64_t, uint32_t, uint64_t, std::string>;

// Sets an element of a tensor of one of the ParsedTypes. A number may have white space around it. Returns false if
// `text` is not a number of that type.
bool ParseElement(std::string_view text, Tensor& tensor, int64_t index);

}  // namespace graphmill::kernels
