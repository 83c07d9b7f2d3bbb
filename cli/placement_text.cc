#include "cli/placement_text.h"

#include <utility>
#include <vector>

#include <absl/strings/escaping.h>

#include "common/text.h"

namespace graphmill::cli {
namespace {

constexpr size_t kMostNodesNamed = 40;
constexpr size_t kLineWidth = 100;

std::string Paragraph(const std::vector<std::string>& items) {
  std::string text;
  std::string line = " ";
  for (const std::string& item : items) {
    if (line.size() > 1 && line.size() + item.size() + 2 > kLineWidth) text += std::exchange(line, " ") + "\n";
    line += Cat(" ", item, &item == &items.back() ? "" : ",");
  }
  return Cat(text, line, "\n");
}

}  // namespace

std::string PlacementText(const Trace& trace, const TraceSummary& summary,
                          const std::function<bool(std::string_view node)>& is_named) {
  std::string text;
  for (size_t device = 0; device < summary.devices.size(); ++device) {
    const std::vector<int>& nodes = summary.devices[device].nodes;
    std::vector<std::string> items;
    for (const int node : nodes) {
      const std::string_view name = trace.nodes()[node].name;
      const int64_t runs = summary.nodes[node].count;
      if (items.size() == kMostNodesNamed) break;
      if (!is_named || is_named(name)) items.push_back(Cat(Escaped(name), runs == 1 ? "" : Cat(" (x", runs, ")")));
    }
    if (nodes.size() > items.size()) items.push_back(Cat(nodes.size() - items.size(), " more"));
    if (!items.empty()) text += Cat("\n", Escaped(trace.devices()[device].name), " ran\n", Paragraph(items));
  }
  return text;
}

std::string Escaped(std::string_view name) { return absl::CEscape(ToAbsl(name)); }

}  // namespace graphmill::cli
