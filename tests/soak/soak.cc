// Two long runs on real processes, which exit with 1 at a wrong value, a hang, a crash or growing memory:
//
//   soak steps COUNT            that many small steps across two tasks
//   soak faults SECONDS [SEED]  eight clients, while tasks are killed, stopped and frozen at random

#include <graphmill/graphmill.h>

#include <csignal>
#include <iostream>
#include <random>
#include <syncstream>

#include "client/local_cluster.h"
#include "client/master_stub.h"

namespace graphmill {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr int kWorkers = 4;
constexpr int kClients = 8;
constexpr auto kPause = 40ms;  // Between a client's steps, so that the run leaves the machine usable.
constexpr auto kHang = 30s;
constexpr int kSamples = 12;
constexpr double kMostGrowthMib = 8;

const TaskId kPs = {"ps", 0};
const TaskId kFirstWorker = {"worker", 0};

[[noreturn]] void Fail(const std::string& finding) {
  std::cout << "FAILED: " << finding << std::endl;
  std::_Exit(EXIT_FAILURE);
}

void Expect(int64_t got, int64_t wanted, const char* what) {
  if (got != wanted) Fail(Cat(what, " gave ", got, ", not ", wanted));
}

client::MasterStub StubFor(const std::string& target) {
  return ValueOrThrow(client::MasterStub::Connect(target)).WithTimeout(kHang);
}

// Follows the memory of the two tasks that are never restarted.
class MemoryLog {
 public:
  void Sample(const client::LocalCluster& cluster, const std::string& when) {
    std::string line = when;
    for (auto& [task, samples] : mib_) {
      const report::Task report = ValueOrThrow(StubFor(cluster.target(task)).GetStatus());
      samples.push_back(report.memory().resident_bytes() / (1 << 20));
      line += Cat("  ", task, " ", std::round(samples.back() * 10) / 10, " MiB (",
                  std::round(report.memory().tensor_bytes() / (1 << 20)), " in large tensors)");
    }
    std::cout << line << std::endl;
  }

  // The first third is for warming up. The lowest samples are those with the least in flight.
  void ExpectLevel() const {
    for (const auto& [task, samples] : mib_) {
      const size_t third = samples.size() / 3;
      const double growth =
          std::ranges::min(std::span(samples).last(third)) - std::ranges::min(std::span(samples).subspan(third, third));
      if (growth > kMostGrowthMib) Fail(Cat(task, " grew by ", growth, " MiB"));
    }
  }

 private:
  std::map<TaskId, std::vector<double>> mib_ = {{kPs, {}}, {kFirstWorker, {}}};
};

void RunSteps(int64_t count) {
  const auto cluster = ValueOrThrow(client::LocalCluster::Start({{{"ps", 1}, {"worker", 1}}, GRAPHMILL_PROGRAM}));
  const Graph graph;
  const Variable total = On(ToString(kPs), [] { return Variable(int64_t{0}); });
  const Value change = Placeholder(int64, {});
  const Session session(cluster.target(), graph, {.timeout = kHang});
  session.Run(graph.initializer());
  const PreparedStep add = session.Prepare({total.AssignAdd(change)}, {change});
  MemoryLog memory;
  int64_t done = 0;
  for (int sample = 1; sample <= kSamples; ++sample) {
    for (; done < count * sample / kSamples; ++done) Expect(add.Run({1})[0].item<int64_t>(), done + 1, "A sum");
    memory.Sample(cluster, Cat(done, " steps"));
  }
  memory.ExpectLevel();
}

// Runs steps through random masters, and recovers as a training loop would.
class Client {
 public:
  Client(const ClusterSpec& cluster, int number, int most_steps, uint32_t seed)
      : cluster_(cluster), random_(seed), marks_(On(ToString(kPs), [&] {
          return Variable(Zeros({most_steps}, int32), {.name = Cat("marks", number)});
        })) {
    const auto somewhere = [&](auto build) { return On(ToString(AnyTask().first), build); };
    for (int variant = 0; variant < 4; ++variant) {
      const Value index = somewhere([&] { return Reshape(n_ + 0, {1}); });
      const Value mark = ScatterAdd(marks_, index, {1});
      const Value big = somewhere([&] { return Range(n_, n_ + (1 << 17)); });
      const Value looped = somewhere([&] {
        return While(
            n_, [&](auto i) { return i < n_ + 10; }, [&](auto i) { return somewhere([&] { return i + 1; }); });
      });
      steps_.push_back({somewhere([&] { return Max(big) - Min(big); }), looped, mark});
    }
  }

  void Run(const std::stop_token& stop) {
    Session(Target(kPs), graph_).Run(graph_.initializer());
    std::vector<bool> succeeded;
    for (std::optional<Session> session; !stop.stop_requested(); std::this_thread::sleep_for(kPause)) {
      succeeded.push_back(TryStep(session, static_cast<int>(succeeded.size())));
    }
    // Each step has marked its own place: once if it succeeded, and never twice.
    const Tensor marks = Session(Target(kPs), graph_).Run(marks_.Read());
    for (size_t step = 0; step < succeeded.size(); ++step) {
      const int runs = marks.elements<int32_t>()[step];
      if (succeeded[step] || runs > 1) Expect(runs, 1, "The count of a step's runs");
    }
    const int64_t good = std::ranges::count(succeeded, true);
    if (good == 0) Fail("No step succeeded");
    std::osyncstream(std::cout) << good << " steps right, and " << succeeded.size() - good
                                << " refused; the slowest took " << slowest_ / 1ms << " ms\n";
  }

 private:
  const ClusterSpec::value_type& AnyTask() { return *std::next(cluster_.begin(), random_() % cluster_.size()); }
  std::string Target(const TaskId& task) const { return "grpc://" + cluster_.at(task); }

  bool TryStep(std::optional<Session>& session, int n) {
    const Clock::time_point start = Clock::now();
    bool ok = true;
    try {
      if (!session || random_() % 200 == 0) {
        const std::string target = Target(AnyTask().first);
        ValueOrThrow(StubFor(target).CreateSession({}));  // As if by a client that has vanished.
        session.emplace(target, graph_, SessionOptions{.timeout = kHang});
      }
      const Results run = session->Run(steps_[random_() % steps_.size()], {.feeds = {{n_, n}}});
      Expect(run[0].item<int32_t>(), (1 << 17) - 1, "A large tensor");
      Expect(run[1].item<int32_t>(), n + 10, "A loop");
    } catch (const Error& error) {
      if (!absl::IsUnavailable(error.status()) && !absl::IsAborted(error.status())) Fail(error.what());
      if (absl::IsAborted(error.status())) session.reset();
      ok = false;
    }
    slowest_ = std::max(slowest_, Clock::now() - start);
    return ok;
  }

  const ClusterSpec& cluster_;
  std::mt19937 random_;
  const Graph graph_;
  const Variable marks_;
  const Value n_ = Placeholder(int32, {});
  std::vector<Values> steps_;
  Clock::duration slowest_{};
};

// Does one random harm, undoes it, and gives its name.
const char* Harm(client::LocalCluster& cluster, std::mt19937& random) {
  const milliseconds outage(random() % 3000);
  const int kind = static_cast<int>(random() % 4);
  if (kind == 0) {
    client::Process& frozen = cluster.process(std::next(cluster.spec().begin(), random() % (kWorkers + 1))->first);
    frozen.Signal(SIGSTOP);
    std::this_thread::sleep_for(outage);
    frozen.Signal(SIGCONT);
    return "freezes";
  }
  const TaskId victim = {"worker", 1 + static_cast<int>(random() % (kWorkers - 1))};
  cluster.process(victim).Signal(kind == 1 ? SIGTERM : SIGKILL);
  Expect(cluster.process(victim).Wait().shell_code(), kind == 1 ? 0 : 128 + SIGKILL, "A task's exit");
  std::this_thread::sleep_for(outage / 4);
  ThrowIfError(cluster.Restart(victim));
  return kind == 1 ? "stops" : "kills";
}

void RunFaults(std::chrono::seconds duration, uint32_t seed) {
  auto cluster = ValueOrThrow(client::LocalCluster::Start({.jobs = {{"ps", 1}, {"worker", kWorkers}},
                                                           .program = GRAPHMILL_PROGRAM,
                                                           .flags = {"--heartbeat-timeout=2", "--reclaim-after=10"}}));
  std::mt19937 random(seed);
  std::vector<std::jthread> clients(kClients);
  for (int number = 0; number < kClients; ++number) {
    clients[number] = std::jthread([&, number, seed = random()](const std::stop_token& stop) {
      Client(cluster.spec(), number, static_cast<int>((duration + 2 * kHang) / kPause), seed).Run(stop);
    });
  }
  MemoryLog memory;
  std::map<std::string, int> harms;
  const Clock::time_point start = Clock::now();
  for (int sample = 1; sample <= kSamples; ++sample) {
    while (Clock::now() < start + milliseconds(duration) * sample / kSamples) {
      std::this_thread::sleep_for(milliseconds(1000 + random() % 2000));
      ++harms[Harm(cluster, random)];
      for (const auto& [task, address] : cluster.spec()) {
        if (const auto exit = cluster.process(task).Poll()) Fail(Cat(task, " ", *exit));
      }
    }
    memory.Sample(cluster, Cat((Clock::now() - start) / 1s, " s"));
  }
  for (std::jthread& client : clients) client.request_stop();
  clients.clear();
  for (const auto& [name, count] : harms) std::cout << count << " " << name << "\n";
  memory.ExpectLevel();
}

}  // namespace
}  // namespace graphmill

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 2 && words[0] == "steps") {
    graphmill::RunSteps(std::stoll(words[1]));
  } else if (words.size() >= 2 && words[0] == "faults") {
    graphmill::RunFaults(std::chrono::seconds(std::stoi(words[1])), words.size() > 2 ? std::stoi(words[2]) : 1);
  } else {
    std::cerr << "usage: soak steps COUNT | soak faults SECONDS [SEED]\n";
    return 2;
  }
  std::cout << "Passed\n";
} catch (const std::exception& error) {
  graphmill::Fail(error.what());
}
