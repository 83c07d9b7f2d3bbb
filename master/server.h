#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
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
  bool shares_memory = true;  // For large tensors, with the same user's tasks on this host.

  // SECURITY.md explains these.
  std::string tls;  // The folder of its certificates, if every link is to be mutual TLS.
  bool insecure = false;
  std::optional<int> loopback_port;  // A second port, in plain text.
  std::string data_dir;

  // A task that has been silent for this long is UNAVAILABLE. A client's host gets three times as long.
  std::chrono::milliseconds heartbeat_timeout = std::chrono::seconds(10);
  // How long a session is kept once its client, or its master, is out of reach.
  std::chrono::milliseconds reclaim_after = std::chrono::minutes(5);
};

// One task: a master and a worker behind one port. It serves from Start() until it is destroyed, which cancels the
// steps in flight and waits for them.
class Server {
 public:
  // Fails if the task is not in the cluster, or its address is taken, or would let strangers in unasked.
  static StatusOr<std::unique_ptr<Server>> Start(ServerOptions options);
  // The one task of a cluster of its own, with no port. It is /job:localhost/task:0, as in a local TensorFlow session.
  static StatusOr<std::unique_ptr<Server>> StartEmbedded() {
    const TaskId task{"localhost", 0};
    return Start({.cluster = {{task, ""}}, .task = task, .listen = false});
  }
  ~Server();

  // Refuses new steps, here and at every master that would need this task for them. Those in flight go on.
  void Drain();
  // Whether they have ended, and their clients have been answered.
  bool IsDrained() const;

  // How long it is since the last session that used this task ended. Zero while there is one, and before the first.
  std::chrono::steady_clock::duration TimeWithoutClients() const;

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
