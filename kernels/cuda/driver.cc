#include "kernels/gpu/driver.h"

#include <chrono>
#include <cstdlib>
#include <optional>

#include "kernels/cuda/blas.h"
#include "kernels/cuda/dnn.h"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/transfers.h"

namespace graphmill::kernels::cuda {
namespace {

bool AllowsTf32() {
  const char* choice = std::getenv("GRAPHMILL_TF32");  // NOLINT(concurrency-mt-unsafe): nothing sets variables.
  return choice != nullptr && std::string_view(choice) == "1";
}

// CUDA's current device belongs to the thread, and calls come from any.
struct Card {
  explicit Card(int index) : index(index) { Select(); }
  void Select() const { Check(cudaSetDevice(index)); }

  int index;
};

// A moment that is known by the clocks of both the GPU and the host.
struct Anchor {
  explicit Anchor(cudaStream_t idle) {
    Check(cudaEventRecord(event.get(), idle));
    Check(cudaEventSynchronize(event.get()));
    time = std::chrono::system_clock::now();
  }

  Event event = NewEvent(cudaEventDefault);
  std::chrono::system_clock::time_point time;
};

class CudaMark final : public Driver::Mark {
 public:
  CudaMark(cudaStream_t stream, std::shared_ptr<const Anchor> anchor) : anchor_(std::move(anchor)) {
    Check(cudaEventRecord(event_.get(), stream));
  }

  int64_t Time() override {
    float milliseconds = 0;
    Check(cudaEventSynchronize(event_.get()));
    Check(cudaEventElapsedTime(&milliseconds, anchor_->event.get(), event_.get()));
    return std::chrono::nanoseconds(anchor_->time.time_since_epoch()).count() +
           static_cast<int64_t>(1e6 * milliseconds);
  }

 private:
  Event event_ = NewEvent(cudaEventDefault);
  std::shared_ptr<const Anchor> anchor_;
};

class CudaGraph final : public Driver::Recording {
 public:
  CudaGraph(const Card& card, cudaGraph_t graph, cudaStream_t stream)
      : card_(card), stream_(stream), graph_(Make<decltype(graph_)>(Check, cudaGraphInstantiateWithFlags, graph, 0)) {}

  void Replay() override {
    card_.Select();
    Check(cudaGraphLaunch(graph_.get(), stream_));
  }

 private:
  const Card& card_;
  cudaStream_t stream_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph_;
};

class CudaDriver final : public Driver {
 public:
  explicit CudaDriver(int index) : card_(index) {}

  std::byte* Allocate(size_t bytes) override {
    card_.Select();
    void* buffer = nullptr;
    const cudaError_t result = cudaMalloc(&buffer, bytes);
    if (result == cudaErrorMemoryAllocation) {
      cudaGetLastError();  // Or the next launch would seem to have failed.
      return nullptr;
    }
    Check(result);
    return static_cast<std::byte*>(buffer);
  }

  void Free(std::byte* buffer) override {
    Wait();
    Check(cudaFree(buffer));
  }

  void Upload(const std::byte* host, std::byte* to, size_t bytes) override {
    card_.Select();
    transfers_.Upload(host, to, bytes);
  }

  void Download(const std::byte* from, std::byte* host, size_t bytes) override {
    card_.Select();
    transfers_.Download(from, host, bytes);
  }

  void Run(std::string_view batch) override { StartAll(batch, work_.get()); }

  // Other threads may be waiting on the stream of work, which capturing would forbid.
  std::unique_ptr<Recording> Record(std::string_view batch) override {
    card_.Select();
    Check(cudaStreamBeginCapture(capturing_.get(), cudaStreamCaptureModeRelaxed));
    StartAll(batch, capturing_.get());
    cudaGraph_t captured = nullptr;
    Check(cudaStreamEndCapture(capturing_.get(), &captured));
    const Owned<cudaGraph_t, cudaGraphDestroy> graph(captured);
    return std::make_unique<CudaGraph>(card_, graph.get(), work_.get());
  }

  std::unique_ptr<Mark> AddMark() override {
    // The time between two events is a float, whose digits run out after a while.
    constexpr auto kAnchorLifetime = std::chrono::seconds(1);
    card_.Select();
    if (anchor_ == nullptr || std::chrono::system_clock::now() - anchor_->time > kAnchorLifetime) {
      anchor_ = std::make_shared<Anchor>(capturing_.get());
    }
    return std::make_unique<CudaMark>(work_.get(), anchor_);
  }

  void Wait() override {
    card_.Select();
    Check(cudaStreamSynchronize(work_.get()));
  }

 private:
  // Each library takes long to start and much memory, so it waits for its first use.
  void StartAll(std::string_view batch, cudaStream_t stream) {
    card_.Select();
    command::ForEach(batch, [&]<class T, class Command>(const Command& command, int64_t items) {
      if constexpr (std::same_as<Command, command::Product>) {
        (blas_ ? *blas_ : blas_.emplace(AllowsTf32())).Start(command, stream);
      } else if constexpr (std::same_as<Command, command::Convolve>) {
        if (!(dnn_ ? *dnn_ : dnn_.emplace(AllowsTf32())).Start(command, stream)) Start<T>(command, items, stream);
      } else if constexpr (std::same_as<Command, command::Rank>) {
        Sort(command, items, stream);
      } else {
        Start<T>(command, items, stream);
      }
    });
  }

  const Card card_;
  Stream work_ = NewStream();
  Stream capturing_ = NewStream();
  Transfers transfers_{work_.get()};
  std::optional<Blas> blas_;
  std::optional<Dnn> dnn_;
  std::shared_ptr<const Anchor> anchor_;
};

}  // namespace
}  // namespace graphmill::kernels::cuda

int GraphmillCountGpus() {
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (result == cudaErrorNoDevice) return 0;  // As when CUDA_VISIBLE_DEVICES is empty.
  graphmill::kernels::cuda::Check(result);
  return count;
}

graphmill::kernels::Driver* GraphmillOpenGpu(int index) { return new graphmill::kernels::cuda::CudaDriver(index); }
