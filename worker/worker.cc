#include "worker/worker.h"

#include "common/turn.h"
#include "compiler/graph_proto.h"

namespace graphmill::worker {
namespace {

constexpr auto kLeastEarlyLifetime = std::chrono::seconds(10);

void ReportDone(Peer& master, StepId step, const Status& status, link::Trace* trace) {
  link::Message message;
  link::Done& done = *message.mutable_done();
  done.set_step(step);
  done.set_code(static_cast<int>(status.code()));
  done.set_error(std::string(status.message()));
  if (trace != nullptr) *done.mutable_trace() = std::move(*trace);
  const Status sent = CatchOutOfMemory([&] {
    master.Send(message);
    return OkStatus();
  });
  if (!sent.ok()) ReportDone(master, step, sent, nullptr);
}

// Freeing a plan or a session may take long, and may cancel other steps.
template <class T>
void DropLater(T doomed) {
  RunSoon([doomed = std::move(doomed)] { BeforeSlowWork(); });
}

}  // namespace

void Worker::Stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  sweep_timer_ = nullptr;
  for (auto& [master, registered] : masters_) registered.reclaim_timer = nullptr;
}

std::shared_ptr<kernels::SessionScope> Worker::NewSession(bool isolated, bool internal) {
  const std::shared_ptr<Clients> clients = internal ? nullptr : clients_;
  if (clients != nullptr) ++clients->sessions;
  std::shared_ptr<kernels::SessionScope> session(new kernels::SessionScope, [clients](kernels::SessionScope* ended) {
    delete ended;
    if (clients == nullptr) return;
    clients->last_left = Clock::now();
    --clients->sessions;
  });
  session->device = device_;
  session->files = files_;
  if (!isolated) session->shared = shared_resources_;
  return session;
}

Worker::Clock::duration Worker::TimeWithoutClients() const {
  if (clients_->sessions > 0 || clients_->last_left.load() == Clock::time_point()) return {};
  return Clock::now() - clients_->last_left.load();
}

void Worker::OnMessage(Peer& peer, link::Message& message, StatusOr<Tensor> value) {
  switch (message.kind_case()) {
    case link::Message::kToken: {
      const link::Token& token = message.token();
      if (!value.ok()) return Abort(token.step(), Prefixed(Cat("Receiving from ", peer.task()), value.status()));
      return Deliver(token.step(),
                     {static_cast<int32_t>(token.edge()), token.iteration(), token.dead(), *std::move(value),
                      token.sent(), token.sent() != 0 ? Trace::Now() : 0, token.wants_receipt()});
    }
    case link::Message::kRegister:
      return Register(peer, *message.mutable_register_());
    case link::Message::kStart:
      return StartRegistered(peer, message.start());
    case link::Message::kAbort:
      return Abort(message.abort().step(), Cancelled("The step has failed or was cancelled"));
    case link::Message::kInspect:
      return Inspect(message.inspect(), [&peer](link::Report report) {
        link::Message answer;
        *answer.mutable_report() = std::move(report);
        peer.Send(answer);
      });
    case link::Message::kRelease: {
      const std::lock_guard lock(mutex_);
      return DropLater(masters_[&peer].plans.extract(message.release().plan()));
    }
    case link::Message::kCloseSession: {
      const std::lock_guard lock(mutex_);
      DropLater(masters_[&peer].unclaimed.extract(message.close_session().session()));
      return DropLater(masters_[&peer].sessions.extract(message.close_session().session()));
    }
    default:
      return;
  }
}

void Worker::OnLost(Peer& peer, const Status& why) {
  link::Message news;
  ToProto(peer.task(), *news.mutable_link_lost()->mutable_task());
  news.mutable_link_lost()->set_reason(std::string(why.message()));
  std::vector<StepId> orphans;
  {
    const std::lock_guard lock(mutex_);
    SetAsideLocked(peer);
    // Only their masters know which steps need both tasks, and ours may be over here with its tokens lost.
    for (const auto& [master, registered] : masters_) {
      if (master != &peer) master->Send(news);
    }
    for (const auto& [step, running] : running_) {
      if (running.master == &peer) orphans.push_back(step);
    }
  }
  for (const StepId step : orphans) Abort(step, why);
}

void Worker::Register(Peer& master, link::Register& request) {
  const std::lock_guard lock(mutex_);
  Registered& registered = masters_[&master];
  const uint64_t incarnation = master.contact().incarnation;
  if (std::exchange(registered.incarnation, incarnation) != incarnation)
    DropLater(std::exchange(registered.unclaimed, {}));
  registered.sessions.insert(registered.unclaimed.extract(request.session()));
  if (request.resumed() && !registered.sessions.contains(request.session())) return;  // Its steps will say so.
  std::shared_ptr<kernels::SessionScope>& session = registered.sessions[request.session()];
  if (session == nullptr) session = NewSession(request.isolated(), request.internal());
  registered.plans[request.plan()] = std::make_shared<Plan>(
      session, [bytes = std::move(*request.mutable_partition())] { return compiler::ParsePartition(bytes); });
}

void Worker::SetAsideLocked(Peer& master) {
  const auto found = masters_.find(&master);
  if (found == masters_.end()) return;
  Registered& registered = found->second;
  DropLater(std::exchange(registered.plans, {}));
  if (registered.sessions.empty() || stopped_) return;
  registered.unclaimed.merge(registered.sessions);
  registered.reclaim_timer = loop_.After(reclaim_after_, [this, &master] {
    const std::lock_guard lock(mutex_);
    DropLater(std::exchange(masters_[&master].unclaimed, {}));
  });
}

void Worker::StartRegistered(Peer& master, const link::Start& request) {
  const StepId step = request.step();
  std::shared_ptr<Plan> plan;
  {
    const std::lock_guard lock(mutex_);
    const auto& plans = masters_[&master].plans;
    if (const auto found = plans.find(request.plan()); found != plans.end()) plan = found->second;
  }
  if (plan == nullptr) {
    Forget(step, /*failed=*/true);
    return ReportDone(
        master, step,
        Aborted("The task was cut off for too long, and has lost the session's state. Open a new session"), nullptr);
  }
  StartFor(
      &master, step, std::move(plan), request.traced(),
      {.fetch = [](int /*edge*/, const Tensor& /*value*/) {},  // Fetches are all in the master's own share.
       .done = [&master, step](const Status& status, link::Trace* trace) { ReportDone(master, step, status, trace); }});
}

void Worker::StartFor(const Peer* master, StepId step, std::shared_ptr<Plan> plan, bool traced, StepOutlets outlets) {
  outlets.send = [this, step](const TaskId& destination, const Token& token) { links_[destination].Send(step, token); };
  outlets.done = [this, step, hold = loop_.hold(), done = std::move(outlets.done)](const Status& status,
                                                                                   link::Trace* trace) mutable {
    Forget(step, !status.ok());
    std::move(done)(status, trace);
  };
  const std::lock_guard lock(mutex_);
  if (running_.contains(step)) return;
  const std::shared_ptr<Executor> executor = Executor::Start(std::move(plan), traced, std::move(outlets));
  running_[step] = {executor, master};
  if (auto early = early_.extract(step)) {
    for (Token& token : early.mapped().tokens) executor->Deliver(std::move(token));
    if (!early.mapped().error.ok()) RunSoon([executor, error = early.mapped().error] { executor->Abort(error); });
  } else if (failed_.contains(step)) {
    RunSoon([executor] { executor->Abort(Unavailable("The step's start came too long after its first tensors")); });
  }
}

void Worker::Deliver(StepId step, Token token) {
  const std::lock_guard lock(mutex_);
  if (const auto found = running_.find(step); found != running_.end()) {
    found->second.executor->Deliver(std::move(token));
  } else if (Early* early = EarlyLocked(step)) {
    early->tokens.push_back(std::move(token));
  }
}

void Worker::Abort(StepId step, const Status& reason) {
  std::unique_lock lock(mutex_);
  if (const auto found = running_.find(step); found != running_.end()) {
    const std::shared_ptr<Executor> executor = found->second.executor;
    lock.unlock();
    executor->Abort(reason);
  } else if (!absl::IsCancelled(reason) && EarlyLocked(step) != nullptr) {
    // A cancellation follows its start, so its step is over. Any other reason is news for a step yet to start.
    early_[step].error = reason;
  }
}

void Worker::Inspect(const link::Inspect& question, const std::function<void(link::Report)>& answer) {
  const auto reply = [question, answer](link::Report report) {
    *report.mutable_to() = question;
    answer(std::move(report));
  };
  std::unique_lock lock(mutex_);
  const auto found = running_.find(question.step());
  const std::shared_ptr<Executor> executor = found != running_.end() ? found->second.executor : nullptr;
  lock.unlock();
  if (executor == nullptr) {
    link::Report report;
    report.mutable_share()->set_state(report::Share::FINISHED);
    report.set_last(true);
    return reply(std::move(report));
  }
  reply(executor->Glance());
  executor->Inquire(reply);
}

std::vector<std::shared_ptr<kernels::SessionScope>> Worker::RegisteredSessions() {
  std::vector<std::shared_ptr<kernels::SessionScope>> sessions;
  const std::lock_guard lock(mutex_);
  for (const auto& [master, registered] : masters_) {
    for (const auto& [id, session] : registered.sessions) sessions.push_back(session);
    for (const auto& [id, session] : registered.unclaimed) sessions.push_back(session);
  }
  return sessions;
}

void Worker::Forget(StepId step, bool failed) {
  const std::lock_guard lock(mutex_);
  running_.erase(step);
  if (!failed) return;
  failed_.Add(step);
  early_.erase(step);
}

Worker::Early* Worker::EarlyLocked(StepId step) {
  if (failed_.contains(step)) return nullptr;
  if (sweep_timer_ == nullptr) SetSweepLocked();
  return &early_[step];
}

// Tokens that wait through two sweeps are of a step whose master died, or was cut off, before starting it here.
void Worker::SetSweepLocked() {
  if (stopped_) return;
  sweep_timer_ = loop_.After(std::max<std::chrono::milliseconds>(reclaim_after_, kLeastEarlyLifetime), [this] {
    const std::lock_guard lock(mutex_);
    absl::erase_if(early_, [&](auto& entry) {
      const bool stale = std::exchange(entry.second.swept, true);
      if (stale) failed_.Add(entry.first);
      return stale;
    });
    sweep_timer_ = nullptr;
    if (!early_.empty()) SetSweepLocked();
  });
}

}  // namespace graphmill::worker
