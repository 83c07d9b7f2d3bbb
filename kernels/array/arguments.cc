#include "kernels/array/arguments.h"

#include "kernels/array/layout.h"

namespace graphmill::kernels {
namespace {

// Works out the size that `shape` leaves open at axis `open`. Where `shape` has a zero, zeros count on neither side.
Status InferOpenSize(const Shape& input, int open, Shape& shape) {
  const bool is_empty = std::ranges::count(shape.dims(), 0) > 0;
  int64_t given = 1;
  int64_t total = 1;
  for (const int64_t size : shape.dims()) given *= std::max<int64_t>(size, 1);
  for (const int64_t size : input.dims()) total *= is_empty ? std::max<int64_t>(size, 1) : size;
  if (!is_empty && total % given != 0) {
    return InvalidArgument("Input to reshape is a tensor with ", total,
                           " values, but the requested shape requires a multiple of ", given);
  }
  shape[open] = total / given;
  return OkStatus();
}

}  // namespace

Status CheckRankAtLeast(const ShapeContext& c, int input, int rank, std::string_view what) {
  const Shape& shape = c.shape(input);
  if (!shape.has_rank() || shape.rank() >= rank) return OkStatus();
  return InvalidArgument(what, " must be at least rank ", rank, ", but has shape ", shape);
}

StatusOr<int64_t> SizeArgument(const ShapeContext& c, int input, std::string_view what) {
  GM_RETURN_IF_ERROR(WithRank(c.shape(input), 0, what).status());
  if (c.value(input) == nullptr) return Shape::kUnknown;
  const int64_t size = ToInts(*c.value(input))[0];
  if (size < 0) return InvalidArgument(what, " must be non-negative, but is ", size);
  return size;
}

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

StatusOr<Shape> ResolveReshape(const Shape& input, const Tensor& sizes) {
  if (sizes.rank() > 1 || sizes.size() > Shape::kMaxRank) {
    return InvalidArgument("sizes input must be 1-D, of at most ", Shape::kMaxRank, " sizes, not ", sizes.shape());
  }
  Shape shape(ToInts(sizes));
  GM_RETURN_IF_ERROR(shape.Check());
  int open = -1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != Shape::kUnknown) continue;
    if (open >= 0) return InvalidArgument("Only one input size may be -1, not both ", open, " and ", axis);
    open = axis;
  }
  const int64_t count = input.num_elements();
  if (count == Shape::kUnknown) return shape;
  if (open >= 0) GM_RETURN_IF_ERROR(InferOpenSize(input, open, shape));
  if (const int64_t wanted = Extent(shape, 0, shape.rank()); wanted != count) {
    return InvalidArgument("Input to reshape is a tensor with ", count, " values, but the requested shape has ",
                           wanted);
  }
  return shape;
}

Status SetInts(KernelContext& c, int output, const Shape& shape, std::span<const int64_t> values) {
  GM_ASSIGN_OR_RETURN(Tensor tensor, FromInts(c.op().outputs[output].dtype, shape, values));
  c.set_output(output, std::move(tensor));
  return OkStatus();
}

}  // namespace graphmill::kernels
