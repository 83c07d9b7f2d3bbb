#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>

#include <CLI/CLI.hpp>
#include <absl/strings/str_split.h>

#include "cli/certs.h"
#include "cli/check.h"
#include "cli/commands.h"
#include "cli/files.h"
#include "cli/log.h"
#include "cli/ops.h"
#include "cli/stats.h"
#include "cli/status.h"
#include "client/master_stub.h"
#include "common/memory.h"
#include "common/spelling.h"

namespace graphmill::cli {
namespace {

constexpr int kUsageError = 2;
constexpr int kMaxLocalTasks = 256;
constexpr int64_t kLeastMemory = 64 << 20;

int Complain(const Status& error, int exit_code) {
  std::cerr << "graphmill: " << Untagged(error.ToString()) << "\n";
  return exit_code;
}

int ExitCode(const Status& status) { return status.ok() ? EXIT_SUCCESS : Complain(status, EXIT_FAILURE); }

int ExitCode(const StatusOr<int>& code) { return code.ok() ? *code : ExitCode(code.status()); }

// Lists a flag with its value's name alone, where CLI11 would add what it needs and excludes.
class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_type_size() == 0) return "";
    return " " + option->get_type_name();
  }
};

// What is wrong with a word for which `command` had no use.
std::string WordProblem(const CLI::App& command, const std::string& word) {
  std::vector<std::string> known;
  for (const CLI::Option* option : command.get_options()) known.push_back(option->get_name());
  for (const CLI::App* other : command.get_subcommands({})) known.push_back(other->get_name());
  const std::vector<std::string_view> names(known.begin(), known.end());
  const bool is_flag = word.starts_with('-');
  const std::string name = word.substr(0, word.find('='));
  if (std::ranges::find(known, name) != known.end() || (!is_flag && command.get_parent() != nullptr)) {
    return Cat("The argument '", word, "' was not expected there");
  }
  return Cat("There is no ", is_flag ? "flag" : "command", " '", name, "'", DidYouMean(name, names));
}

// An unknown word often explains the other mistakes, so it is the one that is reported.
std::string UsageMessage(const CLI::App* app, const CLI::Error& error) {
  const bool in_command = !app->get_subcommands().empty();
  const CLI::App& command = in_command ? *app->get_subcommands().front() : *app;
  std::vector<std::string> unused = app->remaining(/*recurse=*/true);
  std::erase(unused, "--");
  return Cat("graphmill: ", unused.empty() ? error.what() : WordProblem(command, unused.front()), "\nSee `graphmill ",
             in_command ? command.get_name() + " " : "", "--help`.\n");
}

struct ServeFlags {
  TaskFlags task;
  ServeOptions options;
};

CLI::Option* AddPort(CLI::App& command, const char* name, std::optional<int>& port, const char* help) {
  return command.add_option(name, port, help)->type_name("PORT")->check(CLI::Range(1, 65535).description(""));
}

enum class Zero { kAllowed, kRefused };

CLI::Option* AddSeconds(CLI::App& command, const char* name, std::chrono::milliseconds& time, Zero zero,
                        const char* help) {
  const auto set = [&time](double seconds) { time = std::chrono::milliseconds(std::llround(seconds * 1000)); };
  const CLI::Validator positive = CLI::Range(0.1, 1e6);
  return command.add_option_function<double>(name, set, help)
      ->type_name("SECONDS")
      ->check((zero == Zero::kAllowed ? positive | CLI::Range(0.0, 0.0) : positive).description(""));
}

// An empty variable in a script must not switch a guard off.
std::string PathProblem(const std::string& path) { return path.empty() ? "the path is empty" : ""; }

void AddSecurity(CLI::App& command, std::string& tls, bool& insecure, const char* insecure_help) {
  CLI::Option* with_tls = command.add_option("--tls", tls, "Use mutual TLS, with this folder from `graphmill certs`");
  with_tls->type_name("DIR")->check(PathProblem);
  command.add_flag("--insecure", insecure, insecure_help)->excludes(with_tls);
}

void AddAccess(CLI::App& command, client::Access& access) {
  AddSecurity(command, access.tls, access.insecure, "Allow plain text to another machine, or another user's port");
}

StatusOr<ClusterSpec> ReadCluster(const std::string& json_or_path) {
  const size_t first = json_or_path.find_first_not_of(" \t\r\n");
  if (first != std::string::npos && json_or_path.find_first_of("{[") == first) return ParseClusterSpec(json_or_path);
  GM_ASSIGN_OR_RETURN(const std::string json, From("it takes JSON or a file", ReadFile(json_or_path)));
  return From(json_or_path, ParseClusterSpec(json));
}

void AddCluster(CLI::App& command, std::optional<ClusterSpec>& cluster, const char* help) {
  const auto set = [&cluster](const std::string& value) {
    StatusOr<ClusterSpec> read = ReadCluster(value);
    if (!read.ok()) throw CLI::ValidationError("--cluster", Cat(read.status().message()));
    if (read->empty()) throw CLI::ValidationError("--cluster", "it has no tasks");
    cluster = *std::move(read);
  };
  command.add_option_function<std::string>("--cluster", set, help)->type_name("JSON|FILE");
}

// A flag that takes one value each time that it is given.
void AddRepeated(CLI::App& command, const char* name, const char* type, std::vector<std::string>& values,
                 const char* help) {
  command.add_option(name, values, Cat(help, "; may be repeated"))->type_name(type)->allow_extra_args(false);
}

CLI::App& AddServe(CLI::App& app, ServeFlags& flags) {
  CLI::App& command =
      *app.add_subcommand("serve", "Run one task of a cluster, as TF_CONFIG and these flags describe it");
  AddCluster(command, flags.task.cluster, "The addresses of each job's tasks");
  command.add_option("--job", flags.task.job, "The job that this task belongs to")->type_name("NAME");
  command.add_option("--task", flags.task.index, "This task's index in its job")->type_name("N");
  ServeOptions& options = flags.options;
  master::ServerOptions& server = options.server;
  command
      .add_option("--transport", server.shares_memory, "auto shares memory with tasks on this host, and grpc does not")
      ->transform(CLI::IsMember({"auto", "grpc"}).description("") &
                  CLI::Transformer({{"auto", "true"}, {"grpc", "false"}}).description(""))
      ->type_name("auto|grpc");
  AddSecurity(command, server.tls, server.insecure, "Let in anybody who can reach the address, in plain text");
  AddPort(command, "--loopback-port", server.loopback_port, "Also listen here without TLS, for this user's clients");
  command.add_option("--data-dir", server.data_dir, "The one folder whose files graphs may read and write")
      ->type_name("DIR")
      ->check(PathProblem);
  command.add_option_function<size_t>("--memory-limit", LimitMemory, "Use no more than this, such as 8G")
      ->type_name("SIZE")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
      ->check(CLI::Range(kLeastMemory, int64_t{INT64_MAX}).description(""));
  AddSeconds(command, "--heartbeat-timeout", server.heartbeat_timeout, Zero::kRefused,
             "Give up on a task that is silent for this long (10)");
  AddSeconds(command, "--reclaim-after", server.reclaim_after, Zero::kRefused,
             "Close a session whose client has been gone for this long (300)");
  AddSeconds(command, "--stuck-after", server.stuck_after, Zero::kAllowed,
             "Log a step that makes no progress for this long (60; 0 for never)");
  AddSeconds(command, "--drain", options.drain, Zero::kAllowed, "On SIGTERM, give the steps in flight this long (3)");
  AddSeconds(command, "--exit-when-idle", options.exit_when_idle, Zero::kRefused,
             "Exit this long after the last session has ended (60 if no number follows)")
      ->expected(0, 1)
      ->default_str("60");
  command.add_option("--ready-fd", options.ready_fd, "Write a line to this descriptor once listening")->type_name("FD");
  CLI::Option* metrics =
      AddPort(command, "--metrics-port", options.metrics_port, "Serve Prometheus metrics on this loopback port");
  command.add_flag("--public-metrics", options.public_metrics, "Let every user of this machine read them")
      ->needs(metrics);
  command.footer(R"(Example:
  graphmill serve --cluster '{"worker": ["localhost:2222", "localhost:2223"]}' --job worker --task 0
  graphmill serve --tls certs/task --data-dir /data --loopback-port 2223   # With TF_CONFIG, across machines.)");
  return command;
}

CLI::App& AddUp(CLI::App& app, UpOptions& options) {
  CLI::App& command = *app.add_subcommand("up", "Start a cluster of processes on this machine");
  command.add_option("--workers", options.workers, "Tasks in /job:worker; required")
      ->type_name("N")
      ->required()
      ->check(CLI::Range(1, kMaxLocalTasks).description(""));
  command.add_option("--ps", options.ps, "Tasks in /job:ps")
      ->type_name("N")
      ->check(CLI::Range(0, kMaxLocalTasks).description(""));
  command.footer(
      R"(Prints the cluster's target and runs until stopped. Followed by `-- COMMAND`, it runs the command with
GRAPHMILL_TARGET set, stops the cluster, and exits with the command's status.

Example:
  graphmill up --workers 3 --ps 1 -- python train.py)");
  return command;
}

// Takes `-- COMMAND` off the arguments of `up`. CLI11 would split a word of it such as "[1,2]".
std::vector<std::string> TakeCommand(std::vector<const char*>& arguments) {
  const auto dashes = std::ranges::find(arguments, std::string_view("--"));
  if (dashes == arguments.end() || arguments[1] != std::string_view("up")) return {};
  std::vector<std::string> command(dashes + 1, arguments.end());
  arguments.erase(dashes, arguments.end());
  return command;
}

enum class Path { kNeeded, kOptional };

void AddTensors(CLI::App& command, const char* name, Path path, std::vector<TensorAndFile>& tensors, const char* help) {
  const char* form = path == Path::kNeeded ? "NAME=FILE.npy" : "NAME[=FILE.npy]";
  const auto add = [=, &tensors](const std::string& text) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('=', 1));
    if (parts.first.empty() || (parts.second.empty() && (path == Path::kNeeded || text.ends_with('=')))) {
      throw CLI::ValidationError(Cat("'", text, "' is not of the form ", form));
    }
    tensors.push_back({parts.first, parts.second});
  };
  command.add_option(name)->description(Cat(help, "; may be repeated"))->type_name(form)->take_all()->each(add);
}

std::string TargetProblem(const std::string& target) { return Cat(client::MasterStub::CheckTarget(target).message()); }

void AddModel(CLI::App& command, ModelChoice& model) {
  command.add_option("GRAPH", model.path, "A GraphDef (.pb or .pbtxt), a checkpoint's .meta, or a SavedModel's folder")
      ->required()
      ->type_name("");
  command.add_option("--signature", model.signature, "Which of a SavedModel's signatures (serving_default)")
      ->type_name("NAME");
  AddRepeated(command, "--tag", "TAG", model.tags, "Which of a SavedModel's graphs (serve)");
}

CLI::App& AddRun(CLI::App& app, RunOptions& options) {
  CLI::App& command = *app.add_subcommand("run", "Run one step of a graph and print what it fetches");
  AddModel(command, options.model);
  AddTensors(command, "--fetch", Path::kOptional, options.fetches, "A tensor to print or save");
  AddTensors(command, "--feed", Path::kNeeded, options.feeds, "A value for a tensor");
  AddRepeated(command, "--run", "NODE", options.run_nodes, "A node to run for its effect, such as a training op");
  AddRepeated(command, "--init", "NODE", options.init_nodes, "A node to run beforehand, in a step of its own");
  command.callback([&] {
    if (options.fetches.empty() && options.run_nodes.empty() && !IsSavedModel(options.model)) {
      throw CLI::RequiredError("--fetch or --run");
    }
  });
  command.add_option("--target", options.target, "The master (GRAPHMILL_TARGET, or else a task inside this process)")
      ->type_name("grpc://HOST:PORT")
      ->envname(kTargetVariable)
      ->check(TargetProblem);
  AddAccess(command, options.access);
  command.add_option("--trace", options.trace_file, "Save the step's RunMetadata, and print where each node ran")
      ->type_name("FILE");
  command.add_flag("--soft-placement", options.soft_placement, "Use the CPU for nodes that ask for a missing device");
  command.add_option("--repeat", options.repeats, "Run the step this many times more, and print how long one takes")
      ->type_name("N")
      ->check(CLI::Range(0, 1'000'000).description(""));
  command.add_flag("--json", options.json, "Print JSON, with every element");
  command.footer(R"(Example:
  graphmill run model.pb --init init --feed x=x.npy --fetch y --trace step.pb
  graphmill run saved_model --signature serving_default --feed images=images.npy)");
  return command;
}

CLI::App& AddStats(CLI::App& app, StatsOptions& options) {
  CLI::App& command =
      *app.add_subcommand("stats", "Show where the nodes of a traced step ran, and where its time went");
  command.add_option("FILE", options.trace, "A RunMetadata, binary or text")->required()->type_name("");
  command.add_flag("--json", options.json, "Print every figure as JSON");
  command.add_option("--chrome", options.chrome_file, "Write a trace for Perfetto")->type_name("OUT");
  command.add_option("--html", options.html_file, "Write a page with a timeline, which works offline")
      ->type_name("OUT");
  command.footer("Example:\n  graphmill stats step.pb --html step.html");
  return command;
}

CLI::App& AddCheck(CLI::App& app, CheckOptions& options) {
  CLI::App& command = *app.add_subcommand("check", "Say whether a graph would run, and where, without running it");
  AddModel(command, options.model);
  AddCluster(command, options.cluster, "The tasks to place it on, instead of those that it names");
  AddRepeated(command, "--fetch", "NAME", options.fetches, "Check only the step that fetches this");
  AddRepeated(command, "--feed", "NAME", options.feeds, "A tensor that the step feeds");
  AddRepeated(command, "--run", "NODE", options.run_nodes, "Check only the step that runs this");
  command.add_flag("--soft-placement", options.soft_placement, "Use the CPU for nodes that ask for a missing device");
  CLI::Option* dot = command.add_flag("--dot", options.dot, "Print the placed graph for Graphviz");
  command.add_flag("--json", options.json, "Print JSON")->excludes(dot);
  command.footer(R"(Example:
  graphmill check model.ckpt.meta --run train
  graphmill check model.pb --cluster cluster.json --dot | dot -Tsvg > model.svg)");
  return command;
}

CLI::App& AddStatus(CLI::App& app, StatusOptions& options) {
  CLI::App& command = *app.add_subcommand("status", "Show each task of a cluster, and what its steps wait for");
  command.add_option("--target", options.target, "Any task of the cluster (GRAPHMILL_TARGET)")
      ->type_name("grpc://HOST:PORT")
      ->envname(kTargetVariable)
      ->required()
      ->check(TargetProblem);
  AddAccess(command, options.access);
  command.add_flag("--json", options.json, "Print JSON, with nothing left out");
  command.footer("Example:\n  graphmill status --target grpc://localhost:2222");
  return command;
}

CLI::App& AddOps(CLI::App& app, OpsOptions& options) {
  CLI::App& command = *app.add_subcommand("ops", "List the ops, with their devices and dtypes");
  command.add_option("NAME", options.patterns, "List only those with this in their name")->type_name("");
  CLI::Option* markdown = command.add_flag("--markdown", options.markdown, "Print the manual's page");
  command.add_flag("--json", options.json, "Print JSON")->excludes(markdown);
  command.footer("Example:\n  graphmill ops conv pool");
  return command;
}

CLI::App& AddCerts(CLI::App& app, CertsOptions& options) {
  CLI::App& command = *app.add_subcommand("certs", "Make the certificates for a cluster that spans machines");
  command.add_option("DIR", options.folder, "Where they go, and where the authority is kept")
      ->required()
      ->type_name("")
      ->check(PathProblem);
  AddCluster(command, options.cluster, "The cluster whose hosts they are for");
  AddRepeated(command, "--host", "HOST", options.hosts, "A further name, *.domain or IP address");
  command.add_option("--days", options.days, "How long they are valid (365)")
      ->type_name("N")
      ->check(CLI::Range(1, 3650).description(""));
  command.footer("Example:\n  graphmill certs certs --cluster cluster.json");
  return command;
}

int Main(std::vector<const char*> arguments) {
  if (arguments.size() > 1 && arguments[1] == std::string_view("help")) {
    arguments.erase(arguments.begin() + 1);
    arguments.insert(arguments.begin() + std::min<ptrdiff_t>(2, std::ssize(arguments)), "--help");
  }
  CLI::App app("Runs dataflow graphs across processes, for TensorFlow's clients and its own.", "graphmill");
  app.set_version_flag("--version", "graphmill " GRAPHMILL_VERSION);
  app.require_subcommand(0, 1);
  app.formatter(std::make_shared<HelpFormatter>());
  app.failure_message(UsageMessage);
  ServeFlags serve_flags;
  UpOptions up_options{.command = TakeCommand(arguments)};
  RunOptions run_options;
  const CLI::App& serve = AddServe(app, serve_flags);
  const CLI::App& up = AddUp(app, up_options);
  const CLI::App& run = AddRun(app, run_options);
  StatsOptions stats_options;
  const CLI::App& stats = AddStats(app, stats_options);
  CheckOptions check_options;
  StatusOptions status_options;
  const CLI::App& check = AddCheck(app, check_options);
  const CLI::App& status = AddStatus(app, status_options);
  OpsOptions ops_options;
  const CLI::App& ops = AddOps(app, ops_options);
  CertsOptions certs_options;
  const CLI::App& certs = AddCerts(app, certs_options);
  app.footer("Example:\n  graphmill up --workers 3 -- graphmill run graph.pbtxt --fetch result");

  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kUsageError;
  }

  LogToStandardError();
  if (serve) {
    const Status chosen = ChooseTask(serve_flags.task, serve_flags.options.server);
    return chosen.ok() ? ExitCode(Serve(std::move(serve_flags.options))) : Complain(chosen, kUsageError);
  }
  if (up) return ExitCode(Up(up_options));
  if (check) return ExitCode(CatchOutOfMemory([&] { return Check(check_options); }));
  if (certs) return ExitCode(MakeCerts(certs_options));
  if (ops) return ExitCode(ListOps(ops_options));
  if (status) return ExitCode(ShowStatus(status_options));
  if (run) return ExitCode(CatchOutOfMemory([&] { return Run(run_options); }));
  if (stats) return ExitCode(CatchOutOfMemory([&] { return Stats(stats_options); }));
  std::cerr << app.help();
  return kUsageError;
}

}  // namespace
}  // namespace graphmill::cli

int main(int argc, char** argv) {
  try {
    return graphmill::cli::Main({argv, argv + argc});
  } catch (const std::exception& error) {  // Such as the system refusing one more thread.
    std::cerr << "graphmill: " << error.what() << "\n";
    return EXIT_FAILURE;
  }
}
