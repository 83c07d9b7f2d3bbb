#pragma once

#include <array>
#include <memory>
#include <vector>

#include "compiler/graph.h"

namespace graphmill::master {

// Sets of nodes that must share a device, and what each set asks for: a union-find over one graph's node ids.
class DeviceGroups {
 public:
  // How much a request counts. A stronger one overrides a weaker one.
  enum Strength {
    kPinned,    // Where a stateful node has already run.
    kResource,  // Of a node that makes a resource or a reference.
    kFirm,      // Of any node that takes neither.
    kYielding,  // Of one that does, and so goes where its resource is without complaint.
  };

  struct Request {
    std::shared_ptr<const DeviceName> device;
    const compiler::Node* node = nullptr;
  };

  struct Group {
    void Add(Strength strength, const Request& request);
    void Merge(const Group& other);

    // All that the group asks for. With `soft`, a request that conflicts with an earlier or stronger one is dropped.
    StatusOr<DeviceName> Resolve(bool soft) const;

    std::array<Request, 4> requests;  // By strength.
    Status conflict;                  // Between two requests of one strength.
    bool conflict_is_of_pins = false;
    int size = 1;
  };

  // Gives the graph's new nodes a group each. Nodes must stay where they are for as long as the groups live.
  void Grow(const compiler::Graph& graph);

  // Adds what node `id` says: its own request, its colocations and its reference and resource edges.
  void Constrain(const compiler::Graph& graph, compiler::NodeId id);
  void JoinStatefulInputs(const compiler::Graph& graph, compiler::NodeId id);

  void Join(compiler::NodeId a, compiler::NodeId b);
  compiler::NodeId Find(compiler::NodeId id);
  Group& GroupOf(compiler::NodeId id) { return groups_[Find(id)]; }

  int size() const { return static_cast<int>(parents_.size()); }

 private:
  std::vector<compiler::NodeId> parents_;
  std::vector<Group> groups_;
};

}  // namespace graphmill::master
