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

std::string DeviceText(const tensorflow::DeviceStepStats& device, const std::set<std::string_view>& graph_nodes) {
  std::vector<std::string_view> nodes;
  std::map<std::string_view, int64_t> runs;
  for (const tensorflow::NodeExecStats& run : device.node_stats()) {
    if (++runs[run.node_name()] == 1 && graph_nodes.contains(run.node_name())) nodes.emplace_back(run.node_name());
  }
  nodes.resize(std::min(nodes.size(), kMostNodesNamed));

  std::vector<std::string> items(nodes.size());
  std::ranges::transform(nodes, items.begin(), [&](std::string_view node) {
    return runs[node] == 1 ? Cat(node) : Cat(node, " (x", runs[node], ")");
  });
  if (runs.size() > nodes.size()) items.push_back(Cat(runs.size() - nodes.size(), " more"));
  return Cat("\n", device.device(), " ran\n", Paragraph(items));
}

}  // namespace

std::string PlacementText(const tensorflow::StepStats& stats, const tensorflow::GraphDef& graph) {
  std::set<std::string_view> graph_nodes;
  for (const tensorflow::NodeDef& node : graph.node()) graph_nodes.insert(node.name());

  std::vector<std::string> paragraphs;
  for (const tensorflow::DeviceStepStats& device : stats.dev_stats()) {
    if (!device.node_stats().empty()) paragraphs.push_back(DeviceText(device, graph_nodes));
  }
  std::ranges::sort(paragraphs);
  return Join(paragraphs, "");
}

}  // namespace graphmill::cli
