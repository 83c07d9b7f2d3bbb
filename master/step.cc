#include "master/step.h"

#include "master/watchdog.h"

namespace graphmill::master {
namespace {

// TensorFlow's client keeps the same deadline itself, and would never see an answer that left on time.
std::chrono::milliseconds JustBefore(std::chrono::milliseconds timeout) {
  return timeout - std::min(timeout / 20, std::chrono::milliseconds(100));
}

}  // namespace

Step::Step(Home& home, std::shared_ptr<StepPlan> plan, bool traced)
    : home_(home),
      plan_(std::move(plan)),
      traced_(traced),
      id_(home.NewId()),
      phases_(plan_->peers().size() + 1, Phase::kUnreached),
      unreached_(static_cast<int>(plan_->peers().size())),
      unfinished_(unreached_ + 1),
      fetched_(plan_->signature().fetches.size()) {
  phases_[0] = Phase::kReached;
}

report::Step Step::Describe() {
  report::Step step;
  step.set_id(HandleOf(id_));
  step.set_session(HandleOf(plan_->session_id()));
  step.set_age_seconds(SecondsSince(started_));
  for (const std::string& fetch : plan_->signature().fetches) step.add_fetches(fetch);
  for (const std::string& target : plan_->signature().targets) step.add_targets(target);
  static constexpr std::array kStateByPhase = {report::Share::UNREACHED, report::Share::READY, report::Share::SILENT,
                                               report::Share::FINISHED};
  const std::lock_guard lock(mutex_);
  step.set_awaits_client(waiters_.empty() && !outcome_);
  for (size_t i = 0; i < phases_.size(); ++i) {
    report::Share& share = *step.add_shares();
    share.set_task(ToString(TaskAt(i)));
    share.set_state(kStateByPhase[static_cast<int>(phases_[i])]);
  }
  return step;
}

Status Step::CheckMayStart() const {
  if (home_.draining) return Unavailable(home_.task, " is stopping");
  if (home_.steps.size() < kMaxInFlight) return OkStatus();
  return ResourceExhausted(home_.task, " is the master of ", kMaxInFlight, " steps in flight, which is its limit");
}

void Step::Start(std::shared_ptr<kernels::Cancellation> session_closed) {
  if (const Status allowed = CheckMayStart(); !allowed.ok()) return Fail(allowed);
  std::unique_lock lock(mutex_);
  if (outcome_) return;
  const auto ticket = session_closed->Subscribe([self = shared_from_this()](const Status& why) { self->Fail(why); });
  if (!ticket.ok()) {
    lock.unlock();
    return Fail(ticket.status());
  }
  session_closed_ = std::move(session_closed);
  ticket_ = *ticket;
  home_.steps.Add(id_, shared_from_this());
  home_.watchdog.Wake();
  if (unreached_ == 0) return LaunchLocked();
  lock.unlock();
  for (int i = 0; i < plan_->peers().size(); ++i) {
    plan_->peers()[i]->WhenUp(weak_from_this(), [weak = weak_from_this(), i](StatusOr<worker::Contact> contact) {
      if (const auto self = weak.lock()) self->OnReached(i, std::move(contact));
    });
  }
}

void Step::OnReached(int peer, StatusOr<worker::Contact> contact) {
  const Status registered =
      contact.ok() ? CatchOutOfMemory([&] { return plan_->Register(peer, *contact); }) : contact.status();
  if (!registered.ok()) return Fail(registered);
  const std::lock_guard lock(mutex_);
  phases_[peer + 1] = Phase::kReached;
  if (--unreached_ == 0 && !outcome_) LaunchLocked();
}

void Step::LaunchLocked() {
  launched_ = true;
  std::ranges::fill(phases_, Phase::kRunning);
  for (size_t i = 0; traced_ && i < phases_.size(); ++i)
    traces_.push_back({.task = TaskAt(i), .launched = worker::Trace::Now()});
  link::Message message;
  message.mutable_start()->set_step(id_);
  message.mutable_start()->set_plan(plan_->id());
  message.mutable_start()->set_traced(traced_);
  for (worker::Peer* peer : plan_->peers()) peer->Send(message);

  const auto done = [self = shared_from_this()](const Status& status, link::Trace* trace) {
    self->OnDone(nullptr, status, trace);
  };
  // `done` keeps the step alive for `fetch`.
  home_.worker.Start(id_, plan_->local(), traced_,
                     {.fetch = [this](int index, Tensor value) { OnFetched(index, std::move(value)); }, .done = done});
  for (worker::Token& feed : std::exchange(early_feeds_, {})) home_.worker.Deliver(id_, std::move(feed));
}

void Step::Feed(int index, Tensor value) {
  const StatusOr<bool> used = plan_->TakesFeed(index, value);
  if (!used.ok()) return Fail(used.status());
  const std::lock_guard lock(mutex_);
  if (!*used || outcome_) return;
  worker::Token token{.edge = index, .value = std::move(value)};
  launched_ ? home_.worker.Deliver(id_, std::move(token)) : early_feeds_.push_back(std::move(token));
}

void Step::Await(std::vector<int> fetches, bool whole_step, std::chrono::milliseconds timeout,
                 kernels::Cancellation& abandoned, Callback callback) {
  const auto subscribed = abandoned.Subscribe([weak = weak_from_this()](const Status& why) {
    if (const auto self = weak.lock()) self->Fail(why);
  });
  if (!subscribed.ok()) Fail(subscribed.status());
  Waiter waiter{std::move(fetches), whole_step, nullptr, std::move(callback)};
  if (timeout.count() > 0) {
    waiter.timer = home_.loop.After(JustBefore(timeout), [weak = weak_from_this(), timeout] {
      if (const auto self = weak.lock()) self->TimeOut(timeout);
    });
  }
  std::unique_lock lock(mutex_);
  waiters_.push_back(std::move(waiter));
  Settle(std::move(lock));
}

void Step::Fail(const Status& error) {
  std::unique_lock lock(mutex_);
  if (outcome_) return;
  SetOutcomeLocked(error);
  link::Message message;
  message.mutable_abort()->set_step(id_);
  for (size_t i = 0; i < plan_->peers().size(); ++i) {
    if (phases_[i + 1] == Phase::kRunning) plan_->peers()[i]->Send(message);
  }
  if (phases_[0] == Phase::kRunning) home_.worker.Abort(id_, Cancelled("The step has failed or was cancelled"));
  Settle(std::move(lock));
}

void Step::SetOutcomeLocked(const Status& outcome) {
  outcome_ = outcome;
  if (home_.on_step_end != nullptr) home_.on_step_end(outcome.code(), SecondsSince(started_));
}

void Step::OnFetched(int index, Tensor value) {
  std::unique_lock lock(mutex_);
  fetched_[index] = std::move(value);
  if (!std::ranges::all_of(waiters_, &Waiter::whole_step)) Settle(std::move(lock));
}

void Step::OnDone(const worker::Peer* peer, const Status& status, link::Trace* trace) {
  const int position = PositionOf(peer);
  std::unique_lock lock(mutex_);
  if (outcome_ || position < 0 || phases_[position] != Phase::kRunning) return;
  phases_[position] = Phase::kFinished;
  if (!status.ok()) {
    lock.unlock();
    return Fail(peer != nullptr ? Prefixed(Cat("From ", peer->task()), status) : status);
  }
  if (traced_ && trace != nullptr) {
    traces_[position].trace = std::move(*trace);
    traces_[position].reported = worker::Trace::Now();
  }
  if (--unfinished_ > 0) return;
  SetOutcomeLocked(OkStatus());
  Settle(std::move(lock));
}

void Step::KeepWhileNeeding(const worker::Peer& peer, const std::shared_ptr<void>& token) {
  const std::lock_guard lock(mutex_);
  if (!outcome_ && PositionOf(&peer) >= 0) kept_.push_back(token);
}

void Step::OnLinkLost(const worker::Peer& one, const worker::Peer* other, const Status& why) {
  if (PositionOf(&one) >= 0 && PositionOf(other) >= 0) Fail(why);
}

void Step::TimeOut(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  std::vector<TaskId> awaited;
  for (size_t i = 0; i < phases_.size(); ++i) {
    if (phases_[i] == (launched_ ? Phase::kRunning : Phase::kUnreached)) awaited.push_back(TaskAt(i));
  }
  const Status error =
      DeadlineExceeded("The step timed out after ", timeout.count(), " ms, ",
                       launched_ ? "still running on " : "waiting for an answer from ", Join(awaited, ", "));
  lock.unlock();
  Fail(error);
}

void Step::Settle(std::unique_lock<std::mutex> lock) {
  const auto self = shared_from_this();
  if (outcome_ && session_closed_ != nullptr) {
    std::exchange(session_closed_, nullptr)->Unsubscribe(ticket_);
    home_.steps.Remove(id_);
    kept_.clear();
  }
  std::vector<std::pair<Callback, StatusOr<Results>>> answers;
  std::erase_if(waiters_, [&](Waiter& waiter) {
    const auto is_there = [&](int index) { return fetched_[index].defined(); };
    if (!outcome_ && (waiter.whole_step || !std::ranges::all_of(waiter.fetches, is_there))) return false;
    StatusOr<Results> results = outcome_ && !outcome_->ok() ? StatusOr<Results>(*outcome_) : Results();
    if (results.ok()) {
      for (const int index : waiter.fetches) results->fetched.push_back(std::move(fetched_[index]));
      if (waiter.whole_step) results->trace = StepTrace(std::move(traces_));
    }
    answers.emplace_back(std::move(waiter.callback), std::move(results));
    return true;
  });
  lock.unlock();
  for (auto& [callback, results] : answers) std::move(callback)(std::move(results));
}

int Step::PositionOf(const worker::Peer* peer) const {
  if (peer == nullptr) return 0;
  const auto found = std::ranges::find(plan_->peers(), peer);
  return found == plan_->peers().end() ? -1 : static_cast<int>(found - plan_->peers().begin()) + 1;
}

const TaskId& Step::TaskAt(size_t position) const {
  return position == 0 ? home_.task : plan_->peers()[position - 1]->task();
}

}  // namespace graphmill::master
