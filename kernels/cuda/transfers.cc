#include "kernels/cuda/transfers.h"

#include <algorithm>
#include <cstring>

namespace graphmill::kernels::cuda {

void Transfers::Upload(const std::byte* host, std::byte* to, size_t bytes) {
  // Overlapping a shorter copy would cost more calls than it saves time.
  constexpr size_t kLeastOverlappedBytes = 128 << 10;
  for (size_t done = 0; done < bytes; done += kPieceBytes) {
    const size_t piece = std::min(kPieceBytes, bytes - done);
    UploadDock& dock = upload_docks_[uploaded_pieces_++ % upload_docks_.size()];
    Check(cudaEventSynchronize(dock.done.get()));
    std::memcpy(dock.pinned.get(), host + done, piece);
    if (piece < kLeastOverlappedBytes) {
      Check(cudaMemcpyAsync(to + done, dock.pinned.get(), piece, cudaMemcpyHostToDevice, work_));
    } else {
      Check(cudaMemcpyAsync(dock.landing.get(), dock.pinned.get(), piece, cudaMemcpyHostToDevice, upward_.get()));
      Check(cudaEventRecord(dock.landed.get(), upward_.get()));
      Check(cudaStreamWaitEvent(work_, dock.landed.get()));
      Check(cudaMemcpyAsync(to + done, dock.landing.get(), piece, cudaMemcpyDeviceToDevice, work_));
    }
    Check(cudaEventRecord(dock.done.get(), work_));
  }
}

void Transfers::Download(const std::byte* from, std::byte* host, size_t bytes) {
  const std::lock_guard lock(download_mutex_);
  Check(cudaEventRecord(ready_.get(), work_));
  Check(cudaStreamWaitEvent(downward_.get(), ready_.get()));
  const auto dock_at = [&](size_t offset) -> Dock& {
    return download_docks_[offset / kPieceBytes % download_docks_.size()];
  };
  const auto start = [&](size_t offset) {
    if (offset >= bytes) return;
    Check(cudaMemcpyAsync(dock_at(offset).pinned.get(), from + offset, std::min(kPieceBytes, bytes - offset),
                          cudaMemcpyDeviceToHost, downward_.get()));
    Check(cudaEventRecord(dock_at(offset).done.get(), downward_.get()));
  };
  start(0);
  for (size_t done = 0; done < bytes; done += kPieceBytes) {
    start(done + kPieceBytes);
    Check(cudaEventSynchronize(dock_at(done).done.get()));
    std::memcpy(host + done, dock_at(done).pinned.get(), std::min(kPieceBytes, bytes - done));
  }
}

}  // namespace graphmill::kernels::cuda
