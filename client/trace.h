#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace graphmill::tensorflow {
class RunMetadata;
}  // namespace graphmill::tensorflow

namespace graphmill {

// What ran where in one step, and what crossed between tasks, as graphmill's or TensorFlow's server recorded it.
// client/trace/analysis.h adds it up.
//
// Immutable and cheap to copy. The views and spans that it gives last as long as any copy does. Times are nanoseconds
// since the first event began. Failures throw graphmill::Error.
class Trace {
 public:
  struct Device {
    std::string_view name;      // "/job:worker/replica:0/task:1/device:CPU:0"
    std::string task;           // "/job:worker/task:1"
    int64_t peak_bytes = 0;     // 0 if not recorded.
    int64_t runs_left_out = 0;  // By a trace that reached its bound.
  };

  // A node on one device. It has a run for each iteration of the loops around it.
  struct Node {
    std::string_view name;
    std::string_view op;
    std::string_view inputs;  // "a, b:1, ^c"
    std::string outputs;      // Of its first run: "float[2,3], int32[]"
    int device;               // An index into devices().
  };

  struct Run {
    int node;  // An index into nodes().
    uint32_t thread;
    int64_t start;
    int64_t end;
    int64_t bytes;  // Of its outputs.
  };

  // A tensor that goes from one device to another. It has a transfer for each time that it does.
  struct Edge {
    std::string_view tensor;  // "a", "b:1", or "^c" for a control dependency.
    int from;                 // Indices into devices().
    int to;
  };

  struct Transfer {
    int edge;  // An index into edges().
    int64_t start;
    int64_t end;
    int64_t bytes;
  };

  // Both take a RunMetadata in binary or text form, and refuse one without step stats.
  static Trace Parse(std::string_view run_metadata);
  static Trace Load(const std::string& path);

  explicit Trace(const tensorflow::RunMetadata& metadata);

  // The RunMetadata in binary form, which `graphmill stats` and TensorFlow's tools read.
  std::string Serialize() const;

  std::span<const Device> devices() const;  // By job and task.
  std::span<const Node> nodes() const;
  std::span<const Edge> edges() const;
  std::span<const Run> runs() const;            // By start.
  std::span<const Transfer> transfers() const;  // By start.

  // When the last event ended.
  int64_t duration() const;

  // The index of the node, if it ran on that device.
  std::optional<int> FindNode(int device, std::string_view name) const;

  // Where a node ran, or the node of a tensor such as "split:1". NOT_FOUND if it did not.
  std::string DeviceOf(std::string_view node) const;
  std::string TaskOf(std::string_view node) const;

  // The same for a Value, a Variable or a TensorArray.
  template <class Handle>
  auto DeviceOf(const Handle& handle) const -> decltype(DeviceOf(std::string_view(handle.node_name()))) {
    return DeviceOf(std::string_view(handle.node_name()));
  }
  template <class Handle>
  auto TaskOf(const Handle& handle) const -> decltype(TaskOf(std::string_view(handle.node_name()))) {
    return TaskOf(std::string_view(handle.node_name()));
  }

  struct Contents;

 private:
  explicit Trace(std::shared_ptr<const Contents> contents);

  std::shared_ptr<const Contents> contents_;
};

}  // namespace graphmill
