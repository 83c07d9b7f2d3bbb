#include "cli/ops.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "cli/columns.h"
#include "cli/files.h"
#include "cli/json_writer.h"
#include "common/spelling.h"
#include "kernels/dtype_sets.h"
#include "kernels/kernel.h"

namespace graphmill::cli {
namespace {

using kernels::kNamedDTypeSets;
using kernels::OpDef;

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

bool IsOfTypes(const kernels::AttrSpec& attr) {
  return std::holds_alternative<DType>(attr.example) || std::holds_alternative<std::vector<DType>>(attr.example);
}

std::vector<std::string_view> DevicesOf(const OpDef& op) {
  if (RunsOnGpu(op)) return {"CPU", "GPU"};
  return {"CPU"};
}

Rows Table(const std::vector<const OpDef*>& ops) {
  Rows rows;
  for (const OpDef* op : ops) {
    std::vector<std::string> attrs;
    for (const kernels::AttrSpec& attr : op->signature.attrs) {
      if (IsOfTypes(attr)) attrs.push_back(Cat(attr.name, ": ", Words(attr.dtypes)));
    }
    rows.push_back({op->signature.name, Join(DevicesOf(*op), ", "), Join(attrs, "; ")});
  }
  return rows;
}

void WriteJson(const std::vector<const OpDef*>& ops, JsonWriter& json) {
  json.Open('[');
  for (const OpDef* op : ops) {
    json.Open('{').Field("name", op->signature.name).List("devices", DevicesOf(*op)).Key("dtypes").Open('{');
    for (const kernels::AttrSpec& attr : op->signature.attrs) {
      if (!IsOfTypes(attr)) continue;
      const std::vector<std::string> dtypes = absl::StrSplit(ToString(attr.dtypes), ", ");
      json.List(attr.name, dtypes);
    }
    json.Close().Close();
  }
  json.Close();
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

bool Matches(std::string_view name, const std::string& pattern) {
  return absl::StrContains(absl::AsciiStrToLower(ToAbsl(name)), absl::AsciiStrToLower(pattern));
}

}  // namespace

Status ListOps(const OpsOptions& options) {
  std::vector<std::string_view> names;
  std::vector<const OpDef*> ops;
  for (const auto& [name, op] : kernels::OpRegistry::Global().by_name()) {
    if (name.starts_with('_')) continue;  // Only the master adds these.
    names.push_back(name);
    const auto matches = [&](const std::string& pattern) { return Matches(names.back(), pattern); };
    if (options.patterns.empty() || std::ranges::any_of(options.patterns, matches)) ops.push_back(&op);
  }
  GM_RETURN_IF_ERROR(options.json ? PrintJson([&](JsonWriter& json) { WriteJson(ops, json); })
                                  : Print(options.markdown ? Page(Table(ops)) : Columns(Table(ops), 0)));
  for (const std::string& pattern : options.patterns) {
    if (std::ranges::none_of(names, [&](std::string_view name) { return Matches(name, pattern); })) {
      return NotFound("No op has '", pattern, "' in its name", DidYouMean(pattern, names));
    }
  }
  return OkStatus();
}

}  // namespace graphmill::cli
