#include "common/parallel.h"
#include "kernels/math/elementwise.h"
#include "kernels/math/families.h"
#include "kernels/math/matrix_product.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

struct Form {
  static Form Of(const Operation& op) {
    if (op.name == "MatMul") return {false, op.attr<bool>("transpose_a"), op.attr<bool>("transpose_b")};
    return {true, op.attr<bool>("adj_x"), op.attr<bool>("adj_y")};
  }

  bool batched;  // The batched ops also conjugate what they transpose.
  bool transpose_a;
  bool transpose_b;
};

int64_t Rows(const Shape& shape, bool transposed) {
  return shape.has_rank() ? shape[shape.rank() - (transposed ? 1 : 2)] : Shape::kUnknown;
}
int64_t Columns(const Shape& shape, bool transposed) { return Rows(shape, !transposed); }
Shape Batch(const Shape& shape) { return shape.Slice(0, shape.rank() - 2); }

StatusOr<Shape> ProductShape(const Form& form, const ShapeContext& c) {
  for (int i = 0; i < 2; ++i) {
    const int rank = c.shape(i).rank();
    if (c.shape(i).has_rank() && (form.batched ? rank < 2 : rank != 2)) {
      return InvalidArgument("In[", i, "] ", form.batched ? "ndims must be >= 2" : "is not a matrix", ": its shape is ",
                             c.shape(i));
    }
  }
  const Shape& a = c.shape(0);
  const Shape& b = c.shape(1);
  const int64_t a_depth = Columns(a, form.transpose_a);
  const int64_t b_depth = Rows(b, form.transpose_b);
  if (a_depth != b_depth && a_depth != Shape::kUnknown && b_depth != Shape::kUnknown) {
    return InvalidArgument("Matrix size-incompatible: In[0]: ", a, ", In[1]: ", b);
  }
  Shape matrix = {Rows(a, form.transpose_a), Columns(b, form.transpose_b)};
  if (!form.batched) return matrix;
  const StatusOr<Shape> batch = Broadcast(Batch(a), Batch(b));
  if (!batch.ok()) return InvalidArgument("In[0] and In[1] must have compatible batch dimensions: ", a, " vs. ", b);
  return batch->Appending(matrix);
}

Tensor AsFactor(DType dtype, bool conjugate, Tensor input) {
  Tensor factor = CastTo(dtype, std::move(input));
  if (!conjugate || !ComplexTypes::kSet.contains(dtype)) return factor;
  return Map<formula::Conj>(std::move(factor)).Compute();
}

KernelFunction MakeMatMul(const KernelSetup& setup) {
  return [form = Form::Of(setup.op), dtype = setup.op.outputs[0].dtype](KernelContext& c) {
    GM_ASSIGN_OR_RETURN(const Shape shape, ProductShape(form, c));
    GM_RETURN_IF_ERROR(shape.Check());
    if (c.input(0).size() == 0 || c.input(1).size() == 0) {
      c.set_output(0, Tensor::Zeros(dtype, shape, c.device()));
      return OkStatus();
    }
    // A GPU takes half precision as it is, and adds up in float by itself.
    Device* const device = FloatingTypes::kSet.contains(dtype) ? c.device() : nullptr;
    Tensor product(device != nullptr ? dtype : AccumulatorOf(dtype), shape, device);
    const Tensor a = AsFactor(product.dtype(), form.batched && form.transpose_a, c.TakeInput(0).On(device));
    const Tensor b = AsFactor(product.dtype(), form.batched && form.transpose_b, c.TakeInput(1).On(device));
    MultiplyBatches(a, form.transpose_a, b, form.transpose_b, product);
    // Without oneDNN, TensorFlow truncates a product to bfloat16, though it rounds one to half.
    c.set_output(0, (dtype == DType::kBFloat16 ? TruncateTo : CastTo)(dtype, std::move(product)));
    return OkStatus();
  };
}

StatusOr<Shape> CrossShape(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(Shape shape, Merge(c.shape(0), c.shape(1)));
  if (!shape.has_rank()) return shape;
  if (shape.rank() == 0) return InvalidArgument("Input must be at least 1D, not a scalar");
  if (!shape.From(shape.rank() - 1).CompatibleWith({3})) {
    return absl::FailedPreconditionError(Cat("Cross-products are only defined for 3-element vectors, not ", shape));
  }
  shape[shape.rank() - 1] = 3;
  return shape;
}

template <class T>
void CrossProducts(const Tensor& left, const Tensor& right, Tensor& product) {
  const T* a = left.data<T>();
  const T* b = right.data<T>();
  T* y = product.data<T>();
  // Half precision is computed in float, and integers wrap round.
  const auto wide = [](T x) { return formula::Wrapping(static_cast<formula::Computed<T>>(x)); };
  ParallelFor(product.size() / 3, /*nanos_each=*/2, [=](int64_t begin, int64_t end) {
    for (int64_t i = 3 * begin; i < 3 * end; i += 3) {
      const auto minor = [&](int j, int k) {
        return wide(a[i + j]) * wide(b[i + k]) - wide(a[i + k]) * wide(b[i + j]);
      };
      y[i] = static_cast<T>(minor(1, 2));
      y[i + 1] = static_cast<T>(minor(2, 0));
      y[i + 2] = static_cast<T>(minor(0, 1));
    }
  });
}

}  // namespace

void AddMatMulOps(OpRegistry& ops) {
  // The grad_ attributes only record that a product is part of a gradient. They have no bearing on its value.
  for (const char* signature : {
           "MatMul<transpose_a: bool = false, transpose_b: bool = false, T: numeric, grad_a: bool = false, "
           "grad_b: bool = false>(a: T, b: T) -> (product: T)",
           "BatchMatMulV2<T: numeric, adj_x: bool = false, adj_y: bool = false, grad_x: bool = false, "
           "grad_y: bool = false>(x: T, y: T) -> (output: T)",
           "BatchMatMulV3<Ta: numeric, Tb: numeric, Tout: numeric, adj_x: bool = false, adj_y: bool = false, "
           "grad_x: bool = false, grad_y: bool = false>(x: Ta, y: Tb) -> (output: Tout)",
       }) {
    ops.Add(signature)
        .StaticShape([](const ShapeContext& c) { return ProductShape(Form::Of(c.op()), c); })
        .PreparedKernel(MakeMatMul)
        .Costly()
        .OnGpu();
  }
  ops.Add("Cross<T: real>(a: T, b: T) -> (product: T)").Shape(CrossShape).Kernel([](KernelContext& c) {
    RealTypes::Visit(c.input(0).dtype(), [&]<class T>() { CrossProducts<T>(c.input(0), c.input(1), c.output(0)); });
    return OkStatus();
  });
}

}  // namespace graphmill::kernels
