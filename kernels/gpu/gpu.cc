#include "kernels/gpu/gpu.h"

#include <bit>

#include "common/allocator.h"
#include "common/turn.h"
#include "kernels/gpu/launch.h"

namespace graphmill::kernels {
namespace {

// The GPU idles while a batch gathers, so a batch ends at a command that is long enough to hide the next one's making.
constexpr int64_t kMostBatchCommands = 64;
constexpr int64_t kLongCommandItems = 1 << 22;
// Fewer start as quickly one by one.
constexpr int64_t kLeastReplayedCommands = 4;
constexpr size_t kMostSeenBytes = 32 << 20;

constexpr size_t kNotesBytes = 1 << 20;
constexpr size_t kLongestNote = 32 << 10;
constexpr size_t kNoteAlignment = 16;

int64_t WidestWord(const std::byte* a, const std::byte* b, size_t bytes) {
  return int64_t{1} << std::countr_zero(reinterpret_cast<uintptr_t>(a) | reinterpret_cast<uintptr_t>(b) | bytes | 16);
}

// With a `step` of 0, repeats the first word.
void AddCopy(Launch& launch, const std::byte* from, int64_t step, std::byte* to, size_t bytes) {
  const int64_t word = WidestWord(from, to, bytes);
  launch.Add(command::Copy{from, to, word, {}, {step * word}, {word}}, static_cast<int64_t>(bytes) / word);
}

}  // namespace

std::unique_lock<std::recursive_mutex> Gpu::Lock() {
  std::unique_lock lock(mutex_);
  if (notes_on_gpu_ == nullptr) {
    BeforeSlowWork();
    if (driver_ == nullptr) driver_ = open_();
    pool_ = std::make_unique<MemoryPool>(*driver_);
    notes_on_gpu_ = driver_->Allocate(kNotesBytes);
    if (notes_on_gpu_ == nullptr) throw OutOfMemory(Cat("GPU:", index_, " is full"));
  }
  return lock;
}

void Gpu::Guard(absl::FunctionRef<void()> call) {
  if (const std::lock_guard lock(mutex_); !failure_.empty()) throw DeviceFailure(failure_);
  try {
    call();
  } catch (const DeviceFailure& failure) {
    const std::lock_guard lock(mutex_);
    failure_ = Cat("GPU:", index_, " has failed, and its task must be restarted: ", failure.what());
    throw DeviceFailure(failure_);
  }
}

std::byte* Gpu::Allocate(size_t bytes) {
  const auto lock = Lock();
  std::byte* buffer = nullptr;
  Guard([&] {
    if ((buffer = pool_->Allocate(bytes)) != nullptr) return;
    RunBatch();  // Its commands may use buffers that are idle now.
    pool_->Release(MemoryPool::Clock::duration::zero());
    buffer = pool_->Allocate(bytes);
  });
  return buffer;
}

void Gpu::Free(std::byte* buffer, size_t bytes) noexcept {
  const std::lock_guard lock(mutex_);
  pool_->Free(buffer, bytes);
}

void Gpu::Zero(std::byte* to, size_t bytes) {
  static constexpr std::byte kZeros[16] = {};
  Launch launch(*this);
  AddCopy(launch, launch.Lend(std::span<const std::byte>(kZeros)), 0, to, bytes);
}

void Gpu::Copy(const std::byte* from, std::byte* to, size_t bytes) {
  Launch launch(*this);
  AddCopy(launch, from, 1, to, bytes);
}

void Gpu::Upload(const std::byte* host, std::byte* to, size_t bytes) {
  Launch launch(*this);
  if (bytes <= kLongestNote) return AddCopy(launch, launch.Lend(std::span(host, bytes)), 1, to, bytes);
  if (bytes >= kSlowBytes) BeforeSlowWork();
  Guard([&] {
    RunBatch();
    driver_->Upload(host, to, bytes);
  });
}

void Gpu::Download(const std::byte* from, std::byte* host, size_t bytes) {
  if (const auto lock = Lock(); lock) {
    ++counts_.downloads;
    Flush();
  }
  BeforeSlowWork();
  Guard([&] { driver_->Download(from, host, bytes); });
}

void Gpu::Flush() {
  const std::lock_guard lock(mutex_);
  Guard([&] { RunBatch(); });
}

void Gpu::Finish() {
  constexpr auto kIdleLifetime = std::chrono::seconds(10);
  if (const std::lock_guard lock(mutex_); pool_ == nullptr) return;
  Flush();
  BeforeSlowWork();
  Guard([&] {
    driver_->Wait();
    const std::lock_guard lock(mutex_);
    if (batch_.empty()) pool_->Release(kIdleLifetime);
  });
}

std::unique_ptr<Driver::Mark> Gpu::AddMark() {
  const auto lock = Lock();
  std::unique_ptr<Driver::Mark> mark;
  Guard([&] {
    RunBatch();
    mark = driver_->AddMark();
  });
  return mark;
}

Gpu::Counts Gpu::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

void Gpu::RunBatch() {
  if (batch_.empty()) return;
  if (!notes_.empty()) driver_->Upload(reinterpret_cast<const std::byte*>(notes_.data()), notes_on_gpu_, notes_.size());
  const auto seen = seen_.find(batch_);
  if (seen != seen_.end()) {
    if (seen->second == nullptr) seen->second = driver_->Record(batch_);
    seen->second->Replay();
    counts_.replayed_commands += batch_commands_;
  } else {
    if (batch_commands_ >= kLeastReplayedCommands) Remember();
    driver_->Run(batch_);
  }
  batch_.clear();
  batch_commands_ = 0;
}

void Gpu::Remember() {
  if ((seen_bytes_ += batch_.size()) > kMostSeenBytes) {
    seen_.clear();
    seen_bytes_ = batch_.size();
  }
  seen_.try_emplace(batch_);
}

Launch::Launch(Gpu& gpu) : gpu_(gpu), lock_(gpu.Lock()) {
  // Half of the room is more than any one command asks for.
  if (gpu_.open_launches_ == 0 && (gpu_.batch_.empty() || gpu_.notes_.size() > kNotesBytes / 2)) {
    gpu_.Flush();
    gpu_.notes_.clear();
  }
  ++gpu_.open_launches_;
}

command::Array Launch::Lend(const Tensor& tensor) {
  in_double_ |= tensor.dtype() == DType::kDouble;
  const std::byte* data = tensor.device() == &gpu_     ? tensor.raw()
                          : tensor.device() == nullptr ? LendBytes({tensor.raw(), static_cast<size_t>(tensor.bytes())})
                                                       : copies_.emplace_back(tensor.On(&gpu_)).raw();
  return {const_cast<std::byte*>(data), static_cast<int64_t>(tensor.dtype())};
}

const std::byte* Launch::LendBytes(std::span<const std::byte> bytes) {
  if (bytes.size() > kLongestNote) {
    std::byte* copy = copies_.emplace_back(DType::kUInt8, Shape{std::ssize(bytes)}, &gpu_).raw();
    gpu_.Upload(bytes.data(), copy, bytes.size());
    return copy;
  }
  std::string& notes = gpu_.notes_;
  notes.resize((notes.size() + kNoteAlignment - 1) / kNoteAlignment * kNoteAlignment);
  const std::byte* place = gpu_.notes_on_gpu_ + notes.size();
  notes.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return place;
}

void Launch::Append(int64_t kind, int64_t items, std::string_view command) {
  if (items == 0) return;
  const command::Header header{kind, items, in_double_ ? 1 : 0};
  gpu_.batch_.reserve(gpu_.batch_.size() + sizeof header + command.size());  // Never half a command.
  gpu_.batch_.append(reinterpret_cast<const char*>(&header), sizeof header).append(command);
  ++gpu_.counts_.commands;
  if (++gpu_.batch_commands_ == kMostBatchCommands || items >= kLongCommandItems) gpu_.Flush();
}

}  // namespace graphmill::kernels
