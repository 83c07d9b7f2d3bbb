#include "kernels/data/pipeline.h"

#include <absl/cleanup/cleanup.h>

#include "common/turn.h"

namespace graphmill::kernels::data {
namespace {

// The pipeline for which this thread is running a function.
thread_local Pipeline* calling_pipeline = nullptr;

}  // namespace

std::shared_ptr<Pipeline> Pipeline::Start(const Opener& open, const SessionScope& session,
                                          std::shared_ptr<ResourceStore> shared) {
  // Freeing one waits for its threads, and the last owner may be among them.
  const auto free = [](Pipeline* pipeline) {
    pipeline->gate_.Close();
    RunOnThread([pipeline] { delete pipeline; });
  };
  const std::shared_ptr<Pipeline> owner(new Pipeline(open, session, std::move(shared)), free);
  // Its own work holds it too, so those who may make requests are counted apart.
  return {owner.get(), [owner](Pipeline*) { owner->Retire(); }};
}

Pipeline::Pipeline(const Opener& open, const SessionScope& session, std::shared_ptr<ResourceStore> shared)
    : scope_{.device = session.device, .shared = std::move(shared), .files = session.files},
      producer_(open({this, &gate_})) {}

void Pipeline::Retire() {
  const std::lock_guard lock(mutex_);
  retired_ = true;
  if (waiters_.empty()) gate_.Close();
}

void Pipeline::Request(Cancellation& cancellation, Done done) {
  if (calling_pipeline != nullptr) {
    if (const Status status = AdmitReader(*calling_pipeline); !status.ok()) return std::move(done)(status);
  }
  std::unique_lock lock(mutex_);
  const StatusOr<Cancellation::Ticket> ticket = cancellation.Subscribe(
      [self = shared_from_this(), &cancellation](const Status& reason) { self->Withdraw(&cancellation, reason); });
  if (!ticket.ok()) {
    lock.unlock();
    return std::move(done)(ticket.status());
  }
  waiters_.push_back({&cancellation, *ticket, std::move(done)});
  gate_.SetPaused(false);
  if (std::exchange(serving_, true)) return;
  lock.unlock();
  // Most elements come sooner than another thread would wake. But serving may outlast the step, which a thread that
  // was only lent cannot.
  Job serve = [self = shared_from_this()] { self->Serve(); };
  OnPoolThread() ? RunSoon(std::move(serve)) : RunOnThread(std::move(serve));
}

// A pipeline that waited for an element of its own, even by way of others, would wait for ever.
Status Pipeline::AdmitReader(Pipeline& reader) {
  static auto* const mutex = new std::mutex;
  const std::lock_guard lock(*mutex);
  if (reader.sources_.contains(weak_from_this())) return OkStatus();
  std::set<std::shared_ptr<Pipeline>> seen;
  for (std::vector pending = {shared_from_this()}; !pending.empty();) {
    const std::shared_ptr<Pipeline> source = std::move(pending.back());
    pending.pop_back();
    if (source.get() == &reader)
      return FailedPrecondition("A dataset's function reads from an iterator that depends on that same dataset");
    if (source == nullptr || !seen.insert(source).second) continue;
    for (const std::weak_ptr<Pipeline>& further : source->sources_) pending.push_back(further.lock());
  }
  std::erase_if(reader.sources_, [](const std::weak_ptr<Pipeline>& source) { return source.expired(); });
  reader.sources_.insert(weak_from_this());
  return OkStatus();
}

void Pipeline::Withdraw(const Cancellation* cancellation, const Status& reason) {
  std::unique_lock lock(mutex_);
  const auto waiter = std::ranges::find(waiters_, cancellation, &Waiter::cancellation);
  if (waiter == waiters_.end()) return;
  Done done = std::move(waiter->done);
  waiters_.erase(waiter);
  if (waiters_.empty()) retired_ ? gate_.Close() : gate_.SetPaused(true);
  lock.unlock();
  std::move(done)(reason);
}

void Pipeline::Serve() {
  for (std::unique_lock lock(mutex_);; lock.lock()) {
    if (waiters_.empty()) {
      serving_ = false;
      return;
    }
    if (!unclaimed_) {
      lock.unlock();
      unclaimed_ = CatchOutOfMemory([this] { return Produce(); });
      continue;
    }
    Waiter waiter = std::move(waiters_.front());
    waiters_.pop_front();
    lock.unlock();
    waiter.cancellation->Unsubscribe(waiter.ticket);
    std::move(waiter.done)(*std::exchange(unclaimed_, std::nullopt));
  }
}

StatusOr<std::optional<Element>> Pipeline::Produce() {
  Element element;
  GM_ASSIGN_OR_RETURN(const bool more, producer_(element));
  return more ? std::optional(std::move(element)) : std::nullopt;
}

StatusOr<std::unique_ptr<FunctionCall>> Pipeline::NewCall(const std::shared_ptr<const Function>& function) {
  const std::lock_guard lock(instances_mutex_);
  std::unique_ptr<FunctionInstance>& instance = instances_[function];
  if (instance == nullptr) {
    GM_ASSIGN_OR_RETURN(instance, function->Instantiate(scope_));
  }
  return instance->NewCall();
}

Status Caller::operator()(Element& values) {
  if (call_ == nullptr) {
    GM_ASSIGN_OR_RETURN(call_, context_.pipeline->NewCall(bound_.function));
  }
  values.insert(values.end(), bound_.captured.begin(), bound_.captured.end());
  calling_pipeline = context_.pipeline;
  const absl::Cleanup leave = [] { calling_pipeline = nullptr; };
  return call_->Run(values, *context_.gate);
}

StatusOr<Dataset> Caller::MakeDataset(Element& values) {
  GM_RETURN_IF_ERROR((*this)(values));
  return Dataset::From(values[0]);
}

}  // namespace graphmill::kernels::data
