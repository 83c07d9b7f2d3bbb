#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "client/value.h"

namespace graphmill {

namespace internal {
struct Context;
}  // namespace internal

// Each of these changes how its own thread makes ops, for as long as it lives. The body of a loop, branch or function
// starts with none of them: they apply to the node that calls it. All but names mean nothing in eager mode.
class Scope {
 public:
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 protected:
  Scope();  // Starts as a copy of the innermost one.
  ~Scope();
  internal::Context& context() const { return *context_; }

 private:
  std::unique_ptr<internal::Context> context_;
};

// Puts "name/" before the names of new nodes, made unique as "name_1/" if need be. A name that ends in '/' is taken
// as the whole prefix, and an empty one goes back to the top.
class NameScope : Scope {
 public:
  explicit NameScope(std::string_view name);
  const std::string& prefix() const;
};

// The current prefix, without its last '/'.
std::string CurrentNameScope();

// Takes a node whose device is what the scopes inside this one have asked for, and gives its device.
using DeviceFunction = std::function<std::string(const Node&)>;

// Asks for a device. What an inner string leaves open, an outer one fills in. Null hides the outer scopes.
class DeviceScope : Scope {
 public:
  explicit DeviceScope(std::string_view device);
  explicit DeviceScope(const char* device) : DeviceScope(std::string_view(device)) {}
  explicit DeviceScope(DeviceFunction function);
  explicit DeviceScope(std::nullptr_t);
};

// On("/job:ps/task:0", [] { return Variable(0.5f); })
template <class Device, class Make>
decltype(auto) On(Device&& device, Make&& make) {
  const DeviceScope scope(std::forward<Device>(device));
  return std::forward<Make>(make)();
}

// Deals variables and queues over the first `ps_tasks` tasks of the job "ps" in turn, and puts all else on `worker`.
// A job or task that an inner scope names still stands.
DeviceFunction SpreadOverPs(int ps_tasks, std::string_view worker = "/job:worker");

// Keeps new nodes on the same device as `value`, whatever the outer device scopes say. Nested scopes add up, unless
// `alone`. Null ends them all.
class ColocateWith : Scope {
 public:
  explicit ColocateWith(const Value& value, bool alone = false);
  explicit ColocateWith(std::nullptr_t);
};

// Makes new nodes wait for `values`. A node that does so already, through an input, gets no further edge. Nested
// scopes add up. Null ends them all.
class ControlDependencies : Scope {
 public:
  explicit ControlDependencies(const Values& values);
  explicit ControlDependencies(std::initializer_list<Value> values) : ControlDependencies(Values(values)) {}
  explicit ControlDependencies(std::nullptr_t);
};

// Gives new nodes these attributes, whose names start with an underscore. An empty one hides an outer scope's.
class AttrScope : Scope {
 public:
  using Map = std::map<std::string, std::optional<AttrValue>>;
  explicit AttrScope(const Map& attrs);
  explicit AttrScope(std::initializer_list<Map::value_type> attrs) : AttrScope(Map(attrs)) {}
};

// By op: the label of the kernel that new nodes run, or "" for the usual one. Applies to eager ops too.
class KernelLabels : Scope {
 public:
  using Map = std::map<std::string, std::string>;
  explicit KernelLabels(const Map& labels);
  explicit KernelLabels(std::initializer_list<Map::value_type> labels) : KernelLabels(Map(labels)) {}
};

// By op: the name of the gradient rule to use for new nodes. Applies to eager ops too.
class GradientOverride : Scope {
 public:
  using Map = std::map<std::string, std::string>;
  explicit GradientOverride(const Map& rules);
  explicit GradientOverride(std::initializer_list<Map::value_type> rules) : GradientOverride(Map(rules)) {}
};

// Leaves the functions that are being built, so that new nodes go to the graph around them and run once. Keeps the
// name scope and any device, and waits for nothing.
class InitScope : Scope {
 public:
  InitScope();
};

// Runs ops at once, though a graph is being built.
class EagerScope : Scope {
 public:
  EagerScope();
};

// Whether an op on this thread would run at once.
bool IsEager();

}  // namespace graphmill
