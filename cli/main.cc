#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>

#include <CLI/CLI.hpp>

#include "cli/check.h"
#include "cli/commands.h"
#include "cli/log.h"
#include "cli/ops.h"
#include "cli/stats.h"
#include "cli/status.h"
#include "client/master_stub.h"

namespace graphmill::cli {
namespace {

constexpr int kUsageError = 2;
constexpr int kMaxLocalTasks = 256;

int Complain(const Status& error, int exit_code) {
  std::cerr << "graphmill: " << error << "\n";
  return exit_code;
}

int ExitCode(const Status& status) { return status.ok() ? EXIT_SUCCESS : Complain(status, EXIT_FAILURE); }

int ExitCode(const StatusOr<int>& code) { return code.ok() ? *code : ExitCode(code.status()); }

struct ServeFlags {
  TaskFlags task;
  std::optional<int> ready_fd;
  std::optional<int> metrics_port;
  std::optional<double> stuck_seconds;
};

CLI::App& AddServe(CLI::App& app, ServeFlags& flags) {
  CLI::App& command =
      *app.add_subcommand("serve", "Run one task of a cluster, as TF_CONFIG and these flags describe it");
  command.add_option("--cluster", flags.task.cluster, "The addresses of each job's tasks")->type_name("JSON|FILE");
  command.add_option("--job", flags.task.job, "The job that this task belongs to")->type_name("NAME");
  command.add_option("--task", flags.task.index, "This task's index in its job")->type_name("N");
  command.add_option("--transport", "How tensors travel between tasks; both choices mean gRPC")
      ->check(CLI::IsMember({"auto", "grpc"}));
  command.add_option("--ready-fd", flags.ready_fd, "Write a line to this descriptor once listening")->type_name("FD");
  command.add_option("--metrics-port", flags.metrics_port, "Serve Prometheus metrics on this loopback port")
      ->type_name("PORT")
      ->check(CLI::Range(1, 65535).description(""));
  command
      .add_option("--stuck-after", flags.stuck_seconds,
                  "Log a step that makes no progress for this long (60; 0 for never)")
      ->type_name("SECONDS")
      ->check((CLI::Range(0.1, 1e6) | CLI::Range(0.0, 0.0)).description(""));
  command.footer(R"(Example:
  graphmill serve --cluster '{"worker": ["localhost:2222", "localhost:2223"]}' --job worker --task 0)");
  return command;
}

CLI::App& AddUp(CLI::App& app, UpOptions& options) {
  CLI::App& command = *app.add_subcommand("up", "Start a cluster of processes on this machine");
  command.add_option("--workers", options.workers, "Tasks in /job:worker")
      ->required()
      ->check(CLI::Range(1, kMaxLocalTasks));
  command.add_option("--ps", options.ps, "Tasks in /job:ps")->check(CLI::Range(0, kMaxLocalTasks));
  command.footer(
      R"(Prints the cluster's target and runs until stopped. Followed by `-- COMMAND`, it runs the command with
GRAPHMILL_TARGET set, stops the cluster, and exits with the command's status.

Example:
  graphmill up --workers 3 --ps 1 -- python train.py)");
  return command;
}

// Takes `-- COMMAND` off the arguments of `up`. CLI11 would split a word of it such as "[1,2]".
std::vector<std::string> TakeCommand(int& argc, char** argv) {
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  if (dashes == end || argv[1] != std::string_view("up")) return {};
  argc = dashes - argv;
  return {dashes + 1, end};
}

Feed ParseFeed(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos || equals + 1 == text.size()) {
    throw CLI::ValidationError("--feed", Cat("'", text, "' is not of the form NAME=FILE.npy"));
  }
  return {text.substr(0, equals), text.substr(equals + 1)};
}

std::string TargetProblem(const std::string& target) { return Cat(client::MasterStub::CheckTarget(target).message()); }

void AddModel(CLI::App& command, ModelChoice& model) {
  command.add_option("GRAPH", model.path, "A GraphDef, binary (.pb) or text (.pbtxt), or a SavedModel's folder")
      ->required()
      ->type_name("");
  command.add_option("--signature", model.signature, "Which of a SavedModel's signatures (serving_default)")
      ->type_name("NAME");
  command.add_option("--tag", model.tags, "Which of a SavedModel's graphs (serve); may be repeated")
      ->type_name("TAG")
      ->allow_extra_args(false);
}

CLI::App& AddRun(CLI::App& app, RunOptions& options) {
  CLI::App& command = *app.add_subcommand("run", "Run one step of a graph and print what it fetches");
  const auto add_repeated = [&](const char* name, const char* type, const std::string& help, auto take) {
    return command.add_option(name, help)->type_name(type)->take_all()->each(take);
  };
  AddModel(command, options.model);
  add_repeated("--fetch", "NAME[=FILE.npy]", "A tensor to print or save; may be repeated",
               [&](const std::string& name) { options.fetches.push_back(name); });
  command.callback([&] {
    if (options.fetches.empty() && !IsSavedModel(options.model)) throw CLI::RequiredError("--fetch");
  });
  add_repeated("--feed", "NAME=FILE.npy", "A value for a tensor; may be repeated",
               [&](const std::string& feed) { options.feeds.push_back(ParseFeed(feed)); });
  add_repeated("--init", "NODE", "A node to run beforehand, in a step of its own; may be repeated",
               [&](const std::string& node) { options.init_nodes.push_back(node); });
  command.add_option("--target", options.target, "The master to use, instead of a task inside this process")
      ->type_name("grpc://HOST:PORT")
      ->envname(kTargetVariable)
      ->check(TargetProblem);
  command.add_option("--trace", options.trace_file, "Save the step's RunMetadata, and print where each node ran")
      ->type_name("FILE");
  command.add_flag("--soft-placement", options.soft_placement, "Use the CPU for nodes that ask for a missing device");
  command.add_option("--repeat", options.repeats, "Run the step this many times more, and print how long one takes")
      ->type_name("N")
      ->check(CLI::Range(0, 1'000'000).description(""));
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
  command.add_option("--cluster", options.cluster, "The tasks to place it on, instead of those that it names")
      ->type_name("JSON|FILE");
  command.add_option("--fetch", options.fetches, "Check only the step that fetches this; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  command.add_option("--feed", options.feeds, "A tensor that the step feeds; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  command.add_flag("--soft-placement", options.soft_placement, "Use the CPU for nodes that ask for a missing device");
  command.add_flag("--dot", options.dot, "Print the placed graph for Graphviz");
  command.footer("Example:\n  graphmill check model.pb --cluster cluster.json --dot | dot -Tsvg > model.svg");
  return command;
}

CLI::App& AddStatus(CLI::App& app, StatusOptions& options) {
  CLI::App& command = *app.add_subcommand("status", "Show each task of a cluster, and what its steps wait for");
  command.add_option("--target", options.target, "Any task of the cluster")
      ->type_name("grpc://HOST:PORT")
      ->envname(kTargetVariable)
      ->required()
      ->check(TargetProblem);
  command.add_flag("--json", options.json, "Print JSON, with nothing left out");
  command.footer("Example:\n  graphmill status --target grpc://localhost:2222");
  return command;
}

CLI::App& AddOps(CLI::App& app, OpsOptions& options) {
  CLI::App& command = *app.add_subcommand("ops", "List the ops, with their devices and dtypes");
  command.add_option("NAME", options.patterns, "List only those with this in their name")->type_name("");
  command.add_flag("--markdown", options.markdown, "Print the manual's page");
  command.footer("Example:\n  graphmill ops conv pool");
  return command;
}

int Main(int argc, char** argv) {
  CLI::App app("Runs dataflow graphs across processes, for TensorFlow's clients and its own.", "graphmill");
  app.set_version_flag("--version", "graphmill " GRAPHMILL_VERSION);
  app.require_subcommand(0, 1);
  ServeFlags serve_flags;
  UpOptions up_options{.command = TakeCommand(argc, argv)};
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
  app.footer("Example:\n  graphmill up --workers 3 -- graphmill run graph.pbtxt --fetch result");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kUsageError;
  }

  LogToStandardError();
  if (serve) {
    StatusOr<master::ServerOptions> task = ChooseTask(serve_flags.task);
    if (!task.ok()) return Complain(task.status(), kUsageError);
    if (serve_flags.stuck_seconds)
      task->stuck_after = std::chrono::milliseconds(std::llround(*serve_flags.stuck_seconds * 1000));
    return ExitCode(Serve(*std::move(task), serve_flags.ready_fd, serve_flags.metrics_port));
  }
  if (up) return ExitCode(Up(up_options));
  if (check) return ExitCode(CatchOutOfMemory([&] { return Check(check_options); }));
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
    return graphmill::cli::Main(argc, argv);
  } catch (const std::exception& error) {  // Such as the system refusing one more thread.
    std::cerr << "graphmill: " << error.what() << "\n";
    return EXIT_FAILURE;
  }
}
