#include "kernels/nn/window.h"

#include <limits>
#include <numeric>

#include "common/parallel.h"

namespace graphmill::kernels {
namespace {

// These keep the arithmetic on one axis from overflowing, even for an empty tensor with huge sides.
constexpr int64_t kLargestAttribute = std::numeric_limits<int32_t>::max();
constexpr int64_t kLongestSide = int64_t{1} << 60;

Status ReadExplicitPadding(const Operation& op, Window& window) {
  const auto* paddings = op.attrs.Find<std::vector<int64_t>>("explicit_paddings");
  if (op.attr<std::string>("padding") != "EXPLICIT") {
    if (paddings == nullptr || paddings->empty()) return OkStatus();
    return InvalidArgument("explicit_paddings must be empty unless padding is EXPLICIT");
  }
  if (paddings->size() != 8) return InvalidArgument("explicit_paddings must have 8 values, but has ", paddings->size());
  for (const int side : {0, 1}) {
    const int64_t* first = paddings->data() + side;
    const Shape amounts = DataFormat(op).ToChannelsLast({first[0], first[2], first[4], first[6]});
    if (amounts[0] != 0 || amounts[3] != 0) return InvalidArgument("The batch and the channels cannot be padded");
    for (const int64_t amount : amounts.dims()) {
      if (amount < 0 || amount > kLargestAttribute) {
        return InvalidArgument("explicit_paddings must be from 0 to ", kLargestAttribute, ", but one is ", amount);
      }
    }
    (side == 0 ? window.rows.before : window.rows.after) = amounts[1];
    (side == 0 ? window.columns.before : window.columns.after) = amounts[2];
  }
  return OkStatus();
}

Status SettleOutput(bool same_padding, WindowAxis& axis) {
  if (axis.size == 0 || axis.size > kLargestAttribute || axis.input > kLongestSide) {
    return InvalidArgument("A window of ", axis.size, " cannot slide over ", axis.input, " pixels");
  }
  if (axis.input == Shape::kUnknown) return OkStatus();
  if (same_padding) axis.output = CeilDiv(axis.input, axis.stride);
  if (axis.size == Shape::kUnknown) return OkStatus();

  const int64_t span = (axis.size - 1) * axis.dilation + 1;
  if (same_padding) {
    const int64_t padding = std::max<int64_t>(0, (axis.output - 1) * axis.stride + span - axis.input);
    axis.before = padding / 2;
    axis.after = padding - axis.before;
    return OkStatus();
  }
  // As in TensorFlow, a window that is only a little too large gives an empty output.
  const int64_t padded = axis.before + axis.input + axis.after;
  axis.output = (padded - span + axis.stride) / axis.stride;
  if (axis.output >= 0) return OkStatus();
  return InvalidArgument("Computed output size would be negative: the window spans ", span,
                         " pixels, but the input with its padding has ", padded);
}

void FindStretches(Taps& taps) {
  for (int64_t phase = 0; phase < std::min(taps.period, taps.targets()); ++phase) {
    for (int64_t target = phase; target < taps.targets(); target += taps.period) {
      const Taps::Run& run = taps.runs[target];
      Taps::Stretch* last = target == phase ? nullptr : &taps.stretches.back();
      if (last != nullptr && last->run.tap == run.tap && last->run.count == run.count) {
        ++last->targets;
      } else {
        taps.stretches.push_back({target, 1, run});
      }
    }
  }
}

}  // namespace

Taps WindowAxis::Forward() const {
  Taps taps{std::vector<Taps::Run>(output), dilation, 1, input, size, 1, stride, {}};
  for (int64_t target = 0; target < output; ++target) {
    const int64_t corner = target * stride - before;
    const int64_t first = corner < 0 ? CeilDiv(-corner, dilation) : 0;
    const int64_t end = std::min(size, CeilDiv(input - corner, dilation));
    if (first < end) taps.runs[target] = {corner + first * dilation, first, end - first};
  }
  FindStretches(taps);
  return taps;
}

Taps WindowAxis::Backward() const {
  const int64_t common = std::gcd(stride, dilation);
  Taps taps{std::vector<Taps::Run>(input), dilation / common, -stride / common, output, size, stride, 1, {}};
  const Taps forward = Forward();
  for (int64_t source = 0; source < output; ++source) {
    const Taps::Run& met = forward.runs[source];
    for (int64_t i = 0; i < met.count; ++i) {
      Taps::Run& run = taps.runs[met.source + i * dilation];
      if (run.count++ == 0) run = {source, met.tap + i, 1};
    }
  }
  FindStretches(taps);
  return taps;
}

StatusOr<Window> Window::Place(const Operation& op, const Shape& input, const Shape& size, const Shape& strides) {
  Shape dilations = {1, 1, 1, 1};
  if (const auto* list = op.attrs.Find<std::vector<int64_t>>("dilations")) {
    GM_ASSIGN_OR_RETURN(dilations, WindowList(op, *list, "dilations"));
  }
  if (strides[3] != 1 || dilations[3] != 1) return Unimplemented("Strides and dilations along the channels must be 1");
  Window window{input[0], {input[1], size[0], strides[1], dilations[1]}, {input[2], size[1], strides[2], dilations[2]}};
  GM_RETURN_IF_ERROR(ReadExplicitPadding(op, window));
  const bool same_padding = op.attr<std::string>("padding") == "SAME";
  GM_RETURN_IF_ERROR(SettleOutput(same_padding, window.rows));
  GM_RETURN_IF_ERROR(SettleOutput(same_padding, window.columns));
  return window;
}

Status CheckOutputShape(const Shape& shape, const Shape& output, std::string_view what) {
  if (shape.CompatibleWith(output)) return OkStatus();
  return InvalidArgument("Expected ", what, " to have [batch,rows,columns,channels] of ", output, ", but it has ",
                         shape);
}

StatusOr<Shape> WindowList(const Operation& op, std::span<const int64_t> list, std::string_view what) {
  if (list.size() != 4) return InvalidArgument(what, " must have 4 values, but has ", list.size());
  for (const int64_t value : list) {
    if (value < 1 || value > kLargestAttribute) {
      return InvalidArgument(what, " must be from 1 to ", kLargestAttribute, ", but one is ", value);
    }
  }
  if (list[0] != 1) return Unimplemented(what, " must be 1 along the batch, but is ", list[0]);
  return DataFormat(op).ToChannelsLast(Shape(list));
}

double NanosPerLine(const Sweep& sweep, DType dtype) {
  const auto most = [](const Taps& taps) {
    return static_cast<double>(std::ranges::max(taps.runs, {}, &Taps::Run::count).count);
  };
  const double nanos_per_tap = 1 + static_cast<double>(sweep.channels * SizeOf(dtype)) * kNanosPerByte / 4;
  return static_cast<double>(sweep.columns.targets()) * (most(sweep.rows) * most(sweep.columns) + 2) * nanos_per_tap;
}

Tensor Fold(const ByDType<FoldLoop>& loops, const Sweep& sweep, const Tensor& sources, const void* filter) {
  Tensor targets(sources.dtype(), {sources.dim(0), sweep.rows.targets(), sweep.columns.targets(), sweep.channels});
  ParallelFor(targets.dim(0) * targets.dim(1), NanosPerLine(sweep, sources.dtype()), [&](int64_t begin, int64_t end) {
    loops[sources.dtype()](sweep, {begin, end}, sources.raw(), filter, targets.raw());
  });
  return targets;
}

}  // namespace graphmill::kernels
