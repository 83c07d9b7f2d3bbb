// The ops that join, split, match, change, hash and decode strings.

#include <re2/re2.h>

#include <array>
#include <cstring>
#include <numeric>

#include <absl/strings/ascii.h>

#include "common/bools.h"
#include "kernels/array/arguments.h"
#include "kernels/array/strided_copy.h"
#include "kernels/features/feature_ops.h"
#include "kernels/features/strings.h"
#include "kernels/parallel_try.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

// What it costs to visit one element of a tensor of strings, going by the length of the middle one.
double NanosEach(const Tensor& texts, double nanos_per_byte) {
  const size_t bytes = texts.size() > 0 ? texts.data<std::string>()[texts.size() / 2].size() : 0;
  return kNanosPerString + static_cast<double>(bytes) * nanos_per_byte;
}

// Scalars go with any shape, and the other inputs must have the same.
StatusOr<Shape> JoinedShape(const ShapeContext& c) {
  Shape joined = Shape::UnknownRank();
  bool all_scalars = true;
  for (int i = 0; i < c.num_inputs(); ++i) {
    all_scalars &= c.shape(i) == Shape();
    if (c.shape(i).rank() == 0) continue;
    if (!joined.CompatibleWith(c.shape(i))) {
      return InvalidArgument("Input shapes do not match: ", joined, " vs. ", c.shape(i));
    }
    GM_ASSIGN_OR_RETURN(joined, Merge(joined, c.shape(i)));
  }
  return all_scalars ? Shape() : joined;
}

Status JoinStrings(KernelContext& c) {
  const auto& separator = c.attr<std::string>("separator");
  const std::span<std::string> joined = c.output(0).elements<std::string>();
  struct Part {
    const std::string* texts;
    int64_t step;
  };
  absl::InlinedVector<Part, 4> parts;
  for (int i = 0; i < c.num_inputs(); ++i) parts.push_back({c.input(i).data<std::string>(), c.input(i).rank() > 0});
  if (parts.empty()) return OkStatus();
  ParallelFor(std::ssize(joined), kNanosPerString * c.num_inputs(), [&](int64_t begin, int64_t end) {
    std::vector<char> buffer;
    for (int64_t i = begin; i < end; ++i) {
      size_t length = 0;
      for (const Part& part : parts) {
        const std::string& text = part.texts[i * part.step];
        const size_t start = std::exchange(length, length + text.size() + separator.size());
        if (length > buffer.size()) buffer.resize(2 * length);
        char* next = std::ranges::copy(text, buffer.data() + start).out;
        for (const char byte : separator) *next++ = byte;
      }
      joined[i] = std::string(buffer.data(), length - separator.size());
    }
  });
  return OkStatus();
}

// The axes that stay, and then those that are joined, of which the first listed varies fastest.
StatusOr<Ints> JoiningOrder(const Tensor& listed, int rank) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  auto end_of_kept = order.end();
  for (const int64_t given : ToInts(listed)) {
    GM_ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, rank));
    const auto found = std::find(order.begin(), end_of_kept, axis);
    if (found == end_of_kept) return InvalidArgument("Duplicate reduction dimension ", given);
    end_of_kept = std::rotate(found, found + 1, end_of_kept);
  }
  return order;
}

StatusOr<Shape> ReduceJoinedShape(const ShapeContext& c) {
  if (!ArgumentsKnown(c, 1)) return Shape::UnknownRank();
  GM_ASSIGN_OR_RETURN(const Ints order, JoiningOrder(*c.value(1), c.shape(0).rank()));
  const bool keep_dims = c.attr<bool>("keep_dims");
  Ints dims(keep_dims ? order.size() : order.size() - c.value(1)->size(), 1);
  for (int i = 0; i < order.size() - c.value(1)->size(); ++i) dims[keep_dims ? order[i] : i] = c.shape(0)[order[i]];
  return Shape(dims);
}

Status ReduceJoin(KernelContext& c) {
  Layout layout(c.shape(0));
  layout.Permute(*JoiningOrder(c.input(1), layout.rank()));
  const Tensor runs = Extract(c.input(0), layout);
  const std::span<std::string> joined = c.output(0).elements<std::string>();
  for (size_t i = 0; i < joined.size(); ++i) {
    const size_t length = runs.size() / joined.size();
    joined[i] = Join(runs.elements<std::string>().subspan(i * length, length), c.attr<std::string>("separator"));
  }
  return OkStatus();
}

// Gives `function(text, pattern)` for each string of the input.
template <class Function>
Status MapWithPattern(KernelContext& c, const RE2& shared, Function function) {
  constexpr int64_t kTile = 512;  // Enough strings to repay compiling the pattern.
  constexpr double kNanosPerMatchedByte = 5;
  const std::string* texts = c.input(0).data<std::string>();
  const int64_t count = c.input(0).size();
  auto* results = c.output(0).data<decltype(function(*texts, shared))>();
  const double nanos = NanosEach(c.input(0), kNanosPerMatchedByte) * std::min(count, kTile);
  ParallelFor((count + kTile - 1) / kTile, nanos, [&](int64_t begin, int64_t end) {
    // Threads that share a pattern spend longer on its lock than on matching.
    std::optional<RE2> own;
    const RE2& pattern = begin == 0 ? shared : own.emplace(shared.pattern(), shared.options());
    for (int64_t i = begin * kTile; i < std::min(end * kTile, count); ++i) results[i] = function(texts[i], pattern);
  });
  return OkStatus();
}

StatusOr<std::shared_ptr<const RE2>> Pattern(const KernelSetup& setup) {
  auto pattern = std::make_shared<const RE2>(setup.attr<std::string>("pattern"), RE2::Quiet);
  if (pattern->ok()) return pattern;
  return InvalidArgument("Invalid pattern: ", pattern->pattern(), ", error: ", pattern->error());
}

StatusOr<KernelFunction> MakeFullMatch(const KernelSetup& setup) {
  GM_ASSIGN_OR_RETURN(const std::shared_ptr<const RE2> pattern, Pattern(setup));
  return [pattern](KernelContext& c) {
    return MapWithPattern(c, *pattern, [](const std::string& text, const RE2& re) { return RE2::FullMatch(text, re); });
  };
}

StatusOr<KernelFunction> MakeReplace(const KernelSetup& setup) {
  GM_ASSIGN_OR_RETURN(const std::shared_ptr<const RE2> pattern, Pattern(setup));
  return [pattern, &rewrite = setup.attr<std::string>("rewrite"),
          everywhere = setup.attr<bool>("replace_global")](KernelContext& c) {
    return MapWithPattern(c, *pattern, [&](std::string text, const RE2& re) {
      everywhere ? RE2::GlobalReplace(&text, re, rewrite) : RE2::Replace(&text, re, rewrite);
      return text;
    });
  };
}

template <void (*kChange)(std::string*)>
Status ChangeCase(KernelContext& c) {
  if (const auto& encoding = c.attr<std::string>("encoding"); !encoding.empty()) {
    return InvalidArgument("The encoding ", Excerpt(encoding),
                           " is not supported. Give none, to change ASCII letters alone");
  }
  const std::span<std::string> texts = c.set_output(0, c.TakeInput(0).Writable()).elements<std::string>();
  ParallelFor(std::ssize(texts), NanosEach(c.output(0), 1), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) kChange(&texts[i]);
  });
  return OkStatus();
}

Status HashToBuckets(KernelContext& c) {
  const uint64_t buckets = c.attr<int64_t>("num_buckets");
  const std::string* texts = c.input(0).data<std::string>();
  int64_t* results = c.output(0).data<int64_t>();
  ParallelFor(c.input(0).size(), NanosEach(c.input(0), 2 * kNanosPerByte), [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) results[i] = Fingerprint(texts[i]) % buckets;
  });
  return OkStatus();
}

Status ToNumbers(KernelContext& c) {
  const std::string* texts = c.input(0).data<std::string>();
  Tensor& numbers = c.output(0);
  return ParallelTry(numbers.size(), kNanosPerString, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (ParseElement(texts[i], numbers, i)) continue;
      return InvalidArgument("StringToNumberOp could not correctly convert string: ", Excerpt(texts[i]));
    }
    return OkStatus();
  });
}

StatusOr<Shapes> SplitShapes(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(CheckVector(c, 0, "input"));
  GM_RETURN_IF_ERROR(WithRank(c.shape(1), 0, "The delimiter").status());
  return Shapes{{Shape::kUnknown, 2}, {Shape::kUnknown}, {2}};
}

using Tokens = std::vector<std::string_view>;

// Gives a sparse matrix with a row for each string, which holds the tokens that `split` appends for it.
Status SplitEach(KernelContext& c, absl::FunctionRef<void(std::string_view, Tokens&)> split) {
  Tokens tokens;
  std::vector<int64_t> lengths;
  for (const std::string& text : c.input(0).elements<std::string>()) {
    const size_t before = tokens.size();
    split(text, tokens);
    lengths.push_back(tokens.size() - before);
  }
  int64_t* index = c.AllocateOutput(0, {std::ssize(tokens), 2}).data<int64_t>();
  for (int64_t row = 0; row < lengths.size(); ++row) {
    for (int64_t column = 0; column < lengths[row]; ++column) {
      *index++ = row;
      *index++ = column;
    }
  }
  c.set_output(1, StringVector(tokens));
  return SetInts(c, 2, {2}, Ints{std::ssize(lengths), lengths.empty() ? 0 : std::ranges::max(lengths)});
}

// Each byte of the delimiter is one. With none, each byte of the text is a token.
Status SplitAtBytes(KernelContext& c) {
  const auto& delimiters = c.input(1).item<std::string>();
  if (delimiters.empty()) {
    return SplitEach(c, [](std::string_view text, Tokens& tokens) {
      for (const char& byte : text) tokens.emplace_back(&byte, 1);
    });
  }
  std::array<bool, 256> is_delimiter{};
  for (const uint8_t byte : delimiters) is_delimiter[byte] = true;
  return SplitEach(c, [&, skip_empty = c.attr<bool>("skip_empty")](std::string_view text, Tokens& tokens) {
    if (text.empty()) return;
    for (size_t start = 0, end = 0; end <= text.size(); ++end) {
      if (end < text.size() && !is_delimiter[static_cast<uint8_t>(text[end])]) continue;
      if (end > start || !skip_empty) tokens.emplace_back(text.data() + start, end - start);
      start = end + 1;
    }
  });
}

// As Python's str.split(): with no separator, runs of white space separate. What is left after `maxsplit` is one token.
Status SplitAtSeparator(KernelContext& c) {
  const std::string_view separator = c.input(1).item<std::string>();
  const int64_t most = c.attr<int64_t>("maxsplit");
  const auto trimmed = [](std::string_view text) { return ToStd(absl::StripLeadingAsciiWhitespace(ToAbsl(text))); };
  return SplitEach(c, [&](std::string_view text, Tokens& tokens) {
    for (int64_t splits = 0; splits != most; ++splits) {
      if (separator.empty()) {
        text = trimmed(text);
        if (text.empty()) return;
        tokens.emplace_back(text.begin(), std::ranges::find_if(text, absl::ascii_isspace));
        text = trimmed(text.substr(tokens.back().size()));
      } else {
        const size_t end = text.find(separator);
        if (end == std::string_view::npos) break;
        tokens.push_back(text.substr(0, end));
        text.remove_prefix(end + separator.size());
      }
    }
    tokens.push_back(text);
  });
}

Shape DecodedShape(const ShapeContext& c) { return c.shape(0).Appending({Shape::kUnknown}); }

Status DecodeRaw(KernelContext& c) {
  const std::span<const std::string> texts = c.input(0).elements<std::string>();
  const DType dtype = c.op().outputs[0].dtype;
  const int64_t bytes = texts.empty() ? 0 : std::ssize(texts[0]);
  for (size_t i = 0; i < texts.size(); ++i) {
    if (texts[i].size() == bytes) continue;
    return InvalidArgument("DecodeRaw requires input strings to all be the same size, but element ", i, " has size ",
                           texts[i].size(), " != ", bytes);
  }
  if (bytes % SizeOf(dtype) != 0) {
    return InvalidArgument("Input to DecodeRaw has length ", bytes, " that is not a multiple of ", SizeOf(dtype),
                           ", the size of ", dtype);
  }
  const Shape shape = c.shape(0).Appending({bytes / SizeOf(dtype)});
  GM_RETURN_IF_ERROR(shape.Check());
  auto* const decoded = reinterpret_cast<char*>(c.AllocateOutput(0, shape).raw());
  // Each part of a complex number has its own byte order.
  const int word = c.attr<bool>("little_endian") ? 1 : SizeOf(dtype) / (ComplexTypes::kSet.contains(dtype) ? 2 : 1);
  ParallelFor(std::ssize(texts), NanosEach(c.input(0), 2 * kNanosPerByte), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const char* from = texts[i].data();
      char* to = decoded + i * bytes;
      if (word == 1) {
        std::memcpy(to, from, bytes);
        NormalizeBools(dtype, to, bytes);
      } else {
        for (int64_t at = 0; at < bytes; at += word) std::reverse_copy(from + at, from + at + word, to + at);
      }
    }
  });
  return OkStatus();
}

}  // namespace

void AddStringOps(OpRegistry& ops) {
  ops.Add("StringJoin<N: int >= 0, separator: string = ''>(inputs: N*string) -> (output: string)")
      .Shape(JoinedShape)
      .Kernel(JoinStrings);
  ops.Add(
         "ReduceJoin<keep_dims: bool = false, separator: string = ''>(inputs: string, reduction_indices: int32)"
         " -> (output: string)")
      .Shape(ReduceJoinedShape)
      .Kernel(ReduceJoin);
  ops.Add("StaticRegexFullMatch<pattern: string>(input: string) -> (output: bool)")
      .Shape(SameAsFirstInput)
      .PreparedKernel(MakeFullMatch);
  ops.Add(
         "StaticRegexReplace<pattern: string, rewrite: string, replace_global: bool = true>(input: string) -> "
         "(output: string)")
      .Shape(SameAsFirstInput)
      .PreparedKernel(MakeReplace);
  constexpr char kOfAscii[] = "<encoding: string = ''>(input: string) -> (output: string)";
  ops.Add(Cat("StringLower", kOfAscii)).StaticShape(SameAsFirstInput).Kernel(ChangeCase<absl::AsciiStrToLower>);
  ops.Add(Cat("StringUpper", kOfAscii)).StaticShape(SameAsFirstInput).Kernel(ChangeCase<absl::AsciiStrToUpper>);
  ops.Add("StringToHashBucketFast<num_buckets: int >= 1>(input: string) -> (output: int64)")
      .Shape(SameAsFirstInput)
      .Kernel(HashToBuckets);
  ops.Add(
         "StringToNumber<out_type: float|double|int32|int64|uint32|uint64 = float>(string_tensor: string) -> "
         "(output: out_type)")
      .Shape(SameAsFirstInput)
      .Kernel(ToNumbers);
  constexpr char kTokens[] = " -> (indices: int64, values: string, shape: int64)";
  ops.Add(Cat("StringSplit<skip_empty: bool = true>(input: string, delimiter: string)", kTokens))
      .Shape(SplitShapes)
      .Kernel(SplitAtBytes);
  ops.Add(Cat("StringSplitV2<maxsplit: int = -1>(input: string, sep: string)", kTokens))
      .Shape(SplitShapes)
      .Kernel(SplitAtSeparator);
  ops.Add("DecodeRaw<out_type: plain, little_endian: bool = true>(bytes: string) -> (output: out_type)")
      .StaticShape(DecodedShape)
      .Kernel(DecodeRaw);
}

}  // namespace graphmill::kernels
