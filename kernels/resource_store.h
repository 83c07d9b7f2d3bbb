#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include <absl/functional/function_ref.h>

#include "common/dtype.h"
#include "common/resource.h"
#include "common/status.h"

namespace graphmill::kernels {

// Resources by container and name. Thread-safe.
class ResourceStore {
 public:
  // Empties every resource, since some may hold each other's handles.
  ~ResourceStore();

  // The resource called `name`, made as R(name, args...) if there is none. R::kKind says what it is in messages.
  template <class R, class... Args>
  StatusOr<std::shared_ptr<R>> FindOrMake(const ResourceName& name, const Args&... args) {
    auto resource = std::dynamic_pointer_cast<R>(FindOrAdd(name, [&] { return std::make_shared<R>(name, args...); }));
    if (resource == nullptr) return InvalidArgument("The resource '", name.name, "' exists and is not a ", R::kKind);
    return resource;
  }

  // Null if there is none.
  ResourceHandle Find(const ResourceName& name) const;

  // In the order of their containers and names.
  std::vector<ResourceHandle> All() const;

  // Empties every resource of a container, and forgets those to which nobody holds a handle.
  void Clear(const std::string& container);

 private:
  ResourceHandle FindOrAdd(const ResourceName& name, absl::FunctionRef<ResourceHandle()> make);

  mutable std::mutex mutex_;
  std::map<std::tuple<std::string, std::string, bool>, ResourceHandle> resources_;
};

}  // namespace graphmill::kernels
