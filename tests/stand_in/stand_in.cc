// A GPU plug-in for machines without a GPU. Each of its two devices is a child process, which follows the commands'
// own definitions. The task cannot touch that process's memory, nor the process the task's, and it runs behind the
// task, so a wrong pointer or a missing wait fails here as it would on a card.

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <map>
#include <mutex>
#include <utility>

#include "kernels/gpu/commands/all.h"
#include "kernels/gpu/driver.h"

namespace graphmill::kernels {
namespace {

constexpr size_t kAddressSpace = size_t{1} << 40;
constexpr size_t kCapacity = size_t{2} << 30;
constexpr size_t kPage = 4096;
constexpr size_t kLongestBatch = 1 << 20;
constexpr size_t kMostMarks = 1 << 16;

struct Request {
  enum Kind : int64_t { kMap, kUnmap, kUpload, kDownload, kRun, kMark };

  Kind kind;
  std::byte* address;
  size_t bytes;  // For kMark, its number.
};

// Each says whether the other side is still there.
bool Send(int socket, const void* data, size_t bytes) {
  for (const auto* next = static_cast<const char*>(data); bytes > 0;) {
    const ssize_t sent = TEMP_FAILURE_RETRY(send(socket, next, bytes, MSG_NOSIGNAL));
    if (sent <= 0) return false;
    next += sent;
    bytes -= sent;
  }
  return true;
}

bool Receive(int socket, void* data, size_t bytes) {
  for (auto* next = static_cast<char*>(data); bytes > 0;) {
    const ssize_t got = TEMP_FAILURE_RETRY(recv(socket, next, bytes, 0));
    if (got <= 0) return false;
    next += got;
    bytes -= got;
  }
  return true;
}

// Items run backwards, and a team has an odd size, so that nothing can come to rely on either.
template <class T, class Command>
void Execute(const Command& command, int64_t items) {
  for (int64_t i = items - 1; i >= 0; --i) {
    if constexpr (command::ForTeams<Command>) {
      const int64_t members = command.lines.WantTeams() ? 37 : 1;
      auto total = command.template Part<T>(i, 0, members);
      for (int64_t m = 1; m < members; ++m) total = command.Join(total, command.template Part<T>(i, m, members));
      command.Finish(i, total);
    } else {
      command.template Item<T>(i);
    }
  }
}

// The child of a process with threads, so it takes no lock and allocates nothing.
[[noreturn]] void Serve(int socket, int64_t* marks) {
  static char batch[kLongestBatch];
  for (Request request{}; Receive(socket, &request, sizeof request);) {
    const auto [kind, address, bytes] = request;
    if (kind == Request::kMap || kind == Request::kUnmap) {
      const int access = kind == Request::kMap ? PROT_READ | PROT_WRITE : PROT_NONE;
      if (mmap(address, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) break;
      if (kind == Request::kMap) std::memset(address, 0xff, bytes);  // NaN, for whoever reads before writing.
    } else if (kind == Request::kUpload) {
      Receive(socket, address, bytes);
    } else if (kind == Request::kDownload) {
      if (!Send(socket, address, bytes)) break;
    } else if (kind == Request::kMark) {
      marks[bytes] = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
    } else if (bytes <= sizeof batch && Receive(socket, batch, bytes)) {
      command::ForEach({batch, bytes}, []<class T>(const auto& command, int64_t items) { Execute<T>(command, items); });
    }
  }
  _exit(0);
}

class StandIn final : public Driver {
 public:
  StandIn() {
    next_ = static_cast<std::byte*>(
        mmap(nullptr, kAddressSpace, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    marks_ = reinterpret_cast<int64_t*>(Reserve(kMostMarks * sizeof(int64_t)));
    int ends[2];
    const pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (child < 0) throw DeviceFailure("cannot start the stand-in");
    if (child == 0) {
      // It ends when the task does, and must not keep the task's ports open meanwhile.
      dup2(ends[1], STDIN_FILENO);
      close_range(STDIN_FILENO + 1, ~0U, 0);
      Serve(STDIN_FILENO, marks_);
    }
    close(ends[1]);
    socket_ = ends[0];
    Ask({Request::kMap, reinterpret_cast<std::byte*>(marks_), kMostMarks * sizeof(int64_t)});
  }

  std::byte* Allocate(size_t bytes) override {
    if (bytes > kCapacity - in_use_) return nullptr;
    std::byte* buffer = Reserve(bytes);
    in_use_ += sizes_[buffer] = bytes;
    Ask({Request::kMap, buffer, bytes});
    return buffer;
  }

  void Free(std::byte* buffer) override {
    const size_t bytes = sizes_.extract(buffer).mapped();
    in_use_ -= bytes;
    Ask({Request::kUnmap, buffer, bytes});
  }

  void Upload(const std::byte* host, std::byte* to, size_t bytes) override { Ask({Request::kUpload, to, bytes}, host); }

  void Download(const std::byte* from, std::byte* host, size_t bytes) override {
    Ask({Request::kDownload, const_cast<std::byte*>(from), bytes}, nullptr, host);
  }

  void Run(std::string_view batch) override { Ask({Request::kRun, nullptr, batch.size()}, batch.data()); }

  std::unique_ptr<Recording> Record(std::string_view batch) override { return std::make_unique<Copy>(*this, batch); }

  std::unique_ptr<Mark> AddMark() override {
    const size_t number = marks_made_++ % kMostMarks;
    Ask({Request::kMark, nullptr, number});
    return std::make_unique<Stamp>(*this, marks_ + number);
  }

  void Wait() override { Stamp(*this, marks_).Time(); }

 private:
  struct Copy final : Recording {
    Copy(StandIn& device, std::string_view batch) : device(device), batch(batch) {}
    void Replay() override { device.Run(batch); }

    StandIn& device;
    std::string batch;
  };

  struct Stamp final : Mark {
    Stamp(StandIn& device, const int64_t* place) : device(device), place(place) {}
    int64_t Time() override {
      int64_t time = 0;
      device.Download(reinterpret_cast<const std::byte*>(place), reinterpret_cast<std::byte*>(&time), sizeof time);
      return time;
    }

    StandIn& device;
    const int64_t* place;
  };

  // Addresses are never used twice, and a page that nobody may touch follows each buffer.
  std::byte* Reserve(size_t bytes) { return std::exchange(next_, next_ + (bytes + 2 * kPage - 1) / kPage * kPage); }

  void Ask(const Request& request, const void* payload = nullptr, void* answer = nullptr) {
    const std::lock_guard lock(mutex_);
    if (!Send(socket_, &request, sizeof request) || (payload != nullptr && !Send(socket_, payload, request.bytes)) ||
        (answer != nullptr && !Receive(socket_, answer, request.bytes))) {
      throw DeviceFailure("the stand-in has crashed, or was given an address that is not its own");
    }
  }

  std::mutex mutex_;
  int socket_ = -1;
  std::byte* next_;
  int64_t* marks_;
  size_t marks_made_ = 0;
  std::map<std::byte*, size_t> sizes_;
  size_t in_use_ = 0;
};

}  // namespace
}  // namespace graphmill::kernels

int GraphmillCountGpus() { return 2; }
graphmill::kernels::Driver* GraphmillOpenGpu(int /*index*/) { return new graphmill::kernels::StandIn; }
