#include "kernels/array/arguments.h"
#include "kernels/gpu/primitives.h"
#include "kernels/math/elementwise.h"
#include "kernels/nn/nn_ops.h"
#include "kernels/nn/window.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

// Pooling across runs of channels is described as pooling down images of one column and one channel.
struct Pooling {
  Window window;
  int64_t channels;
  Shape input, output;
};

// From an attribute or, in the V2 ops, from one of the last two inputs. Of unknown rank if it is not known yet.
StatusOr<Shape> ListArgument(const ShapeContext& c, std::string_view name, int from_end) {
  if (const auto* list = c.op().attrs.Find<std::vector<int64_t>>(name)) return WindowList(c.op(), *list, name);
  const std::optional<Ints> list = c.known_ints(c.num_inputs() - from_end);
  return list ? WindowList(c.op(), {list->data(), list->size()}, name) : Shape::UnknownRank();
}

StatusOr<Pooling> AcrossChannels(const Operation& op, const Shape& input, const Shape& size, const Shape& strides) {
  if (op.name != "MaxPool" && op.name != "MaxPoolV2") return Unimplemented(op.name, " cannot pool across channels");
  if (size != Shape{1, 1, 1, size[3]} || strides[3] != size[3] || op.attr<std::string>("padding") == "EXPLICIT") {
    return Unimplemented("To pool across channels, the window must be one unpadded pixel and as deep as its stride");
  }
  const bool known = input[3] != Shape::kUnknown;
  if (known && input[3] % size[3] != 0) {
    return Unimplemented("A window of ", size[3], " channels must evenly divide the input's ", input[3]);
  }
  if (strides[1] != 1 || strides[2] != 1) return Unimplemented("Pooling across channels cannot skip pixels");
  const Shape output = {input[0], input[1], input[2], known ? input[3] / size[3] : Shape::kUnknown};
  const Window runs{output.num_elements(), {size[3], size[3], 1, 1, 0, 0, 1}, {1, 1, 1, 1, 0, 0, 1}};
  return Pooling{runs, 1, input, output};
}

StatusOr<Pooling> Describe(const ShapeContext& c, const Shape& input_shape) {
  GM_ASSIGN_OR_RETURN(const Shape input, DataFormat(c.op()).InputShape(input_shape, 4, "The input"));
  GM_ASSIGN_OR_RETURN(const Shape size, ListArgument(c, "ksize", 2));
  GM_ASSIGN_OR_RETURN(const Shape strides, ListArgument(c, "strides", 1));
  if (!size.has_rank() || !strides.has_rank())
    return Pooling{{}, 0, input, Shape::UnknownDims(3).Inserting(0, input[0])};
  if (size[3] != 1) return AcrossChannels(c.op(), input, size, strides);
  if (strides[3] != 1)
    return InvalidArgument("A window of one channel cannot have a stride of ", strides[3], " channels");
  GM_ASSIGN_OR_RETURN(const Window window, Window::Place(c.op(), input, {size[1], size[2]}, strides));
  for (const WindowAxis& axis : {window.rows, window.columns}) {
    if (const int64_t padding = std::max(axis.before, axis.after); padding >= axis.size) {
      return InvalidArgument("A padding of ", padding, " needs to be smaller than the window size ", axis.size);
    }
  }
  Pooling pooling{window, input[3], input, window.OutputShape(input[3])};
  GM_RETURN_IF_ERROR(pooling.output.Check());
  return pooling;
}

StatusOr<Pooling> DescribeForward(const ShapeContext& c) { return Describe(c, c.shape(0)); }

StatusOr<Pooling> DescribeGradient(const ShapeContext& c) {
  const bool average = c.op().name == "AvgPoolGrad";
  GM_ASSIGN_OR_RETURN(const Shape input, average ? ShapeArgument(c, 0, "orig_input_shape") : c.shape(0));
  GM_ASSIGN_OR_RETURN(Pooling pooling, Describe(c, input));
  for (int i = 1; i <= (average ? 1 : 2); ++i) {
    const std::string& name = c.op().def->signature.inputs[i].name;
    GM_ASSIGN_OR_RETURN(const Shape shape, DataFormat(c.op()).InputShape(c.shape(i), 4, name));
    GM_RETURN_IF_ERROR(CheckOutputShape(shape, pooling.output, name));
  }
  return pooling;
}

// Integers are compared in the widest type of their kind, so that they need only two sets of loops.
Tensor Widened(Tensor x) {
  const bool narrow = IntegerTypes::kSet.contains(x.dtype()) && x.dtype() != DType::kUInt64;
  return narrow ? CastTo(DType::kInt64, std::move(x)) : x;
}

Tensor MaxPool(const Pooling& pooling, const DataFormat& format, KernelContext& c) {
  const Tensor x = Widened(format.TakeInput(c, 0)).Reshaped(pooling.window.InputShape(pooling.channels));
  if (x.device() != nullptr) return on_gpu::MaxPool(pooling.window, x).Reshaped(pooling.output);
  return Fold(NnLoops().maximum, pooling.window.Forward(pooling.channels), x).Reshaped(pooling.output);
}

Tensor MaxPoolGradient(const Pooling& pooling, const DataFormat& format, KernelContext& c) {
  const Tensor x = Widened(format.TakeInput(c, 0));
  const Tensor dy = Widened(format.TakeInput(c, 2));
  if (dy.device() != nullptr) return on_gpu::MaxPoolGradient(pooling.window, x, dy);
  const Sweep sweep = pooling.window.Forward(pooling.channels);
  const int64_t lines = dy.dim(1);
  const int64_t image_bytes = x.bytes() / x.dim(0);
  Tensor dx(x.dtype(), x.shape());
  // Windows overlap, so one thread takes all those of an image.
  ParallelFor(x.dim(0), 3 * NanosPerLine(sweep, x.dtype()) * static_cast<double>(lines),
              [&](int64_t begin, int64_t end) {
                for (int64_t image = begin; image < end; ++image) {
                  std::fill_n(dx.raw() + image * image_bytes, image_bytes, std::byte{0});
                  NnLoops().maximum_gradient[x.dtype()](sweep, {image * lines, (image + 1) * lines}, x.raw(), dy.raw(),
                                                        dx.raw());
                }
              });
  return dx;
}

// Divides each pixel of an output by the number of pixels in its window, where padding does not count.
Tensor DividedByCounts(const Sweep& forward, Tensor y) {
  const DType dtype = y.dtype();
  Tensor counts(DType::kInt64, {y.dim(1), y.dim(2), 1});
  auto* count = counts.data<int64_t>();
  for (const Taps::Run& row : forward.rows.runs) {
    for (const Taps::Run& column : forward.columns.runs) *count++ = row.count * column.count;
  }
  const int64_t first = counts.item<int64_t>();
  if (std::ranges::count(counts.elements<int64_t>(), first) == counts.size()) counts = Tensor::Scalar(first);
  Tensor quotient = y.unique() ? y : Tensor(dtype, y.shape(), y.device());
  Combine<formula::Div>(y, CastTo(dtype, std::move(counts)), quotient);
  return quotient;
}

Tensor AvgPool(const Pooling& pooling, const DataFormat& format, KernelContext& c) {
  const Tensor x = format.TakeInput(c, 0);
  if (x.device() != nullptr) return on_gpu::MeanPool(pooling.window, x);
  return Fold(NnLoops().mean, pooling.window.Forward(pooling.channels), x);
}

Tensor AvgPoolGradient(const Pooling& pooling, const DataFormat& format, KernelContext& c) {
  const Tensor shares = DividedByCounts(pooling.window.Forward(pooling.channels), format.TakeInput(c, 1));
  if (shares.device() != nullptr) return on_gpu::SumPoolGradient(pooling.window, shares);
  return Fold(NnLoops().sum, pooling.window.Backward(pooling.channels), shares);
}

// Gives the result, channels last, when neither the input nor the output is empty.
using Compute = Tensor (*)(const Pooling&, const DataFormat&, KernelContext&);

void AddPooling(OpRegistry& ops, const std::string& signature, Compute compute) {
  const bool gradient = compute == MaxPoolGradient || compute == AvgPoolGradient;
  const auto describe = gradient ? DescribeGradient : DescribeForward;
  const auto result_shape = [gradient](const ShapeContext& c, const Pooling& pooling) {
    return DataFormat(c.op()).FromChannelsLast(gradient ? pooling.input : pooling.output);
  };
  ops.Add(signature)
      .OnGpu()
      .StaticShape([=](const ShapeContext& c) -> StatusOr<Shape> {
        GM_ASSIGN_OR_RETURN(const Pooling pooling, describe(c));
        return result_shape(c, pooling);
      })
      .Kernel([=](KernelContext& c) {
        GM_ASSIGN_OR_RETURN(const Pooling pooling, describe(c));
        if (pooling.input.num_elements() == 0 || pooling.output.num_elements() == 0) {
          c.set_output(0, Tensor::Zeros(c.op().outputs[0].dtype, result_shape(c, pooling)));
        } else {
          const DataFormat format(c.op());
          format.SetOutput(c, 0, compute(pooling, format, c));
        }
        return OkStatus();
      });
}

}  // namespace

void AddPoolingOps(OpRegistry& ops) {
  const auto signature = [](std::string_view name, std::string_view attrs, std::string_view inputs) {
    return Cat(name, "<", attrs, ", data_format: 'NHWC'|'NCHW' = 'NHWC'>(", inputs, ") -> (output: T)");
  };
  const std::string window = "ksize: list(int) >= 4, strides: list(int) >= 4, padding: 'SAME'|'VALID'";
  const std::string average = Cat("T: floating, ", window);
  const std::string maximum = Cat("T: real = float, ", window, "|'EXPLICIT', explicit_paddings: list(int) = []");
  const std::string maximum_v2 = "T: real = float, padding: 'SAME'|'VALID'";
  AddPooling(ops, signature("AvgPool", average, "value: T"), AvgPool);
  AddPooling(ops, signature("AvgPoolGrad", average, "orig_input_shape: int32, grad: T"), AvgPoolGradient);
  AddPooling(ops, signature("MaxPool", maximum, "input: T"), MaxPool);
  AddPooling(ops, signature("MaxPoolV2", maximum_v2, "input: T, ksize: int32, strides: int32"), MaxPool);
  AddPooling(ops, signature("MaxPoolGrad", maximum, "orig_input: T, orig_output: T, grad: T"), MaxPoolGradient);
  AddPooling(
      ops,
      signature("MaxPoolGradV2", maximum_v2, "orig_input: T, orig_output: T, grad: T, ksize: int32, strides: int32"),
      MaxPoolGradient);
}

}  // namespace graphmill::kernels
