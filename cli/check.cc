#include "cli/check.h"

#include <iostream>

#include <absl/strings/str_replace.h>

#include "cli/columns.h"
#include "cli/files.h"
#include "cli/graph_file.h"
#include "cli/json_writer.h"
#include "cli/log.h"
#include "client/model_file.h"
#include "compiler/origin.h"
#include "master/dry_run.h"

namespace graphmill::cli {
namespace {

using compiler::Node;
using compiler::NodeId;
using compiler::Role;
using master::DryRun;

constexpr size_t kMostNodesNamed = 3;

std::string Some(const std::vector<std::string>& nodes) {
  if (nodes.size() <= kMostNodesNamed) return Join(nodes, ", ");
  return Cat(Join(std::span(nodes).first(kMostNodesNamed), ", "), " and ", nodes.size() - kMostNodesNamed, " more");
}

std::string Section(std::string_view title, const Rows& rows) {
  return rows.empty() ? "" : Cat(title, "\n", Columns(rows), "\n");
}

std::string NameOf(const Node& node) { return ToString(OriginOf(node, 0)); }

std::string ReasonOf(const DryRun& run, NodeId id) {
  const Node& node = run.graph[id];
  if (node.role == Role::kFeed) return "fed";
  if (run.reasons[id].rule != master::Reason::kUnplaceable) return ToString(run.reasons[id]);
  return node.device != nullptr ? Cat("asks for ", *node.device) : "asks for no device";
}

// The nodes of each task by name, and after the last task those that have none.
std::vector<std::vector<NodeId>> NodesByTask(const DryRun& run) {
  std::vector<std::vector<NodeId>> nodes(run.tasks.size() + 1);
  for (NodeId id = 0; id < run.graph.size(); ++id) {
    if (run.graph[id].role == Role::kFetch) continue;
    (run.reasons[id].rule == master::Reason::kUnplaceable ? nodes.back() : nodes[run.graph[id].task]).push_back(id);
  }
  for (std::vector<NodeId>& ids : nodes)
    std::ranges::sort(ids, {}, [&](NodeId id) { return OriginOf(run.graph[id], 0).node; });
  return nodes;
}

std::string TitleOf(const DryRun& run, size_t task) {
  if (task == run.tasks.size()) return "No device";
  return Cat(run.tasks[task].cpu(), task == 0 ? " (the master)" : "");
}

std::string PlacementText(const DryRun& run) {
  std::string text;
  const std::vector<std::vector<NodeId>> nodes = NodesByTask(run);
  for (size_t task = 0; task < nodes.size(); ++task) {
    Rows rows;
    for (const NodeId id : nodes[task])
      rows.push_back({NameOf(run.graph[id]), run.graph[id].op->name, ReasonOf(run, id)});
    text += Section(TitleOf(run, task), rows);
  }
  if (!run.crossings) return text;
  Rows rows;
  for (const auto& [tensor, from, to, loop] : *run.crossings) {
    rows.push_back({tensor, Cat(from, " -> ", to), loop.empty() ? "" : Cat("in each iteration of ", loop)});
  }
  return text + Section("Edges that cross tasks", rows);
}

std::string VerdictText(const DryRun& run) {
  Rows missing;
  for (const auto& [op, nodes] : run.missing_ops) missing.push_back({op.empty() ? "''" : op, Some(nodes)});
  Rows problems;
  for (const auto& [message, nodes] : run.problems) {
    const std::string plain = Untagged(message);
    problems.push_back({nodes.empty() ? plain : Cat(Some(nodes), ": ", plain)});
  }
  return Cat(Section("Ops that graphmill lacks", missing), Section("Problems", problems),
             run.would_run() ? "It would run.\n" : "It would not run.\n");
}

// Inside a label, dot gives a meaning to backslashes and to HTML's entities.
std::string Escaped(const std::string& text) {
  return absl::StrReplaceAll(OneLine(text), {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
}

std::string Dot(const DryRun& run) {
  std::string text = "digraph step {\n  node [shape=box, style=rounded];\n";
  const std::vector<std::vector<NodeId>> nodes = NodesByTask(run);
  for (size_t task = 0; task < nodes.size(); ++task) {
    if (nodes[task].empty()) continue;
    text += Cat("  subgraph cluster_", task, " {\n    label=\"", Escaped(TitleOf(run, task)), "\";\n");
    for (const NodeId id : nodes[task]) {
      const Node& node = run.graph[id];
      const bool is_wrong = node.op->def == nullptr || task == run.tasks.size();
      text += Cat("    n", id, " [label=\"", Escaped(NameOf(node)), "\\n", Escaped(node.op->name), "\\n",
                  Escaped(ReasonOf(run, id)), is_wrong ? "\", color=red];\n" : "\"];\n");
    }
    text += "  }\n";
  }
  for (NodeId id = 0; id < run.graph.size(); ++id) {
    const Node& node = run.graph[id];
    if (node.role == Role::kFetch) continue;
    const auto draw = [&](NodeId source, const char* style) {
      const bool crosses = run.crossings && run.graph[source].task != node.task;
      text += Cat("  n", source, " -> n", id, " [style=", style, crosses ? ", color=blue, penwidth=2];\n" : "];\n");
    };
    for (const compiler::Endpoint input : node.inputs) draw(input.node, "solid");
    for (const compiler::Endpoint control : node.controls) draw(control.node, "dashed");
  }
  return text + "}\n";
}

std::string SignaturesText(const client::ModelFile& model) {
  Rows rows;
  for (const auto& [name, signature] : model.signatures) rows.push_back({OneLine(name), OneLine(ToString(signature))});
  return Section("Signatures", rows);
}

void WriteArguments(const ModelArguments& arguments, JsonWriter& json) {
  json.Open('[');
  for (const auto& [name, argument] : arguments) {
    json.Open('{').Field("name", name).Field("dtype", ToString(argument.dtype));
    (argument.shape.has_rank() ? json.List("shape", argument.shape.dims()) : json.Key("shape").Raw("null")).Close();
  }
  json.Close();
}

void WriteNodes(const DryRun& run, JsonWriter& json) {
  json.Open('[');
  const std::vector<std::vector<NodeId>> nodes = NodesByTask(run);
  for (size_t task = 0; task < nodes.size(); ++task) {
    for (const NodeId id : nodes[task]) {
      json.Open('{').Field("name", NameOf(run.graph[id])).Field("op", run.graph[id].op->name).Key("task");
      (task < run.tasks.size() ? json.Value(ToString(run.tasks[task])) : json.Raw("null"))
          .Field("reason", ReasonOf(run, id))
          .Close();
    }
  }
  json.Close();
}

void WriteJson(const DryRun& run, const client::ModelFile& model, JsonWriter& json) {
  json.Open('{').Key("would_run").Bool(run.would_run()).Key("missing_ops").Open('[');
  for (const auto& [op, nodes] : run.missing_ops) json.Open('{').Field("op", op).List("nodes", nodes).Close();
  json.Close().Key("problems").Open('[');
  for (const auto& [message, nodes] : run.problems) {
    json.Open('{').Field("message", Untagged(message)).List("nodes", nodes).Close();
  }
  WriteNodes(run, json.Close().Key("nodes"));
  json.Key("crossings").Open('[');
  for (const auto& [tensor, from, to, loop] : run.crossings.value_or(std::vector<DryRun::Crossing>())) {
    json.Open('{').Field("tensor", tensor).Field("from", ToString(from)).Field("to", ToString(to));
    json.Field("loop", loop).Close();
  }
  json.Close().Key("signatures").Open('[');
  for (const auto& [name, signature] : model.signatures) {
    WriteArguments(signature.inputs, json.Open('{').Field("name", name).Key("inputs"));
    WriteArguments(signature.outputs, json.Key("outputs"));
    json.Close();
  }
  json.Close().Close();
}

Status Show(const DryRun& run, const client::ModelFile& model, const CheckOptions& options) {
  if (options.json) return PrintJson([&](JsonWriter& json) { WriteJson(run, model, json); });
  if (!options.dot) return Print(PlacementText(run) + SignaturesText(model) + VerdictText(run));
  if (!run.would_run()) std::cerr << VerdictText(run);
  return Print(Dot(run));
}

// For a SavedModel: its loading and one signature, all as one step.
StatusOr<compiler::StepSignature> StepToCheck(const client::ModelFile& model, const CheckOptions& options) {
  GM_ASSIGN_OR_RETURN(const ModelSignature* signature, ChooseSignature(model, options.model));
  compiler::StepSignature step{options.feeds, options.fetches, options.run_nodes};
  if (signature != nullptr) {
    if (step.fetches.empty() && step.targets.empty()) step.fetches = client::NamesIn(signature->outputs);
    if (step.feeds.empty()) step.feeds = client::NamesIn(signature->inputs);
    for (std::string& name : step.feeds) {
      GM_ASSIGN_OR_RETURN(name, client::TensorNamed(name, signature->inputs, "input"));
    }
    for (std::string& name : step.fetches) {
      GM_ASSIGN_OR_RETURN(name, client::TensorNamed(name, signature->outputs, "output"));
    }
  }
  for (const client::FedStep& load : model.loading) {
    step.targets.insert(step.targets.end(), load.names.targets.begin(), load.names.targets.end());
    for (const std::string& feed : load.names.feeds) {
      if (std::ranges::find(step.feeds, feed) == step.feeds.end()) step.feeds.push_back(feed);
    }
  }
  return step;
}

}  // namespace

StatusOr<int> Check(const CheckOptions& options) {
  master::DryRunOptions wanted{.soft_placement = options.soft_placement};
  for (const auto& [task, address] : options.cluster.value_or(ClusterSpec())) wanted.tasks.push_back(task);
  GM_ASSIGN_OR_RETURN(client::ModelFile model, ReadModel(options.model));
  GM_ASSIGN_OR_RETURN(wanted.step, StepToCheck(model, options));
  GM_ASSIGN_OR_RETURN(const DryRun run, DryRun::Of(std::move(model.graph), std::move(wanted)));
  GM_RETURN_IF_ERROR(Show(run, model, options));
  return run.would_run() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace graphmill::cli
