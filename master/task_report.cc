#include "master/task_report.h"

#include <unistd.h>

#include "common/allocator.h"
#include "common/printable.h"
#include "kernels/gpu/plugin.h"
#include "kernels/variable.h"

namespace graphmill::master {
namespace {

void Describe(const kernels::Variable& variable, report::Variable& proto) {
  proto.set_name(AsUtf8(variable.name().name));
  proto.set_container(AsUtf8(variable.name().container));
  const std::unique_lock lock(variable.mutex(), std::try_to_lock);
  if (!lock) return proto.set_state(report::Variable::BUSY);
  const StatusOr<const Tensor*> value = variable.ValueLocked(DType::kInvalid);
  if (!value.ok()) return proto.set_state(report::Variable::UNINITIALIZED);
  proto.set_dtype(Cat((*value)->dtype()));
  for (const int64_t dim : (*value)->shape().dims()) proto.add_shape(static_cast<double>(dim));
  proto.set_bytes(static_cast<double>((*value)->bytes()));
}

}  // namespace

report::Task DescribeTask(Home& home) {
  report::Task task;
  task.set_name(ToString(home.task));
  task.set_address(home.cluster.at(home.task));
  task.set_pid(getpid());
  task.set_uptime_seconds(SecondsSince(home.started));
  for (int gpu = compiler::kNoGpu; gpu < kernels::CountGpus(); ++gpu) task.add_devices(ToString(home.task.device(gpu)));
  task.mutable_memory()->set_resident_bytes(static_cast<double>(ResidentBytes()));
  task.mutable_memory()->set_tensor_bytes(static_cast<double>(LargeBytesInUse()));
  task.mutable_memory()->set_limit_bytes(static_cast<double>(MemoryLimit()));
  for (const auto& [other, address] : home.cluster) {
    if (other == home.task) continue;
    const worker::Traffic traffic = home.links[other].traffic();
    report::Peer& peer = *task.add_peers();
    peer.set_task(ToString(other));
    peer.set_address(address);
    peer.set_sent_bytes(static_cast<double>(traffic.sent_bytes));
    peer.set_received_bytes(static_cast<double>(traffic.received_bytes));
  }
  return task;
}

void DescribeVariables(const kernels::ResourceStore& shared,
                       const std::vector<std::shared_ptr<kernels::SessionScope>>& sessions, report::Task& task) {
  const auto describe = [&](const kernels::ResourceStore& store) {
    for (const ResourceHandle& resource : store.All()) {
      if (const auto* variable = dynamic_cast<const kernels::Variable*>(resource.get()))
        Describe(*variable, *task.add_variables());
    }
  };
  describe(shared);
  for (const auto& session : sessions) {
    if (session->shared.get() != &shared) describe(*session->shared);
  }
}

}  // namespace graphmill::master
