#include "kernels/data/file_stream.h"

#include <isa-l/igzip_lib.h>

#include <cstring>

#include "common/turn.h"

namespace graphmill::kernels::data {
namespace {

constexpr size_t kBufferBytes = size_t{96} << 10;
// A longer read grows its string as the bytes come.
constexpr uint64_t kMostBytesReserved = uint64_t{16} << 20;

}  // namespace

class FileStream::Inflater {
 public:
  explicit Inflater(Compression compression) : is_gzip_(compression == Compression::kGzip) {
    isal_inflate_init(&state_);
  }

  // Gives no bytes only at the end.
  StatusOr<size_t> Inflate(const File& file, std::span<char> into) {
    state_.next_out = reinterpret_cast<uint8_t*>(into.data());
    state_.avail_out = into.size();
    while (state_.avail_out == into.size()) {
      if (problem_ != nullptr)
        return DataLoss(file.name(), " is not valid ", is_gzip_ ? "GZIP" : "ZLIB", ": ", problem_);
      if (!in_member_ || state_.avail_in == 0) GM_RETURN_IF_ERROR(TopUp(file));
      const bool starved = state_.avail_in == 0;
      if (!in_member_) {
        if (starved) return 0;
        BeginMember();
      }
      if (isal_inflate(&state_) != ISAL_DECOMP_OK) {
        problem_ = "its data is damaged, or is not compressed that way";
      } else if (state_.block_state == ISAL_BLOCK_FINISH) {
        in_member_ = false;
      } else if (starved && state_.avail_out == into.size()) {
        problem_ = "it ends too soon";
      }
    }
    return into.size() - state_.avail_out;
  }

 private:
  // Keeps what has not been used, since a member's header must come in one piece.
  Status TopUp(const File& file) {
    if (state_.avail_in > sizeof input_ / 2) return OkStatus();
    if (state_.avail_in > 0) std::memmove(input_, state_.next_in, state_.avail_in);
    GM_ASSIGN_OR_RETURN(const size_t count, file.Read(std::span(input_).subspan(state_.avail_in)));
    state_.next_in = reinterpret_cast<uint8_t*>(input_);
    state_.avail_in += count;
    return OkStatus();
  }

  // A GZIP file may be several end to end.
  void BeginMember() {
    isal_inflate_reset(&state_);
    state_.crc_flag = is_gzip_ ? ISAL_GZIP : ISAL_ZLIB;
    in_member_ = true;
  }

  const bool is_gzip_;
  bool in_member_ = false;
  const char* problem_ = nullptr;
  inflate_state state_;
  char input_[kBufferBytes];
};

FileStream::FileStream(File file, Compression compression)
    : file_(std::move(file)),
      inflater_(compression != Compression::kNone ? std::make_unique<Inflater>(compression) : nullptr),
      buffer_(std::make_unique_for_overwrite<char[]>(kBufferBytes)) {}

FileStream::~FileStream() = default;

Status FileStream::Refill() {
  BeforeSlowWork();
  const std::span buffer(buffer_.get(), kBufferBytes);
  GM_ASSIGN_OR_RETURN(const size_t count,
                      inflater_ != nullptr ? inflater_->Inflate(file_, buffer) : file_.Read(buffer));
  ahead_ = {buffer.data(), count};
  return OkStatus();
}

Status FileStream::Read(uint64_t count, std::string& into) {
  if (count > ahead_.size()) into.reserve(into.size() + std::min(count, kMostBytesReserved));
  while (count > 0) {
    GM_ASSIGN_OR_RETURN(std::string_view bytes, Peek());
    if (bytes.empty()) break;
    bytes = bytes.substr(0, count);
    into.append(bytes);
    Take(bytes.size());
    count -= bytes.size();
  }
  return OkStatus();
}

}  // namespace graphmill::kernels::data
