#include "master/session_table.h"

#include <spdlog/spdlog.h>

#include "common/turn.h"

namespace graphmill::master {
namespace {

constexpr int kRoundsPerReclaim = 8;

// gRPC closes a live client's connection once it has made no call for 30 minutes, and opens another when it next
// does. So the end of a connection that was this quiet says nothing of its client.
constexpr auto kQuietEnoughToHangUp = std::chrono::minutes(29);
constexpr auto kLifetimeAfterQuiet = std::chrono::days(7);

}  // namespace

StatusOr<std::string> SessionTable::Add(std::shared_ptr<Session> session) {
  std::string handle = HandleOf(session->id());
  const std::lock_guard lock(mutex_);
  GM_RETURN_IF_ERROR(stopped_);
  if (entries_.size() >= kMaxSessions) {
    return ResourceExhausted(home_.task, " has ", kMaxSessions, " open sessions, which is its limit. Close some");
  }
  entries_[handle].session = std::move(session);
  return handle;
}

StatusOr<std::shared_ptr<Session>> SessionTable::Find(const std::string& handle) const {
  const std::lock_guard lock(mutex_);
  if (const auto found = entries_.find(handle); found != entries_.end()) return found->second.session;
  return Aborted("Session ", handle, " is not found: it has been closed, its client was gone too long, or ", home_.task,
                 " has restarted or been reset. Open a new session");
}

std::vector<std::shared_ptr<Session>> SessionTable::All() const {
  std::vector<std::shared_ptr<Session>> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [handle, entry] : entries_) all.push_back(entry.session);
  return all;
}

void SessionTable::NoteCall(const std::string& handle, const std::string& peer) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(handle);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  entry.last_call = Clock::now();
  if (std::find(entry.peers.rbegin(), entry.peers.rend(), peer) != entry.peers.rend() || !peer.starts_with("ip"))
    return;
  entry.peers.push_back(peer);
  entry.expiry.reset();
  if (timer_ == nullptr) SetTimerLocked();
}

void SessionTable::SetTimerLocked() {
  timer_ = home_.loop.After(reclaim_after_ / kRoundsPerReclaim, [this] { Reclaim(Clock::now()); });
}

void SessionTable::Reclaim(Clock::time_point now) {
  std::vector<std::shared_ptr<Session>> reclaimed;
  std::unique_lock lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    Entry& entry = next->second;
    if (std::erase_if(entry.peers, std::not_fn(std::cref(is_connected_))) > 0 && entry.peers.empty()) {
      const bool may_live = now - entry.last_call >= kQuietEnoughToHangUp;
      entry.expiry = now + std::max<Clock::duration>(reclaim_after_, may_live * kLifetimeAfterQuiet);
    }
    const bool expired = entry.expiry && *entry.expiry <= now;
    if (expired) reclaimed.push_back(std::move(entry.session));
    next = expired ? entries_.erase(next) : std::next(next);
  }
  timer_ = nullptr;
  if (!entries_.empty()) SetTimerLocked();
  lock.unlock();
  if (!reclaimed.empty()) spdlog::info(Cat("Closing ", reclaimed.size(), " session(s) whose client has gone"));
  for (std::shared_ptr<Session>& session : reclaimed) Dispose(std::move(session), Cancelled("The client has gone"));
}

Status SessionTable::Close(const std::string& handle, const Status& why) {
  GM_ASSIGN_OR_RETURN(std::shared_ptr<Session> session, Find(handle));
  {
    const std::lock_guard lock(mutex_);
    entries_.erase(handle);
  }
  Dispose(std::move(session), why);
  return OkStatus();
}

void SessionTable::CloseAll(const Status& why) {
  std::unique_lock lock(mutex_);
  const auto closing = std::exchange(entries_, {});
  timer_ = nullptr;
  lock.unlock();
  for (const auto& [handle, entry] : closing) entry.session->Close(why);
}

void SessionTable::Stop(const Status& why) {
  {
    const std::lock_guard lock(mutex_);
    stopped_ = why;
  }
  CloseAll(why);
}

// Nobody need wait while a large graph is freed.
void SessionTable::Dispose(std::shared_ptr<Session> session, const Status& why) const {
  session->Close(why);
  RunOnThread([hold = home_.loop.hold(), doomed = std::move(session)]() mutable { doomed = nullptr; });
}

}  // namespace graphmill::master
