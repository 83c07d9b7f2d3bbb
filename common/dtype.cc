#include "common/dtype.h"

#include <array>
#include <vector>

#include "common/text.h"
#include "common/variant.h"

namespace graphmill {
namespace {

struct Facts {
  std::string_view name;
  int size = 0;
};

constexpr auto kFacts = [] {
  std::array<Facts, 24> facts;
#define GM_FACTS(enumerator, type, number, name) facts[number] = {name, sizeof(type)};
  GM_FOR_EACH_DTYPE(GM_FACTS)
#undef GM_FACTS
  return facts;
}();

}  // namespace

std::string ToString(DType dtype) {
  return dtype == DType::kInvalid ? "invalid" : std::string(kFacts[static_cast<int>(dtype)].name);
}

std::optional<DType> DTypeNamed(std::string_view name) {
  for (int number = 0; number < kFacts.size(); ++number) {
    if (kFacts[number].name == name) return DTypeNumbered(number);
  }
  return std::nullopt;
}

std::optional<DType> DTypeNumbered(int number) {
  if (number < 0 || number >= kFacts.size() || kFacts[number].size == 0) return std::nullopt;
  return static_cast<DType>(number);
}

int SizeOf(DType dtype) { return kFacts[static_cast<int>(dtype)].size; }

std::string ToString(DTypeSet set) {
  std::vector<std::string_view> names;
  for (int number = 0; number < kFacts.size(); ++number) {
    if (set.contains(static_cast<DType>(number))) names.push_back(kFacts[number].name);
  }
  return Join(names, ", ");
}

}  // namespace graphmill
