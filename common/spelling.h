#pragma once

#include <span>
#include <string>
#include <string_view>

namespace graphmill {

// The end of an error about an unknown name: ". Did you mean 'NAME'?", or nothing if none of `names` is close to it.
// A name is close if it differs only in case, by a typing slip or two, or by the scopes in front of it.
std::string DidYouMean(std::string_view unknown, std::span<const std::string_view> names);

}  // namespace graphmill
