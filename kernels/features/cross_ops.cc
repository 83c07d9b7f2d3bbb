// Feature crosses. Each input is a column that gives every row of a batch some features, and a row's crosses are all
// the ways to choose one feature from each column.

#include <limits>

#include "common/parallel.h"
#include "kernels/array/arguments.h"
#include "kernels/features/feature_ops.h"
#include "kernels/features/sparse_tensor.h"
#include "kernels/features/strings.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

struct Column {
  int64_t start(int64_t row) const { return starts.data<int64_t>()[row]; }
  int64_t count(int64_t row) const { return start(row + 1) - start(row); }

  Tensor features;
  Tensor starts;  // Where each row's features begin, and then where the last row's end.
};

struct Batch {
  int64_t rows = 0;
  std::vector<Column> columns;  // The sparse ones come first.
};

// Like TensorFlow, this goes no further than the indices are in the order of their rows.
Tensor RowStarts(const Tensor& indices, int64_t rows) {
  Tensor starts(DType::kInt64, {rows + 1});
  for (int64_t row = 0, next = 0; row <= rows; ++row) {
    starts.data<int64_t>()[row] = next;
    while (next < indices.dim(0) && indices.data<int64_t>()[2 * next] == row) ++next;
  }
  return starts;
}

StatusOr<Batch> BatchOf(const KernelContext& c) {
  const int sparse = static_cast<int>(c.attr<int64_t>("N"));
  const int dense = std::ssize(c.attr<std::vector<DType>>("dense_types"));
  if (c.attr<std::vector<DType>>("sparse_types").size() != sparse) {
    return InvalidArgument("Expected a tensor of values for each of the ", sparse, " tensors of indices");
  }
  Batch batch;
  for (int i = 0; i < sparse + dense; ++i) {
    const Tensor& features = c.input(i < sparse ? sparse + i : 2 * sparse + i);
    Ints sizes(features.shape().dims().begin(), features.shape().dims().end());
    if (i < sparse) {
      GM_RETURN_IF_ERROR(IndicesShape(c.shape(i), features.shape(), c.shape(2 * sparse + i)).status());
      sizes = c.ints(2 * sparse + i);
    }
    if (sizes.size() != 2 || sizes[0] < 0 || sizes[0] == std::numeric_limits<int64_t>::max()) {
      return InvalidArgument("Column ", i, " should be a matrix, but has shape [", Join(sizes, ","), "]");
    }
    if (i == 0) batch.rows = sizes[0];
    if (sizes[0] != batch.rows) {
      return InvalidArgument("Expected batch size ", batch.rows, " got ", sizes[0], " in column ", i);
    }
    Tensor starts = i < sparse ? RowStarts(c.input(i), batch.rows) : Tensor(DType::kInt64, {batch.rows + 1});
    for (int64_t row = 0; i >= sparse && row <= batch.rows; ++row) starts.data<int64_t>()[row] = row * sizes[1];
    batch.columns.push_back({features, std::move(starts)});
  }
  return batch;
}

// Gives the three outputs, and where each row's crosses start in them.
StatusOr<Column> AllocateCrosses(KernelContext& c, const Batch& batch) {
  Tensor starts(DType::kInt64, {batch.rows + 1});
  int64_t total = 0;
  int64_t longest = 0;
  for (int64_t row = 0; row < batch.rows; ++row) {
    starts.data<int64_t>()[row] = total;
    int64_t count = 1;
    bool overflow = false;
    bool is_empty = false;
    for (const Column& column : batch.columns) {
      overflow |= __builtin_mul_overflow(count, column.count(row), &count);
      is_empty |= column.count(row) == 0;
    }
    if ((overflow && !is_empty) || __builtin_add_overflow(total, count, &total)) {
      return ResourceExhausted("Out of memory: row ", row, " has more crosses than can be counted");
    }
    longest = std::max(longest, count);
  }
  starts.data<int64_t>()[batch.rows] = total;
  c.AllocateOutput(0, {total, 2});
  c.set_output(2, Tensor::Of<int64_t>({2}, {batch.rows, longest}));
  return Column{c.AllocateOutput(1, {total}), std::move(starts)};
}

// Calls `cross(position, chosen, unchanged)` for each cross, with the position of its feature in each column. The last
// column changes fastest, and the first `unchanged` columns are as they were in the call before. Each thread has its
// own copy of `cross`.
template <class Cross>
void ForEachCross(const Batch& batch, const Column& crosses, Tensor& indices, double nanos_each, const Cross& cross) {
  const std::vector<Column>& columns = batch.columns;
  const double nanos_per_row = nanos_each * (columns.size() + indices.dim(0) / std::max<double>(batch.rows, 1));
  ParallelFor(batch.rows, nanos_per_row, [&](int64_t begin, int64_t end) {
    Cross own = cross;
    Ints chosen(columns.size());
    for (int64_t row = begin; row < end; ++row) {
      for (size_t i = 0; i < columns.size(); ++i) chosen[i] = columns[i].start(row);
      const int64_t first = crosses.start(row);
      const int64_t count = crosses.count(row);
      for (int64_t number = 0, changed = 0; number < count; ++number) {
        indices.data<int64_t>()[2 * (first + number)] = row;
        indices.data<int64_t>()[2 * (first + number) + 1] = number;
        own(first + number, chosen, changed);
        for (changed = std::ssize(columns) - 1; ++chosen[changed] == columns[changed].start(row + 1) && changed > 0;
             --changed) {
          chosen[changed] = columns[changed].start(row);
        }
      }
    }
  });
}

// TensorFlow's way to extend a fingerprint by another, which is a round of MurmurHash64A.
uint64_t Extended(uint64_t fingerprint, uint64_t next) {
  constexpr uint64_t kMultiplier = 0xc6a4a7935bd1e995;
  const auto fold = [](uint64_t x) { return x ^ x >> 47; };
  return fold(fold((fingerprint ^ kMultiplier ^ fold(next * kMultiplier) * kMultiplier) * kMultiplier) * kMultiplier);
}

// The features as dtype To, converted once however many crosses they are in.
template <class From, class To>
Tensor Converted(const Tensor& features, To (*convert)(const From&)) {
  if (features.dtype() == kDTypeOf<To>) return features;
  Tensor converted(kDTypeOf<To>, {features.size()});
  const From* from = features.data<From>();
  ParallelFor(features.size(), kNanosPerString, [&](int64_t begin, int64_t end) {
    std::transform(from + begin, from + end, converted.data<To>() + begin, convert);
  });
  return converted;
}

Status CrossHashes(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Batch batch, BatchOf(c));
  GM_ASSIGN_OR_RETURN(Column crosses, AllocateCrosses(c, batch));
  std::vector<const int64_t*> hashes;
  for (Column& column : batch.columns) {
    column.features = Converted(
        column.features, +[](const std::string& text) -> int64_t { return Fingerprint(text); });
    hashes.push_back(column.features.data<int64_t>());
  }
  const int64_t asked = c.attr<int64_t>("num_buckets");
  const uint64_t buckets = asked > 0 ? asked : std::numeric_limits<int64_t>::max();
  int64_t* results = crosses.features.data<int64_t>();
  // Element i is the hash of the first i features.
  std::vector<uint64_t> prefixes(hashes.size() + 1, c.attr<int64_t>("hash_key"));
  ForEachCross(batch, crosses, c.output(0), 8,
               [&hashes, prefixes, buckets, results](int64_t position, const Ints& chosen, size_t unchanged) mutable {
                 for (size_t i = unchanged; i < hashes.size(); ++i) {
                   prefixes[i + 1] = Extended(prefixes[i], hashes[i][chosen[i]]);
                 }
                 results[position] = prefixes.back() % buckets;
               });
  return OkStatus();
}

Status CrossStrings(KernelContext& c, std::string_view separator) {
  GM_ASSIGN_OR_RETURN(Batch batch, BatchOf(c));
  GM_ASSIGN_OR_RETURN(Column crosses, AllocateCrosses(c, batch));
  for (Column& column : batch.columns) {
    column.features = Converted(
        column.features, +[](const int64_t& number) { return Cat(number); });
  }
  ForEachCross(batch, crosses, c.output(0), 2 * kNanosPerString,
               [&, text = std::string()](int64_t position, const Ints& chosen, size_t /*unchanged*/) mutable {
                 text.clear();
                 for (size_t i = 0; i < chosen.size(); ++i) {
                   if (i > 0) text += separator;
                   text += batch.columns[i].features.data<std::string>()[chosen[i]];
                 }
                 crosses.features.data<std::string>()[position] = text;
               });
  return OkStatus();
}

// As in TensorFlow, out_type decides whether to hash, and hashed_output only repeats it.
Status Cross(KernelContext& c) {
  for (const char* types : {"sparse_types", "dense_types"}) {
    if (c.attr<DType>("internal_type") == DType::kString &&
        std::ranges::count(c.attr<std::vector<DType>>(types), DType::kInt64) > 0) {
      return InvalidArgument("internal_type is string, but ", types, " has an int64");
    }
  }
  return c.op().outputs[1].dtype == DType::kInt64 ? CrossHashes(c) : CrossStrings(c, "_X_");
}

Status CrossWithSeparator(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const std::string_view separator, ScalarString(c, c.num_inputs() - 1, "sep"));
  return CrossStrings(c, separator);
}

Shapes CrossShapes(const ShapeContext&) { return {{Shape::kUnknown, 2}, {Shape::kUnknown}, {2}}; }

}  // namespace

void AddCrossOps(OpRegistry& ops) {
  constexpr char kTypes[] = "N: int >= 0, sparse_types: list(int64|string), dense_types: list(int64|string)";
  constexpr char kColumns[] = "indices: N*int64, values: sparse_types, shapes: N*int64, dense_inputs: dense_types";
  ops.Add(Cat("SparseCross<", kTypes,
              ", hashed_output: bool, num_buckets: int >= 0, hash_key: int, out_type: int64|string,"
              " internal_type: int64|string>(",
              kColumns, ") -> (output_indices: int64, output_values: out_type, output_shape: int64)"))
      .StaticShape(CrossShapes)
      .Kernel(Cross);
  ops.Add(Cat("SparseCrossV2<", kTypes, ">(", kColumns,
              ", sep: string) -> (output_indices: int64, output_values: string, output_shape: int64)"))
      .StaticShape(CrossShapes)
      .Kernel(CrossWithSeparator);
}

}  // namespace graphmill::kernels
