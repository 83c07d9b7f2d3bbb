#include "kernels/io/checkpoint_ops.h"

#include <map>

#include "common/tensor_proto.h"
#include "common/turn.h"
#include "kernels/array/arguments.h"
#include "kernels/io/bundle_reader.h"
#include "kernels/io/bundle_update.h"
#include "kernels/parallel_try.h"
#include "kernels/scopes.h"

namespace graphmill::kernels {
namespace {

constexpr int kPrefix = 0;
constexpr int kNames = 1;
constexpr int kSlices = 2;
constexpr int kFirstTensor = 3;

const std::string& Text(const ShapeContext& c, int input, int64_t element = 0) {
  return c.value(input)->data<std::string>()[element];
}

Status AtTensor(const std::string& name, const Status& error) { return Prefixed(Cat("tensor_name = ", name), error); }

Status CheckArguments(const ShapeContext& c) {
  if (c.shape(kPrefix).fully_known() && c.shape(kPrefix).num_elements() != 1) {
    return InvalidArgument("Input prefix should have a single element, but has shape ", c.shape(kPrefix));
  }
  const Shape one_each = {std::ssize(c.attr<std::vector<DType>>("dtypes"))};
  if (c.shape(kNames).CompatibleWith(one_each) && c.shape(kSlices).CompatibleWith(one_each)) return OkStatus();
  return InvalidArgument("tensor_names and shape_and_slices must both have shape ", one_each, ", not ", c.shape(kNames),
                         " and ", c.shape(kSlices));
}

StatusOr<Shapes> SaveShapes(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(CheckArguments(c));
  return Shapes();
}

Status SaveOne(const std::string& name, const std::string& slice_spec, const Tensor& tensor, DataWriter& data,
               BundleEntries& entries) {
  if (name.empty()) return InvalidArgument("A tensor cannot be saved without a name");
  std::string key = name;
  if (!slice_spec.empty()) {
    GM_ASSIGN_OR_RETURN(const SliceSpec spec, SliceSpec::Parse(slice_spec));
    if (spec.box.shape != tensor.shape()) {
      return InvalidArgument("Slice in shape_and_slice specification does not match the shape of the tensor: '",
                             slice_spec, "' is not ", tensor.shape());
    }
    if (spec.whole != tensor.shape()) {
      BundleEntry whole;
      whole.set_dtype(ToProto(tensor.dtype()));
      ToProto(spec.whole, *whole.mutable_shape());
      *whole.add_slices() = spec.slice;
      GM_RETURN_IF_ERROR(AddEntry(name, std::move(whole), entries));
      key = SliceKey(name, spec.slice);
    }
  }
  GM_ASSIGN_OR_RETURN(BundleEntry entry, data.Add(tensor));
  return AddEntry(key, std::move(entry), entries);
}

Status Save(KernelContext& c) {
  BeforeSlowWork();
  Cancellation& cancellation = c.step().cancellation();
  GM_ASSIGN_OR_RETURN(const auto update,
                      BundleUpdate::Begin(c.step().session().files, Text(c, kPrefix), 1, cancellation));
  GM_ASSIGN_OR_RETURN(File file, update->CreateShard(0));
  DataWriter data(std::move(file), cancellation);
  BundleEntries entries;
  for (int i = 0; i < c.input(kNames).size(); ++i) {
    const Status saved = SaveOne(Text(c, kNames, i), Text(c, kSlices, i), c.input(kFirstTensor + i), data, entries);
    if (!saved.ok()) return AtTensor(Text(c, kNames, i), saved);
  }
  GM_RETURN_IF_ERROR(data.Finish());
  return update->Commit(entries);
}

StatusOr<Shapes> RestoredShapes(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(CheckArguments(c));
  Shapes shapes = UnknownOutputs(c);
  for (int i = 0; c.value(kSlices) != nullptr && i < c.num_outputs(); ++i) {
    if (Text(c, kSlices, i).empty()) continue;
    GM_ASSIGN_OR_RETURN(const SliceSpec spec, SliceSpec::Parse(Text(c, kSlices, i)));
    shapes[i] = spec.box.shape;
  }
  return shapes;
}

// All memory is mapped before any is filled, since the system lets neither happen during the other.
Status RestoreFrom(const BundleReader& reader, KernelContext& c) {
  std::vector<BundleReader::Pending> pending;
  for (int i = 0; i < c.num_outputs(); ++i) {
    auto prepared = reader.Prepare(Text(c, kNames, i), Text(c, kSlices, i), c.op().outputs[i].dtype);
    if (!prepared.ok()) return AtTensor(Text(c, kNames, i), prepared.status());
    pending.push_back(*std::move(prepared));
  }
  constexpr double kNanosPerTensor = 20'000;
  return ParallelTry(c.num_outputs(), kNanosPerTensor, [&](int64_t i, int64_t end) {
    for (; i < end; ++i) {
      const Status read = SetOutput(c, i, reader.Read(std::move(pending[i]), c.step().cancellation()));
      if (!read.ok()) return AtTensor(Text(c, kNames, i), read);
    }
    return OkStatus();
  });
}

Status Restore(KernelContext& c) {
  GM_RETURN_IF_ERROR(CheckArguments(c));
  BeforeSlowWork();
  constexpr int kMostAttempts = 20;
  for (int attempt = 1;; ++attempt) {
    const StatusOr<BundleReader> reader = BundleReader::Open(c.step().session().files, Text(c, kPrefix));
    if (!reader.ok()) return Prefixed(Cat("Cannot restore ", Text(c, kNames)), reader.status());
    Status restored = RestoreFrom(*reader, c);
    if (restored.ok() || !reader->Replaced()) return restored;
    if (attempt == kMostAttempts) return Aborted(Text(c, kPrefix), " is replaced faster than it can be restored");
  }
}

// The checkpoints that a merge has read so far.
struct Parts {
  Status Add(const std::string& prefix, const BundleIndex& index) {
    GM_ASSIGN_OR_RETURN(BundleEntries own, index.All());
    std::map<int, int> new_shards;
    for (auto& [key, entry] : own) {
      const auto [shard, added] = new_shards.emplace(entry.shard_id(), data_paths.size());
      if (added) data_paths.push_back(DataPath(prefix, entry.shard_id(), index.num_shards()));
      entry.set_shard_id(shard->second);
      const Status merged = AddEntry(key, std::move(entry), entries);
      if (!merged.ok()) return Prefixed(Cat("Cannot merge ", prefix), merged);
    }
    indexes.push_back(index);
    return OkStatus();
  }

  // The data files that an index names change only after it has been replaced. So if no index has been by now, each
  // data file that was found meanwhile fits its entries.
  Status CheckUnchanged(const FileAccess& files) const {
    for (const BundleIndex& index : indexes) {
      if (IsNameOf(files, index.file().name(), index.file())) continue;
      return Aborted("Another save changed ", index.file().name(), " while it was being merged");
    }
    return OkStatus();
  }

  std::vector<BundleIndex> indexes;
  BundleEntries entries;
  std::vector<std::string> data_paths;  // By their shard in the result.
  std::vector<std::string> leftovers;   // The files that have no use afterwards.
};

StatusOr<Parts> ReadParts(const KernelContext& c, const std::string& destination) {
  const FileAccess& files = c.step().session().files;
  Parts parts;
  for (const std::string& prefix : c.input(0).elements<std::string>()) {
    const StatusOr<BundleIndex> index = BundleIndex::Open(files, prefix);
    if (absl::IsNotFound(index.status())) {
      if (c.attr<bool>("allow_missing_files")) continue;
      return InvalidArgument("allow_missing_files was set to false and ", prefix,
                             " did not exist. The tasks that save and merge must all see the same folder");
    }
    GM_RETURN_IF_ERROR(index.status());
    const auto first_shard = std::ssize(parts.data_paths);
    GM_RETURN_IF_ERROR(parts.Add(prefix, *index));
    if (IsNameOf(files, IndexPath(destination), index->file())) continue;
    parts.leftovers.push_back(IndexPath(prefix));
    parts.leftovers.insert(parts.leftovers.end(), parts.data_paths.begin() + first_shard, parts.data_paths.end());
  }
  if (parts.data_paths.empty()) return InvalidArgument("At least one prefix checkpoint file must exist");
  return parts;
}

StatusOr<Shapes> MergeShapes(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(CheckVector(c, 0, "checkpoint_prefixes"));
  GM_RETURN_IF_ERROR(WithRank(c.shape(1), 0, "destination_prefix").status());
  return Shapes();
}

Status MergeCheckpoints(KernelContext& c) {
  BeforeSlowWork();
  const FileAccess& files = c.step().session().files;
  const std::string& destination = Text(c, 1);
  GM_ASSIGN_OR_RETURN(const Parts parts, ReadParts(c, destination));
  const int num_shards = static_cast<int>(parts.data_paths.size());
  GM_ASSIGN_OR_RETURN(const auto update, BundleUpdate::Begin(files, destination, num_shards, c.step().cancellation()));
  for (int shard = 0; shard < num_shards; ++shard)
    GM_RETURN_IF_ERROR(update->AdoptShard(shard, parts.data_paths[shard]));
  GM_RETURN_IF_ERROR(parts.CheckUnchanged(files));
  GM_RETURN_IF_ERROR(update->Commit(parts.entries));

  // The save has succeeded, whether or not these can go.
  for (const std::string& path : parts.leftovers) {
    if (const StatusOr<Folder> folder = Folder::Around(files, path); folder.ok()) folder->Remove(path).IgnoreError();
    if (c.attr<bool>("delete_old_dirs")) Folder::RemoveAround(files, path).IgnoreError();
  }
  return OkStatus();
}

StatusOr<Shape> ScalarOfScalars(const ShapeContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) {
    GM_RETURN_IF_ERROR(WithRank(c.shape(i), 0, c.op().def->signature.inputs[i].name).status());
  }
  return Shape();
}

Status ShardedFilename(KernelContext& c) {
  c.output(0).item<std::string>() = Text(c, 0) + ShardSuffix(c.input(1).item<int32_t>(), c.input(2).item<int32_t>());
  return OkStatus();
}

}  // namespace

void AddCheckpointOps(OpRegistry& ops) {
  ops.Add(
         "SaveV2<dtypes: list(type) >= 1>(prefix: string, tensor_names: string, shape_and_slices: string,"
         " tensors: dtypes) -> ()")
      .Stateful()
      .Shape(SaveShapes)
      .Kernel(Save);
  ops.Add(
         "RestoreV2<dtypes: list(type) >= 1>(prefix: string, tensor_names: string, shape_and_slices: string)"
         " -> (tensors: dtypes)")
      .Stateful()
      .StaticShape(RestoredShapes)
      .Kernel(Restore);
  ops.Add(
         "MergeV2Checkpoints<delete_old_dirs: bool = true, allow_missing_files: bool = false>"
         "(checkpoint_prefixes: string, destination_prefix: string) -> ()")
      .Stateful()
      .Shape(MergeShapes)
      .Kernel(MergeCheckpoints);
  ops.Add("ShardedFilename(basename: string, shard: int32, num_shards: int32) -> (filename: string)")
      .Shape(ScalarOfScalars)
      .Kernel(ShardedFilename);
}

}  // namespace graphmill::kernels
