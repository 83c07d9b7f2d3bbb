#include "master/inspection.h"

#include "master/step.h"

namespace graphmill::master {
namespace {

constexpr auto kPatience = std::chrono::milliseconds(500);

}  // namespace

void Inspection::Start(Home& home, Callback callback) {
  const auto self = std::make_shared<Inspection>(home, std::move(callback));
  std::vector<std::shared_ptr<Step>> steps = home.steps.All();
  std::ranges::sort(steps, {}, &Step::started);

  std::unique_lock lock(self->mutex_);
  std::vector<std::pair<worker::Peer*, link::Message>> messages;  // A null peer is the master's own task.
  self->findings_.reserve(steps.size());
  for (const std::shared_ptr<Step>& step : steps) {
    report::Step& draft = self->findings_.emplace_back(Finding{step->Describe()}).step;
    for (int position = 0; position < draft.shares_size(); ++position) {
      if (draft.shares(position).state() != report::Share::SILENT) continue;
      auto& [peer, message] = messages.emplace_back();
      peer = position == 0 ? nullptr : step->plan().peers()[position - 1];
      message.mutable_inspect()->set_step(step->id());
      message.mutable_inspect()->set_inspection(self->id_);
      message.mutable_inspect()->set_question(self->questions_.size());
      self->questions_.push_back({self->findings_.size() - 1, draft.mutable_shares(position)});
    }
  }
  self->unsettled_ = messages.size();
  if (messages.empty()) return self->Conclude(std::move(lock));
  home.inspections.Add(self->id_, self);
  self->timer_ = home.loop.After(kPatience, [self] { self->Conclude(std::unique_lock(self->mutex_)); });
  lock.unlock();

  for (const auto& [peer, message] : messages) {
    if (peer != nullptr) {
      peer->Send(message);
    } else {
      home.worker.Inspect(message.inspect(), [self](link::Report answer) { self->OnReport(std::move(answer)); });
    }
  }
}

void Inspection::OnReport(link::Report answer) {
  std::unique_lock lock(mutex_);
  if (callback_ == nullptr || answer.to().question() >= questions_.size()) return;
  Question& question = questions_[answer.to().question()];
  if (question.settled) return;
  answer.mutable_share()->set_task(question.share->task());
  *question.share = std::move(*answer.mutable_share());
  question.progress = answer.progress();
  question.settled = answer.last();
  if (question.settled && --unsettled_ == 0) Conclude(std::move(lock));
}

void Inspection::Conclude(std::unique_lock<std::mutex> lock) {
  if (callback_ == nullptr) return;
  Callback callback = std::exchange(callback_, nullptr);
  for (const Question& question : questions_) findings_[question.finding].progress += question.progress;
  timer_ = nullptr;
  home_.inspections.Remove(id_);
  lock.unlock();
  std::move(callback)(std::move(findings_));
}

}  // namespace graphmill::master
