// Plain elements are stored as they lie in memory. Strings are all their lengths, a checksum, and all their bytes. Each
// variant is a length, a message and a checksum. A length is stored as a varint, but counts in checksums as an integer.

#include "kernels/io/bundle_data.h"

#include <sys/mman.h>

#include <bit>
#include <cstring>
#include <limits>

#include <google/protobuf/io/coded_stream.h>

#include "common/allocator.h"
#include "common/bools.h"
#include "common/parallel.h"
#include "common/tensor_proto.h"
#include "kernels/array/layout.h"
#include "kernels/io/checksum.h"

namespace graphmill::kernels {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t kBufferBytes = 512 << 10;  // Stays in a core's own cache.
constexpr int64_t kBlockBytes = 8 << 20;    // Stays in the shared cache, and is worth a request to the disk.
constexpr int kLongestVarint = 10;

template <class T>
std::string_view BytesOf(const T& value, size_t count = sizeof(T)) {
  return {reinterpret_cast<const char*>(&value), count};
}

size_t WidthOfStringLength(uint64_t length) { return length <= std::numeric_limits<uint32_t>::max() ? 4 : 8; }

// A CRC32C is a polynomial modulo Castagnoli's, with the coefficient of x^0 in its highest bit.
uint32_t Product(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1, b = (b >> 1) ^ ((b & 1) * 0x82f63b78)) product ^= (a >> 31) * b;
  return product;
}

// The CRC32C of one run of bytes and then another, from that of each. Each byte that follows multiplies by x^8.
uint32_t CrcOfBoth(uint32_t first, uint32_t second, size_t second_bytes) {
  for (uint32_t power = 0x80000000 >> 8; second_bytes != 0; second_bytes >>= 1, power = Product(power, power)) {
    if ((second_bytes & 1) != 0) first = Product(first, power);
  }
  return first ^ second;
}

}  // namespace

StatusOr<BundleEntry> DataWriter::Add(const Tensor& tensor) {
  BundleEntry entry;
  entry.set_dtype(ToProto(tensor.dtype()));
  ToProto(tensor.shape(), *entry.mutable_shape());
  entry.set_offset(flushed_ + std::ssize(buffer_));
  crc_ = 0;
  if (tensor.dtype() == DType::kResource) return InvalidArgument("The handle of a resource cannot be saved");
  GM_RETURN_IF_ERROR(tensor.dtype() == DType::kString ? AddStrings(tensor)
                     : tensor.dtype() == DType::kVariant
                         ? AddVariants(tensor)
                         : Put({reinterpret_cast<const char*>(tensor.raw()), static_cast<size_t>(tensor.bytes())}));
  entry.set_size(flushed_ + std::ssize(buffer_) - entry.offset());
  entry.set_crc32c(MaskedCrc(crc_));
  return entry;
}

Status DataWriter::Finish() {
  GM_RETURN_IF_ERROR(Flush());
  return file_.Sync();
}

Status DataWriter::AddStrings(const Tensor& tensor) {
  for (const std::string& text : tensor.elements<std::string>()) {
    GM_RETURN_IF_ERROR(PutLength(text.size(), WidthOfStringLength(text.size())));
  }
  GM_RETURN_IF_ERROR(PutChecksum());
  for (const std::string& text : tensor.elements<std::string>()) GM_RETURN_IF_ERROR(Put(text));
  return OkStatus();
}

Status DataWriter::AddVariants(const Tensor& tensor) {
  for (int64_t i = 0; i < tensor.size(); ++i) {
    tensorflow::TensorProto proto;
    ToProto(tensor.View(i, {}), proto);
    std::string message;
    if (!proto.variant_val(0).SerializeToString(&message))
      return ResourceExhausted("A list of over 2 GiB is too large");
    GM_RETURN_IF_ERROR(PutLength(message.size(), sizeof(uint64_t)));
    GM_RETURN_IF_ERROR(Put(message));
    GM_RETURN_IF_ERROR(PutChecksum());
  }
  return OkStatus();
}

Status DataWriter::Put(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t count = std::min(bytes.size(), kBufferBytes - buffer_.size());
    buffer_ += bytes.substr(0, count);
    bytes.remove_prefix(count);
    // Of the copy, since training may change a reference variable while it is saved.
    crc_ = Crc32c(std::string_view(buffer_).substr(buffer_.size() - count), crc_);
    if (buffer_.size() == kBufferBytes) GM_RETURN_IF_ERROR(Flush());
  }
  return OkStatus();
}

Status DataWriter::PutLength(uint64_t length, size_t bytes_in_checksum) {
  const uint32_t crc = Crc32c(BytesOf(length, bytes_in_checksum), crc_);
  uint8_t varint[kLongestVarint];
  const uint8_t* end = google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(length, varint);
  GM_RETURN_IF_ERROR(Put(BytesOf(varint, end - varint)));
  crc_ = crc;
  return OkStatus();
}

Status DataWriter::PutChecksum() { return Put(BytesOf(MaskedCrc(crc_))); }

Status DataWriter::Flush() {
  GM_RETURN_IF_ERROR(file_.Write(buffer_));
  flushed_ += std::ssize(buffer_);
  buffer_.clear();
  if (flushed_ - sent_to_disk_ < kBlockBytes) return OkStatus();
  // The disk works while the rest is copied, so Finish() has little left to wait for. It also reports any error.
  sync_file_range(file_.number(), sent_to_disk_, flushed_ - sent_to_disk_, SYNC_FILE_RANGE_WRITE);
  sent_to_disk_ = flushed_;
  return Poll(cancellation_);
}

StoredTensor::StoredTensor(File file, const BundleEntry& entry, Box box)
    : file_(std::move(file)),
      box_(std::move(box)),
      next_(entry.offset()),
      end_(entry.offset() + entry.size()),
      stored_crc_(entry.crc32c()) {}

StatusOr<StoredTensor> StoredTensor::Open(File file, const BundleEntry& entry, DType dtype, Box box) {
  GM_ASSIGN_OR_RETURN(const int64_t file_size, file.Size());
  if (entry.offset() < 0 || entry.size() < 0 || entry.size() > file_size - entry.offset()) {
    return DamagedFile(file, Cat("it has ", file_size, " bytes, and the index expects ", entry.size(), " from byte ",
                                 entry.offset(), " on"));
  }
  const int64_t count = box.shape.num_elements();
  const bool fits = IsPlain(dtype) ? entry.size() % SizeOf(dtype) == 0 && entry.size() / SizeOf(dtype) == count
                                   : dtype != DType::kResource && entry.size() >= count;
  if (!fits) return DamagedFile(file, Cat(entry.size(), " bytes cannot be a ", dtype, " tensor of shape ", box.shape));
  return StoredTensor(std::move(file), entry, std::move(box));
}

Status StoredTensor::ReadOverlap(Tensor& into, const Box& wanted, Cancellation& cancellation) && {
  if (box_ == wanted) {
    GM_RETURN_IF_ERROR(ReadAll(into, cancellation));
  } else {
    GM_RETURN_IF_ERROR(ReadInBlocks(into, wanted, cancellation));
  }
  return MaskedCrc(crc_) == stored_crc_ ? OkStatus() : DamagedFile(file_, "the checksum does not match");
}

Status StoredTensor::ReadAll(Tensor& into, Cancellation& cancellation) {
  if (into.dtype() == DType::kString) return ReadStrings(into, cancellation);
  return into.dtype() == DType::kVariant ? ReadVariants(into) : ReadPlain(into, cancellation);
}

// A block is a box of consecutive elements: one position of the first axes, some of the next, and all of the rest.
Status StoredTensor::ReadInBlocks(Tensor& into, const Box& wanted, Cancellation& cancellation) {
  const Shape& shape = box_.shape;
  const int64_t total = shape.num_elements();
  const int64_t most = IsPlain(into.dtype()) ? std::min(total, kBlockBytes / SizeOf(into.dtype())) : total;
  const Ints strides = Layout(shape).strides;
  const Tensor scratch(into.dtype(), {most});
  for (int64_t done = 0; done < total;) {
    Box block = box_;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const int64_t position = done / strides[axis] % shape[axis];
      block.start[axis] += position;
      block.shape[axis] = std::clamp<int64_t>(most / strides[axis], 1, shape[axis] - position);
    }
    Tensor elements = scratch.View(0, block.shape);
    GM_RETURN_IF_ERROR(ReadAll(elements, cancellation));
    CopyOverlap(elements, block, into, wanted);
    done += elements.size();
  }
  return OkStatus();
}

// Cores share the parts, and sum each while it is still in their cache.
Status StoredTensor::ReadPlain(Tensor& into, Cancellation& cancellation) {
  const std::span<char> all(reinterpret_cast<char*>(into.raw()), into.bytes());
  const auto part = [&](size_t i) {
    return all.subspan(i * kBufferBytes, std::min(kBufferBytes, all.size() - i * kBufferBytes));
  };
  const auto read = [&](size_t i) -> StatusOr<uint32_t> {
    GM_RETURN_IF_ERROR(Poll(cancellation));
    const std::span<char> bytes = part(i);
    // Only a hint: one call maps fresh pages for less than a fault on each does.
    if (bytes.size() >= kLargeBufferBytes) madvise(bytes.data(), bytes.size(), MADV_POPULATE_WRITE);
    GM_RETURN_IF_ERROR(ReadAt(next_ + i * kBufferBytes, bytes));
    const uint32_t crc = Crc32c({bytes.data(), bytes.size()});
    NormalizeBools(into.dtype(), bytes.data(), bytes.size());
    return crc;
  };
  std::vector<StatusOr<uint32_t>> crcs((all.size() + kBufferBytes - 1) / kBufferBytes);
  ParallelFor(std::ssize(crcs), std::min(all.size(), kBufferBytes) * kNanosPerByte, [&](int64_t i, int64_t end) {
    for (; i < end; ++i) {
      crcs[i] = read(i);
      if (!crcs[i].ok()) return;
    }
  });
  for (size_t i = 0; i < crcs.size(); ++i) {
    GM_RETURN_IF_ERROR(crcs[i].status());
    crc_ = CrcOfBoth(crc_, *crcs[i], part(i).size());
  }
  next_ += std::ssize(all);
  return OkStatus();
}

Status StoredTensor::ReadStrings(Tensor& into, Cancellation& cancellation) {
  if (next_ == end_) return OkStatus();  // Early versions stored nothing for an empty tensor.
  uint64_t room = end_ - next_;
  for (std::string& text : into.elements<std::string>()) {
    GM_ASSIGN_OR_RETURN(const uint64_t length, TakeLength());
    if (length > room) return DamagedFile(file_, "the strings are longer than the tensor");
    room -= length;
    crc_ = Crc32c(BytesOf(length, WidthOfStringLength(length)), crc_);
    text.resize(length);
  }
  GM_RETURN_IF_ERROR(GetChecksum());
  for (std::string& text : into.elements<std::string>()) {
    if (text.size() > buffer_.size() - taken_) GM_RETURN_IF_ERROR(Poll(cancellation));
    GM_RETURN_IF_ERROR(Get(text));
  }
  return OkStatus();
}

Status StoredTensor::ReadVariants(Tensor& into) {
  for (int64_t i = 0; i < into.size(); ++i) {
    GM_ASSIGN_OR_RETURN(const uint64_t length, TakeLength());
    crc_ = Crc32c(BytesOf(length), crc_);
    std::string message(length, '\0');
    GM_RETURN_IF_ERROR(Get(message));
    GM_RETURN_IF_ERROR(GetChecksum());
    tensorflow::TensorProto proto;
    proto.set_dtype(tensorflow::DT_VARIANT);
    if (!proto.add_variant_val()->ParseFromString(message)) return DamagedFile(file_, "a variant cannot be parsed");
    GM_ASSIGN_OR_RETURN(const Tensor element, FromProto(proto));
    CopyElements(element, 0, into, i, 1);
  }
  return OkStatus();
}

Status StoredTensor::Take(std::span<char> into) {
  while (!into.empty()) {
    if (taken_ == buffer_.size()) {
      if (next_ == end_) return DamagedFile(file_, "the tensor ends too soon");
      buffer_.resize(std::min<size_t>(end_ - next_, kBufferBytes));
      GM_RETURN_IF_ERROR(ReadAt(next_, buffer_));
      next_ += std::ssize(buffer_);
      taken_ = 0;
    }
    const size_t count = buffer_.copy(into.data(), into.size(), taken_);
    taken_ += count;
    into = into.subspan(count);
  }
  return OkStatus();
}

Status StoredTensor::Get(std::span<char> into) {
  GM_RETURN_IF_ERROR(Take(into));
  crc_ = Crc32c({into.data(), into.size()}, crc_);
  return OkStatus();
}

StatusOr<uint64_t> StoredTensor::TakeLength() {
  uint64_t length = 0;
  char byte = '\x80';
  for (int i = 0; i < kLongestVarint && (byte & 0x80) != 0; ++i) {
    GM_RETURN_IF_ERROR(Take({&byte, 1}));
    length |= static_cast<uint64_t>(byte & 0x7f) << (7 * i);
  }
  if (length > end_ - next_ + buffer_.size() - taken_) return DamagedFile(file_, "a length is impossibly large");
  return length;
}

Status StoredTensor::GetChecksum() {
  const uint32_t expected = MaskedCrc(crc_);
  std::string stored(sizeof expected, '\0');
  GM_RETURN_IF_ERROR(Get(stored));
  return stored == BytesOf(expected) ? OkStatus() : DamagedFile(file_, "the checksum does not match");
}

Status StoredTensor::ReadAt(int64_t offset, std::span<char> into) const {
  GM_ASSIGN_OR_RETURN(const size_t count, file_.ReadAt(offset, into));
  return count == into.size() ? OkStatus() : DamagedFile(file_, "it ends too soon");
}

}  // namespace graphmill::kernels
