// The datasets that read records from files.

#include <cstring>

#include "common/turn.h"
#include "kernels/data/families.h"
#include "kernels/data/file_stream.h"
#include "kernels/io/checksum.h"

namespace graphmill::kernels::data {
namespace {

// Reads the next record of one file into an empty string, or gives false at its end. Each file gets its own copy.
using RecordReader = std::function<StatusOr<bool>(FileStream&, std::string& record)>;

template <class T>
T LittleEndian(const char* bytes) {
  static_assert(std::endian::native == std::endian::little);
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// A TFRecord is a 64-bit length, its checksum, that many bytes, and their checksum.
struct TfRecordReader {
  StatusOr<bool> operator()(FileStream& file, std::string& record) {
    const int64_t start = file.offset();
    const auto damaged = [&](const char* how) { return DataLoss(how, " record at ", start, " in ", file.name()); };
    const auto matches = [](std::string_view bytes, const char* checksum) {
      return MaskedCrc(Crc32c(bytes)) == LittleEndian<uint32_t>(checksum);
    };
    constexpr size_t kLengthBytes = sizeof(uint64_t);
    constexpr size_t kChecksumBytes = sizeof(uint32_t);
    frame.clear();
    GM_RETURN_IF_ERROR(file.Read(kLengthBytes + kChecksumBytes, frame));
    if (frame.empty()) return false;
    if (frame.size() < kLengthBytes + kChecksumBytes) return damaged("truncated");
    if (!matches({frame.data(), kLengthBytes}, &frame[kLengthBytes])) {
      if (start > 0) return damaged("corrupted");
      return DataLoss(damaged("corrupted").message(), ". Is it a TFRecord file, and is compression_type right?");
    }
    GM_RETURN_IF_ERROR(file.Read(LittleEndian<uint64_t>(frame.data()), record));
    frame.clear();
    GM_RETURN_IF_ERROR(file.Read(kChecksumBytes, frame));
    if (frame.size() < kChecksumBytes) return damaged("truncated");
    if (!matches(record, frame.data())) return damaged("corrupted");
    return true;
  }

  std::string frame;
};

// As in TensorFlow, a carriage return is dropped wherever it stands.
StatusOr<bool> ReadLine(FileStream& file, std::string& line) {
  for (;;) {
    GM_ASSIGN_OR_RETURN(const std::string_view bytes, file.Peek());
    const size_t end = bytes.find('\n');
    const bool is_whole = end != std::string_view::npos;
    line.append(bytes.substr(0, end));
    file.Take(is_whole ? end + 1 : bytes.size());
    if (!is_whole && !bytes.empty()) continue;
    if (line.find('\r') != std::string::npos) std::erase(line, '\r');
    return is_whole || !line.empty();
  }
}

// Stays a footer's length ahead, since the size of a compressed file is not known before its end.
struct FixedLengthReader {
  StatusOr<bool> operator()(FileStream& file, std::string& record) {
    if (file.offset() == 0) {
      GM_RETURN_IF_ERROR(file.Read(header_bytes, record));
      GM_RETURN_IF_ERROR(file.Read(footer_bytes, held_back));
    }
    record = std::move(held_back);
    GM_RETURN_IF_ERROR(file.Read(record_bytes, record));
    if (record.size() == footer_bytes) return false;
    if (record.size() < record_bytes + footer_bytes) {
      return InvalidArgument("Excluding the header (", header_bytes, " bytes) and footer (", footer_bytes, " bytes), ",
                             file.name(), " is not an exact multiple of the record length (", record_bytes, " bytes)");
    }
    held_back = record.substr(record_bytes);
    record.resize(record_bytes);
    return true;
  }

  uint64_t header_bytes;
  uint64_t record_bytes;
  uint64_t footer_bytes;
  std::string held_back;
};

struct Files {
  Tensor names;
  Compression compression;
  RecordReader reader;
};

// An error costs the rest of its file.
class FilesReader {
 public:
  FilesReader(Files files, const FileAccess& access) : files_(std::move(files)), access_(access) {}

  StatusOr<bool> operator()(Element& element) {
    Tensor record(DType::kString, {});
    for (;;) {
      if (stream_ == nullptr) {
        if (next_file_ == files_.names.size()) return false;
        GM_RETURN_IF_ERROR(Open(files_.names.data<std::string>()[next_file_++]));
      }
      const StatusOr<bool> more = reader_(*stream_, record.item<std::string>());
      if (more.ok() && *more) break;
      stream_ = nullptr;
      GM_RETURN_IF_ERROR(more.status());
      record.item<std::string>().clear();
    }
    element.resize(1);
    element[0] = std::move(record);
    return true;
  }

 private:
  Status Open(const std::string& name) {
    BeforeSlowWork();
    GM_ASSIGN_OR_RETURN(File file, access_.Open(name, O_RDONLY));
    stream_ = std::make_unique<FileStream>(std::move(file), files_.compression);
    reader_ = files_.reader;
    return OkStatus();
  }

  Files files_;
  const FileAccess& access_;
  int64_t next_file_ = 0;
  std::unique_ptr<FileStream> stream_;
  RecordReader reader_;
};

StatusOr<Compression> CompressionOf(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const std::string name, a.text("compression_type"));
  if (name.empty()) return Compression::kNone;
  if (name == "ZLIB") return Compression::kZlib;
  if (name == "GZIP") return Compression::kGzip;
  return InvalidArgument("Unsupported compression_type '", name, "'. Give ZLIB, GZIP or none");
}

StatusOr<Opener> Records(const Arguments& a, RecordReader reader) {
  const Tensor names = a.tensors("filenames")[0];
  if (names.rank() > 1) return InvalidArgument("`filenames` must be a scalar or a vector, not ", names.shape());
  GM_ASSIGN_OR_RETURN(const Compression compression, CompressionOf(a));
  GM_RETURN_IF_ERROR(a.integer("buffer_size", kAutotune).status());
  return [files = Files{names, compression, std::move(reader)}](const Context& context) -> Producer {
    return FilesReader(files, context.pipeline->scope().files);
  };
}

StatusOr<Opener> FixedLengthRecords(const Arguments& a) {
  FixedLengthReader reader;
  GM_ASSIGN_OR_RETURN(reader.header_bytes, a.integer("header_bytes", 0));
  GM_ASSIGN_OR_RETURN(reader.record_bytes, a.integer("record_bytes", 1));
  GM_ASSIGN_OR_RETURN(reader.footer_bytes, a.integer("footer_bytes", 0));
  return Records(a, reader);
}

}  // namespace

void AddFileOps(OpRegistry& ops) {
  const char* rest = "<metadata: string = ''>(filenames: string, compression_type: string, buffer_size: int64)";
  AddDataset(ops, Cat("TFRecordDataset", rest), [](const Arguments& a) { return Records(a, TfRecordReader()); });
  AddDataset(ops, Cat("TextLineDataset", rest), [](const Arguments& a) { return Records(a, ReadLine); });
  AddDataset(ops,
             "FixedLengthRecordDatasetV2<metadata: string = ''>(filenames: string, header_bytes: int64, "
             "record_bytes: int64, footer_bytes: int64, buffer_size: int64, compression_type: string)",
             FixedLengthRecords);
}

}  // namespace graphmill::kernels::data
