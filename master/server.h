#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "common/cluster_spec.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace graphmill::master {

class Master;

// Hears how a step of the master has ended, and how long it took. Calls come from any thread, and must be quick.
using StepObserver = std::function<void(absl::StatusCode, double seconds)>;

struct ServerOptions {
  ClusterSpec cluster;
  TaskId task;         // Which of the cluster's tasks this is.
  bool listen = true;  // Without a port, a task is reached only through InProcessChannel().
  // A step that makes no progress for this long is logged. Zero for never.
  std::chrono::milliseconds stuck_after = std::chrono::seconds(60);
  StepObserver on_step_end;
};

// One task: a master and a worker behind one port. It serves from Start() until it is destroyed, which cancels the
// steps in flight and waits for them.
class Server {
 public:
  // Fails if the task is not in the cluster, or its address is taken or is not a loopback one.
  static StatusOr<std::unique_ptr<Server>> Start(ServerOptions options);
  // The one task of a cluster of its own, with no port. It is /job:localhost/task:0, as in a local TensorFlow session.
  static StatusOr<std::unique_ptr<Server>> StartEmbedded() {
    const TaskId task{"localhost", 0};
    return Start({.cluster = {{task, ""}}, .task = task, .listen = false});
  }
  ~Server();

  // A channel to this task's MasterService that needs no socket.
  std::shared_ptr<grpc::Channel> InProcessChannel() const;

  // For a client in this process that wants to skip even the messages. Its steps must end before the server does.
  Master& master() const;

 private:
  struct Parts;
  explicit Server(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace graphmill::master
