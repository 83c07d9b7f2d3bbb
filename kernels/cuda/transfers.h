#pragma once

#include <array>
#include <cstddef>
#include <mutex>

#include "kernels/cuda/handles.h"

namespace graphmill::kernels::cuda {

// Copies between the host and a GPU, in pieces that go through pinned buffers and on streams of their own, so that they
// overlap the kernels of `work` and the host's copying of the next piece.
class Transfers {
 public:
  explicit Transfers(cudaStream_t work) : work_(work) {}

  // `to` is written in step with `work`, whose earlier kernels may still be using it. Not thread-safe.
  void Upload(const std::byte* host, std::byte* to, size_t bytes);
  // Gives what `from` holds once the kernels so far have run. Thread-safe.
  void Download(const std::byte* from, std::byte* host, size_t bytes);

 private:
  static constexpr size_t kPieceBytes = 2 << 20;

  struct Dock {
    PinnedBuffer pinned = Make<PinnedBuffer>(Check, cudaHostAlloc, kPieceBytes, cudaHostAllocDefault);
    Event done = NewEvent();  // With the latest piece that went this way.
  };
  struct UploadDock : Dock {
    DeviceBuffer landing = Make<DeviceBuffer>(Check, cudaMalloc, kPieceBytes);
    Event landed = NewEvent();
  };

  cudaStream_t work_;

  Stream upward_ = NewStream();
  std::array<UploadDock, 8> upload_docks_;
  size_t uploaded_pieces_ = 0;

  std::mutex download_mutex_;
  Stream downward_ = NewStream();
  Event ready_ = NewEvent();
  std::array<Dock, 2> download_docks_;
};

}  // namespace graphmill::kernels::cuda
