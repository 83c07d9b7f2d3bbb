#include "kernels/data/lookahead.h"

#include "common/turn.h"

namespace graphmill::kernels::data {
namespace {

// An element that takes less does not repay waking a thread for it.
constexpr auto kCheap = std::chrono::microseconds(20);
// Unless the consumer does other things for this long between elements, as between steps.
constexpr auto kAway = std::chrono::microseconds(50);
// The time of an element is averaged over about this many.
constexpr int kElementsAveraged = 16;

}  // namespace

Lookahead::Lookahead(Options options, const Context& context)
    : options_(std::move(options)),
      gate_(context.gate),
      context_{context.pipeline, &gate_, context.depth, context.place},
      source_(options_.source(context_)),
      usual_time_(2 * kCheap) {}

Lookahead::~Lookahead() {
  gate_.Close();
  BeforeSlowWork();
  Lock lock(mutex_);
  changed_.wait(lock, [this] { return helpers_ == 0; });
}

void Lookahead::Start() {
  const Lock lock(mutex_);
  CallHelper();
}

StatusOr<bool> Lookahead::Next(Element& element) {
  const Clock::time_point asked = Clock::now();
  Lock lock(mutex_);
  const bool was_away = asked - last_taken_ >= kAway;
  const bool was_ready = !slots_.empty() && slots_.front().ready;
  if (slots_.empty()) {
    if (ended_) return false;
    MakeOne(lock);
  } else if (!was_ready) {
    caught_up_ = true;
    lock.unlock();
    BeforeSlowWork();
    lock.lock();
    changed_.wait(lock, [this] { return slots_.front().ready; });
  }
  Slot slot = std::move(slots_.front());
  slots_.pop_front();
  if (was_away) caught_up_ = false;
  if (was_away || !IsCheap()) CallHelper();
  last_taken_ = was_ready ? asked : Clock::now();
  element.swap(slot.element);
  return std::move(slot.more);
}

bool Lookahead::CanBegin() const {
  return !reading_ && !ended_ && making_ < options_.parallelism && slots_.size() < options_.capacity && !gate_.closed();
}

bool Lookahead::IsCheap() const { return usual_time_ < kCheap; }

void Lookahead::CallHelper() {
  if (helper_called_ || !CanBegin()) return;
  if (options_.spare_threads != nullptr && --*options_.spare_threads < 0) {
    ++*options_.spare_threads;
    return;
  }
  helper_called_ = true;
  ++helpers_;
  RunOnThread([this] { Help(); });
}

void Lookahead::Help() {
  Lock lock(mutex_);
  helper_called_ = false;
  while (CanBegin() && !(caught_up_ && IsCheap())) MakeOne(lock);
  if (options_.spare_threads != nullptr) ++*options_.spare_threads;
  if (--helpers_ == 0) changed_.notify_one();
}

// Reading the source takes turns, which fixes the order. Transforming does not.
void Lookahead::MakeOne(Lock& lock) {
  Slot& slot = slots_.emplace_back();
  ++making_;
  reading_ = true;
  lock.unlock();
  const Clock::time_point start = Clock::now();
  slot.more = CatchOutOfMemory([&] { return source_(slot.element); });
  lock.lock();
  reading_ = false;
  ended_ = slot.more.ok() && !*slot.more;

  if (options_.transform != nullptr && slot.more.ok() && !ended_) {
    if (!IsCheap()) CallHelper();
    if (idle_transforms_.empty()) idle_transforms_.push_back(options_.transform(context_));
    Producer transform = std::move(idle_transforms_.back());
    idle_transforms_.pop_back();
    lock.unlock();
    slot.more = CatchOutOfMemory([&] { return transform(slot.element); });
    lock.lock();
    idle_transforms_.push_back(std::move(transform));
  }
  usual_time_ += (Clock::now() - start - usual_time_) / kElementsAveraged;
  --making_;
  slot.ready = true;
  if (&slot == &slots_.front()) changed_.notify_one();
}

Opener Ahead(Lookahead::Options options) {
  return [options = std::move(options)](const Context& context) -> Producer {
    return [ahead = std::make_unique<Lookahead>(options, context)](Element& element) { return ahead->Next(element); };
  };
}

int64_t UsefulParallelism(int64_t wanted) { return std::min<int64_t>(wanted, std::max(16, 2 * CoreCount())); }

}  // namespace graphmill::kernels::data
