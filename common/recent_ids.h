#pragma once

#include <cstdint>
#include <deque>

#include <absl/container/flat_hash_set.h>

namespace graphmill {

// The last few thousand ids that were added. Not thread-safe.
class RecentIds {
 public:
  // False if the id is there already.
  bool Add(uint64_t id) {
    if (!ids_.insert(id).second) return false;
    order_.push_back(id);
    if (order_.size() > kCapacity) {
      ids_.erase(order_.front());
      order_.pop_front();
    }
    return true;
  }

  bool contains(uint64_t id) const { return ids_.contains(id); }

 private:
  static constexpr size_t kCapacity = 4096;

  absl::flat_hash_set<uint64_t> ids_;
  std::deque<uint64_t> order_;
};

}  // namespace graphmill
