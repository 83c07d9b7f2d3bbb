#include "worker/shared_memory.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <random>

#include "common/allocator.h"
#include "common/memory.h"
#include "common/resource.h"
#include "common/tensor_proto.h"

namespace graphmill::worker {
namespace {

// A buffer is whole pages, and starts with a flag that the sender sets and the receiver clears.
constexpr size_t kHeaderBytes = 64;

size_t BufferBytes(size_t element_bytes) {
  static const auto page = static_cast<size_t>(getpagesize());
  return (RoundedBufferSize(element_bytes) + kHeaderBytes + page - 1) / page * page;
}

std::string NameOf(const link::SharedMemory& offer) { return Cat("graphmill-", offer.name()); }

}  // namespace

bool IsWorthSharing(const Tensor& value) {
  return value.defined() && value.bytes() >= kLargeBufferBytes && IsPlain(value.dtype());
}

class SharedMapping {
 public:
  // Null if it cannot be mapped.
  static std::unique_ptr<SharedMapping> Of(const FileDescriptor& file, size_t bytes) {
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file.number(), 0);
    if (start == MAP_FAILED) return nullptr;
    madvise(start, bytes, MADV_HUGEPAGE);
    madvise(start, bytes, MADV_DONTDUMP);
    return std::make_unique<SharedMapping>(static_cast<std::byte*>(start), bytes);
  }

  SharedMapping(std::byte* start, size_t bytes) : start_(start), bytes_(bytes) {}
  SharedMapping(const SharedMapping&) = delete;
  SharedMapping& operator=(const SharedMapping&) = delete;
  ~SharedMapping() { munmap(start_, bytes_); }

  size_t bytes() const { return bytes_; }
  std::byte* elements(uint64_t offset) const { return start_ + offset + kHeaderBytes; }
  std::atomic_ref<uint64_t> is_lent(uint64_t offset) const {
    return std::atomic_ref(*reinterpret_cast<uint64_t*>(start_ + offset));
  }

  // Frees the pages, in both processes. They read as zeros afterwards.
  void Discard(uint64_t begin, uint64_t end) const { madvise(start_ + begin, end - begin, MADV_REMOVE); }

 private:
  std::byte* start_;
  size_t bytes_;
};

std::unique_ptr<SharedOutbox> SharedOutbox::Open() {
  std::random_device entropy;
  link::SharedMemory offer;
  offer.set_name(std::uniform_int_distribution<uint64_t>()(entropy));
  FileDescriptor file(memfd_create(NameOf(offer).c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const size_t bytes = BufferBytes(MemoryLimit() / 2);
  const bool ready = file.valid() && fchmod(file.number(), S_IRUSR | S_IWUSR) == 0 &&
                     ftruncate(file.number(), static_cast<off_t>(bytes)) == 0 &&
                     fcntl(file.number(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0;
  std::unique_ptr<SharedMapping> mapping = ready ? SharedMapping::Of(file, bytes) : nullptr;
  if (mapping == nullptr) return nullptr;
  offer.set_process(getpid());
  offer.set_descriptor_number(file.number());
  return std::make_unique<SharedOutbox>(std::move(file), std::move(offer), std::move(mapping));
}

SharedOutbox::SharedOutbox(FileDescriptor file, link::SharedMemory offer, std::unique_ptr<SharedMapping> mapping)
    : file_(std::move(file)), offer_(std::move(offer)), mapping_(std::move(mapping)) {}

SharedOutbox::~SharedOutbox() = default;

std::optional<uint64_t> SharedOutbox::Put(const Tensor& tensor) {
  const std::optional<uint64_t> offset = Claim(BufferBytes(tensor.bytes()));
  if (!offset) return std::nullopt;
  Tensor place = Tensor::Over(mapping_->elements(*offset), tensor.dtype(), tensor.shape(), nullptr);
  CopyElements(tensor, 0, place, 0, tensor.size());
  return offset;
}

// The buffers that were used last come first, since they are in the cache. Of a long line, those that are still lent go
// to the back, so that a receiver that keeps thousands of tensors costs each claim only a few looks.
std::optional<uint64_t> SharedOutbox::Claim(size_t bytes) {
  constexpr size_t kMostLooks = 32;
  const std::lock_guard lock(mutex_);
  std::deque<Buffer>& line = buffers_[bytes];
  const auto looked_at = static_cast<ptrdiff_t>(std::min(line.size(), kMostLooks));
  auto buffer = std::find_if(line.begin(), line.begin() + looked_at, [&](const Buffer& each) {
    return !each.resident || mapping_->is_lent(each.offset).load(std::memory_order_acquire) == 0;
  });
  if (buffer == line.begin() + looked_at) {
    for (ptrdiff_t i = 0; i < looked_at && line.size() > kMostLooks; ++i, line.pop_front())
      line.push_back(line.front());
    if (bytes > mapping_->bytes() - end_) return std::nullopt;
    buffer = line.insert(line.begin(), {std::exchange(end_, end_ + bytes), /*resident=*/false});
  }
  if (!buffer->resident && !HasRoomFor(bytes)) return std::nullopt;
  buffer->resident = buffer->used_lately = true;
  mapping_->is_lent(buffer->offset).store(1, std::memory_order_relaxed);
  return buffer->offset;
}

void SharedOutbox::Trim() {
  const std::lock_guard lock(mutex_);
  for (auto& [bytes, line] : buffers_) {
    for (Buffer& buffer : line) {
      if (std::exchange(buffer.used_lately, false) || !buffer.resident || mapping_->is_lent(buffer.offset) != 0)
        continue;
      mapping_->Discard(buffer.offset, buffer.offset + bytes);
      buffer.resident = false;
    }
  }
}

// Once the link has gone, so has the sender's pool, and whatever is not on loan is freed here. The sender may be dead.
struct SharedInbox::Loans {
  void Note(uint64_t offset, uint64_t end) {
    const std::lock_guard lock(mutex);
    ends[offset] = end;
  }

  std::unique_ptr<SharedMapping> mapping;
  std::mutex mutex;
  std::map<uint64_t, uint64_t> ends;  // By offset.
  bool link_has_gone = false;
};

class SharedInbox::Loan final : public Resource {
 public:
  Loan(std::shared_ptr<Loans> loans, uint64_t offset) : Resource({}), loans_(std::move(loans)), offset_(offset) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  ~Loan() override {
    const std::lock_guard lock(loans_->mutex);
    const auto ended = loans_->ends.extract(offset_);
    if (loans_->link_has_gone && !ended.empty()) {
      loans_->mapping->Discard(offset_, ended.mapped());
    } else {
      loans_->mapping->is_lent(offset_).store(0, std::memory_order_release);
    }
  }

 private:
  const std::shared_ptr<Loans> loans_;
  const uint64_t offset_;
};

// On another host, or in another namespace of processes, the numbers would name some other file or none.
std::unique_ptr<SharedInbox> SharedInbox::Open(const link::SharedMemory& offer) {
  const auto is_the_offer = [&](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::read_symlink(path, ignored) == Cat("/memfd:", NameOf(offer), " (deleted)");
  };
  const std::string path = Cat("/proc/", offer.process(), "/fd/", offer.descriptor_number());
  const FileDescriptor file(is_the_offer(path) ? open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK) : -1);
  // The number may have been given to another file meanwhile.
  if (!is_the_offer(Cat("/proc/self/fd/", file.number()))) return nullptr;
  struct stat facts {};
  if (fstat(file.number(), &facts) != 0 || facts.st_uid != geteuid()) return nullptr;
  auto inbox = std::make_unique<SharedInbox>();
  inbox->loans_ = std::make_shared<Loans>();
  inbox->loans_->mapping = SharedMapping::Of(file, facts.st_size);
  return inbox->loans_->mapping != nullptr ? std::move(inbox) : nullptr;
}

SharedInbox::~SharedInbox() {
  if (loans_->mapping == nullptr) return;
  const std::lock_guard lock(loans_->mutex);
  loans_->link_has_gone = true;
  uint64_t free_from = 0;
  for (const auto& [offset, end] : loans_->ends) loans_->mapping->Discard(std::exchange(free_from, end), offset);
  loans_->mapping->Discard(free_from, loans_->mapping->bytes());
}

StatusOr<Tensor> SharedInbox::Take(const link::SharedTensor& shared) {
  GM_ASSIGN_OR_RETURN(const DType dtype, FromProto(shared.tensor().dtype()));
  GM_ASSIGN_OR_RETURN(const Shape shape, FromProto(shared.tensor().tensor_shape()));
  const uint64_t offset = shared.offset();
  const size_t capacity = loans_->mapping->bytes();
  const int64_t size = shape.fully_known() && IsPlain(dtype) ? shape.num_elements() : 0;
  const bool plausible = size >= kLargeBufferBytes / SizeOf(dtype) && size <= capacity / SizeOf(dtype) &&
                         offset <= capacity && offset % kHeaderBytes == 0;
  const uint64_t end = plausible ? offset + BufferBytes(size * SizeOf(dtype)) : capacity + 1;
  if (end > capacity) return InvalidArgument("a tensor lies outside the shared memory");
  const auto loan = std::make_shared<Loan>(loans_, offset);
  loans_->Note(offset, end);
  return Tensor::Over(loans_->mapping->elements(offset), dtype, shape, loan);
}

}  // namespace graphmill::worker
