#include "kernels/io/bundle_update.h"

#include <sys/file.h>

#include <chrono>
#include <cstdio>
#include <thread>

#include "common/thread_pool.h"
#include "kernels/io/bundle_data.h"

namespace graphmill::kernels {
namespace {

constexpr char kNextIndexSuffix[] = ".next-index";
constexpr int kCreate = O_WRONLY | O_CREAT | O_EXCL;

// A holder removes the file as it ends, so a lock counts only if its file still has the name. Where the file system
// has no locks, saves go ahead without.
StatusOr<File> Lock(const FileAccess& files, const std::string& path, Cancellation& cancellation) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    GM_RETURN_IF_ERROR(Poll(cancellation));
    GM_ASSIGN_OR_RETURN(File lock, files.Open(path, O_RDWR | O_CREAT | O_NOFOLLOW));
    const bool taken = flock(lock.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!taken && IsNameOf(files, path, lock)) return lock;
  }
}

// The number of shards in the suffix of a data file, or 0 for any other suffix.
int NumberIn(const std::string& suffix) {
  int shard = 0;
  int number = 0;
  const bool parsed = std::sscanf(suffix.c_str(), ".data-%9d-of-%9d", &shard, &number) == 2;
  return parsed && suffix == DataPath("", shard, number) ? number : 0;
}

}  // namespace

StatusOr<std::unique_ptr<BundleUpdate>> BundleUpdate::Begin(const FileAccess& files, const std::string& prefix,
                                                            int num_shards, Cancellation& cancellation) {
  GM_ASSIGN_OR_RETURN(Folder folder, Folder::MakeAround(files, IndexPath(prefix)));
  GM_ASSIGN_OR_RETURN(File lock, Lock(files, prefix + ".save-lock", cancellation));
  std::unique_ptr<BundleUpdate> update(new BundleUpdate(files, prefix, num_shards, std::move(folder), std::move(lock)));
  GM_ASSIGN_OR_RETURN(const int in_use, update->RemoveUnusedFiles());
  update->first_number_ = in_use == num_shards ? num_shards + 1 : num_shards;
  return update;
}

BundleUpdate::~BundleUpdate() {
  RemoveUnusedFiles().IgnoreError();  // The next update tries again.
  folder_.Remove(lock_.name()).IgnoreError();
}

StatusOr<File> BundleUpdate::CreateShard(int shard) const { return files_.Open(NewDataPath(shard), kCreate); }

Status BundleUpdate::AdoptShard(int shard, const std::string& path) const {
  GM_ASSIGN_OR_RETURN(const File data, files_.Open(path, O_RDONLY));
  GM_RETURN_IF_ERROR(data.Sync());  // TensorFlow would not have.
  GM_ASSIGN_OR_RETURN(const Folder source, Folder::Around(files_, path));
  // A link leaves the other checkpoint whole, should this one fail.
  const Status linked = folder_.Link(source, path, NewDataPath(shard));
  return linked.ok() || absl::IsResourceExhausted(linked) ? linked : folder_.Rename(source, path, NewDataPath(shard));
}

Status BundleUpdate::Commit(const BundleEntries& entries) const {
  GM_RETURN_IF_ERROR(SwitchTo(entries, first_number_));
  // The checkpoint is as good under its first names, and keeps them where there are no hard links.
  if (first_number_ != num_shards_) SwitchToUsualNames(entries).IgnoreError();
  return OkStatus();
}

Status BundleUpdate::SwitchTo(const BundleEntries& entries, int number) const {
  GM_ASSIGN_OR_RETURN(const File index, files_.Open(prefix_ + kNextIndexSuffix, kCreate));
  GM_RETURN_IF_ERROR(index.Write(EncodeIndex(entries, number)));
  GM_RETURN_IF_ERROR(index.Sync());
  GM_RETURN_IF_ERROR(folder_.Sync());  // The data's names must last before the index that needs them does.
  GM_RETURN_IF_ERROR(folder_.Rename(folder_, index.name(), IndexPath(prefix_)));
  return folder_.Sync();
}

Status BundleUpdate::SwitchToUsualNames(const BundleEntries& entries) const {
  GM_RETURN_IF_ERROR(RemoveUnusedFiles().status());
  for (int shard = 0; shard < num_shards_; ++shard) {
    GM_RETURN_IF_ERROR(folder_.Link(folder_, NewDataPath(shard), DataPath(prefix_, shard, num_shards_)));
  }
  return SwitchTo(entries, num_shards_);
}

// Asks the disk which files are in use, since a rename that reported an error may have happened all the same.
StatusOr<int> BundleUpdate::RemoveUnusedFiles() const {
  const StatusOr<BundleIndex> index = BundleIndex::Open(files_, prefix_);
  if (!index.ok() && !absl::IsNotFound(index.status()) && !absl::IsDataLoss(index.status())) return index.status();
  const int in_use = index.ok() ? index->num_shards() : 0;
  GM_ASSIGN_OR_RETURN(std::vector<std::string> unused, folder_.SuffixesOf(prefix_));
  std::erase_if(unused, [&](const std::string& suffix) {
    const int number = NumberIn(suffix);
    return suffix != kNextIndexSuffix && (number == 0 || number == in_use);
  });
  if (unused.empty()) return in_use;
  GM_RETURN_IF_ERROR(folder_.Sync());  // Or a power cut could bring back an index that names them.
  // Freeing a large file takes a third as long as writing it. That happens as it is last closed, and need not be here.
  constexpr size_t kMostHeld = 32;
  std::vector<StatusOr<File>> held;
  for (const std::string& suffix : unused) {
    if (held.size() < kMostHeld) held.push_back(files_.Open(prefix_ + suffix, O_RDONLY));
    GM_RETURN_IF_ERROR(folder_.Remove(prefix_ + suffix));
  }
  RunOnThread([held = std::move(held)]() mutable { held.clear(); });
  return in_use;
}

}  // namespace graphmill::kernels
