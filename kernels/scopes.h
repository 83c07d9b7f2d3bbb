#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "kernels/cancellation.h"
#include "kernels/file_access.h"
#include "kernels/resource_store.h"

namespace graphmill::kernels {

class FunctionTable;

// What the kernels of one session share on one device.
struct SessionScope {
  std::string device;
  // Resources with a shared name. Other sessions see them too, unless this one is isolated.
  std::shared_ptr<ResourceStore> shared = std::make_shared<ResourceStore>();
  // State that belongs to one node, under that node's name: a random stream, a queue without a shared name. A node
  // has a kernel for each kind of step that runs it, and they all find their state here.
  ResourceStore of_nodes;
  FileAccess files;
};

// What the kernels of one step share on one device. Thread-safe.
class StepScope {
 public:
  // The session must outlive the step.
  explicit StepScope(SessionScope& session) : session_(session) {}
  StepScope(const StepScope&) = delete;
  StepScope& operator=(const StepScope&) = delete;
  ~StepScope() {
    for (const ResourceHandle& resource : to_clear_) resource->Clear();
  }

  SessionScope& session() const { return session_; }
  Cancellation& cancellation() { return cancellation_; }

  // The functions that the attributes of the step's nodes name. Null outside a graph. Set before any kernel runs.
  const FunctionTable* functions() const { return functions_; }
  void set_functions(const FunctionTable* functions) { functions_ = functions; }

  // A resource of the step goes with its last handle. One that can itself hold handles might never, so it goes here.
  void ClearAtEnd(ResourceHandle resource) {
    const std::lock_guard lock(mutex_);
    to_clear_.push_back(std::move(resource));
  }

  // Holds a resource that the step found by name, in case its container is reset meanwhile.
  void Keep(ResourceHandle resource) {
    const std::lock_guard lock(mutex_);
    kept_.insert(std::move(resource));
  }

 private:
  SessionScope& session_;
  const FunctionTable* functions_ = nullptr;
  Cancellation cancellation_;
  std::mutex mutex_;
  std::vector<ResourceHandle> to_clear_;
  std::set<ResourceHandle> kept_;
};

}  // namespace graphmill::kernels
