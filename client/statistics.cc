#include <map>
#include <mutex>

#include "client/graph.h"
#include "kernels/registry.h"

namespace graphmill {
namespace {

std::optional<int64_t> CountOf(const Shape& shape) {
  return shape.fully_known() ? std::optional(shape.num_elements()) : std::nullopt;
}

std::optional<int64_t> OneForEachOutput(const Node& node) { return CountOf(node.output().shape()); }
std::optional<int64_t> OneForEachInput(const Node& node) { return CountOf(node.inputs()[0].shape()); }

// A multiplication and an addition for each term.
std::optional<int64_t> ProductFlops(const Node& node) {
  const bool transposed = node.attr<bool>(node.op() == "MatMul" ? "transpose_a" : "adj_x");
  const int64_t depth = node.inputs()[0].dim(transposed ? -2 : -1);
  const std::optional<int64_t> results = OneForEachOutput(node);
  return results && depth != Shape::kUnknown ? std::optional(2 * depth * *results) : std::nullopt;
}

struct Table {
  Table() {
    for (const auto& [op, def] : kernels::OpRegistry::Global().by_name()) {
      if (def.elementwise) by_op_and_name[{op, "flops"}] = OneForEachOutput;
    }
    for (const char* op : {"Sum", "Mean", "Prod", "Max", "Min"}) by_op_and_name[{op, "flops"}] = OneForEachInput;
    for (const char* op : {"MatMul", "BatchMatMulV2", "BatchMatMulV3"}) by_op_and_name[{op, "flops"}] = ProductFlops;
  }

  std::mutex mutex;
  std::map<std::pair<std::string, std::string>, Statistic> by_op_and_name;
};

Table& Statistics() {
  static auto* const table = new Table;
  return *table;
}

}  // namespace

void RegisterStatistic(const std::string& op, const std::string& name, Statistic statistic) {
  const std::lock_guard lock(Statistics().mutex);
  Statistics().by_op_and_name[{op, name}] = std::move(statistic);
}

std::optional<int64_t> StatisticOf(const Node& node, const std::string& name) {
  std::unique_lock lock(Statistics().mutex);
  const auto found = Statistics().by_op_and_name.find({node.op(), name});
  if (found == Statistics().by_op_and_name.end()) return std::nullopt;
  const Statistic statistic = found->second;
  lock.unlock();
  return statistic(node);
}

int64_t StatisticOf(const Graph& graph, const std::string& name) {
  int64_t total = 0;
  for (const Node& node : graph.nodes()) total += StatisticOf(node, name).value_or(0);
  return total;
}

}  // namespace graphmill
