#include "kernels/io/bundle_index.h"

#include <leveldb/cache.h>
#include <leveldb/env.h>
#include <leveldb/table.h>
#include <leveldb/table_builder.h>

#include <optional>

#include <absl/functional/function_ref.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_format.h>

namespace graphmill::kernels {
namespace {

using tensorflow::BundleHeaderProto;

constexpr int kFormatVersion = 1;

class StringFile final : public leveldb::WritableFile {
 public:
  leveldb::Status Append(const leveldb::Slice& data) override {
    bytes.append(data.data(), data.size());
    return {};
  }
  leveldb::Status Close() override { return {}; }
  leveldb::Status Flush() override { return {}; }
  leveldb::Status Sync() override { return {}; }

  std::string bytes;
};

}  // namespace

// An index is a LevelDB table: sorted keys and their values, in blocks that each have a checksum.
class BundleIndex::Table final : leveldb::RandomAccessFile {
 public:
  explicit Table(File file) : file_(std::move(file)) {}

  const File& file() const { return file_; }

  Status Load() {
    GM_ASSIGN_OR_RETURN(size_, file_.Size());
    leveldb::Options options;
    options.paranoid_checks = true;
    options.block_cache = cache_.get();
    return Try([&] {
      leveldb::Table* table = nullptr;
      leveldb::Status status = leveldb::Table::Open(options, this, size_, &table);
      table_.reset(table);
      return status;
    });
  }

  // Shows `visit` each key from `first` on, with its value, for as long as it returns true.
  Status Scan(const std::string& first, absl::FunctionRef<bool(std::string, std::string)> visit) const {
    return Try([&] {
      leveldb::ReadOptions options;
      options.verify_checksums = true;
      const std::unique_ptr<leveldb::Iterator> row(table_->NewIterator(options));
      row->Seek(first);
      while (row->Valid() && visit(row->key().ToString(), row->value().ToString())) row->Next();
      return row->status();
    });
  }

  StatusOr<std::optional<std::string>> Get(const std::string& wanted) const {
    std::optional<std::string> found;
    GM_RETURN_IF_ERROR(Scan(wanted, [&](const std::string& key, std::string value) {
      if (key == wanted) found = std::move(value);
      return false;
    }));
    return found;
  }

 private:
  static constexpr size_t kCacheBytes = 16 << 20;
  static constexpr size_t kBlockTrailerBytes = 5;

  leveldb::Status Read(uint64_t offset, size_t size, leveldb::Slice* result, char* scratch) const override {
    // A block's size has wrapped around if it is less than its own trailer's.
    if (size < kBlockTrailerBytes || offset > size_ || size > size_ - offset) {
      return leveldb::Status::Corruption("a block lies outside the file");
    }
    const StatusOr<size_t> count = file_.ReadAt(offset, {scratch, size});
    if (!count.ok()) return leveldb::Status::IOError(Cat(count.status().message()));
    *result = {scratch, *count};
    return {};
  }

  Status Try(absl::FunctionRef<leveldb::Status()> work) const {
    try {
      const leveldb::Status status = work();
      if (status.ok()) return OkStatus();
      return status.IsIOError() ? FailedPrecondition(status.ToString()) : DamagedFile(file_, status.ToString());
    } catch (const std::bad_alloc&) {  // LevelDB makes room for a block before it reads one.
      return DamagedFile(file_, "a block is impossibly large");
    }
  }

  File file_;
  uint64_t size_ = 0;
  std::unique_ptr<leveldb::Cache> cache_{leveldb::NewLRUCache(kCacheBytes)};
  std::unique_ptr<leveldb::Table> table_;
};

std::string IndexPath(const std::string& prefix) { return prefix + ".index"; }

std::string DataPath(const std::string& prefix, int shard, int num_shards) {
  return Cat(prefix, ".data", ShardSuffix(shard, num_shards));
}

std::string ShardSuffix(int shard, int num_shards) { return absl::StrFormat("-%05d-of-%05d", shard, num_shards); }

Status AddEntry(const std::string& key, BundleEntry entry, BundleEntries& entries) {
  const auto [place, added] = entries.try_emplace(key);
  BundleEntry& known = place->second;
  if (added) {
    known = std::move(entry);
  } else if (known.slices().empty() || entry.slices().empty()) {
    return InvalidArgument("Duplicate tensor keyed by ", absl::CHexEscape(key));
  } else if (known.dtype() != entry.dtype() || known.shape().SerializeAsString() != entry.shape().SerializeAsString()) {
    return InvalidArgument("The slices of ", key, " disagree about its dtype or shape");
  } else {
    known.mutable_slices()->MergeFrom(entry.slices());
  }
  return OkStatus();
}

std::string EncodeIndex(const BundleEntries& entries, int num_shards) {
  BundleHeaderProto header;
  header.set_num_shards(num_shards);
  header.mutable_version()->set_producer(kFormatVersion);
  leveldb::Options options;
  options.compression = leveldb::kNoCompression;  // Not every build of TensorFlow has Snappy.
  StringFile file;
  leveldb::TableBuilder table(options, &file);
  table.Add("", header.SerializeAsString());
  for (const auto& [key, entry] : entries) table.Add(key, entry.SerializeAsString());
  table.Finish();
  return std::move(file.bytes);
}

StatusOr<BundleIndex> BundleIndex::Open(const FileAccess& files, const std::string& prefix) {
  GM_ASSIGN_OR_RETURN(File file, files.Open(IndexPath(prefix), O_RDONLY));
  BundleIndex index;
  index.table_ = std::make_shared<Table>(std::move(file));
  GM_RETURN_IF_ERROR(index.table_->Load());
  GM_ASSIGN_OR_RETURN(const std::optional<std::string> bytes, index.table_->Get(""));
  BundleHeaderProto header;
  if (!bytes || !header.ParseFromString(*bytes)) return index.Damaged("it has no header");
  if (header.endianness() != BundleHeaderProto::LITTLE) {
    return Unimplemented(IndexPath(prefix), " was written by a big-endian machine");
  }
  if (header.version().min_consumer() > kFormatVersion) {
    return InvalidArgument(IndexPath(prefix), " needs version ", header.version().min_consumer(),
                           " of the checkpoint format, and this is version ", kFormatVersion);
  }
  index.num_shards_ = header.num_shards();
  return index;
}

const File& BundleIndex::file() const { return table_->file(); }

StatusOr<BundleEntry> BundleIndex::Find(const std::string& key) const {
  GM_ASSIGN_OR_RETURN(const std::optional<std::string> bytes, table_->Get(key));
  if (!bytes || key.empty()) return NotFound("Key ", key, " not found in checkpoint");
  return ParseEntry(*bytes);
}

StatusOr<BundleEntries> BundleIndex::All() const {
  BundleEntries entries;
  Status status;
  GM_RETURN_IF_ERROR(table_->Scan(std::string(1, '\0'), [&](const std::string& key, const std::string& value) {
    StatusOr<BundleEntry> entry = ParseEntry(value);
    status = entry.status();
    if (entry.ok() && (key.empty() || !entries.emplace(key, *std::move(entry)).second)) {
      status = Damaged("a key comes twice");
    }
    return status.ok();
  }));
  GM_RETURN_IF_ERROR(status);
  return entries;
}

Status BundleIndex::Damaged(std::string_view why) const { return DamagedFile(file(), why); }

StatusOr<BundleEntry> BundleIndex::ParseEntry(const std::string& bytes) const {
  BundleEntry entry;
  if (!entry.ParseFromString(bytes)) return Damaged("an entry cannot be parsed");
  if (entry.shard_id() < 0 || entry.shard_id() >= num_shards_) return Damaged("an entry names no data file");
  return entry;
}

}  // namespace graphmill::kernels
