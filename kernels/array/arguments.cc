#include "kernels/array/arguments.h"

namespace graphmill::kernels {

StatusOr<int64_t> OnlyInt(const Tensor& tensor, std::string_view what) {
  if (tensor.size() != 1) return WithRank(tensor.shape(), 0, what).status();
  return tensor.dtype() == DType::kInt32 ? tensor.item<int32_t>() : ToInts(tensor)[0];
}

Shape ShapeOfLength(const Shape& sizes) {
  const bool known = sizes.rank() == 1 && sizes[0] != Shape::kUnknown && sizes[0] <= Shape::kMaxRank;
  return known ? Shape::UnknownDims(sizes[0]) : Shape::UnknownRank();
}

StatusOr<Shape> ShapeArgument(const ShapeContext& c, int input, std::string_view what) {
  GM_RETURN_IF_ERROR(CheckVector(c, input, what));
  if (c.value(input) == nullptr) return ShapeOfLength(c.shape(input));
  return ToShape(*c.value(input));
}

StatusOr<Shape> ToShape(const Tensor& sizes) {
  if (sizes.size() > Shape::kMaxRank) {
    return InvalidArgument("A shape has ", sizes.size(), " dimensions, but the limit is ", Shape::kMaxRank);
  }
  Shape shape(ToInts(sizes));
  for (const int64_t size : shape.dims()) {
    if (size < 0) return InvalidArgument("Dimension ", size, " must be >= 0");
  }
  GM_RETURN_IF_ERROR(shape.Check());
  return shape;
}

Status SetInts(KernelContext& c, int output, const Shape& shape, std::span<const int64_t> values) {
  GM_ASSIGN_OR_RETURN(Tensor tensor, FromInts(c.op().outputs[output].dtype, shape, values));
  c.set_output(output, std::move(tensor));
  return OkStatus();
}

}  // namespace graphmill::kernels
