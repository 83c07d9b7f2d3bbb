#include <gtest/gtest.h>

#include "tests/fuzz/target.h"

namespace graphmill::fuzz {
namespace {

// Or the fuzzers would spend their time on the first check that an input meets.
TEST(Fuzzing, StartsFromInputsThatAreAccepted) {
  for (const Target& target : AllTargets()) {
    const std::vector<std::string> seeds = target.seeds();
    const auto usual = std::exchange(Target::patience, std::chrono::milliseconds(500));
    EXPECT_FALSE(seeds.empty()) << target.name;
    for (size_t i = 0; i < seeds.size(); ++i) EXPECT_EQ(target.run(seeds[i]), OkStatus()) << target.name << " " << i;
    Target::patience = usual;
  }
}

}  // namespace
}  // namespace graphmill::fuzz
