#pragma once

#include <map>
#include <memory>
#include <string>

namespace graphmill {

namespace client {
class LocalCluster;
}  // namespace client

// A real process for each task, on loopback: LocalCluster cluster({{"ps", 1}, {"worker", 2}}). They end when this
// object does, or this process, even by SIGKILL. Not thread-safe.
class LocalCluster {
 public:
  // Returns once every task listens. `program` is the graphmill command, by default the one built with this library.
  explicit LocalCluster(const std::map<std::string, int>& jobs, const std::string& program = "");
  explicit LocalCluster(std::initializer_list<std::pair<const std::string, int>> jobs) : LocalCluster(std::map(jobs)) {}
  LocalCluster(LocalCluster&&) noexcept;
  LocalCluster& operator=(LocalCluster&&) noexcept;
  ~LocalCluster();

  // For a Session, whose master that task then is.
  std::string target(const std::string& job = "worker", int task = 0) const;

  // Ends a task as a crash would, and starts it again, for trying out how a program recovers.
  void Kill(const std::string& job, int task);
  void Restart(const std::string& job, int task);

 private:
  std::unique_ptr<client::LocalCluster> processes_;
};

}  // namespace graphmill
