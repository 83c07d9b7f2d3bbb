// The ops that give the same data in another format: as other elements, as text, or for another order of axes.

#include <cstring>

#include <absl/strings/str_format.h>

#include "common/parallel.h"
#include "kernels/array/arguments.h"
#include "kernels/array/array_ops.h"
#include "kernels/array/indexed_copy.h"
#include "kernels/math/elementwise.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

StatusOr<Shape> BitcastShape(const ShapeContext& c) {
  const Shape& input = c.shape(0);
  const DType from = c.attr<DType>("T");
  const DType to = c.attr<DType>("type");
  if (!input.has_rank() || SizeOf(from) == SizeOf(to)) return input;
  if (SizeOf(from) > SizeOf(to)) return input.Inserting(input.rank(), SizeOf(from) / SizeOf(to));
  const int64_t parts = SizeOf(to) / SizeOf(from);
  if (input.rank() > 0 && input.From(input.rank() - 1).CompatibleWith({parts})) return input.Removing(input.rank() - 1);
  return InvalidArgument("Cannot bitcast from ", from, " to ", to, ": the last size of ", input, " is not ", parts);
}

Status Bitcast(KernelContext& c) {
  c.set_output(0, c.input(0).Reinterpreted(c.op().outputs[0].dtype, c.output_shape(0)));
  return OkStatus();
}

// The printf format of one element, or of each part of a complex one.
StatusOr<std::string> ElementFormat(const KernelSetup& setup) {
  const DType dtype = setup.attr<DType>("T");
  const auto& fill = setup.attr<std::string>("fill");
  const int64_t width = setup.attr<int64_t>("width");
  const int64_t precision = setup.attr<int64_t>("precision");
  const bool scientific = setup.attr<bool>("scientific");
  const bool shortest = setup.attr<bool>("shortest");
  const bool is_inexact = formula::InexactTypes::kSet.contains(dtype);
  if (!is_inexact && (scientific || shortest || precision >= 0)) {
    return InvalidArgument("scientific, shortest and precision are not supported for datatype ", dtype);
  }
  if (scientific && shortest) return InvalidArgument("Cannot select both scientific and shortest notation");
  constexpr int64_t kMostCharacters = 1 << 20;
  if (std::max(width, precision) > kMostCharacters) {
    return InvalidArgument("width and precision may be at most ", kMostCharacters);
  }
  if (dtype == DType::kBool) return "%s";
  const char* conversion = !is_inexact ? "d" : shortest ? "g" : scientific ? "e" : "f";
  if (dtype == DType::kString) conversion = "s";
  if (Types<uint8_t, uint16_t, uint32_t, uint64_t>::kSet.contains(dtype)) conversion = "u";  // No fill gives it a sign.
  return Cat("%", fill, width > 0 ? Cat(width) : "", precision >= 0 ? Cat(".", precision) : "", conversion);
}

template <class T>
std::string Formatted(const absl::UntypedFormatSpec& format, const T& value) {
  if constexpr (formula::Complex<T>) {
    return Cat("(", Formatted(format, value.real()), ",", Formatted(format, value.imag()), ")");
  } else if constexpr (formula::HalfPrecision<T>) {
    return Formatted(format, static_cast<float>(value));
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else {
    std::string text;
    return absl::FormatUntyped(&text, format, {absl::FormatArg(value)}) ? text : "";
  }
}

StatusOr<KernelFunction> MakeAsString(const KernelSetup& setup) {
  GM_ASSIGN_OR_RETURN(const std::string format, ElementFormat(setup));
  return [format](KernelContext& c) {
    const absl::UntypedFormatSpec spec(format);
    std::string* texts = c.output(0).data<std::string>();
    Union<PlainTypes, Types<std::string>>::Visit(c.input(0).dtype(), [&]<class T>() {
      for (const T& value : c.input(0).elements<T>()) *texts++ = Formatted(spec, value);
    });
    return OkStatus();
  };
}

// Two orders of the same four or five axes, such as NHWC and NCHW.
StatusOr<std::pair<std::string, std::string>> Formats(const ShapeContext& c) {
  const auto& source = c.attr<std::string>("src_format");
  const auto& target = c.attr<std::string>("dst_format");
  if (source.size() != 4 && source.size() != 5) {
    return InvalidArgument("Source format must be of length 4 or 5, received src_format = ", source);
  }
  const auto is_once_in_target = [&](char axis) { return std::ranges::count(target, axis) == 1; };
  if (!std::ranges::is_permutation(source, target) || !std::ranges::all_of(source, is_once_in_target)) {
    return InvalidArgument("Destination and source format must determine a permutation, got ", source, " and ", target);
  }
  return std::pair(source, target);
}

// Where in `format` each of `axes` is.
Ints PositionsIn(std::string_view format, std::string_view axes) {
  Ints positions;
  for (const char axis : axes) positions.push_back(format.find(axis));
  return positions;
}

// x has a value or a pair for each axis, or only for each spatial one.
Status PermuteVector(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(auto formats, Formats(c));
  auto& [source, target] = formats;
  const Tensor& x = c.input(0);
  const int64_t spatial = std::ssize(source) - 2;
  if (x.rank() > 0 && x.dim(0) == spatial) {
    const auto is_other = [&](char axis) { return axis != 'H' && axis != 'W' && (axis != 'D' || spatial == 2); };
    std::erase_if(source, is_other);
    std::erase_if(target, is_other);
  }
  const int64_t count = std::ssize(source);
  if (x.shape() != Shape{count} && x.shape() != Shape{count, 2}) {
    return InvalidArgument("input must have a value or a pair for each of the axes '", source, "', but has shape ",
                           x.shape());
  }
  return SetOutput(c, 0, TakeRows(x, PositionsIn(source, target), x.shape().From(1)));
}

Status MapAxes(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const auto formats, Formats(c));
  const Ints moved = PositionsIn(formats.second, formats.first);
  Ints axes = c.ints(0);
  for (int64_t& axis : axes) {
    GM_ASSIGN_OR_RETURN(axis, ResolveAxis(axis, moved.size()));
    axis = moved[axis];
  }
  return SetInts(c, 0, c.shape(0), axes);
}

}  // namespace

void AddFormatOps(OpRegistry& ops) {
  ops.Add("Bitcast<T: numeric, type: numeric>(input: T) -> (output: type)").Shape(BitcastShape).Kernel(Bitcast).OnGpu();
  ops.Add(
         "AsString<T: plain|string, precision: int = -1, scientific: bool = false, shortest: bool = false,"
         " width: int = -1, fill: ''|' '|'+'|'-'|'0'|'#' = ''>(input: T) -> (output: string)")
      .Shape(SameAsFirstInput)
      .PreparedKernel(MakeAsString);
  constexpr char kOnFormats[] =
      "<T: int32|int64 = int32, src_format: string = 'NHWC', dst_format: string = 'NCHW'>(x: T) -> (y: T)";
  ops.Add(Cat("DataFormatVecPermute", kOnFormats)).StaticShape(SameAsFirstInput).Kernel(PermuteVector);
  ops.Add(Cat("DataFormatDimMap", kOnFormats)).StaticShape(SameAsFirstInput).Kernel(MapAxes);
}

}  // namespace graphmill::kernels
