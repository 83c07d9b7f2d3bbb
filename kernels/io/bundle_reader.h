#pragma once

#include <string>
#include <vector>

#include "kernels/io/bundle_data.h"

namespace graphmill::kernels {

// Reads tensors from one checkpoint. What it gives has passed the checksums of the index that it opened, even if a save
// replaces the checkpoint meanwhile. Thread-safe.
class BundleReader {
 public:
  static StatusOr<BundleReader> Open(const FileAccess& files, const std::string& prefix);

  struct Piece {
    BundleEntry entry;
    Box box;
  };

  // A tensor that has its memory, and the stored pieces that will fill it.
  struct Pending {
    Tensor tensor;
    Box box;
    std::vector<Piece> pieces;
  };

  // All of a tensor if `slice_spec` is empty, and otherwise that slice of it, whichever slices it was saved in. Finds
  // every mistake but damage to the elements.
  StatusOr<Pending> Prepare(const std::string& name, const std::string& slice_spec, DType dtype) const;
  StatusOr<Tensor> Read(Pending pending, Cancellation& cancellation) const;

  // Whether the prefix has come to stand for another checkpoint, which would explain a failure.
  bool Replaced() const;

 private:
  BundleReader(const FileAccess& files, std::string prefix, BundleIndex index)
      : files_(files), prefix_(std::move(prefix)), index_(std::move(index)) {}

  StatusOr<std::vector<Piece>> SlicesCovering(const std::string& name, const BundleEntry& entry, const Shape& whole,
                                              const Box& wanted) const;
  StatusOr<StoredTensor> OpenPiece(const Piece& piece, DType dtype) const;

  const FileAccess& files_;
  std::string prefix_;
  BundleIndex index_;
};

}  // namespace graphmill::kernels
