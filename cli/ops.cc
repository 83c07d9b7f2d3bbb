#include "cli/ops.h"

#include <iostream>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "cli/columns.h"
#include "kernels/dtype_sets.h"
#include "kernels/kernel.h"

namespace graphmill::cli {
namespace {

using kernels::kNamedDTypeSets;

// The fewest words for `set`: "floating int32 int64".
std::string Words(DTypeSet set) {
  if (set.bits == AllTypes::kSet.bits) return "any";
  std::vector<std::string> words;
  for (const auto& [name, named] : kNamedDTypeSets) {
    if ((set.bits & named.bits) != named.bits) continue;
    words.emplace_back(name);
    set.bits &= ~named.bits;
  }
  if (set.bits != 0) words.push_back(ToString(set));
  return Join(words, ", ");
}

std::string DTypesOf(const kernels::Signature& signature) {
  std::vector<std::string> attrs;
  for (const kernels::AttrSpec& attr : signature.attrs) {
    if (std::holds_alternative<DType>(attr.example) || std::holds_alternative<std::vector<DType>>(attr.example)) {
      attrs.push_back(Cat(attr.name, ": ", Words(attr.dtypes)));
    }
  }
  return Join(attrs, "; ");
}

std::string Page(const Rows& ops) {
  std::string page =
      Cat("# Ops\n\n<!-- Made by `graphmill ops --markdown > docs/ops.md`. -->\n\ngraphmill has these ", ops.size(),
          " ops. Their names, attributes and meanings are TensorFlow's. [`graphmill check`](commands.md#check) says\n"
          "whether a graph needs others. On a [GPU](gpu.md), an op takes no complex numbers.\nThe "
          "last column gives the dtypes that each type attribute allows:\n\n"
          "| Word | Dtypes |\n|---|---|\n");
  for (const auto& [name, set] : kNamedDTypeSets) page += Cat("| ", Words(set), " | ", set, " |\n");
  page += "\n| Op | Devices | Dtypes |\n|---|---|---|\n";
  for (const auto& op : ops) page += Cat("| ", Join(op, " | "), " |\n");
  return page;
}

bool Matches(const std::string& name, const std::string& pattern) {
  return absl::StrContains(absl::AsciiStrToLower(name), absl::AsciiStrToLower(pattern));
}

}  // namespace

Status ListOps(const OpsOptions& options) {
  Rows ops;
  for (const auto& entry : kernels::OpRegistry::Global().by_name()) {
    const std::string& name = entry.first;
    const auto matches = [&](const std::string& pattern) { return Matches(name, pattern); };
    // A leading underscore marks an op that only the master adds.
    if (name.starts_with('_') || !(options.patterns.empty() || std::ranges::any_of(options.patterns, matches)))
      continue;
    ops.push_back({name, RunsOnGpu(entry.second) ? "CPU, GPU" : "CPU", DTypesOf(entry.second.signature)});
  }
  std::cout << (options.markdown ? Page(ops) : Columns(ops, 0));
  for (const std::string& pattern : options.patterns) {
    if (std::ranges::none_of(ops, [&](const auto& op) { return Matches(op.front(), pattern); })) {
      return NotFound("No op has '", pattern, "' in its name");
    }
  }
  return OkStatus();
}

}  // namespace graphmill::cli
