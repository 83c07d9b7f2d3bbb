#include "cli/stats.h"

namespace graphmill::cli {
namespace {

// Ends an object with the fields of a tally.
void CloseWith(const Tally& tally, JsonWriter& json) {
  json.Field("count", tally.count).Field("time_ns", tally.time).Field("bytes", tally.bytes).Close();
}

void WriteDevices(const Report& report, JsonWriter& json) {
  json.Key("devices").Open('[');
  for (size_t index = 0; const Trace::Device& device : report.trace.devices()) {
    const TraceSummary::Device& use = report.summary.devices[index++];
    json.Open('{').Field("name", device.name).Field("task", device.task).Field("runs", use.runs);
    json.Field("busy_ns", use.busy).Field("idle_ns", use.idle).Field("peak_bytes", device.peak_bytes);
    json.Field("runs_left_out", device.runs_left_out).Close();
  }
  json.Close();
}

void WriteNodesAndEdges(const Report& report, JsonWriter& json) {
  const std::span<const Trace::Device> devices = report.trace.devices();
  json.Key("nodes").Open('[');
  for (size_t index = 0; const Trace::Node& node : report.trace.nodes()) {
    json.Open('{').Field("name", node.name).Field("op", node.op).Field("device", devices[node.device].name);
    CloseWith(report.summary.nodes[index++], json.Field("inputs", node.inputs).Field("outputs", node.outputs));
  }
  json.Close().Key("edges").Open('[');
  for (size_t index = 0; const Trace::Edge& edge : report.trace.edges()) {
    json.Open('{').Field("name", edge.tensor).Field("from", devices[edge.from].name).Field("to", devices[edge.to].name);
    CloseWith(report.summary.edges[index++], json);
  }
  json.Close();
}

void WriteGroups(std::string_view key, const std::vector<TraceSummary::Group>& groups, JsonWriter& json) {
  json.Key(key).Open('[');
  for (const auto& [name, runs] : groups) CloseWith(runs, json.Open('{').Field("name", name));
  json.Close();
}

void WriteFlows(const std::vector<TraceSummary::Flow>& flows, JsonWriter& json) {
  json.Key("flows").Open('[');
  for (const auto& [from, to, transfers] : flows)
    CloseWith(transfers, json.Open('{').Field("from", from).Field("to", to));
  json.Close();
}

void WritePath(const CriticalPath& path, JsonWriter& json) {
  json.Key("critical_path").Open('{').Field("computing_ns", path.computing);
  json.Field("transferring_ns", path.transferring).Field("waiting_ns", path.waiting).Key("stages").Open('[');
  for (const CriticalPath::Stage& stage : path.stages) {
    json.Open('{').Field("name", stage.name).Field(stage.is_transfer ? "edge" : "node", stage.index);
    CloseWith(stage.events, json.Field("waited_ns", stage.waited));
  }
  json.Close().Close();
}

}  // namespace

void WriteJson(const Report& report, JsonWriter& json) {
  json.Open('{').Field("duration_ns", report.trace.duration()).Field("runs", report.trace.runs().size());
  json.Field("transfers", report.trace.transfers().size()).Field("runs_left_out", report.summary.runs_left_out);
  WriteDevices(report, json);
  WriteNodesAndEdges(report, json);
  WriteGroups("ops", report.summary.ops, json);
  WriteGroups("scopes", report.summary.scopes, json);
  WriteFlows(report.summary.flows, json);
  WritePath(report.path, json);
  json.Close();
}

}  // namespace graphmill::cli
