// The ops that check values or show them.

#include <atomic>
#include <bit>
#include <cstdio>
#include <limits>

#include <absl/strings/str_split.h>

#include "common/parallel.h"
#include "common/tensor_text.h"
#include "common/turn.h"
#include "kernels/math/reduction.h"
#include "kernels/scopes.h"
#include "kernels/state/families.h"

namespace graphmill::kernels {
namespace {

// The first `limit` elements on one line, or all if it is negative: "[[0 1][2...]]...". Programs match this form.
std::string Summary(const Tensor& tensor, int64_t limit) {
  const int64_t shown = limit < 0 ? tensor.size() : std::min(limit, tensor.size());
  // How many of the inner dimensions start over at an element.
  const auto brackets_at = [&](int64_t index) {
    int count = 0;
    for (int axis = tensor.rank() - 1; axis > 0 && index % tensor.dim(axis) == 0; index /= tensor.dim(axis--)) ++count;
    return count;
  };
  std::string text;
  for (int64_t index = 0; index < shown; ++index) {
    const int brackets = brackets_at(index);
    if (index > 0) text += brackets > 0 ? std::string(brackets, ']') : " ";
    text.append(brackets, '[').append(ElementText(tensor, index, Digits::kExact));
  }
  if (shown > 0 && tensor.rank() > 1) text.append(brackets_at(shown) == 0 ? "..." : "").append(tensor.rank() - 1, ']');
  return shown < tensor.size() ? text + "..." : text;
}

// Of every input but the first, each in brackets.
std::string Summaries(const KernelContext& c, std::string_view separator) {
  std::vector<std::string> summaries;
  for (int i = 1; i < c.num_inputs(); ++i) {
    summaries.push_back(Cat("[", Summary(c.input(i).On(nullptr), c.attr<int64_t>("summarize")), "]"));
  }
  return Join(summaries, separator);
}

Status Assert(KernelContext& c) {
  if (c.input(0).rank() != 0) return WithRank(c.shape(0), 0, "The condition").status();
  return c.input(0).On(nullptr).item<bool>() ? OkStatus() : InvalidArgument("assertion failed: ", Summaries(c, " "));
}

// The bits that are all set in an infinity or a NaN, as an integer of the same size.
template <class T>
constexpr auto ExponentMask() {
  if constexpr (std::is_same_v<T, double>) return uint64_t{0x7ff} << 52;
  if constexpr (std::is_same_v<T, float>) return uint32_t{0xff} << 23;
  if constexpr (std::is_same_v<T, Half>) return uint16_t{0x1f << 10};
  if constexpr (std::is_same_v<T, BFloat16>) return uint16_t{0xff << 7};
}

template <class T>
Status CheckFinite(KernelContext& c) {
  constexpr auto kExponent = ExponentMask<T>();
  using Bits = std::remove_const_t<decltype(kExponent)>;
  const Tensor x = c.input(0).On(nullptr);
  const T* values = x.data<T>();
  std::atomic<bool> has_inf = false;
  std::atomic<bool> has_nan = false;
  ParallelFor(c.input(0).size(), 0.5, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Bits magnitude = std::bit_cast<Bits>(values[i]) & (std::numeric_limits<Bits>::max() >> 1);
      if (magnitude >= kExponent) (magnitude == kExponent ? has_inf : has_nan).store(true, std::memory_order_relaxed);
    }
  });
  if (has_inf || has_nan) {
    const char* found = !has_nan ? "Inf" : !has_inf ? "NaN" : "Inf and NaN";
    return InvalidArgument(c.attr<std::string>("message"), " : Tensor had ", found, " values");
  }
  c.set_output(0, c.TakeInput(0));
  return OkStatus();
}

KernelFunction MakeCheckNumerics(const KernelSetup& setup) {
  KernelFunction kernel;
  FloatingTypes::Visit(setup.attr<DType>("T"), [&]<class T>() { kernel = CheckFinite<T>; });
  // Only the verdict comes down from a GPU, unless it is bad.
  return [kernel](KernelContext& c) {
    const Tensor& x = c.input(0);
    if (x.device() == nullptr || !AllFinite(x, AxisMask(x.rank(), true), {}).On(nullptr).item<bool>()) return kernel(c);
    c.set_output(0, c.TakeInput(0));
    return OkStatus();
  };
}

// In one piece, so that lines from several steps do not mix.
void Write(std::FILE* stream, const std::string& text) {
  BeforeSlowWork();
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

struct RunCount final : Resource {
  static constexpr char kKind[] = "count of runs";
  using Resource::Resource;

  std::atomic<int64_t> value = 0;
};

StatusOr<KernelFunction> MakePrint(const KernelSetup& setup) {
  GM_ASSIGN_OR_RETURN(auto runs, setup.session.of_nodes.FindOrMake<RunCount>({.name = setup.node_name}));
  return [runs, first_n = setup.attr<int64_t>("first_n")](KernelContext& c) {
    if (first_n < 0 || runs->value++ < first_n) {
      Write(stderr, Cat(c.attr<std::string>("message"), Summaries(c, ""), "\n"));
    }
    c.set_output(0, c.TakeInput(0));
    return OkStatus();
  };
}

Status PrintText(KernelContext& c) {
  GM_RETURN_IF_ERROR(WithRank(c.shape(0), 0, "The text to print").status());
  Write(c.attr<std::string>("output_stream") == "stdout" ? stdout : stderr,
        c.input(0).item<std::string>() + c.attr<std::string>("end"));
  return OkStatus();
}

StatusOr<KernelFunction> MakeStringFormat(const KernelSetup& setup) {
  const auto& placeholder = setup.attr<std::string>("placeholder");
  if (placeholder.empty()) return InvalidArgument("The attribute 'placeholder' must not be empty");
  std::vector<std::string> pieces = absl::StrSplit(setup.attr<std::string>("template"), placeholder);
  if (pieces.size() != setup.op.inputs.size() + 1) {
    return InvalidArgument("num placeholders in template and num inputs must match: ", pieces.size() - 1, " vs. ",
                           setup.op.inputs.size());
  }
  return [pieces = std::move(pieces), summarize = setup.attr<int64_t>("summarize")](KernelContext& c) {
    std::string text = pieces[0];
    for (int i = 0; i < c.num_inputs(); ++i)
      text.append(TensorText(c.input(i), summarize, Digits::kExact)).append(pieces[i + 1]);
    c.set_output(0, Tensor::Scalar(std::move(text)));
    return OkStatus();
  };
}

}  // namespace

void AddDebugOps(OpRegistry& ops) {
  ops.Add("Assert<T: list(type) >= 1, summarize: int = 3>(condition: bool, data: T) -> ()")
      .Stateful()
      .StaticShape(ScalarOutputs)
      .Kernel(Assert)
      .OnGpu();
  ops.Add("CheckNumerics<T: floating, message: string>(tensor: T) -> (output: T)")
      .Stateful()
      .StaticShape(SameAsFirstInput)
      .PreparedKernel(MakeCheckNumerics)
      .OnGpu();
  ops.Add(
         "Print<T, U: list(type), message: string = '', first_n: int = -1, summarize: int = 3>(input: T, data: U)"
         " -> (output: T)")
      .Stateful()
      .StaticShape(SameAsFirstInput)
      .PreparedKernel(MakePrint);
  // A task's log is its standard error. TensorFlow also takes a file:// stream, which this list refuses.
  ops.Add(
         "PrintV2<output_stream: 'stdout'|'stderr'|'log(info)'|'log(warning)'|'log(error)' = 'stderr',"
         " end: string = '\n'>(input: string) -> ()")
      .Stateful()
      .StaticShape(ScalarOutputs)
      .Kernel(PrintText);
  ops.Add(
         "StringFormat<T: list(type), template: string = '%s', placeholder: string = '%s', summarize: int = 3>"
         "(inputs: T) -> (output: string)")
      .StaticShape(ScalarOutputs)
      .PreparedKernel(MakeStringFormat);
}

}  // namespace graphmill::kernels
