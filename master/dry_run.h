#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/extract.h"
#include "master/placement_reasons.h"
#include "protos/graph.pb.h"

namespace graphmill::master {

struct DryRunOptions {
  std::vector<TaskId> tasks;  // If empty, those that the graph names, and the first of each of its jobs.
  bool soft_placement = false;
  // Without fetches or targets, the step is the whole graph, and its placeholders count as fed.
  compiler::StepSignature step;
};

// What a master would make of a step: where it would run, or all the reasons why it would not.
struct DryRun {
  // Fails only for a graph that a session would refuse, or a step that names what the graph lacks.
  static StatusOr<DryRun> Of(tensorflow::GraphDef graph, DryRunOptions options);

  bool would_run() const { return missing_ops.empty() && problems.empty(); }

  struct Crossing {
    std::string tensor;
    TaskId from;
    TaskId to;
    std::string loop;  // In each iteration of which it crosses, if any.
  };

  // Each with the nodes that it concerns, of which a problem may name none.
  std::map<std::string, std::vector<std::string>> missing_ops;
  std::map<std::string, std::vector<std::string>> problems;

  std::vector<TaskId> tasks;  // The master's comes first: /job:worker/task:0, if there is one.
  compiler::Graph graph;      // Expanded and placed. Empty if its edges are wrong.
  std::vector<Reason> reasons;
  std::optional<std::vector<Crossing>> crossings;  // Known once every node has a task.
};

}  // namespace graphmill::master
