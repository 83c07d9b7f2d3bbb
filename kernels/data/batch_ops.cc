// The datasets that join elements into batches, and part them again.

#include "common/variant.h"
#include "kernels/array/join.h"
#include "kernels/array/padded_stack.h"
#include "kernels/data/families.h"
#include "kernels/data/lookahead.h"

namespace graphmill::kernels::data {
namespace {

// Makes one component of a batch from that of each element, and may empty those. There is at least one.
using Joiner = std::function<StatusOr<Tensor>(size_t component, std::span<Tensor> items)>;

StatusOr<Tensor> Stacked(size_t component, std::span<Tensor> items) {
  const DType dtype = items[0].dtype();
  const Shape shape = items[0].shape();
  for (size_t i = 1; i < items.size(); ++i) {
    if (items[i].shape() == shape) continue;
    return InvalidArgument("Cannot batch tensors with different shapes in component ", component,
                           ". First element had shape ", shape, " and element ", i, " had shape ", items[i].shape());
  }
  if (IsPlain(dtype)) return Stack(dtype, shape, items);
  // Records are better moved than copied.
  GM_RETURN_IF_ERROR(shape.Inserting(0, std::ssize(items)).Check());
  Tensor batch(dtype, shape.Inserting(0, std::ssize(items)));
  ObjectTypes::Visit(dtype, [&]<class T>() {
    T* next = batch.data<T>();
    for (Tensor& item : items) {
      const std::span<T> objects = item.elements<T>();
      next = item.unique() ? std::ranges::move(objects, next).out : std::ranges::copy(objects, next).out;
    }
  });
  return batch;
}

StatusOr<Tensor> Padded(size_t component, std::span<Tensor> items, const Shape& wanted, const Tensor& padding) {
  for (const Tensor& item : items) {
    if (item.rank() != wanted.rank()) {
      return InvalidArgument("All elements in a batch must have the same rank as the padded shape for component ",
                             component, ": expected rank ", wanted.rank(), " but got element with rank ", item.rank());
    }
    for (int axis = 0; axis < item.rank(); ++axis) {
      if (wanted[axis] != Shape::kUnknown && item.dim(axis) > wanted[axis]) {
        return DataLoss("Attempted to pad to a smaller size than the input element: component ", component, " is ",
                        item.shape(), ", and its padded shape is ", wanted);
      }
    }
  }
  return StackPadded(wanted, items, padding);
}

struct Batching {
  static StatusOr<Batching> Of(const Arguments& a, Joiner join) {
    GM_ASSIGN_OR_RETURN(const int64_t size, a.integer("batch_size", 1));
    GM_ASSIGN_OR_RETURN(const bool drop_remainder, a.flag("drop_remainder"));
    return Batching{size, drop_remainder, std::move(join)};
  }

  int64_t size;
  bool drop_remainder;
  Joiner join;
  // An error costs the elements before it in its batch and, if this is set, those after it too.
  bool fails_whole = false;
};

class Batcher {
 public:
  Batcher(Producer input, Batching batching) : input_(std::move(input)), batching_(std::move(batching)) {}

  StatusOr<bool> operator()(Element& element) {
    StatusOr<bool> more = Gather(element);
    if (more.ok() && *more) more = Join(element);
    for (std::vector<Tensor>& column : columns_) column.clear();
    return more;
  }

 private:
  StatusOr<bool> Gather(Element& scratch) {
    for (; doomed_ > 0; --doomed_) {
      if (const StatusOr<bool> more = input_(scratch); more.ok() ? !*more : absl::IsCancelled(more.status()))
        return more;
    }
    for (int64_t count = 0; count < batching_.size; ++count) {
      const StatusOr<bool> more = input_(scratch);
      if (!more.ok()) {
        if (batching_.fails_whole) doomed_ = batching_.size - count - 1;
        return more;
      }
      if (!*more) return count > 0 && !batching_.drop_remainder;
      columns_.resize(scratch.size());
      for (size_t i = 0; i < scratch.size(); ++i) columns_[i].push_back(std::move(scratch[i]));
    }
    return true;
  }

  StatusOr<bool> Join(Element& batch) {
    batch.resize(columns_.size());
    for (size_t i = 0; i < batch.size(); ++i) {
      GM_ASSIGN_OR_RETURN(batch[i], batching_.join(i, columns_[i]));
    }
    return true;
  }

  Producer input_;
  Batching batching_;
  std::vector<std::vector<Tensor>> columns_;
  int64_t doomed_ = 0;  // What is left of the batch that failed.
};

Opener Batched(const Opener& input, const Batching& batching) {
  return [=](const Context& context) -> Producer { return Batcher(input(context), batching); };
}

StatusOr<Opener> Batch(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  GM_ASSIGN_OR_RETURN(Batching batching, Batching::Of(a, Stacked));
  // TensorFlow fuses a map with the batch that follows it, and that shows in which elements an error costs.
  const std::string& before = input.definition().op;
  batching.fails_whole = before == "MapDataset" || before.starts_with("ParallelMapDataset");
  return Batched(input, batching);
}

// Reading the input is the work that matters, and takes turns, so one thread is enough.
StatusOr<Opener> ParallelBatch(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  GM_ASSIGN_OR_RETURN(const Batching batching, Batching::Of(a, Stacked));
  GM_ASSIGN_OR_RETURN(const int64_t calls, a.positive("num_parallel_calls", 2));
  return Ahead({.source = Batched(input, batching), .capacity = UsefulParallelism(calls)});
}

StatusOr<Opener> MapAndBatch(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Opener mapped, Map(a));
  GM_ASSIGN_OR_RETURN(Batching batching, Batching::Of(a, Stacked));
  batching.fails_whole = true;
  return Batched(mapped, batching);
}

StatusOr<Opener> PaddedBatch(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  GM_RETURN_IF_ERROR(Structure{a.declared().types}.CheckFits({input.types()}, "the dataset to pad"));
  const Element paddings = a.tensors("padding_values");
  for (const Tensor& padding : paddings) GM_RETURN_IF_ERROR(WithRank(padding.shape(), 0, "A padding value").status());
  std::vector<Shape> shapes;
  for (const Tensor& sizes : a.tensors("padded_shapes")) {
    GM_RETURN_IF_ERROR(WithRank(sizes.shape(), 1, "A padded shape").status());
    GM_RETURN_IF_ERROR(shapes.emplace_back(ToInts(sizes)).Check());
  }
  if (shapes.size() != paddings.size())
    return InvalidArgument("There are ", shapes.size(), " padded shapes for ", paddings.size(), " components");
  const auto join = [=](size_t i, std::span<Tensor> items) { return Padded(i, items, shapes[i], paddings[i]); };
  GM_ASSIGN_OR_RETURN(const Batching batching, Batching::Of(a, join));
  return Batched(input, batching);
}

StatusOr<Opener> Unbatch(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  return [=](const Context& context) -> Producer {
    return [next = input(context), rows = Producer()](Element& element) mutable -> StatusOr<bool> {
      while (rows == nullptr || !*rows(element)) {
        GM_NEXT_OR_RETURN(next, element);
        GM_ASSIGN_OR_RETURN(rows, Slices(std::move(element)));
      }
      return true;
    };
  };
}

}  // namespace

void AddBatchOps(OpRegistry& ops) {
  AddDataset(ops, "BatchDataset<$common>(input_dataset: variant, batch_size: int64)", Batch);
  AddDataset(ops,
             "BatchDatasetV2<parallel_copy: bool = false, $common>"
             "(input_dataset: variant, batch_size: int64, drop_remainder: bool)",
             Batch);
  AddDataset(ops,
             "ParallelBatchDataset<parallel_copy: bool = false, deterministic: string = 'default', $common>"
             "(input_dataset: variant, batch_size: int64, num_parallel_calls: int64, drop_remainder: bool)",
             ParallelBatch);
  AddDataset(ops,
             "MapAndBatchDataset<f: func, Targuments: list(type), preserve_cardinality: bool = false, $common>"
             "(input_dataset: variant, other_arguments: Targuments, batch_size: int64, num_parallel_calls: int64, "
             "drop_remainder: bool)",
             MapAndBatch);
  const char* padded =
      "Toutput_types: list(type) >= 1, output_shapes: list(shape) >= 1, N: int >= 1, metadata: string = ''>"
      "(input_dataset: variant, batch_size: int64, padded_shapes: N*int64, padding_values: Toutput_types";
  AddDataset(ops, Cat("PaddedBatchDataset<", padded, ")"), PaddedBatch);
  AddDataset(ops, Cat("PaddedBatchDatasetV2<parallel_copy: bool = false, ", padded, ", drop_remainder: bool)"),
             PaddedBatch);
  AddDataset(ops, "UnbatchDataset<$common>(input_dataset: variant)", Unbatch);
}

}  // namespace graphmill::kernels::data
