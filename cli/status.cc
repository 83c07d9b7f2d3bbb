#include "cli/status.h"

#include <future>

#include <google/protobuf/util/json_util.h>

#include "cli/columns.h"
#include "cli/files.h"
#include "cli/units.h"
#include "common/device_name.h"
#include "master/step_text.h"

namespace graphmill::cli {
namespace {

// A task may itself wait half a second for the others.
constexpr auto kPatience = std::chrono::milliseconds(1500);
constexpr int kMostVariablesListed = 10;

StatusOr<report::Task> Ask(const std::string& target, const client::Access& access) {
  GM_ASSIGN_OR_RETURN(const auto stub, client::MasterStub::Connect(target, access));
  return stub.WithTimeout(kPatience).GetStatus();
}

report::Task Unhealthy(const std::string& name, const std::string& address, const Status& error) {
  report::Task task;
  task.set_name(name);
  task.set_address(address);
  const bool frozen = absl::IsDeadlineExceeded(error);
  task.set_health(frozen ? report::Task::FROZEN : report::Task::DOWN);
  task.set_error(frozen ? Cat("No answer within ", kPatience.count(), " ms") : AsUtf8(std::string(error.message())));
  return task;
}

report::Task AskPeer(const report::Peer& peer, const client::Access& access) {
  StatusOr<report::Task> task = Ask("grpc://" + peer.address(), access);
  if (task.ok() && task->name() != peer.task()) task = Unavailable("The task there is ", task->name());
  return task.ok() ? *std::move(task) : Unhealthy(peer.task(), peer.address(), task.status());
}

// The target knows who the others are. They are asked directly and all at once, so that none holds up another.
StatusOr<report::Cluster> Survey(const std::string& target, const client::Access& access) {
  report::Cluster cluster;
  const StatusOr<report::Task> first = Ask(target, access);
  if (!first.ok()) {
    if (!absl::IsUnavailable(first.status()) && !absl::IsDeadlineExceeded(first.status())) return first.status();
    *cluster.add_tasks() = Unhealthy("", target.substr(target.find("//") + 2), first.status());
    return cluster;
  }
  std::vector<std::future<report::Task>> others;
  for (const report::Peer& peer : first->peers())
    others.push_back(std::async(std::launch::async, AskPeer, peer, access));
  *cluster.add_tasks() = *first;
  for (std::future<report::Task>& other : others) *cluster.add_tasks() = other.get();
  std::ranges::sort(*cluster.mutable_tasks(), {}, [](const report::Task& task) {
    const DeviceName name = DeviceName::Parse(task.name()).value_or(DeviceName());
    return std::pair(name.job, name.task);
  });
  return cluster;
}

std::string VariablesText(const report::Task& task) {
  std::vector<const report::Variable*> variables;
  double bytes = 0;
  for (const report::Variable& variable : task.variables()) bytes += variables.emplace_back(&variable)->bytes();
  std::ranges::stable_sort(variables, std::greater(), &report::Variable::bytes);
  Rows rows;
  for (const report::Variable* variable : variables) {
    if (rows.size() == kMostVariablesListed) {
      rows.push_back({Cat(variables.size() - rows.size(), " more")});
      break;
    }
    const std::string name = Cat(variable->container(), variable->container().empty() ? "" : "/", variable->name());
    if (variable->state() == report::Variable::INITIALIZED) {
      const std::vector<int64_t> dims(variable->shape().begin(), variable->shape().end());
      rows.push_back({name, Cat(variable->dtype(), "[", Join(dims, ","), "]"), Size(variable->bytes())});
    } else {
      rows.push_back({name, absl::AsciiStrToLower(report::Variable::State_Name(variable->state()))});
    }
  }
  return Cat("  variables  ", variables.size(), ", in ", Size(bytes), "\n", Columns(rows, 4));
}

std::string TaskText(const report::Task& task) {
  const std::string title = OneLine(Cat(task.name().empty() ? "The target" : task.name(), " at ", task.address(),
                                        " is ", absl::AsciiStrToLower(report::Task::Health_Name(task.health()))));
  if (task.health() != report::Task::SERVING) return Cat(title, "\n  ", OneLine(task.error()), "\n");
  const report::Memory& memory = task.memory();
  std::string text =
      Cat(title, " (pid ", task.pid(), ", up ", static_cast<int64_t>(task.uptime_seconds()), " s)\n", "  devices    ",
          OneLine(Join(task.devices(), ", ")), "\n", "  memory     ", Size(memory.resident_bytes()), " resident, ",
          Size(memory.tensor_bytes()), " in large tensors\n", "  sessions   ", task.sessions_size(), "\n",
          VariablesText(task), "  steps      ", task.steps_size(), "\n");
  for (const report::Step& step : task.steps()) {
    text += Cat("    ", master::Headline(step), "\n");
    for (const std::string& doing : master::Doings(step)) text += Cat("      ", doing, "\n");
  }
  return text;
}

std::string Json(const report::Cluster& cluster) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = options.always_print_primitive_fields = options.preserve_proto_field_names = true;
  std::string json;
  google::protobuf::util::MessageToJsonString(cluster, &json, options);
  return json;
}

}  // namespace

StatusOr<int> ShowStatus(const StatusOptions& options) {
  GM_ASSIGN_OR_RETURN(const report::Cluster cluster, Survey(options.target, options.access));
  std::vector<std::string> texts;
  bool healthy = true;
  for (const report::Task& task : cluster.tasks()) {
    texts.push_back(TaskText(task));
    healthy = healthy && task.health() == report::Task::SERVING;
  }
  GM_RETURN_IF_ERROR(Print(options.json ? Json(cluster) : Join(texts, "\n")));
  return healthy ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace graphmill::cli
