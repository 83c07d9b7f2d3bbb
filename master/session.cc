#include "master/session.h"

#include <numeric>

#include <spdlog/spdlog.h>

#include "common/turn.h"
#include "compiler/step_graph.h"
#include "kernels/gpu/plugin.h"
#include "master/partition.h"

namespace graphmill::master {
namespace {

// A task that has yet to answer fits its share to its GPUs by itself.
std::optional<int> KnownGpus(Home& home, const TaskId& task) {
  if (task == home.task) return kernels::CountGpus();
  const worker::Contact contact = home.links[task].contact();
  return contact.incarnation != 0 ? std::optional(contact.gpus) : std::nullopt;
}

}  // namespace

using compiler::StepSignature;

StatusOr<std::vector<TaskId>> FilterTasks(const ClusterSpec& cluster,
                                          const google::protobuf::RepeatedPtrField<std::string>& filters) {
  std::vector<DeviceName> patterns;
  for (const std::string& filter : filters) {
    StatusOr<DeviceName> pattern = DeviceName::Parse(filter);
    if (!pattern.ok()) return Prefixed("device_filters", pattern.status());
    patterns.push_back(*std::move(pattern));
  }
  std::vector<TaskId> tasks;
  for (const auto& entry : cluster) {
    const auto matches = [device = entry.first.cpu()](const DeviceName& pattern) { return pattern.AgreesWith(device); };
    if (patterns.empty() || std::ranges::any_of(patterns, matches)) tasks.push_back(entry.first);
  }
  return tasks;
}

StatusOr<std::shared_ptr<Session>> Session::Open(Home& home, const tensorflow::ConfigProto& config,
                                                 bool allow_internal_ops) {
  if (config.cluster_def().job_size() > 0) {
    return Unimplemented("ConfigProto.cluster_def is not supported: each task takes the cluster spec when it starts");
  }
  GM_ASSIGN_OR_RETURN(std::vector<TaskId> tasks, FilterTasks(home.cluster, config.device_filters()));
  std::erase(tasks, home.task);
  tasks.insert(tasks.begin(), home.task);
  return std::make_shared<Session>(home, config, std::move(tasks), allow_internal_ops);
}

Session::Session(Home& home, const tensorflow::ConfigProto& config, std::vector<TaskId> tasks, bool allow_internal_ops)
    : home_(home),
      log_placement_(config.log_device_placement()),
      default_timeout_(config.operation_timeout_in_ms()),
      footprint_(std::make_shared<Footprint>(home, config.isolate_session_state(), allow_internal_ops)),
      graph_(allow_internal_ops),
      placer_(std::move(tasks), config.allow_soft_placement()) {}

StatusOr<int64_t> Session::Extend(tensorflow::GraphDef extension, int64_t version) {
  BeforeSlowWork();
  const std::lock_guard lock(graph_mutex_);
  if (version != version_)
    return Aborted("The graph is at version ", version_, ", but the extension is for version ", version);
  if (const int64_t nodes = int64_t{graph_.graph().size()} + extension.node_size(); nodes > kMaxNodes) {
    return ResourceExhausted("The graph would have ", nodes, " nodes, and the limit is ", kMaxNodes);
  }
  GM_RETURN_IF_ERROR(graph_.Extend(std::move(extension)));
  placer_.Extend(graph_.graph());
  return ++version_;
}

StatusOr<std::shared_ptr<StepPlan>> Session::Plan(const StepSignature& signature) {
  if (auto cached = FindCached(signature)) return cached;
  BeforeSlowWork();
  const std::lock_guard graph_lock(graph_mutex_);
  if (auto cached = FindCached(signature)) return cached;
  GM_ASSIGN_OR_RETURN(compiler::Graph graph, BuildStepGraph(graph_, signature));
  return CompileLocked(signature, std::move(graph));
}

std::shared_ptr<StepPlan> Session::FindCached(const StepSignature& signature) {
  const std::lock_guard lock(mutex_);
  const auto found = plans_.find(signature);
  if (found == plans_.end()) return nullptr;
  found->second.last_use = ++uses_;
  return found->second.plan;
}

StatusOr<std::shared_ptr<StepPlan>> Session::CompileLocked(const StepSignature& signature, compiler::Graph graph) {
  GM_RETURN_IF_ERROR(
      placer_.Place(graph_.graph(), graph, [this](int task) { return KnownGpus(home_, tasks()[task]); }));
  if (log_placement_) {
    for (const compiler::Node& node : graph.nodes) {
      if (!node.op->name.starts_with('_'))
        spdlog::info(Cat(node.name, ": (", node.op->name, "): ", tasks()[node.task].device(node.gpu)));
    }
  }
  auto plan = std::make_shared<StepPlan>(home_, footprint_, signature, tasks(), Partition(std::move(graph), tasks()));

  std::shared_ptr<StepPlan> evicted;  // Freed after the lock.
  const std::lock_guard lock(mutex_);
  if (plans_.size() == kMaxCachedPlans) {
    const auto last_use = [](const auto& entry) { return entry.second.last_use; };
    evicted = std::move(plans_.extract(std::ranges::min_element(plans_, {}, last_use)).mapped().plan);
  }
  plans_[signature] = {plan, ++uses_};
  return plan;
}

void Session::Run(std::shared_ptr<StepPlan> plan, std::vector<Tensor> feeds, StepOptions options,
                  kernels::Cancellation& abandoned, Step::Callback callback) const {
  const StepSignature& signature = plan->signature();
  if (feeds.size() != signature.feeds.size()) {
    return std::move(callback)(
        InvalidArgument("Expected ", signature.feeds.size(), " feed tensors, but got ", feeds.size()));
  }
  std::vector<int> all_fetches(signature.fetches.size());
  std::iota(all_fetches.begin(), all_fetches.end(), 0);
  const auto step = std::make_shared<Step>(home_, std::move(plan), options.traced);
  for (int i = 0; i < feeds.size(); ++i) step->Feed(i, std::move(feeds[i]));
  step->Await(std::move(all_fetches), /*whole_step=*/true,
              options.timeout.count() > 0 ? options.timeout : default_timeout_, abandoned, std::move(callback));
  step->Start(closed_);
}

StatusOr<int64_t> Session::AddCallable(const StepSignature& signature, const tensorflow::RunOptions& options) {
  GM_ASSIGN_OR_RETURN(auto plan, Plan(signature));
  const std::lock_guard lock(mutex_);
  callables_[next_handle_] = std::make_shared<Callable>(Callable{std::move(plan), options});
  return next_handle_++;
}

StatusOr<std::shared_ptr<const Session::Callable>> Session::FindCallable(int64_t handle) const {
  const std::lock_guard lock(mutex_);
  const auto found = callables_.find(handle);
  if (found == callables_.end())
    return InvalidArgument("No such callable handle: ", handle, ". It was never made, or has been released");
  return found->second;
}

Status Session::RemoveCallable(int64_t handle) {
  GM_ASSIGN_OR_RETURN(const auto freed_after_the_lock, FindCallable(handle));
  const std::lock_guard lock(mutex_);
  callables_.erase(handle);
  return OkStatus();
}

StatusOr<std::string> Session::AddPartialRun(const StepSignature& signature) {
  BeforeSlowWork();
  std::unique_lock graph_lock(graph_mutex_);
  GM_ASSIGN_OR_RETURN(compiler::Graph graph, BuildStepGraph(graph_, signature));
  std::shared_ptr<StepPlan> plan = FindCached(signature);
  if (plan == nullptr) {
    GM_ASSIGN_OR_RETURN(plan, CompileLocked(signature, graph));
  }
  graph_lock.unlock();
  auto run =
      std::make_shared<PartialRun>(std::make_shared<Step>(home_, std::move(plan), /*traced=*/false), std::move(graph));
  run->step().Start(closed_);
  const std::lock_guard lock(mutex_);
  return partial_runs_.emplace(Cat(next_handle_++), std::move(run)).first->first;
}

StatusOr<std::shared_ptr<PartialRun>> Session::FindPartialRun(const std::string& handle) const {
  const std::lock_guard lock(mutex_);
  const auto found = partial_runs_.find(handle);
  if (found == partial_runs_.end()) return InvalidArgument("Must run PartialRunSetup before performing partial runs");
  return found->second;
}

void Session::RemovePartialRun(const std::string& handle) {
  const std::lock_guard lock(mutex_);
  partial_runs_.erase(handle);
}

Status Session::AdmitOnce(int64_t request_id) {
  const std::lock_guard lock(mutex_);
  if (request_id == 0 || requests_.Add(request_id)) return OkStatus();
  return Aborted(
      "The same request was received twice, and is not run again. Its first attempt failed, or its answer was lost");
}

}  // namespace graphmill::master
