#include "kernels/array/arguments.h"
#include "kernels/math/elementwise.h"
#include "kernels/nn/convolution.h"
#include "kernels/nn/nn_ops.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

constexpr int64_t kUnknown = Shape::kUnknown;

// Each op takes two of the input, the filter and the gradient of the output, and gives the third.
enum class Wanted { kOutput, kInputGradient, kFilterGradient };

struct Problem {
  Convolution convolution;
  Shape result;  // With the channels last, unless it is a filter.
};

// `input_sizes` may give only rows and columns, since the rest follows from the other inputs.
StatusOr<Shape> InputSizes(const ShapeContext& c, const Shape& filter, const Shape& dy) {
  GM_ASSIGN_OR_RETURN(const Shape sizes, ShapeArgument(c, 0, "input_sizes"));
  if (sizes.rank() == 2) return Shape{dy[0], sizes[0], sizes[1], filter[2]};
  return DataFormat(c.op()).InputShape(sizes, 4, "The input that input_sizes describes");
}

Status SettleChannels(bool depthwise, const Shape& filter, Convolution& convolution) {
  const int64_t channels = convolution.in_channels;
  if (std::ranges::count(filter.dims(), 0) > 0)
    return InvalidArgument("filter must not be empty, but has shape ", filter);
  if (depthwise) {
    if (!Shape{channels}.CompatibleWith({filter[2]})) {
      return InvalidArgument("input and filter must have the same depth: ", channels, " vs ", filter[2]);
    }
    convolution.groups = filter[2];
    convolution.out_channels = filter[2] == kUnknown || filter[3] == kUnknown ? kUnknown : filter[2] * filter[3];
    return OkStatus();
  }
  convolution.out_channels = filter[3];
  if (channels == kUnknown || filter[2] == kUnknown) return OkStatus();
  if (channels == 0 || channels % filter[2] != 0) {
    return InvalidArgument("input depth must be evenly divisible by filter depth: ", channels, " vs ", filter[2]);
  }
  convolution.groups = channels / filter[2];
  if (filter[3] == kUnknown || filter[3] % convolution.groups == 0) return OkStatus();
  return InvalidArgument("output depth must be evenly divisible by number of groups: ", filter[3], " vs ",
                         convolution.groups);
}

StatusOr<Problem> Describe(Wanted wanted, const ShapeContext& c) {
  const DataFormat format(c.op());
  GM_ASSIGN_OR_RETURN(Shape filter,
                      wanted == Wanted::kFilterGradient ? ShapeArgument(c, 1, "filter_sizes") : c.shape(1));
  GM_ASSIGN_OR_RETURN(filter, WithRank(filter, 4, "filter"));
  GM_ASSIGN_OR_RETURN(const Shape dy, wanted == Wanted::kOutput ? Shape::UnknownDims(4)
                                                                : format.InputShape(c.shape(2), 4, "out_backprop"));
  GM_ASSIGN_OR_RETURN(const Shape input, wanted == Wanted::kInputGradient ? InputSizes(c, filter, dy)
                                                                          : format.InputShape(c.shape(0), 4, "input"));
  GM_ASSIGN_OR_RETURN(const Shape strides, WindowList(c.op(), c.attr<std::vector<int64_t>>("strides"), "strides"));
  GM_ASSIGN_OR_RETURN(const Window window, Window::Place(c.op(), input, filter, strides));

  Convolution convolution{window, input[3], kUnknown, kUnknown};
  GM_RETURN_IF_ERROR(SettleChannels(c.op().name.starts_with("Depthwise"), filter, convolution));
  const Shape output = window.OutputShape(convolution.out_channels);
  GM_RETURN_IF_ERROR(CheckOutputShape(dy, output, "out_backprop"));
  Problem problem{convolution, wanted == Wanted::kOutput ? output : wanted == Wanted::kInputGradient ? input : filter};
  GM_RETURN_IF_ERROR(problem.result.Check());
  return problem;
}

Shape ResultShape(Wanted wanted, const ShapeContext& c, const Problem& problem) {
  return wanted == Wanted::kFilterGradient ? problem.result : DataFormat(c.op()).FromChannelsLast(problem.result);
}

Status Convolve(Wanted wanted, KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Problem problem, Describe(wanted, c));
  const DType dtype = c.op().outputs[0].dtype;
  if (problem.result.num_elements() == 0 || c.input(0).size() == 0 || c.input(c.num_inputs() - 1).size() == 0) {
    c.set_output(0, Tensor::Zeros(dtype, ResultShape(wanted, c, problem)));
    return OkStatus();
  }
  const DataFormat format(c.op());
  const Convolution& convolution = problem.convolution;
  if (wanted == Wanted::kFilterGradient) {
    Tensor gradient = convolution.FilterGradient(format.TakeInput(c, 0), format.TakeInput(c, 2));
    c.set_output(0, CastTo(dtype, std::move(gradient).Reshaped(problem.result)));
    return OkStatus();
  }
  const Tensor filter = CastTo(AccumulatorOf(dtype), c.input(1));
  format.SetOutput(c, 0,
                   wanted == Wanted::kOutput ? convolution.Forward(format.TakeInput(c, 0), filter)
                                             : convolution.InputGradient(filter, format.TakeInput(c, 2)));
  return OkStatus();
}

void AddConvolution(OpRegistry& ops, std::string_view name, Wanted wanted, std::string_view attrs) {
  const char* inputs = wanted == Wanted::kOutput          ? "input: T, filter: T"
                       : wanted == Wanted::kInputGradient ? "input_sizes: int32, filter: T, out_backprop: T"
                                                          : "input: T, filter_sizes: int32, out_backprop: T";
  ops.Add(Cat(name, "<", attrs,
              ", strides: list(int), padding: 'SAME'|'VALID'|'EXPLICIT', explicit_paddings: list(int) = [], "
              "data_format: 'NHWC'|'NCHW' = 'NHWC', dilations: list(int) = [1, 1, 1, 1]>(",
              inputs, ") -> (output: T)"))
      .StaticShape([wanted](const ShapeContext& c) -> StatusOr<Shape> {
        GM_ASSIGN_OR_RETURN(const Problem problem, Describe(wanted, c));
        return ResultShape(wanted, c, problem);
      })
      .Kernel([wanted](KernelContext& c) { return Convolve(wanted, c); })
      .Costly()
      .OnGpu();
}

}  // namespace

void AddConvolutionOps(OpRegistry& ops) {
  AddConvolution(ops, "Conv2D", Wanted::kOutput, "T: floating|int32, use_cudnn_on_gpu: bool = true");
  AddConvolution(ops, "Conv2DBackpropInput", Wanted::kInputGradient,
                 "T: floating|int32, use_cudnn_on_gpu: bool = true");
  AddConvolution(ops, "Conv2DBackpropFilter", Wanted::kFilterGradient, "T: floating, use_cudnn_on_gpu: bool = true");
  AddConvolution(ops, "DepthwiseConv2dNative", Wanted::kOutput, "T: floating");
  AddConvolution(ops, "DepthwiseConv2dNativeBackpropInput", Wanted::kInputGradient, "T: floating");
  AddConvolution(ops, "DepthwiseConv2dNativeBackpropFilter", Wanted::kFilterGradient, "T: floating");
}

}  // namespace graphmill::kernels
