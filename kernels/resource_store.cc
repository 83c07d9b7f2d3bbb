#include "kernels/resource_store.h"

namespace graphmill::kernels {
namespace {

// TensorFlow's name for the container of resources that name none.
std::string Canonical(const std::string& container) { return container.empty() ? "localhost" : container; }

}  // namespace

ResourceStore::~ResourceStore() {
  for (const auto& [key, resource] : resources_) resource->Clear();
}

ResourceHandle ResourceStore::Find(const ResourceName& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = resources_.find({Canonical(name.container), name.name, name.is_reference});
  return found == resources_.end() ? nullptr : found->second;
}

std::vector<ResourceHandle> ResourceStore::All() const {
  const std::lock_guard lock(mutex_);
  std::vector<ResourceHandle> all;
  all.reserve(resources_.size());
  for (const auto& [key, resource] : resources_) all.push_back(resource);
  return all;
}

ResourceHandle ResourceStore::FindOrAdd(const ResourceName& name, absl::FunctionRef<ResourceHandle()> make) {
  const std::lock_guard lock(mutex_);
  std::tuple key(Canonical(name.container), name.name, name.is_reference);
  const auto found = resources_.find(key);
  return found != resources_.end() ? found->second : resources_.emplace(std::move(key), make()).first->second;
}

void ResourceStore::Clear(const std::string& container) {
  const std::string canonical = Canonical(container);
  std::vector<ResourceHandle> cleared;
  {
    const std::lock_guard lock(mutex_);
    auto entry = resources_.lower_bound({canonical, "", false});
    while (entry != resources_.end() && std::get<0>(entry->first) == canonical) {
      const bool unused = entry->second.use_count() == 1;
      cleared.push_back(entry->second);
      entry = unused ? resources_.erase(entry) : std::next(entry);
    }
  }
  for (const ResourceHandle& resource : cleared) resource->Clear();
}

}  // namespace graphmill::kernels
