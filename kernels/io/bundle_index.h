#pragma once

#include <map>
#include <memory>
#include <string>

#include "kernels/file_access.h"
#include "protos/bundle.pb.h"

// A checkpoint, or bundle, is an index and the data files that it points into. All their names start with its prefix.

namespace graphmill::kernels {

std::string IndexPath(const std::string& prefix);
std::string DataPath(const std::string& prefix, int shard, int num_shards);

// "-00001-of-00004"
std::string ShardSuffix(int shard, int num_shards);

using BundleEntry = tensorflow::BundleEntryProto;
using BundleEntries = std::map<std::string, BundleEntry>;

// Adds a tensor, or more slices of one. Refuses a second tensor of the same name.
Status AddEntry(const std::string& key, BundleEntry entry, BundleEntries& entries);

// The bytes of an index file.
std::string EncodeIndex(const BundleEntries& entries, int num_shards);

// An open index file, which is read as it is needed. Damage is DATA_LOSS. Thread-safe.
class BundleIndex {
 public:
  static StatusOr<BundleIndex> Open(const FileAccess& files, const std::string& prefix);

  const File& file() const;
  int num_shards() const { return num_shards_; }

  StatusOr<BundleEntry> Find(const std::string& key) const;
  StatusOr<BundleEntries> All() const;

  // The error for an index that makes no sense.
  Status Damaged(std::string_view why) const;

 private:
  class Table;

  StatusOr<BundleEntry> ParseEntry(const std::string& bytes) const;

  std::shared_ptr<Table> table_;
  int num_shards_ = 0;
};

// The same error for any file of a checkpoint.
inline Status DamagedFile(const File& file, std::string_view why) {
  return DataLoss(file.name(), " is damaged: ", why);
}

}  // namespace graphmill::kernels
