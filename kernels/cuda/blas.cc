#include "kernels/cuda/blas.h"

namespace graphmill::kernels::cuda {
namespace {

// What NVIDIA advises for Hopper.
constexpr size_t kWorkspaceBytes = 32 << 20;

void CheckBlas(cublasStatus_t result) {
  if (result != CUBLAS_STATUS_SUCCESS) throw DeviceFailure(std::string("cuBLAS: ") + cublasGetStatusString(result));
}

cudaDataType TypeOf(DType dtype) {
  return dtype == DType::kHalf       ? CUDA_R_16F
         : dtype == DType::kBFloat16 ? CUDA_R_16BF
         : dtype == DType::kFloat    ? CUDA_R_32F
                                     : CUDA_R_64F;
}

cublasOperation_t OperationOf(const command::Product::Factor& factor) {
  return factor.transposed != 0 ? CUBLAS_OP_T : CUBLAS_OP_N;
}

}  // namespace

Blas::Blas(bool allow_tf32)
    : allow_tf32_(allow_tf32),
      handle_(Make<decltype(handle_)>(CheckBlas, cublasCreate_v2)),
      workspace_(Make<DeviceBuffer>(Check, cudaMalloc, kWorkspaceBytes)) {
  // Or partial sums of half precision would be kept in it.
  CheckBlas(cublasSetMathMode(handle_.get(), CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
}

// cuBLAS takes matrices by columns, and so sees the transpose of each. It is asked for that of c, which is b's times
// a's.
void Blas::Start(const command::Product& p, cudaStream_t stream) {
  CheckBlas(cublasSetStream(handle_.get(), stream));
  CheckBlas(cublasSetWorkspace(handle_.get(), workspace_.get(), kWorkspaceBytes));  // Setting the stream forgets it.
  const cudaDataType type = TypeOf(p.c.dtype());
  const auto multiply = [&]<class T>(T one, cublasComputeType_t precision) {
    const T zero = 0;
    CheckBlas(cublasGemmStridedBatchedEx_64(handle_.get(), OperationOf(p.b), OperationOf(p.a), p.columns, p.rows,
                                            p.depth, &one, p.b.array.data, type, p.b.stride, p.b.batch_stride,
                                            p.a.array.data, type, p.a.stride, p.a.batch_stride, &zero, p.c.data, type,
                                            p.columns, p.rows * p.columns, p.batches, precision, CUBLAS_GEMM_DEFAULT));
  };
  if (type == CUDA_R_64F) return multiply(1.0, CUBLAS_COMPUTE_64F);
  multiply(1.0F, allow_tf32_ && type == CUDA_R_32F ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F);
}

}  // namespace graphmill::kernels::cuda
