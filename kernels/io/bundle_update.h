#pragma once

#include <memory>
#include <string>

#include "kernels/cancellation.h"
#include "kernels/io/bundle_index.h"
#include "kernels/io/folder.h"

namespace graphmill::kernels {

// Replaces the checkpoint at a prefix so that, wherever this stops, any reader finds the old one whole or the new one.
//
// One rename can replace the index, but not the data files with it. Their names end in the number of shards, though,
// and readers take that number from the index. So new data goes under a number that the old index does not use, and
// the rename of the index switches between the two sets. If the true number was in use, the data first goes under the
// next one, and a second switch, to hard links with the usual names, follows.
class BundleUpdate {
 public:
  // Waits for any other update of the prefix to end, in this process or another.
  static StatusOr<std::unique_ptr<BundleUpdate>> Begin(const FileAccess& files, const std::string& prefix,
                                                       int num_shards, Cancellation& cancellation);

  // Removes the files that the index does not name, which are the new ones unless they were committed.
  ~BundleUpdate();

  // Each shard comes from one of these: a new file, which the caller syncs, or another checkpoint's.
  StatusOr<File> CreateShard(int shard) const;
  Status AdoptShard(int shard, const std::string& path) const;

  // Returns when the new checkpoint would outlast a power cut.
  Status Commit(const BundleEntries& entries) const;

 private:
  BundleUpdate(const FileAccess& files, std::string prefix, int num_shards, Folder folder, File lock)
      : files_(files),
        prefix_(std::move(prefix)),
        num_shards_(num_shards),
        folder_(std::move(folder)),
        lock_(std::move(lock)) {}

  std::string NewDataPath(int shard) const { return DataPath(prefix_, shard, first_number_); }

  Status SwitchTo(const BundleEntries& entries, int number) const;
  Status SwitchToUsualNames(const BundleEntries& entries) const;
  // Gives the number that the index uses, or 0 if there is no checkpoint.
  StatusOr<int> RemoveUnusedFiles() const;

  const FileAccess& files_;
  const std::string prefix_;
  const int num_shards_;
  const Folder folder_;
  const File lock_;
  int first_number_ = 0;
};

}  // namespace graphmill::kernels
