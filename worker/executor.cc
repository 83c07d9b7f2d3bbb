#include "worker/executor.h"

#include "common/turn.h"

namespace graphmill::worker {

std::shared_ptr<Executor> Executor::Start(std::shared_ptr<Plan> plan, bool traced, StepOutlets outlets) {
  auto executor = std::make_shared<Executor>(std::move(plan), traced, std::move(outlets));
  executor->Post(OkStatus());
  return executor;
}

Executor::Executor(std::shared_ptr<Plan> plan, bool traced, StepOutlets outlets)
    : plan_(std::move(plan)),
      scope_(plan_->session()),
      outlets_(std::move(outlets)),
      trace_(traced ? std::make_unique<Trace>() : nullptr) {}

void Executor::Abort(const Status& reason) {
  Post(reason);
  scope_.cancellation().Cancel(reason);
}

kernels::Completion Executor::CompletionFor(Firing firing) {
  return [self = shared_from_this(), firing](StatusOr<std::vector<Tensor>> outputs) {
    self->Post(Finished{firing, std::move(outputs)});
  };
}

void Executor::Post(News news) {
  {
    const std::lock_guard lock(mutex_);
    inbox_.push_back(std::move(news));
    if (std::exchange(running_, true)) return;
  }
  RunSoon([self = shared_from_this()] { self->Run(); });
}

void Executor::Run() {
  for (bool more = true;;) {
    {
      const std::lock_guard lock(mutex_);
      news_.swap(inbox_);
      if (!more && news_.empty()) {
        running_ = false;
        return;
      }
    }
    const StatusOr<bool> advanced = CatchOutOfMemory([this] { return Advance(); });
    if (!advanced.ok()) return End(advanced.status());
    if (interpreter_->outcome()) return End(*interpreter_->outcome());
    more = *advanced;
    if (more) BeforeSlowWork();
  }
}

StatusOr<bool> Executor::Advance() {
  if (!interpreter_) {
    GM_ASSIGN_OR_RETURN(program_, plan_->program(/*traced=*/trace_ != nullptr));
    interpreter_.emplace(*program_, scope_, static_cast<Host&>(*this), trace_.get());
  }
  std::vector<Inquiry> inquiries;
  for (News& news : news_) {
    if (auto* token = std::get_if<Token>(&news)) {
      interpreter_->Receive(std::move(*token));
    } else if (auto* finished = std::get_if<Finished>(&news)) {
      interpreter_->Complete(finished->firing, std::move(finished->outputs));
    } else if (auto* inquiry = std::get_if<Inquiry>(&news)) {
      inquiries.push_back(std::move(*inquiry));
    } else {
      GM_RETURN_IF_ERROR(std::get<Status>(news));
    }
  }
  if (news_.size() > inquiries.size() || interpreter_->HasReady())
    progress_.store(progress_ + 1, std::memory_order_release);
  news_.clear();
  for (Inquiry& inquiry : inquiries) Answer(std::move(inquiry));
  const bool more = interpreter_->RunAWhile();
  // A step that ends has all its effects, or learns why not. One that waits lets its GPUs get on meanwhile.
  for (kernels::Gpu* gpu : program_->gpus()) {
    if (!more) interpreter_->outcome() ? gpu->Finish() : gpu->Flush();
  }
  return more;
}

link::Report Executor::Glance() const {
  link::Report report;
  report.set_progress(progress_);
  report.mutable_share()->set_state(report::Share::RUNNING);
  const Instruction* latest = report.progress() > 0 ? interpreter_->latest_kernel() : nullptr;
  if (latest != nullptr) report.mutable_share()->set_node(latest->node->name);
  return report;
}

void Executor::Answer(Inquiry inquiry) const {
  link::Report report = Glance();
  interpreter_->DescribeWaits(*report.mutable_share());
  report.set_last(true);
  std::move(inquiry)(std::move(report));
}

void Executor::End(const Status& status) {
  if (!status.ok()) scope_.cancellation().Cancel(status);
  StepOutlets outlets = std::move(outlets_);
  if (trace_ == nullptr || !status.ok()) return std::move(outlets.done)(status, nullptr);
  StatusOr<link::Trace> trace =
      CatchOutOfMemory([this]() -> StatusOr<link::Trace> { return std::move(*trace_).Finish(program_->graph()); });
  std::move(outlets.done)(trace.status(), trace.ok() ? &*trace : nullptr);
}

}  // namespace graphmill::worker
