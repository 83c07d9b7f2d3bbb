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

  // All of a tensor if `slice_spec` is empty, and otherwise that slice of it, whichever slices it was saved in.
  StatusOr<Tensor> Read(const std::string& name, const std::string& slice_spec, DType dtype,
                        Cancellation& cancellation) const;

  // Whether the prefix has come to stand for another checkpoint, which would explain a failure.
  bool Replaced() const;

 private:
  struct Piece {
    BundleEntry entry;
    Box box;
  };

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
