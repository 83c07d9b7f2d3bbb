#include "client/cluster.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include <climits>

#include "client/error.h"
#include "client/local_cluster.h"

namespace graphmill {
namespace {

namespace fs = std::filesystem;

// That of the shared library, or of the program if this code is linked into it.
fs::path FolderOfThisCode() {
  Dl_info symbol;
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&FolderOfThisCode), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  if (*object->l_name == '\0') return fs::read_symlink("/proc/self/exe").parent_path();
  char folder[PATH_MAX];
  dlinfo(object, RTLD_DI_ORIGIN, folder);  // Unlike the name, it stays right when the working directory changes.
  return folder;
}

// The build folder and every kind of installation have bin/ beside lib/.
std::string DefaultProgram() {
  const fs::path beside = FolderOfThisCode() / "../bin/graphmill";
  std::error_code unreadable;
  return fs::exists(beside, unreadable) ? beside : "graphmill";
}

TaskId TaskOf(const client::LocalCluster& cluster, const std::string& job, int index) {
  TaskId task{job, index};
  if (!cluster.spec().contains(task)) throw Error(NotFound("The cluster has no ", task));
  return task;
}

}  // namespace

LocalCluster::LocalCluster(const std::map<std::string, int>& jobs, const std::string& program)
    : processes_(std::make_unique<client::LocalCluster>(
          ValueOrThrow(client::LocalCluster::Start({jobs, program.empty() ? DefaultProgram() : program})))) {}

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
