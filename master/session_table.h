#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "master/session.h"

namespace graphmill::master {

// A master's open sessions, by handle. It closes those whose clients have gone without doing so. Thread-safe.
class SessionTable {
 public:
  static constexpr size_t kMaxSessions = 100'000;

  // Whether a connection is open, given the name of its gRPC peer.
  using IsConnected = std::function<bool(const std::string& peer)>;

  SessionTable(Home& home, std::chrono::milliseconds reclaim_after, IsConnected is_connected)
      : home_(home), reclaim_after_(reclaim_after), is_connected_(std::move(is_connected)) {}

  // Gives the new handle.
  StatusOr<std::string> Add(std::shared_ptr<Session> session);
  StatusOr<std::shared_ptr<Session>> Find(const std::string& handle) const;
  std::vector<std::shared_ptr<Session>> All() const;

  // A call about the session has come from `peer`. It is kept while the connection of any such call is open, and for
  // `reclaim_after` beyond. A session that is only used from inside the process is kept for good.
  void NoteCall(const std::string& handle, const std::string& peer);

  // Closes the sessions that have been without a connection for long enough. A timer calls this while there are any.
  void Reclaim(Clock::time_point now);

  Status Close(const std::string& handle, const Status& why);
  void CloseAll(const Status& why);
  // Closes them all, and takes no more. Must be called before the loop drains.
  void Stop(const Status& why);

 private:
  struct Entry {
    std::shared_ptr<Session> session;
    std::vector<std::string> peers;
    Clock::time_point last_call;
    std::optional<Clock::time_point> expiry;  // Set when the last of the peers is found gone.
  };

  void SetTimerLocked();
  void Dispose(std::shared_ptr<Session> session, const Status& why) const;

  Home& home_;
  const std::chrono::milliseconds reclaim_after_;
  const IsConnected is_connected_;

  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  worker::EventLoop::Timer timer_;
  Status stopped_;
};

}  // namespace graphmill::master
