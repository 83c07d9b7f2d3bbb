#include "cli/placement_text.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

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

// `runs` names a node for each time that it ran.
std::vector<std::string> Tally(const std::vector<std::string_view>& runs, const std::set<std::string_view>& nameable) {
  std::vector<std::string_view> nodes;
  std::map<std::string_view, int64_t> counts;
  for (const std::string_view node : runs) {
    if (++counts[node] == 1 && nameable.contains(node) && nodes.size() < kMostNodesNamed) nodes.push_back(node);
  }
  std::vector<std::string> items(nodes.size());
  std::ranges::transform(nodes, items.begin(), [&](std::string_view node) {
    return counts[node] == 1 ? Cat(node) : Cat(node, " (x", counts[node], ")");
  });
  if (counts.size() > nodes.size()) items.push_back(Cat(counts.size() - nodes.size(), " more"));
  return items;
}

}  // namespace

std::string PlacementText(const tensorflow::StepStats& stats, const tensorflow::GraphDef& graph) {
  std::set<std::string_view> graph_nodes;
  for (const tensorflow::NodeDef& node : graph.node()) graph_nodes.insert(node.name());

  std::map<std::string_view, std::vector<std::string_view>> runs_by_device;  // TensorFlow lists a device twice.
  for (const tensorflow::DeviceStepStats& device : stats.dev_stats()) {
    for (const auto& run : device.node_stats()) runs_by_device[device.device()].emplace_back(run.node_name());
  }
  std::string text;
  for (const auto& [device, runs] : runs_by_device)
    text += Cat("\n", device, " ran\n", Paragraph(Tally(runs, graph_nodes)));
  return text;
}

}  // namespace graphmill::cli
