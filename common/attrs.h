#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "common/tensor.h"

namespace graphmill {

class Attrs;

// A function of the graph's library, and the attributes to call it with.
struct FunctionName {
  std::string name;
  std::shared_ptr<const Attrs> attrs;  // Null for none.
};

// On the wire an empty list has no element type. It gets one when it is bound to an op.
struct EmptyList {};

using AttrValue = std::variant<int64_t, float, bool, std::string, DType, Shape, Tensor, FunctionName, EmptyList,
                               std::vector<int64_t>, std::vector<float>, std::vector<bool>, std::vector<std::string>,
                               std::vector<DType>, std::vector<Shape>, std::vector<Tensor>, std::vector<FunctionName>>;

// The attributes of a node, by name. There are few, so they are kept in a list.
class Attrs {
 public:
  using Entry = std::pair<std::string, AttrValue>;

  Attrs() = default;
  Attrs(std::initializer_list<Entry> entries);
  Attrs(const Attrs&);
  Attrs(Attrs&&) noexcept;
  Attrs& operator=(const Attrs&);
  Attrs& operator=(Attrs&&) noexcept;
  ~Attrs();

  void Set(std::string_view name, AttrValue value);

  void Remove(std::string_view name);
  void reserve(size_t count) { entries_.reserve(count); }

  const AttrValue* Find(std::string_view name) const {
    for (const Entry& entry : entries_) {
      if (entry.first == name) return &entry.second;
    }
    return nullptr;
  }

  // Null if the attribute is missing or is not a T.
  template <class T>
  const T* Find(std::string_view name) const {
    return std::get_if<T>(Find(name));
  }

  // For an attribute that the op's signature declares, and that binding has therefore checked.
  template <class T>
  const T& Get(std::string_view name) const {
    const T* value = Find<T>(name);
    assert(value != nullptr);
    return *value;
  }

  bool empty() const { return entries_.empty(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

}  // namespace graphmill
