#include "common/turn.h"

#include <utility>

#include "common/memory.h"

namespace graphmill {
namespace {

thread_local Turn* current_turn = nullptr;

}  // namespace

void Turn::Take(Job job, Job when_slow) {
  BeginNewWork();
  Turn turn;
  turn.when_slow_ = std::move(when_slow);
  Turn* const outer = std::exchange(current_turn, &turn);
  std::move(job)();
  job = nullptr;  // What it captured may defer more work as it goes.
  while (turn.next_job_ < turn.jobs_.size() || !turn.flushes_.empty()) {
    while (turn.next_job_ < turn.jobs_.size()) std::exchange(turn.jobs_[turn.next_job_++], nullptr)();
    turn.jobs_.clear();
    turn.next_job_ = 0;
    turn.Flush();
  }
  current_turn = outer;
}

void Turn::Flush() {
  for (Job& flush : std::exchange(flushes_, {})) {
    BeginNewWork();
    std::move(flush)();
  }
}

void RunSoon(Job job) {
  if (current_turn == nullptr) return RunOnThread(std::move(job));
  // Jobs may defer each other for as long as a loop lasts, so those that are done make room.
  if (current_turn->next_job_ == current_turn->jobs_.size()) {
    current_turn->jobs_.clear();
    current_turn->next_job_ = 0;
  }
  current_turn->jobs_.push_back(std::move(job));
}

void FlushSoon(Job job) {
  if (current_turn == nullptr) return RunOnThread(std::move(job));
  current_turn->flushes_.push_back(std::move(job));
}

void BeforeSlowWork() {
  Turn* const turn = current_turn;
  if (turn == nullptr) return;
  turn->Flush();
  if (turn->when_slow_ != nullptr) std::exchange(turn->when_slow_, nullptr)();
  while (turn->next_job_ < turn->jobs_.size()) RunOnThread(std::move(turn->jobs_[turn->next_job_++]));
}

}  // namespace graphmill
