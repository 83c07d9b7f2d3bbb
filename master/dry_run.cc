#include "master/dry_run.h"

#include <set>

#include "compiler/node_reader.h"
#include "compiler/origin.h"
#include "compiler/source_graph.h"
#include "compiler/stand_ins.h"
#include "compiler/step_graph.h"
#include "kernels/gpu/plugin.h"
#include "kernels/kernel.h"
#include "kernels/scopes.h"
#include "master/partition.h"
#include "master/placer.h"

namespace graphmill::master {
namespace {

using compiler::Graph;
using compiler::Node;
using compiler::Role;

const TaskId kUsualMaster = {"worker", 0};

std::vector<TaskId> TasksNamedBy(const tensorflow::GraphDef& graph) {
  std::set<std::string_view> devices;
  for (const tensorflow::NodeDef& node : graph.node()) devices.insert(node.device());
  for (const tensorflow::FunctionDef& function : graph.library().function()) {
    for (const tensorflow::NodeDef& node : function.node_def()) devices.insert(node.device());
  }
  std::vector<DeviceName> names;
  names.reserve(devices.size());
  for (const std::string_view device : devices) names.push_back(DeviceName::Parse(device).value_or(DeviceName()));

  std::set<TaskId> tasks;
  for (const DeviceName& name : names) {
    if (name.job) tasks.insert({{*name.job, 0}, {*name.job, name.task.value_or(0)}});
  }
  if (tasks.empty()) tasks.insert(kUsualMaster);
  const std::string some_job = tasks.contains(kUsualMaster) ? kUsualMaster.job : tasks.begin()->job;
  for (const DeviceName& name : names) {
    if (name.task && std::ranges::find(tasks, *name.task, &TaskId::index) == tasks.end())
      tasks.insert({some_job, *name.task});
  }
  return {tasks.begin(), tasks.end()};
}

bool MustBeFed(const Node& node) {
  return (node.op->name == "Placeholder" || node.op->name == "PlaceholderV2") && node.controls.empty();
}

void CoverWholeGraph(const compiler::SourceGraph& source, compiler::StepSignature& step) {
  std::set<compiler::NodeId> fed;
  for (const std::string& feed : step.feeds) fed.insert(source.Find(feed, "feed").value_or(compiler::Endpoint()).node);
  for (compiler::NodeId id = 0; id < source.graph().size(); ++id) {
    const Node& node = source.graph()[id];
    if (fed.contains(id)) continue;
    step.targets.push_back(node.name);
    if (MustBeFed(node)) step.feeds.push_back(node.name);
  }
}

// An op that we lack may take functions, as those of datasets do, which then are never expanded.
void AddMissingOpsOfFunctions(const tensorflow::FunctionDefLibrary& functions, compiler::SourceGraph& source,
                              DryRun& result) {
  const Attrs no_caller;
  compiler::NodeReader reader(source.library(), no_caller);
  decltype(result.missing_ops) more;
  for (const tensorflow::FunctionDef& function : functions.function()) {
    for (const tensorflow::NodeDef& proto : function.node_def()) {
      const StatusOr<Node> node = reader.Read(proto);
      if (node.ok() && HasUnknownOp(*node))
        more[proto.op()].push_back(Cat(function.signature().name(), "/", node->name));
    }
  }
  result.missing_ops.merge(more);
}

void AddProblem(const Status& error, const Node& node, DryRun& result) {
  if (!error.ok()) result.problems[std::string(error.message())].push_back(node.name);
}

// Making a kernel checks the values of its attributes.
void MakeKernels(DryRun& result) {
  kernels::SessionScope session;
  for (const Node& node : result.graph.nodes) {
    if (node.role != Role::kKernel || node.op->def == nullptr) continue;
    AddProblem(MustBeFed(node) ? InvalidArgument("The step needs this placeholder, and does not feed it")
                               : kernels::Kernel::Make({*node.op, node.name, session}).status(),
               node, result);
  }
}

std::vector<DryRun::Crossing> Crossings(const Graph& placed, const std::vector<TaskId>& tasks) {
  std::vector<DryRun::Crossing> crossings;
  for (const auto& [task, partition] : Partition(placed, tasks)) {
    for (const Node& node : partition.nodes) {
      if (node.role != Role::kRecv) continue;
      crossings.push_back({ToString(OriginOf(node, 0)), PeerOf(node), tasks[task], partition.frames[node.frame].name});
    }
  }
  return crossings;
}

Status Place(const compiler::SourceGraph& source, bool soft, DryRun& result) {
  Graph mended = source.graph();
  StandInForProblems(mended);
  Placer placer(result.tasks, soft);
  placer.Extend(mended);
  Placer::Account account;
  GM_RETURN_IF_ERROR(placer.Place(
      mended, result.graph, [](int /*task*/) { return kernels::CountGpus(); }, &account));
  result.reasons = std::move(account.reasons);
  for (const auto& [node, error] : account.failures)
    AddProblem(Prefixed("Cannot assign a device", error), result.graph[node], result);
  if (account.failures.empty()) result.crossings = Crossings(result.graph, result.tasks);
  return OkStatus();
}

}  // namespace

StatusOr<DryRun> DryRun::Of(tensorflow::GraphDef graph, DryRunOptions options) {
  DryRun result{.tasks = options.tasks.empty() ? TasksNamedBy(graph) : std::move(options.tasks)};
  std::stable_partition(result.tasks.begin(), result.tasks.end(),
                        [](const TaskId& task) { return task == kUsualMaster; });
  const tensorflow::FunctionDefLibrary functions = graph.library();
  compiler::SourceGraph source;
  GM_RETURN_IF_ERROR(source.Extend(std::move(graph)));
  const bool whole_graph = options.step.fetches.empty() && options.step.targets.empty();
  if (whole_graph) CoverWholeGraph(source, options.step);

  bool extracted = false;
  StatusOr<Graph> step = BuildStepGraph(source, options.step, [&](Graph& unchecked) {
    extracted = true;
    for (const Node& node : unchecked.nodes) {
      HasUnknownOp(node) ? result.missing_ops[node.op->name].push_back(node.name)
                         : AddProblem(node.problem, node, result);
    }
    StandInForProblems(unchecked);
  });
  if (!extracted) return step.status();
  if (step.ok()) {
    result.graph = *std::move(step);
    MakeKernels(result);
    GM_RETURN_IF_ERROR(Place(source, options.soft_placement, result));
  } else {
    result.problems.try_emplace(std::string(step.status().message()));
  }
  if (whole_graph && !result.would_run()) AddMissingOpsOfFunctions(functions, source, result);
  return result;
}

}  // namespace graphmill::master
