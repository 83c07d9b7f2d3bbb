#pragma once

#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "client/gradients.h"
#include "client/internal/graph_data.h"

namespace graphmill {

// One reverse pass, over a tape's calls or a block's nodes. The gradients' own ops go wherever ops go now.
class Backpropagation {
 public:
  // `source` names the differentiation: see Call::source().
  Backpropagation(Values xs, std::string source) : xs_(std::move(xs)), source_(std::move(source)) {}

  // Says that `dy` is, or is part of, the gradient of `y`.
  void Seed(const Value& y, const Value& dy);

  // Gives the gradient of each x. `calls` must be in the order in which they ran.
  std::vector<Gradient> Through(std::vector<Call> calls);
  // The same through the nodes that the seeds depend on.
  std::vector<Gradient> ThroughGraph();

 private:
  void Differentiate(Call& call);
  void Add(const Value& value, Gradient part);
  Gradient Total(const Value& value);

  const Values xs_;
  const std::string source_;
  std::vector<internal::NodeData*> seeded_nodes_;
  absl::flat_hash_set<const void*> ids_of_xs_;
  absl::flat_hash_set<const void*> depends_on_xs_;
  absl::flat_hash_map<const void*, std::vector<Gradient>> parts_;
};

namespace internal {

// Whether a value of this type can have a gradient: inexact numbers, and lists and variables of them.
bool CanHaveGradient(const ValueData& value);

// What Gradients() and a tape have in common. `tape` is null for a graph.
std::vector<Gradient> Differentiate(const Values& ys, const std::vector<Source>& xs, const Operands& weights,
                                    const std::vector<Call>* tape, Location where);

Values Densely(const std::vector<Gradient>& gradients, Location where);

}  // namespace internal
}  // namespace graphmill
