#include "worker/trace.h"

#include <unistd.h>

#include <chrono>

#include <absl/functional/function_ref.h>

#include "common/tensor_proto.h"
#include "common/turn.h"
#include "common/variant.h"
#include "compiler/origin.h"
#include "protos/step_stats.pb.h"
#include "worker/peer.h"

namespace graphmill::worker {
namespace {

using compiler::Endpoint;
using compiler::NodeId;
using compiler::OriginOf;
using compiler::Role;

constexpr size_t kSlowKinds = 256;
constexpr size_t kMostGpuRunsInFlight = 4096;

// The constants and Identity nodes of loops, by id. An untraced step does not run them, and the client pays for
// every entry, so a trace lists each once. One that another task waits for is listed with each of its transfers.
std::vector<bool> ListedOnce(const compiler::Graph& graph) {
  std::vector<bool> once(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const compiler::Node& node = graph[id];
    const bool passes_on = node.role == Role::kIdentity && node.inputs.size() == 1 && node.controls.empty();
    once[id] = node.frame != 0 && (passes_on || node.role == Role::kConstant);
  }
  for (const compiler::Node& node : graph.nodes) {
    if (node.role == Role::kSend) node.ForEachSource([&](Endpoint source) { once[source.node] = false; });
  }
  return once;
}

void DropRepeats(const compiler::Graph& graph, const std::vector<bool>& once,
                 absl::FunctionRef<const compiler::Node*(int kind)> node_of, link::Trace& trace) {
  absl::flat_hash_map<const compiler::Node*, bool> listed;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (once[id]) listed[&graph[id]] = false;
  }
  int kept = 0;
  for (int run = 0; run < trace.run_kinds_size(); ++run) {
    const auto entry = listed.find(node_of(trace.run_kinds(run)));
    if (entry != listed.end() && std::exchange(entry->second, true)) continue;
    trace.set_run_kinds(kept, trace.run_kinds(run));
    trace.set_run_starts(kept, trace.run_starts(run));
    trace.set_run_ends(kept++, trace.run_ends(run));
  }
  trace.mutable_run_kinds()->Truncate(kept);
  trace.mutable_run_starts()->Truncate(kept);
  trace.mutable_run_ends()->Truncate(kept);
}

// Where each node's output comes from, past Identity nodes that are listed once, so that paths go on through a loop.
std::vector<Endpoint> Producers(const compiler::Graph& graph, const std::vector<bool>& once) {
  std::vector<Endpoint> producers(graph.size(), {compiler::kNoNode, 0});
  std::vector<NodeId> chain;
  for (NodeId id = 0; id < graph.size(); ++id, chain.clear()) {
    Endpoint source{id, 0};
    for (; once[source.node] && graph[source.node].role == Role::kIdentity; source = graph[source.node].inputs[0]) {
      if (producers[source.node].node != compiler::kNoNode) {
        source = producers[source.node];
        break;
      }
      chain.push_back(source.node);
    }
    for (const NodeId passed : chain) producers[passed] = source;
  }
  return producers;
}

// In the form that TensorFlow's timeline parses.
std::string Label(const compiler::Graph& graph, const std::vector<Endpoint>& producers, const compiler::Node& node) {
  std::vector<compiler::Origin> inputs;
  node.ForEachSource([&](Endpoint input) {
    const Endpoint source = producers[input.node].node != compiler::kNoNode ? producers[input.node] : input;
    inputs.push_back(OriginOf(graph[source.node], input.port == compiler::kControlPort ? input.port : source.port));
  });
  return Cat(node.name, " = ", node.op->name, "(", Join(inputs, ", "), ")");
}

}  // namespace

int64_t ContentBytes(const Tensor& tensor, bool with_items) {
  if (IsPlain(tensor.dtype())) return tensor.bytes();
  int64_t bytes = 0;
  if (tensor.dtype() == DType::kString) {
    for (const std::string& element : tensor.elements<std::string>()) bytes += static_cast<int64_t>(element.size());
  } else if (tensor.dtype() == DType::kVariant && with_items) {
    for (const Variant& element : tensor.elements<Variant>()) {
      for (const Tensor& item : element.items) bytes += item.defined() ? ContentBytes(item, true) : 0;
    }
  }
  return bytes;
}

int64_t Trace::Now() { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

void Trace::StartOn(kernels::Gpu& gpu) {
  if (gpu_runs_.size() == kMostGpuRunsInFlight) TimeGpuRuns();
  if (proto_.run_kinds_size() < kMaxRuns) gpu_runs_.push_back({&gpu, proto_.run_kinds_size(), gpu.AddMark()});
}

void Trace::TimeGpuRuns() {
  if (!gpu_runs_.empty()) BeforeSlowWork();
  for (const GpuRun& each : std::exchange(gpu_runs_, {})) {
    proto_.set_run_starts(each.run, each.start->Time());
    proto_.set_run_ends(each.run, each.end->Time());
  }
}

void Trace::Record(const compiler::Node& node, int64_t start, std::span<const Tensor> outputs) {
  if (!HasRoom()) return;
  if (!gpu_runs_.empty() && gpu_runs_.back().end == nullptr) gpu_runs_.back().end = gpu_runs_.back().gpu->AddMark();
  const int64_t end = Now();
  for (int port = 0; port < outputs.size(); ++port) {
    const Tensor& output = outputs[port];
    if (!output.defined() || node.op->outputs[port].is_ref) continue;
    outputs_.push_back({port, output.dtype(), output.shape(), ContentBytes(output, /*with_items=*/false)});
  }
  Add(node, start, end);
}

void Trace::RecordTransfer(const compiler::Node& receive, const Token& token) {
  if (!HasRoom()) return;
  if (const Tensor& value = token.value; value.defined()) {
    outputs_.push_back({0, value.dtype(), value.shape(), ContentBytes(value, /*with_items=*/true)});
  }
  Add(receive, token.sent, token.arrived);
}

bool Trace::HasRoom() {
  if (proto_.run_kinds_size() < kMaxRuns) return true;
  proto_.set_left_out(proto_.left_out() + 1);
  return false;
}

void Trace::Add(const compiler::Node& node, int64_t start, int64_t end) {
  thread_local const auto thread = static_cast<uint32_t>(gettid());
  int& kind = latest_kinds_.try_emplace(&node, -1).first->second;
  if (kind < 0 || kinds_[kind].thread != thread || kinds_[kind].outputs != outputs_) {
    kind = static_cast<int>(kinds_.size());
    kinds_.push_back({&node, thread, outputs_});
  }
  outputs_.clear();
  proto_.add_run_kinds(kind);
  proto_.add_run_starts(start);
  proto_.add_run_ends(end);
}

link::Trace Trace::Finish(const compiler::Graph& graph) && {
  TimeGpuRuns();
  if (kinds_.size() >= kSlowKinds) BeforeSlowWork();
  const std::vector<bool> once = ListedOnce(graph);
  const std::vector<Endpoint> producers = Producers(graph, once);
  DropRepeats(
      graph, once, [&](int kind) { return kinds_[kind].node; }, proto_);
  tensorflow::NodeExecStats stats;
  for (const Kind& kind : kinds_) {
    link::Trace::Kind& entry = *proto_.add_kinds();
    if (kind.node->gpu != compiler::kNoGpu) entry.set_gpu(kind.node->gpu);
    stats.Clear();
    if (kind.node->role == Role::kRecv) {
      stats.set_node_name("RecvTensor");
      link::Trace::Transfer& transfer = *entry.mutable_transfer();
      ToProto(PeerOf(*kind.node), *transfer.mutable_from());
      transfer.set_tensor(ToString(OriginOf(*kind.node, 0)));
      transfer.set_bytes(kind.outputs.empty() ? 0 : kind.outputs[0].bytes);
    } else {
      stats.set_node_name(kind.node->name);
      stats.set_timeline_label(Label(graph, producers, *kind.node));
    }
    stats.set_thread_id(kind.thread);
    for (const Output& output : kind.outputs) {
      tensorflow::NodeOutput& slot = *stats.add_output();
      slot.set_slot(output.port);
      tensorflow::TensorDescription& tensor = *slot.mutable_tensor_description();
      tensor.set_dtype(graphmill::ToProto(output.dtype));
      graphmill::ToProto(output.shape, *tensor.mutable_shape());
      tensor.mutable_allocation_description()->set_requested_bytes(output.bytes);
      tensor.mutable_allocation_description()->set_allocator_name(kAllocatorName);
    }
    stats.SerializeToString(entry.mutable_stats());
  }
  proto_.set_peak_bytes(static_cast<int64_t>(memory_.peak_bytes()));
  proto_.set_ended(Now());
  return std::move(proto_);
}

}  // namespace graphmill::worker
