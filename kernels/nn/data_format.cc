#include "kernels/nn/data_format.h"

#include "kernels/array/strided_copy.h"
#include "kernels/math/elementwise.h"

namespace graphmill::kernels {
namespace {

// The order of a shape's axes, as a shape, so that it can be rearranged as one.
Shape AxesOf(const Tensor& tensor) {
  Shape axes = tensor.shape();
  for (int axis = 0; axis < axes.rank(); ++axis) axes[axis] = axis;
  return axes;
}

Tensor Transposed(const Tensor& tensor, const Shape& order) {
  Layout layout(tensor.shape());
  layout.Permute(order.dims());
  return Extract(tensor, layout);
}

}  // namespace

Shape DataFormat::ToChannelsLast(Shape shape) const {
  if (!channels_first_) return shape;
  return shape.Removing(1).Appending({shape[1]});
}

Shape DataFormat::FromChannelsLast(Shape shape) const {
  if (!channels_first_) return shape;
  const int last = shape.rank() - 1;
  return shape.Removing(last).Inserting(1, shape[last]);
}

StatusOr<Shape> DataFormat::InputShape(const Shape& shape, int rank, std::string_view what) const {
  GM_ASSIGN_OR_RETURN(Shape ranked, WithRank(shape, rank, what));
  return ToChannelsLast(std::move(ranked));
}

Tensor DataFormat::TakeInput(KernelContext& c, int input) const {
  Tensor tensor = c.TakeInput(input);
  if (channels_first_) tensor = Transposed(tensor, ToChannelsLast(AxesOf(tensor)));
  const DType dtype = AccumulatorOf(tensor.dtype());
  return CastTo(dtype, std::move(tensor));
}

void DataFormat::SetOutput(KernelContext& c, int output, Tensor tensor) const {
  tensor = CastTo(c.op().outputs[output].dtype, std::move(tensor));
  c.set_output(output, channels_first_ ? Transposed(tensor, FromChannelsLast(AxesOf(tensor))) : std::move(tensor));
}

}  // namespace graphmill::kernels
