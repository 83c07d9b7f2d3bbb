#include "master/step_plan.h"

#include "compiler/graph_proto.h"
#include "protos/master.pb.h"

namespace graphmill::master {

StepPlan::StepPlan(Home& home, std::shared_ptr<Footprint> footprint, compiler::StepSignature signature,
                   std::span<const TaskId> tasks, std::map<int, compiler::Graph> partitions)
    : id_(home.NewId()),
      footprint_(std::move(footprint)),
      signature_(std::move(signature)),
      feed_types_(signature_.feeds.size()) {
  for (const compiler::Node& node : partitions[0].nodes) {
    if (node.role == compiler::Role::kFeed) feed_types_[node.op->attr<int64_t>("edge")] = node.op->outputs[0].dtype;
  }
  for (auto& [task, graph] : partitions) {
    Share& share = shares_.emplace_back();
    share.task = tasks[task];
    share.graph = std::make_shared<compiler::Graph>(std::move(graph));
    if (task != 0) peers_.push_back(&home.links[tasks[task]]);
  }
  local_ = std::make_shared<worker::Plan>(footprint_->local(), [graph = shares_[0].graph] { return *graph; });
}

StepPlan::~StepPlan() {
  link::Message message;
  message.mutable_release()->set_plan(id_);
  for (size_t i = 0; i < peers_.size(); ++i) {
    if (shares_[i + 1].registered_in >= 0) peers_[i]->Send(message);
  }
}

StatusOr<bool> StepPlan::TakesFeed(int index, const Tensor& value) const {
  const DType wanted = feed_types_[index];
  if (wanted == DType::kInvalid || wanted == value.dtype()) return wanted != DType::kInvalid;
  return InvalidArgument("The feed '", signature_.feeds[index], "' must be a ", wanted, " tensor, but is ",
                         value.dtype());
}

Status StepPlan::Register(int index, const worker::Contact& contact) {
  Share& share = shares_[index + 1];
  if (share.registered_in == contact.epoch) return OkStatus();
  const std::lock_guard lock(register_mutex_);
  if (share.registered_in == contact.epoch) return OkStatus();
  link::Message message;
  link::Register& request = *message.mutable_register_();
  GM_ASSIGN_OR_RETURN(request, footprint_->Reach(*peers_[index], contact));
  request.set_plan(id_);
  GM_ASSIGN_OR_RETURN(*request.mutable_partition(), compiler::SerializePartition(*share.graph));
  peers_[index]->Send(message);
  share.registered_in = contact.epoch;
  return OkStatus();
}

void StepPlan::DescribePartitions(tensorflow::RunMetadata& metadata) const {
  for (const Share& share : shares_) {
    if (share.graph->size() > 0) ToGraphDef(*share.graph, share.task, *metadata.add_partition_graphs());
  }
}

}  // namespace graphmill::master
