#include "client/cluster.h"

#include "client/error.h"
#include "client/local_cluster.h"

namespace graphmill {
namespace {

TaskId TaskOf(const client::LocalCluster& cluster, const std::string& job, int index) {
  TaskId task{job, index};
  if (!cluster.spec().contains(task)) throw Error(NotFound("The cluster has no ", task));
  return task;
}

}  // namespace

LocalCluster::LocalCluster(const std::map<std::string, int>& jobs, const std::string& program)
    : processes_(std::make_unique<client::LocalCluster>(
          ValueOrThrow(client::LocalCluster::Start({jobs, program.empty() ? GRAPHMILL_COMMAND : program})))) {}

LocalCluster::LocalCluster(LocalCluster&&) noexcept = default;
LocalCluster& LocalCluster::operator=(LocalCluster&&) noexcept = default;
LocalCluster::~LocalCluster() = default;

std::string LocalCluster::target(const std::string& job, int task) const {
  return processes_->target(TaskOf(*processes_, job, task));
}

void LocalCluster::Kill(const std::string& job, int task) { processes_->Kill(TaskOf(*processes_, job, task)); }

void LocalCluster::Restart(const std::string& job, int task) {
  ThrowIfError(processes_->Restart(TaskOf(*processes_, job, task)));
}

}  // namespace graphmill
