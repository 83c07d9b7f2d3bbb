#pragma once

#include <string>
#include <utility>

namespace graphmill {

struct ResourceName {
  std::string device;
  std::string container;
  std::string name;
  bool is_reference = false;  // Reference variables have names of their own, as in TensorFlow.
};

// State that ops share through a handle: a variable, a TensorArray, a queue. A handle that has left its task arrives
// as this base class, which knows only where the real one lives.
class Resource {
 public:
  explicit Resource(ResourceName name) : name_(std::move(name)) {}
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  virtual ~Resource() = default;

  const ResourceName& name() const { return name_; }

  // Drops the contents, so that those who still hold a handle find the resource as it was when new. Thread-safe.
  virtual void Clear() {}

 private:
  ResourceName name_;
};

}  // namespace graphmill
