#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

#include "common/status.h"

namespace graphmill {

// A device string, in which any part may be left open: "/job:worker/task:1/device:CPU:0", "/job:ps", "".
struct DeviceName {
  // Takes every spelling that TensorFlow does: parts in any order, "*" for an open one, and "/cpu:0" or "/GPU:1".
  static StatusOr<DeviceName> Parse(std::string_view text);

  // Whether the two name the same task, or the same device, as far as both go.
  bool TaskAgreesWith(const DeviceName& other) const;
  bool AgreesWith(const DeviceName& other) const;

  // This name with its open parts taken from `other`, as far as that does not contradict it.
  DeviceName FilledFrom(const DeviceName& other) const;

  DeviceName WithoutDevice() const { return {job, replica, task}; }
  bool empty() const { return *this == DeviceName(); }

  friend bool operator==(const DeviceName&, const DeviceName&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const DeviceName& name) {
    return Hash::combine(std::move(hash), name.job.value_or(""), name.task.value_or(-1), name.id.value_or(-1));
  }

  std::optional<std::string> job;
  std::optional<int> replica;
  std::optional<int> task;
  std::optional<std::string> type;
  std::optional<int> id;
};

std::string ToString(const DeviceName& name);

// Whether `name` may be the name of a job: a letter, then letters, digits and underscores.
bool IsJobName(std::string_view name);

}  // namespace graphmill
