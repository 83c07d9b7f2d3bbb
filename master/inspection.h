#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "master/home.h"

namespace graphmill::master {

// Asks every task of every step in flight what it is doing. Thread-safe.
class Inspection {
 public:
  struct Finding {
    report::Step step;
    uint64_t progress = 0;  // Differs from an earlier one if any task has done something for the step since.
  };
  using Callback = absl::AnyInvocable<void(std::vector<Finding>) &&>;

  // Calls back with the steps, oldest first, once all tasks have answered or else within half a second.
  static void Start(Home& home, Callback callback);

  // Use Start().
  Inspection(Home& home, Callback callback) : home_(home), id_(home.NewId()), callback_(std::move(callback)) {}

  void OnReport(link::Report answer);

 private:
  struct Question {
    size_t finding;
    report::Share* share;
    uint64_t progress = 0;
    bool settled = false;
  };

  void Conclude(std::unique_lock<std::mutex> lock);

  Home& home_;
  const uint64_t id_;

  std::mutex mutex_;
  Callback callback_;  // Null once it has been called.
  std::vector<Finding> findings_;
  std::vector<Question> questions_;
  size_t unsettled_ = 0;
  worker::EventLoop::Timer timer_;
};

}  // namespace graphmill::master
