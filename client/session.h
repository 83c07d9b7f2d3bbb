#pragma once

#include <chrono>
#include <future>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "client/graph.h"
#include "client/operand.h"
#include "client/trace.h"

namespace graphmill {

namespace internal {
class SessionState;
struct StepDescription;
}  // namespace internal

struct SessionOptions {
  bool soft_placement = false;  // A node that asks for a missing kind of device runs on its task's CPU.
  bool log_placement = false;
  bool isolate = false;                     // Its variables are its own, and end with it.
  std::vector<std::string> device_filters;  // The tasks that it may use, if not all.
  std::chrono::milliseconds timeout{0};     // For steps that set none. Zero is no limit.

  // For a master in another process.
  std::string tls;        // The folder of the client's certificates. By default GRAPHMILL_TLS names it, if it is set.
  bool insecure = false;  // Allows plain text to another machine, or to another user's port.
  std::chrono::milliseconds heartbeat_timeout{15'000};  // A master that stops answering for this long is UNAVAILABLE.
};

// A value for one step to use in place of what `target` would have been.
struct Feed {
  Value target;
  Operand value;
};

struct RunOptions {
  std::vector<Feed> feeds = {};
  bool trace = false;
  std::chrono::milliseconds timeout{0};  // Past it, the step fails with DEADLINE_EXCEEDED on every task.
  std::stop_token stop = {};             // A request to stop fails it with CANCELLED.
};

// What a step gave, in the order asked for. A node without outputs gives an undefined tensor.
class Results {
 public:
  using value_type = Tensor;
  using const_iterator = std::vector<Tensor>::const_iterator;

  Results(std::vector<Tensor> tensors, std::optional<Trace> trace)
      : tensors_(std::move(tensors)), trace_(std::move(trace)) {}

  size_t size() const { return tensors_.size(); }
  const Tensor& operator[](size_t index) const& { return tensors_.at(index); }
  Tensor operator[](size_t index) && { return std::move(tensors_.at(index)); }
  const_iterator begin() const { return tensors_.begin(); }
  const_iterator end() const { return tensors_.end(); }

  // Throws unless the step was traced.
  Trace trace() const;

 private:
  std::vector<Tensor> tensors_;
  std::optional<Trace> trace_;
};

// A step whose names have been looked up once. It keeps its session open, and runs the graph as that was when it was
// prepared. Thread-safe.
class PreparedStep {
 public:
  // `values` are for the feeds that it was prepared with, in order. `options.feeds` must be empty.
  Results Run(const Operands& values = {}, const RunOptions& options = {}) const;
  std::future<Results> RunAsync(Operands values = {}, RunOptions options = {}) const;

 private:
  friend class Session;
  explicit PreparedStep(std::shared_ptr<const internal::StepDescription> step) : step_(std::move(step)) {}

  std::shared_ptr<const internal::StepDescription> step_;
};

struct DeviceInfo {
  std::string name;
  std::string type;
  int64_t memory_bytes;
};

// Runs steps of a graph, which may go on growing. Thread-safe. Failures throw Error, quoting the line that made the
// node at fault. A master that dies, or stops answering, is UNAVAILABLE.
class Session {
 public:
  // On a task of its own inside this process, /job:localhost/task:0.
  explicit Session(const Graph& graph, const SessionOptions& options = {});
  // On the master at "grpc://host:port", which may be graphmill's or TensorFlow's.
  Session(std::string_view target, const Graph& graph, const SessionOptions& options = {});

  Results Run(const Values& wanted, const RunOptions& options = {}) const;
  Results Run(std::initializer_list<Value> wanted, const RunOptions& options = {}) const {
    return Run(Values(wanted), options);
  }
  Tensor Run(const Value& wanted, const RunOptions& options = {}) const { return Run(Values{wanted}, options)[0]; }

  // Returns at once. The future throws what Run() would.
  std::future<Results> RunAsync(const Values& wanted, RunOptions options = {}) const;

  PreparedStep Prepare(const Values& wanted, const Values& feeds = {}) const;

  // Those that it may use, starting with its master's. Waits until every task has answered.
  std::vector<DeviceInfo> ListDevices() const;

  // Cancels its steps and refuses more. Otherwise it closes when it, its copies and its steps have all gone.
  void Close() const;

  // Empties containers of variables and queues, by default the unnamed one, on the tasks that match `device_filters`,
  // by default all. Closes every session on that master. Of `options`, only the way to reach it counts.
  static void Reset(std::string_view target, const std::vector<std::string>& containers = {},
                    const std::vector<std::string>& device_filters = {}, const SessionOptions& options = {});

 private:
  std::shared_ptr<internal::SessionState> state_;
};

}  // namespace graphmill
