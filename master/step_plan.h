#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "compiler/extract.h"
#include "master/footprint.h"

namespace graphmill::tensorflow {
class RunMetadata;
}  // namespace graphmill::tensorflow

namespace graphmill::master {

// One kind of step, compiled and cut into a share for each task. The tasks forget theirs when it goes. Thread-safe.
class StepPlan {
 public:
  // `partitions` are by index into `tasks`, of which the first is the master's own.
  StepPlan(Home& home, std::shared_ptr<Footprint> footprint, compiler::StepSignature signature,
           std::span<const TaskId> tasks, std::map<int, compiler::Graph> partitions);
  StepPlan(const StepPlan&) = delete;
  StepPlan& operator=(const StepPlan&) = delete;
  ~StepPlan();

  uint64_t id() const { return id_; }
  uint64_t session_id() const { return footprint_->id(); }
  const compiler::StepSignature& signature() const { return signature_; }

  // The master's own task always has a share, which holds the feeds and fetches.
  const std::shared_ptr<worker::Plan>& local() const { return local_; }
  const std::vector<worker::Peer*>& peers() const { return peers_; }

  // Whether the step uses the feed at that position, or an error if the tensor is not of the type it takes.
  StatusOr<bool> TakesFeed(int index, const Tensor& value) const;

  // Makes sure that `peers()[index]` has its share, in time for any message that is sent after this.
  Status Register(int index, const worker::Contact& contact);

  void DescribePartitions(tensorflow::RunMetadata& metadata) const;

 private:
  struct Share {
    TaskId task;
    std::shared_ptr<const compiler::Graph> graph;
    std::atomic<int64_t> registered_in = -1;  // The epoch of a link.
  };

  const uint64_t id_;
  const std::shared_ptr<Footprint> footprint_;
  const compiler::StepSignature signature_;
  std::vector<DType> feed_types_;  // Invalid for a feed that is not used.
  std::deque<Share> shares_;       // The master's own, and then one for each peer.
  std::shared_ptr<worker::Plan> local_;
  std::vector<worker::Peer*> peers_;
  std::mutex register_mutex_;
};

}  // namespace graphmill::master
