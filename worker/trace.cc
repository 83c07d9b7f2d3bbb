#include "worker/trace.h"

#include <unistd.h>

#include <chrono>

#include <absl/container/flat_hash_map.h>

#include "common/tensor_proto.h"
#include "protos/step_stats.pb.h"

namespace graphmill::worker {
namespace {

// In the form that TensorFlow's timeline parses.
std::string Label(const compiler::Graph& graph, const compiler::Node& node) {
  std::vector<std::string> inputs;
  for (const auto [source, port] : node.inputs) {
    inputs.push_back(port == 0 ? graph[source].name : Cat(graph[source].name, ":", port));
  }
  return Cat(node.name, " = ", node.op->name, "(", Join(inputs, ", "), ")");
}

void SetTimes(int64_t start, int64_t end, tensorflow::NodeExecStats& stats) {
  stats.set_all_start_nanos(start);
  stats.set_op_end_rel_nanos(end - start);
  stats.set_all_end_rel_nanos(end - start);
  stats.set_all_start_micros(start / 1000);
  stats.set_op_end_rel_micros((end - start) / 1000);
  stats.set_all_end_rel_micros((end - start) / 1000);
}

}  // namespace

int64_t Trace::Now() { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

void Trace::Record(const compiler::Node& node, int64_t start, std::span<const Tensor> outputs) {
  if (runs_.size() == kMaxRuns) {
    ++left_out_;
    return;
  }
  thread_local const auto thread = static_cast<uint32_t>(gettid());
  runs_.push_back({&node, start, Now(), thread});
  for (int port = 0; port < outputs.size(); ++port) {
    if (!outputs[port].defined() || node.op->outputs[port].is_ref) continue;
    runs_.back().outputs.push_back({port, outputs[port].dtype(), outputs[port].shape()});
  }
}

void Trace::ToProto(const std::string& device, tensorflow::DeviceStepStats& proto) const {
  proto.set_device(device);
  absl::flat_hash_map<const compiler::Node*, std::string> labels;
  for (const Run& run : runs_) {
    tensorflow::NodeExecStats& stats = *proto.add_node_stats();
    std::string& label = labels[run.node];
    if (label.empty()) label = Label(graph_, *run.node);
    stats.set_node_name(run.node->name);
    stats.set_timeline_label(label);
    stats.set_thread_id(run.thread);
    SetTimes(run.start, run.end, stats);
    for (const Output& output : run.outputs) {
      tensorflow::NodeOutput& entry = *stats.add_output();
      entry.set_slot(output.port);
      tensorflow::TensorDescription& tensor = *entry.mutable_tensor_description();
      tensor.set_dtype(graphmill::ToProto(output.dtype));
      graphmill::ToProto(output.shape, *tensor.mutable_shape());
      tensor.mutable_allocation_description()->set_requested_bytes(output.shape.num_elements() * SizeOf(output.dtype));
    }
  }
  if (left_out_ == 0) return;
  tensorflow::NodeExecStats& note = *proto.add_node_stats();
  note.set_node_name("_TraceLimit");
  note.set_timeline_label(Cat("_TraceLimit = NoOp(", left_out_, " later runs of nodes are left out)"));
  SetTimes(runs_.back().end, runs_.back().end, note);
}

}  // namespace graphmill::worker
