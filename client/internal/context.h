#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "client/internal/graph_data.h"
#include "client/scopes.h"
#include "common/device_name.h"

namespace graphmill::internal {

// One DeviceScope, or several strings merged.
struct DeviceRule {
  DeviceName name;
  std::string text;
  DeviceFunction function;  // If set, in place of the name.
  std::shared_ptr<const DeviceRule> outer;
};

// One ControlDependencies.
struct ControlGroup {
  std::vector<NodeData*> awaited;
  absl::flat_hash_set<const NodeData*> members;  // Made within it, so that their consumers wait too.
  std::shared_ptr<ControlGroup> outer;
};

// How a thread makes ops. Each Scope holds one, and the innermost counts.
struct Context {
  // Null in eager mode. The pointer shares ownership of the graph.
  std::shared_ptr<Block> block;
  std::string prefix;
  std::shared_ptr<const DeviceRule> device;
  std::vector<NodeData*> colocation;
  std::shared_ptr<ControlGroup> controls;
  Attrs notes;
  std::map<std::string, std::string, std::less<>> kernel_labels;
  std::map<std::string, std::string, std::less<>> gradient_rules;
  Context* outer = nullptr;
};

const Context& CurrentContext();

// Makes ops go to `block`, with no other scope in force but for `device`.
class BuildingIn : Scope {
 public:
  explicit BuildingIn(Block& block, std::string_view device = "");
};

// Asks for exactly `device`, unless it is empty.
class ExactDevice : Scope {
 public:
  explicit ExactDevice(std::string_view device);
};

// Gives a new node of the current block, which has its inputs, the device, colocation and controls of the scopes.
void ApplyScopes(NodeData& node);
// The device and colocation alone, which fill in what the node has.
void ApplyPlacement(NodeData& node);

// The name for a new node: `name` in the current scope and made unique or, if it ends in '/', the rest of it.
std::string NewNodeName(Block& block, std::string_view name);

// The line to blame for an op: that of the outermost CalledAt, or else `own`.
Location CallersLine(Location own);
[[noreturn]] void Fail(const Status& error, Location own);

// Lets the user's own code, called back by the library, have its own lines again.
class CallingBack {
 public:
  CallingBack();
  CallingBack(const CallingBack&) = delete;
  CallingBack& operator=(const CallingBack&) = delete;
  ~CallingBack();

 private:
  const Location* suspended_;
};

}  // namespace graphmill::internal
