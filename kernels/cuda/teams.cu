// The commands in which the threads of a block share a long line, by way of CUB. Its algorithms for a block add in the
// same order on every run, which its scans for a whole device do not.

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>

#include "kernels/cuda/launch.cuh"

namespace graphmill::kernels::cuda {
namespace {

template <class T, class Command>
__global__ void __launch_bounds__(kBlockThreads)
    ReduceInBlocks(const __grid_constant__ Command command, int64_t items) {
  using Total = decltype(command.template Part<T>(0, 0, 0));
  using Team = cub::BlockReduce<Total, kBlockThreads>;
  __shared__ typename Team::TempStorage storage;
  for (int64_t i = blockIdx.x; i < items; i += gridDim.x) {
    const Total part = command.template Part<T>(i, threadIdx.x, kBlockThreads);
    const Total total = Team(storage).Reduce(part, [&](Total a, Total b) { return command.Join(a, b); });
    if (threadIdx.x == 0) command.Finish(i, total);
    __syncthreads();
  }
}

__global__ void __launch_bounds__(kBlockThreads)
    ScanInBlocks(const __grid_constant__ command::Scan scan, int64_t lines) {
  using Team = cub::BlockScan<double, kBlockThreads>;
  __shared__ Team::TempStorage storage;
  for (int64_t line = blockIdx.x; line < lines; line += gridDim.x) {
    auto before = scan.reducer.identity<double>();
    for (int64_t first = 0; first < scan.lines.length; first += kBlockThreads) {
      const int64_t position = first + threadIdx.x;
      double running = scan.Term(line, position);
      double whole = 0;
      Team(storage).InclusiveScan(running, running, scan.reducer, whole);
      if (position < scan.lines.length) scan.y.Store(scan.Offset(line, position), scan.reducer(before, running));
      before = scan.reducer(before, whole);
      __syncthreads();
    }
  }
}

// Lays out what the sort reads. An item is one element, or the end of the last row.
struct PrepareSort {
  template <class T>
  __device__ void Item(int64_t i) const {
    if (i % rank.columns == 0) starts[i / rank.columns] = i;
    if (i == size) return;
    keys[i] = rank.Key(i);
    columns[i] = i % rank.columns;
  }

  command::Rank rank;
  int64_t size;
  uint64_t* keys;
  int64_t* columns;
  int64_t* starts;
};

}  // namespace

template <class T, class Command>
void Start(const Command& command, int64_t items, cudaStream_t stream) {
  if (!command.lines.WantTeams()) return StartEachItem<T>(command, items, stream);
  if constexpr (command::ForTeams<Command>) {
    Launch(&ReduceInBlocks<T, Command>, items, command, items, stream);
  } else {
    Launch(ScanInBlocks, items, command, items, stream);
  }
}

GM_INSTANTIATE_START(Reduce);
GM_INSTANTIATE_START(FindExtreme);
GM_INSTANTIATE_START(Scan);

// A radix sort is stable, so equal elements stay in order.
void Sort(const command::Rank& command, int64_t rows, cudaStream_t stream) {
  const int64_t size = rows * command.columns;
  auto* const keys = reinterpret_cast<uint64_t*>(command.scratch);
  uint64_t* const sorted_keys = keys + size;
  auto* const columns = reinterpret_cast<int64_t*>(sorted_keys + size);
  int64_t* const starts = columns + size;
  auto* const rest = reinterpret_cast<std::byte*>(starts + rows + 1);
  size_t rest_bytes = command::Rank::ScratchBytes(size, rows) - (rest - command.scratch);
  StartEachItem<float>(PrepareSort{command, size, keys, columns, starts}, size + 1, stream);
  Check(cub::DeviceSegmentedRadixSort::SortPairsDescending(rest, rest_bytes, keys, sorted_keys, columns, command.order,
                                                           size, rows, starts, starts + 1, 0, 64, stream));
}

}  // namespace graphmill::kernels::cuda
