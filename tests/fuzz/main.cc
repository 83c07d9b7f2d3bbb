// What libFuzzer calls: fuzz --target=NAME [--seeds=FOLDER] [libFuzzer's flags] FOLDER|FILE...

#include <atomic>
#include <fstream>
#include <iostream>
#include <span>

#include "tests/fuzz/mutator.h"
#include "tests/fuzz/target.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace graphmill::fuzz {
namespace {

using google::protobuf::Message;

Target target;

// The linker puts the first two functions below in place of the pool of large buffers. A small budget keeps every
// input quick, and AddressSanitizer knows the bounds of what malloc gives.
constexpr size_t kLargestBuffer = 1 << 20;
constexpr size_t kBudget = 32 << 20;
std::atomic<size_t> bytes_in_use = 0;

std::unique_ptr<Message> Parsed(const uint8_t* data, size_t size) {
  std::unique_ptr<Message> message(target.prototype->New());
  if (!message->ParseFromArray(data, static_cast<int>(size))) message->Clear();
  return message;
}

// Gives 0 if it does not fit.
size_t Serialize(const Message& message, uint8_t* data, size_t most) {
  return message.SerializeToArray(data, static_cast<int>(most)) ? message.ByteSizeLong() : 0;
}

void MutateBytes(std::string& bytes, size_t most) {
  const size_t size = bytes.size();
  bytes.resize(most);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, most));
}

std::string Flag(std::span<char*> words, std::string_view start) {
  const auto found = std::ranges::find_if(words, [&](std::string_view word) { return word.starts_with(start); });
  return found != words.end() ? *found + start.size() : "";
}

}  // namespace

extern "C" {

void* __wrap__ZN9graphmill13AllocateLargeEm(size_t bytes) {
  void* buffer = nullptr;
  if (bytes > kLargestBuffer || bytes_in_use > kBudget || posix_memalign(&buffer, 4096, bytes) != 0) return nullptr;
  bytes_in_use += bytes;
  return buffer;
}

void __wrap__ZN9graphmill9FreeLargeEPvm(void* buffer, size_t bytes) {
  bytes_in_use -= bytes;
  std::free(buffer);
}

// On a busy machine, each of a task's brief spins would give away a whole time slice.
int __wrap_sched_yield() { return 0; }

// An allocation past the bound fails as it would on a full machine, which is no finding.
const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=24:quarantine_size_mb=64:malloc_context_size=8";
}

const char* __ubsan_default_options() { return "halt_on_error=1:print_stacktrace=1"; }

// Without a target, it lists them. With --seeds, it only writes those.
int LLVMFuzzerInitialize(int* count, char*** words) {
  const std::span<char*> arguments(*words, *count);
  const std::vector<Target> all = AllTargets();
  const auto chosen = std::ranges::find(all, Flag(arguments, "--target="), &Target::name);
  if (chosen == all.end()) {
    for (const Target& one : all) std::cout << one.name << "\n";
    std::exit(*count > 1 ? 2 : 0);
  }
  target = *chosen;
  const std::string folder = Flag(arguments, "--seeds=");
  if (folder.empty()) return 0;
  int number = 0;
  for (const std::string& seed : target.seeds()) std::ofstream(Cat(folder, "/seed-", number++)) << seed;
  std::exit(0);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (Target::verbose && target.prototype != nullptr) std::cout << Parsed(data, size)->DebugString() << std::flush;
  const Status status = target.run({reinterpret_cast<const char*>(data), size});
  if (Target::verbose) std::cout << status << std::endl;
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  if (target.prototype == nullptr) {
    most = std::min(most, target.most_bytes);
    return LLVMFuzzerMutate(data, std::min(size, most), most);
  }
  const std::unique_ptr<Message> message = Parsed(data, size);
  Mutator(seed, MutateBytes).Mutate(*message);
  return Serialize(*message, data, most);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size, const uint8_t* second, size_t second_size,
                                 uint8_t* out, size_t most, unsigned seed) {
  if (target.prototype == nullptr) {  // For ops, that is one script after the other.
    if (first_size + second_size > std::min(most, target.most_bytes)) return 0;
    return std::copy_n(second, second_size, std::copy_n(first, first_size, out)) - out;
  }
  const std::unique_ptr<Message> message = Parsed(first, first_size);
  Mutator(seed, MutateBytes).Graft(*Parsed(second, second_size), *message);
  return Serialize(*message, out, most);
}

}  // extern "C"

}  // namespace graphmill::fuzz
