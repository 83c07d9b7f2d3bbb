#include "kernels/cuda/dnn.h"

#include <algorithm>
#include <array>
#include <limits>
#include <span>

namespace graphmill::kernels::cuda {
namespace {

using command::Convolve;

constexpr size_t kMostPlans = 4096;

void CheckDnn(cudnnStatus_t result) {
  if (result != CUDNN_STATUS_SUCCESS) throw DeviceFailure(std::string("cuDNN: ") + cudnnGetErrorString(result));
}

// cuDNN counts in int, and works the output's size out from the same padding on both sides.
bool Fits(const Convolve& c) {
  const auto& [batch, rows, columns] = c.slide;
  for (const command::Slide::Axis& a : {rows, columns}) {
    if ((a.input + 2 * a.before - (a.size - 1) * a.dilation - 1) / a.stride + 1 != a.output) return false;
  }
  return std::max({batch * rows.input * columns.input * c.in_channels,
                   batch * rows.output * columns.output * c.out_channels,
                   c.out_channels * rows.size * columns.size * c.in_channels}) <= std::numeric_limits<int>::max();
}

std::string KeyOf(Convolve convolve) {
  convolve.x.data = convolve.filter.data = convolve.y.data = convolve.scratch = nullptr;
  return {reinterpret_cast<const char*>(&convolve), sizeof convolve};
}

}  // namespace

class Dnn::Plan {
 public:
  Plan(const Convolve& c, bool allow_tf32) {
    const cudnnDataType_t type = c.x.dtype() == DType::kDouble ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
    const auto& [batch, rows, columns] = c.slide;
    CheckDnn(
        cudnnSetTensor4dDescriptor(x_.get(), CUDNN_TENSOR_NHWC, type, batch, c.in_channels, rows.input, columns.input));
    CheckDnn(cudnnSetTensor4dDescriptor(y_.get(), CUDNN_TENSOR_NHWC, type, batch, c.out_channels, rows.output,
                                        columns.output));
    CheckDnn(cudnnSetFilter4dDescriptor(filter_.get(), type, CUDNN_TENSOR_NHWC, c.out_channels,
                                        c.in_channels / c.groups, rows.size, columns.size));
    CheckDnn(cudnnSetConvolution2dDescriptor(window_.get(), rows.before, columns.before, rows.stride, columns.stride,
                                             rows.dilation, columns.dilation, CUDNN_CROSS_CORRELATION, type));
    CheckDnn(cudnnSetConvolutionGroupCount(window_.get(), c.groups));
    CheckDnn(cudnnSetConvolutionMathType(window_.get(), allow_tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH));
  }

  bool Start(cudnnHandle_t handle, const Convolve& c) {
    return c.x.dtype() == DType::kDouble ? StartIn<double>(handle, c) : StartIn<float>(handle, c);
  }

 private:
  static constexpr int kUnchosen = -1;
  static constexpr int kNoAlgorithm = -2;

  template <class T>
  bool StartIn(cudnnHandle_t handle, const Convolve& c) {
    const T one = 1;
    const T zero = 0;
    // The three directions differ only in which tensors they read, and in their names.
    const auto start = [&]<class Ranking>(Ranking /*type*/, auto rank, auto run, auto* first, void* first_data,
                                          auto* second, void* second_data, auto* result, void* result_data) {
      const auto run_by = [&](int algorithm) {
        return run(handle, &one, first, first_data, second, second_data, window_.get(),
                   static_cast<decltype(Ranking::algo)>(algorithm), c.scratch, c.scratch_bytes, &zero, result,
                   result_data);
      };
      if (algorithm_ >= 0) CheckDnn(run_by(algorithm_));
      if (algorithm_ != kUnchosen) return algorithm_ >= 0;
      algorithm_ = kNoAlgorithm;
      std::array<Ranking, 16> ranking{};
      int count = 0;
      if (rank(handle, first, second, window_.get(), result, ranking.size(), &count, ranking.data()) !=
          CUDNN_STATUS_SUCCESS)
        return false;
      for (const Ranking& each : std::span(ranking).first(count)) {
        if (each.status != CUDNN_STATUS_SUCCESS || each.determinism != CUDNN_DETERMINISTIC ||
            each.memory > c.scratch_bytes)
          continue;
        if (run_by(each.algo) != CUDNN_STATUS_SUCCESS) continue;
        algorithm_ = each.algo;
        return true;
      }
      return false;
    };
    if (c.wanted == Convolve::kOutput) {
      return start(cudnnConvolutionFwdAlgoPerf_t(), cudnnGetConvolutionForwardAlgorithm_v7, cudnnConvolutionForward,
                   x_.get(), c.x.data, filter_.get(), c.filter.data, y_.get(), c.y.data);
    }
    if (c.wanted == Convolve::kInputGradient) {
      return start(cudnnConvolutionBwdDataAlgoPerf_t(), cudnnGetConvolutionBackwardDataAlgorithm_v7,
                   cudnnConvolutionBackwardData, filter_.get(), c.filter.data, y_.get(), c.y.data, x_.get(), c.x.data);
    }
    return start(cudnnConvolutionBwdFilterAlgoPerf_t(), cudnnGetConvolutionBackwardFilterAlgorithm_v7,
                 cudnnConvolutionBackwardFilter, x_.get(), c.x.data, y_.get(), c.y.data, filter_.get(), c.filter.data);
  }

  using Images = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;
  using Filter = Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor>;
  using Window = Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor>;

  Images x_ = Make<Images>(CheckDnn, cudnnCreateTensorDescriptor);
  Images y_ = Make<Images>(CheckDnn, cudnnCreateTensorDescriptor);
  Filter filter_ = Make<Filter>(CheckDnn, cudnnCreateFilterDescriptor);
  Window window_ = Make<Window>(CheckDnn, cudnnCreateConvolutionDescriptor);
  int algorithm_ = kUnchosen;
};

Dnn::Dnn(bool allow_tf32) : allow_tf32_(allow_tf32), handle_(Make<decltype(handle_)>(CheckDnn, cudnnCreate)) {}
Dnn::~Dnn() = default;

bool Dnn::Start(const Convolve& convolve, cudaStream_t stream) {
  if (!Fits(convolve)) return false;
  if (plans_.size() == kMostPlans) plans_.clear();
  std::unique_ptr<Plan>& plan = plans_[KeyOf(convolve)];
  if (plan == nullptr) plan = std::make_unique<Plan>(convolve, allow_tf32_);
  CheckDnn(cudnnSetStream(handle_.get(), stream));
  return plan->Start(handle_.get(), convolve);
}

}  // namespace graphmill::kernels::cuda
