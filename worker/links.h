#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "worker/peer.h"

namespace graphmill::worker {

// A task's links to all others. Nothing is dialled until it is needed. Thread-safe.
class Links final : private Stream::Listener {
 public:
  // The loop's events refer to this object, so it must be closed, and the loop drained, before it goes.
  Links(Peer::Self self, ClusterSpec cluster) : self_(std::move(self)), cluster_(std::move(cluster)) {}

  Peer& operator[](const TaskId& task);

  // Serves a call of Stream::kMethod.
  void Accept(std::shared_ptr<IncomingCall> call);

  // Tells every master, now and as it calls, that this task is stopping.
  void Leave();
  // Whether none of them has a step left that needs it.
  bool MayLeave();

  void Close();

 private:
  // An accepted stream is here until it has said whose it is.
  void OnMessage(Stream& stream, link::Message& message, StatusOr<Tensor> value) override;
  void OnClosed(Stream& /*stream*/, const Status& /*why*/) override {}

  std::vector<Peer*> All();

  const Peer::Self self_;
  const ClusterSpec cluster_;
  std::mutex mutex_;
  std::map<TaskId, std::unique_ptr<Peer>> peers_;
  std::atomic<bool> leaving_ = false;
  std::atomic<bool> closed_ = false;
};

}  // namespace graphmill::worker
