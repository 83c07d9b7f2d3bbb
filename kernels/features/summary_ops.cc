// The ops that make the serialized Summary messages which a client writes to its event files.

#include <cmath>
#include <limits>
#include <mutex>

#include <absl/container/flat_hash_set.h>

#include "common/tensor_proto.h"
#include "kernels/features/feature_ops.h"
#include "kernels/features/strings.h"
#include "kernels/math/elementwise.h"
#include "kernels/registry.h"
#include "protos/summary.pb.h"

namespace graphmill::kernels {
namespace {

using tensorflow::Summary;

constexpr double kLargest = std::numeric_limits<double>::max();

Status Give(KernelContext& c, const Summary& summary) {
  if (summary.SerializeToString(&c.output(0).item<std::string>())) return OkStatus();
  return InvalidArgument("A summary must be smaller than 2 GiB");
}

Status SummarizeScalars(KernelContext& c) {
  if (c.shape(0) != c.shape(1)) {
    return InvalidArgument("tags and values are not the same shape: ", c.shape(0), " != ", c.shape(1));
  }
  const Tensor values = CastTo(DType::kFloat, c.input(1));
  Summary summary;
  for (int64_t i = 0; i < values.size(); ++i) {
    Summary::Value& value = *summary.add_value();
    value.set_tag(c.input(0).data<std::string>()[i]);
    value.set_simple_value(values.data<float>()[i]);
  }
  return Give(c, summary);
}

// TensorFlow's, which grow by a tenth at a time on either side of zero.
std::vector<double> BucketLimits() {
  std::vector<double> positive = {1e-12};
  while (positive.back() * 1.1 < 1e20) positive.push_back(positive.back() * 1.1);
  positive.push_back(kLargest);
  std::vector<double> limits(positive.size() + 1);
  std::transform(positive.rbegin(), positive.rend(), limits.begin(), std::negate());
  limits.insert(limits.end(), positive.begin(), positive.end());
  return limits;
}

// A run of empty buckets is written as one.
void WriteBuckets(std::span<const double> values, tensorflow::HistogramProto& histogram) {
  constexpr double kNanosPerValue = 25;
  static const std::vector<double> limits = BucketLimits();
  std::vector<int64_t> counts(limits.size());
  std::mutex mutex;
  ParallelFor(std::ssize(values), kNanosPerValue, [&](int64_t begin, int64_t end) {
    std::vector<int64_t> own(counts.size());
    for (int64_t i = begin; i < end; ++i) {
      ++own[std::upper_bound(limits.begin(), limits.end() - 1, values[i]) - limits.begin()];
    }
    const std::lock_guard lock(mutex);
    std::ranges::transform(counts, own, counts.begin(), std::plus());
  });
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] == 0 && i + 1 < counts.size() && counts[i + 1] == 0) continue;
    histogram.add_bucket_limit(limits[i]);
    histogram.add_bucket(static_cast<double>(counts[i]));
  }
}

Status SummarizeHistogram(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const std::string_view tag, ScalarString(c, 0, "tag"));
  const Tensor values = CastTo(DType::kDouble, c.input(1));
  double least = kLargest;
  double most = -kLargest;
  double sum = 0;
  double squares = 0;
  for (const double x : values.elements<double>()) {
    if (!std::isfinite(x))
      return InvalidArgument(std::isnan(x) ? "Nan" : "Infinity", " in summary histogram for: ", tag);
    least = std::min(least, x);
    most = std::max(most, x);
    sum += x;
    squares += x * x;
  }
  Summary summary;
  Summary::Value& value = *summary.add_value();
  value.set_tag(tag.data(), tag.size());
  tensorflow::HistogramProto& histogram = *value.mutable_histo();
  histogram.set_min(least);
  histogram.set_max(most);
  histogram.set_num(static_cast<double>(values.size()));
  histogram.set_sum(sum);
  histogram.set_sum_squares(squares);
  WriteBuckets(values.elements<double>(), histogram);
  return Give(c, summary);
}

Status SummarizeTensor(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const std::string_view tag, ScalarString(c, 0, "tag"));
  GM_ASSIGN_OR_RETURN(const std::string_view metadata, ScalarString(c, 2, "serialized_summary_metadata"));
  tensorflow::TensorProto tensor;
  ToProto(c.input(1), tensor);
  Summary summary;
  Summary::Value& value = *summary.add_value();
  value.set_tag(tag.data(), tag.size());
  value.set_metadata(metadata.data(), metadata.size());
  if (!tensor.SerializeToString(value.mutable_tensor())) return InvalidArgument("The tensor is too large to summarize");
  return Give(c, summary);
}

Status MergeSummaries(KernelContext& c) {
  Summary merged;
  for (int input = 0; input < c.num_inputs(); ++input) {
    for (const std::string& bytes : c.input(input).elements<std::string>()) {
      if (!merged.MergeFromString(bytes)) return InvalidArgument("Could not parse one of the summary inputs");
    }
  }
  absl::flat_hash_set<std::string_view> tags;
  for (const Summary::Value& value : merged.value()) {
    if (value.tag().empty() || tags.insert(value.tag()).second) continue;
    return InvalidArgument("Duplicate tag ", value.tag(), " found in summary inputs");
  }
  return Give(c, merged);
}

}  // namespace

void AddSummaryOps(OpRegistry& ops) {
  const auto add = [&](const char* signature, KernelFunction kernel) {
    ops.Add(Cat(signature, " -> (summary: string)")).Shape(ScalarOutputs).Kernel(std::move(kernel));
  };
  add("ScalarSummary<T: real>(tags: string, values: T)", SummarizeScalars);
  add("HistogramSummary<T: real = float>(tag: string, values: T)", SummarizeHistogram);
  add("TensorSummaryV2<T: plain|string>(tag: string, tensor: T, serialized_summary_metadata: string)", SummarizeTensor);
  add("MergeSummary<N: int >= 1>(inputs: N*string)", MergeSummaries);
}

}  // namespace graphmill::kernels
