#pragma once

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

  void Close();

 private:
  // An accepted stream is here until it has said whose it is.
  void OnMessage(Stream& stream, link::Message& message, StatusOr<Tensor> value) override;
  void OnClosed(Stream& /*stream*/, const std::string& /*why*/) override {}

  const Peer::Self self_;
  const ClusterSpec cluster_;
  std::mutex mutex_;
  std::map<TaskId, std::unique_ptr<Peer>> peers_;
  bool closed_ = false;
};

}  // namespace graphmill::worker
