#include "common/cluster_spec.h"

#include <algorithm>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <nlohmann/json.hpp>

namespace graphmill {
namespace {

using Json = nlohmann::json;

std::optional<int> WholeNumber(std::string_view text) {
  int number = 0;
  if (!std::ranges::all_of(text, absl::ascii_isdigit) || !absl::SimpleAtoi(ToAbsl(text), &number)) return std::nullopt;
  return number;
}

bool IsMadeOf(std::string_view text, std::string_view punctuation) {
  const auto allowed = [&](char c) { return absl::ascii_isalnum(c) || punctuation.find(c) != std::string_view::npos; };
  return !text.empty() && std::ranges::all_of(text, allowed);
}

Status WrongKind(std::string_view field, std::string_view wanted, const Json& value) {
  const std::string found = value.is_structured() ? Cat("an ", value.type_name()) : value.dump();
  return InvalidArgument(field, " must be ", wanted, ", not ", found);
}

StatusOr<Json> ParseJson(std::string_view text) {
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();  // "[json.exception.parse_error.101] parse error at line 1, ..."
    return InvalidArgument("Malformed JSON: ", what.substr(what.find(' ') + 1));
  }
}

// Launchers write null for what they leave out.
const Json* Member(const Json& object, const char* key) {
  const auto member = object.find(key);
  return member == object.end() || member->is_null() ? nullptr : &*member;
}

Status ReadJob(const std::string& job, const Json& tasks, ClusterSpec& cluster) {
  if (!IsJobName(job)) {
    return InvalidArgument("cluster has a job named '", job, "', but a name is a letter, then letters, digits and _");
  }
  if (tasks.is_null()) return OkStatus();  // How Go writes an empty list.
  if (!tasks.is_structured()) return WrongKind(Cat("cluster.", job), "a list of addresses", tasks);
  for (const auto& task : tasks.items()) {  // The keys of a list are its indices.
    const std::string field = Cat("cluster.", job, "[", task.key(), "]");
    const std::optional<int> index = WholeNumber(task.key());
    if (!index) return InvalidArgument(field, ": a task's index must be a whole number");
    if (!task.value().is_string()) return WrongKind(field, "a \"host:port\" string", task.value());
    const auto& address = task.value().get_ref<const std::string&>();
    if (const Status valid = CheckAddress(address); !valid.ok()) return Prefixed(field, valid);
    if (!cluster.emplace(TaskId{job, *index}, address).second) return InvalidArgument(field, " is listed twice");
  }
  return OkStatus();
}

StatusOr<ClusterSpec> ReadCluster(const Json& jobs) {
  if (!jobs.is_object()) return WrongKind("cluster", "an object that maps jobs to addresses", jobs);
  ClusterSpec cluster;
  for (const auto& job : jobs.items()) GM_RETURN_IF_ERROR(ReadJob(job.key(), job.value(), cluster));

  std::map<std::string_view, TaskId> owners;
  for (const auto& [task, address] : cluster) {
    const auto [owner, is_first] = owners.emplace(address, task);
    if (!is_first) return InvalidArgument("cluster gives ", address, " to both ", owner->second, " and ", task);
  }
  return cluster;
}

Status ReadTask(const Json& task, TfConfig& config) {
  if (!task.is_object()) return WrongKind("task", "an object with a type and an index", task);
  if (const Json* type = Member(task, "type")) {
    if (!type->is_string()) return WrongKind("task.type", "the name of a job", *type);
    config.job = type->get<std::string>();
  }
  if (const Json* index = Member(task, "index")) {
    if (index->is_string()) config.index = WholeNumber(index->get<std::string>());
    if (index->is_number()) config.index = WholeNumber(ToStd(absl::StripSuffix(index->dump(), ".0")));
    if (!config.index) return WrongKind("task.index", "a whole number", *index);
  }
  return OkStatus();
}

// With enableDynamicWorker, Kubeflow lists only the tasks that this one needs. A ps task is then given a list of just
// itself, whatever its index.
Status ReadSparseCluster(const Json& jobs, TfConfig& config) {
  GM_ASSIGN_OR_RETURN(config.cluster, ReadCluster(jobs));
  const Json* own_job = config.job ? Member(jobs, config.job->c_str()) : nullptr;
  if (own_job == nullptr || !own_job->is_array() || own_job->size() != 1 || !config.index) return OkStatus();
  if (auto itself = config.cluster.extract({*config.job, 0})) {
    itself.key().index = *config.index;
    config.cluster.insert(std::move(itself));
  }
  return OkStatus();
}

}  // namespace

StatusOr<TaskId> TfConfig::Task() const {
  if (cluster.empty()) return InvalidArgument("The cluster has no tasks");
  std::vector<TaskId> all;
  std::vector<TaskId> fitting;
  for (const auto& [task, address] : cluster) {
    all.push_back(task);
    if (job.value_or(task.job) == task.job && index.value_or(task.index) == task.index) fitting.push_back(task);
  }
  if (fitting.size() == 1) return fitting.front();
  if (!fitting.empty()) return InvalidArgument("Nothing says which task this is: ", Join(fitting, " or "));
  return InvalidArgument(
      "The cluster has no ", DeviceName{.job = job, .task = index}, ", only ", Join(all, ", "),
      job == "evaluator" ? ". An evaluator that it leaves out has no address, and needs no task" : "");
}

StatusOr<TfConfig> ParseTfConfig(std::string_view json) {
  GM_ASSIGN_OR_RETURN(const Json root, ParseJson(json));
  if (!root.is_object()) return WrongKind("The whole", "an object with a cluster and a task", root);
  TfConfig config;
  if (const Json* task = Member(root, "task")) GM_RETURN_IF_ERROR(ReadTask(*task, config));
  if (const Json* cluster = Member(root, "cluster")) {
    GM_ASSIGN_OR_RETURN(config.cluster, ReadCluster(*cluster));
  } else if (const Json* sparse = Member(root, "sparseCluster")) {
    GM_RETURN_IF_ERROR(ReadSparseCluster(*sparse, config));
  }
  return config;
}

std::string ToJson(const TfConfig& config) {
  std::map<std::string, std::map<int, std::string>> jobs;
  for (const auto& [task, address] : config.cluster) jobs[task.job][task.index] = address;

  Json root = Json::object();
  for (const auto& [job, tasks] : jobs) {
    const bool has_gaps = tasks.rbegin()->first != std::ssize(tasks) - 1;
    Json& listed = root["cluster"][job];
    for (const auto& [index, address] : tasks) (has_gaps ? listed[Cat(index)] : listed.emplace_back()) = address;
  }
  if (config.job) root["task"]["type"] = *config.job;
  if (config.index) root["task"]["index"] = *config.index;
  return root.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

StatusOr<ClusterSpec> ParseClusterSpec(std::string_view json) {
  GM_ASSIGN_OR_RETURN(const Json root, ParseJson(json));
  // People pass a whole TF_CONFIG too. A job named "cluster" would hold addresses, rather than jobs.
  const Json* inner = Member(root, "cluster");
  const bool is_tf_config = inner != nullptr && std::ranges::none_of(*inner, &Json::is_string);
  return ReadCluster(is_tf_config ? *inner : root);
}

Status CheckAddress(std::string_view address) {
  const size_t colon = address.rfind(':');
  const std::string_view host = address.substr(0, colon);
  const bool is_ipv6 = host.starts_with('[') && host.ends_with(']') && IsMadeOf(host.substr(1, host.size() - 2), ":.%");
  if (colon == std::string_view::npos || !(is_ipv6 || IsMadeOf(host, ".-_"))) {
    return InvalidArgument("'", address, "' is not of the form host:port");
  }
  const int port = WholeNumber(address.substr(colon + 1)).value_or(0);
  if (port < 1 || port > 65535) return InvalidArgument("the port of '", address, "' is not a number from 1 to 65535");
  return OkStatus();
}

}  // namespace graphmill
