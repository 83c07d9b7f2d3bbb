#include "kernels/io/bundle_reader.h"

#include "common/tensor_proto.h"
#include "kernels/io/folder.h"

namespace graphmill::kernels {

StatusOr<BundleReader> BundleReader::Open(const FileAccess& files, const std::string& prefix) {
  StatusOr<BundleIndex> index = BundleIndex::Open(files, prefix);
  if (index.ok()) return BundleReader(files, prefix, *std::move(index));
  if (!absl::IsNotFound(index.status())) return index.status();
  return NotFound("Failed to find any matching files for ", prefix, ": a checkpoint in the V2 format would have ",
                  IndexPath(prefix));
}

StatusOr<BundleReader::Pending> BundleReader::Prepare(const std::string& name, const std::string& slice_spec,
                                                      DType dtype) const {
  GM_ASSIGN_OR_RETURN(const BundleEntry entry, index_.Find(name));
  if (entry.dtype() != ToProto(dtype)) {
    GM_ASSIGN_OR_RETURN(const DType original, FromProto(entry.dtype()));
    return InvalidArgument("expected dtype ", dtype, " does not equal original dtype ", original);
  }
  const StatusOr<Shape> whole = FromProto(entry.shape());
  if (!whole.ok() || !whole->fully_known()) return index_.Damaged("the shape is impossible");
  Box wanted = Box::AllOf(*whole);
  if (!slice_spec.empty()) {
    GM_ASSIGN_OR_RETURN(const SliceSpec spec, SliceSpec::Parse(slice_spec));
    if (spec.whole != *whole) {
      return InvalidArgument("shape in shape_and_slice spec ", spec.whole,
                             " does not match the shape stored in checkpoint: ", *whole);
    }
    wanted = spec.box;
  }

  std::vector<Piece> pieces;
  if (entry.slices().empty()) {
    pieces.push_back({entry, Box::AllOf(*whole)});
  } else {
    GM_ASSIGN_OR_RETURN(pieces, SlicesCovering(name, entry, *whole, wanted));
  }
  // The files must bear the shape out before memory is given to it. They may be too many to stay open.
  for (const Piece& piece : pieces) GM_RETURN_IF_ERROR(OpenPiece(piece, dtype).status());
  return Pending{Tensor(dtype, wanted.shape), wanted, std::move(pieces)};
}

StatusOr<Tensor> BundleReader::Read(Pending pending, Cancellation& cancellation) const {
  for (const Piece& piece : pending.pieces) {
    GM_ASSIGN_OR_RETURN(StoredTensor stored, OpenPiece(piece, pending.tensor.dtype()));
    GM_RETURN_IF_ERROR(std::move(stored).ReadOverlap(pending.tensor, pending.box, cancellation));
  }
  return std::move(pending.tensor);
}

bool BundleReader::Replaced() const { return !IsNameOf(files_, IndexPath(prefix_), index_.file()); }

StatusOr<std::vector<BundleReader::Piece>> BundleReader::SlicesCovering(const std::string& name,
                                                                        const BundleEntry& entry, const Shape& whole,
                                                                        const Box& wanted) const {
  std::vector<Piece> pieces;
  int64_t missing = wanted.shape.num_elements();
  for (const tensorflow::TensorSliceProto& slice : entry.slices()) {
    const StatusOr<Box> box = BoxOf(slice, whole);
    if (!box.ok()) return index_.Damaged(ToStd(box.status().message()));
    const std::optional<Box> shared = Overlap(*box, wanted);
    if (!shared) continue;
    if (std::ranges::any_of(pieces, [&](const Piece& piece) { return Overlap(piece.box, *box).has_value(); })) {
      return Internal("Overlapping slices were saved");
    }
    const StatusOr<BundleEntry> stored = index_.Find(SliceKey(name, slice));
    if (!stored.ok()) return absl::IsNotFound(stored.status()) ? index_.Damaged("a slice is missing") : stored.status();
    pieces.push_back({*stored, *box});
    missing -= shared->shape.num_elements();
  }
  if (missing == 0) return pieces;
  return InvalidArgument("Does not have sufficient slices for partitioned tensor ", name, ": ", missing,
                         " of the elements to restore were not saved");
}

StatusOr<StoredTensor> BundleReader::OpenPiece(const Piece& piece, DType dtype) const {
  GM_ASSIGN_OR_RETURN(File data, files_.Open(DataPath(prefix_, piece.entry.shard_id(), index_.num_shards()), O_RDONLY));
  return StoredTensor::Open(std::move(data), piece.entry, dtype, piece.box);
}

}  // namespace graphmill::kernels
