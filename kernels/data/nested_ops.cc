// The datasets that are made of other datasets: those that functions give, and windows.

#include <deque>
#include <map>

#include "common/thread_pool.h"
#include "kernels/data/families.h"
#include "kernels/data/lookahead.h"

namespace graphmill::kernels::data {
namespace {

struct Interleaving {
  Dataset input;
  BoundFunction function;
  int64_t cycle_length = 1;
  int64_t block_length = 1;
  // With threads, the whole cycle is kept open, and each of its datasets is read ahead into a buffer.
  int64_t threads = 0;
  int64_t buffer_size = 0;
};

// Takes a block from each of a cycle of datasets in turn. One that ends leaves its place to the next of the input.
class Interleaver {
 public:
  Interleaver(const Interleaving& how, const Context& context)
      : how_(how),
        context_(context),
        input_(how.input(context.Branch(0))),
        call_(how.function, context),
        places_to_add_(how.cycle_length) {
    if (how.threads > 0) spare_threads_ = std::make_shared<std::atomic<int64_t>>(how.threads);
  }

  StatusOr<bool> operator()(Element& element) {
    for (;;) {
      GM_RETURN_IF_ERROR(context_.gate->Pass());
      GM_RETURN_IF_ERROR(how_.threads > 0 ? OpenAll(element) : OpenFront(element));
      if (cycle_.empty()) return false;
      StatusOr<bool> more = cycle_.front()(element);
      if (!more.ok() && how_.threads == 0) return more;  // Only when reading ahead does an error fill a turn.
      const bool ended = more.ok() && !*more;
      if (ended) cycle_.front() = nullptr;
      if (ended || ++taken_ == how_.block_length) Rotate();
      if (!ended) return more;
    }
  }

 private:
  void Rotate() {
    taken_ = 0;
    if (how_.cycle_length == 1) return;
    cycle_.push_back(std::move(cycle_.front()));
    cycle_.pop_front();
    if (places_to_add_ > 0) AddPlace();
  }

  void AddPlace() {
    cycle_.emplace_front();
    --places_to_add_;
  }

  // Null at the end of the input.
  StatusOr<Producer> OpenNext(Element& scratch) {
    GM_ASSIGN_OR_RETURN(const bool more, input_(scratch));
    if (!more) {
      places_to_add_ = 0;
      return Producer();
    }
    GM_ASSIGN_OR_RETURN(const Dataset dataset, call_.MakeDataset(scratch));
    if (how_.threads == 0) return dataset(context_);
    auto ahead = std::make_unique<Lookahead>(
        Lookahead::Options{.source = dataset, .capacity = how_.buffer_size, .spare_threads = spare_threads_}, context_);
    ahead->Start();
    return [ahead = std::move(ahead)](Element& element) { return ahead->Next(element); };
  }

  Status OpenFront(Element& scratch) {
    if (cycle_.empty() && places_to_add_ > 0) AddPlace();
    while (!cycle_.empty() && cycle_.front() == nullptr) {
      GM_ASSIGN_OR_RETURN(cycle_.front(), OpenNext(scratch));
      if (cycle_.front() == nullptr) cycle_.pop_front();
    }
    return OkStatus();
  }

  // A dataset that cannot be made gives its error in its turn.
  Status OpenAll(Element& scratch) {
    if (!cycle_.empty() && cycle_.back() == nullptr) {
      cycle_.pop_back();
      places_to_add_ = 1;
    }
    while (places_to_add_ > 0) {
      --places_to_add_;
      StatusOr<Producer> opened = OpenNext(scratch);
      if (!opened.ok()) {
        GM_RETURN_IF_ERROR(context_.gate->Pass());
        cycle_.emplace_back([error = opened.status()](Element&) mutable -> StatusOr<bool> {
          GM_RETURN_IF_ERROR(std::exchange(error, OkStatus()));
          return false;
        });
      } else if (*opened != nullptr) {
        cycle_.push_back(*std::move(opened));
      }
    }
    return OkStatus();
  }

  Interleaving how_;
  Context context_;
  Producer input_;
  Caller call_;
  std::shared_ptr<std::atomic<int64_t>> spare_threads_;
  std::deque<Producer> cycle_;  // From the one whose turn it is. Null for a vacant place.
  int64_t places_to_add_;
  int64_t taken_ = 0;  // In this turn.
};

// TensorFlow's, since it decides the order of the elements.
int64_t AutotunedCycleLength(const Arguments& a) {
  if (!a.has("num_parallel_calls")) return CoreCount();
  return std::min<int64_t>(*a.positive("num_parallel_calls", (CoreCount() + 2) / 3), CoreCount());
}

// Serves every version, by the inputs that it has.
StatusOr<Opener> Interleave(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  GM_ASSIGN_OR_RETURN(const BoundFunction f, a.function("f", "other_arguments", input.types(), {DType::kVariant}));
  Interleaving how{input, f};
  if (a.has("num_parallel_calls")) {
    GM_ASSIGN_OR_RETURN(how.threads, a.positive("num_parallel_calls", CoreCount()));
  }
  if (a.has("cycle_length")) {
    GM_ASSIGN_OR_RETURN(how.cycle_length, a.positive("cycle_length", AutotunedCycleLength(a)));
    GM_ASSIGN_OR_RETURN(how.block_length, a.integer("block_length", 1));
    how.buffer_size = 2 * std::min(how.block_length, std::numeric_limits<int64_t>::max() / 2);
  }
  if (a.has("buffer_output_elements")) {
    GM_ASSIGN_OR_RETURN(how.buffer_size, a.positive("buffer_output_elements", how.buffer_size));
    if (how.threads == 0) how.threads = how.cycle_length;
  }
  how.threads = UsefulParallelism(how.threads);
  return [how](const Context& context) -> Producer { return Interleaver(how, context); };
}

struct Windowing {
  Dataset input;
  int64_t span;  // From a window's first element to its last.
  int64_t shift;
  int64_t stride;
  bool drop_remainder;
};

// Gives a dataset for each component of each window. An error fails the windows that would have held its element.
class Windower {
 public:
  Windower(const Windowing& how, const Context& context) : how_(how), context_(context), input_(how.input(context)) {}

  StatusOr<bool> operator()(Element& element) {
    while (buffer_.size() < how_.span) {
      const StatusOr<bool> more = input_(element);
      GM_RETURN_IF_ERROR(context_.gate->Pass());
      if (more.ok() && !*more) break;
      if (to_skip_ > 0) {
        --to_skip_;
      } else {
        buffer_.push_back(more.ok() ? StatusOr<Element>(std::move(element)) : more.status());
      }
    }
    if (buffer_.empty() || (how_.drop_remainder && buffer_.size() < how_.span)) return false;
    const Status status = MakeWindow(element);
    const int64_t dropped = std::min(how_.shift, std::ssize(buffer_));
    buffer_.erase(buffer_.begin(), buffer_.begin() + dropped);
    to_skip_ = how_.shift - dropped;
    GM_RETURN_IF_ERROR(status);
    return true;
  }

 private:
  Status MakeWindow(Element& window) const {
    const std::vector<DType>& types = how_.input.types();
    window.resize(types.size());
    for (size_t i = 0; i < types.size(); ++i) {
      std::vector<Element> items;
      for (size_t at = 0; at < buffer_.size(); at += how_.stride) {
        GM_RETURN_IF_ERROR(buffer_[at].status());
        items.push_back({(*buffer_[at])[i]});
      }
      GM_ASSIGN_OR_RETURN(const Dataset part, DatasetOf(std::move(items), {types[i]}, how_.input.definition().device));
      window[i] = part.ToTensor();
    }
    return OkStatus();
  }

  Windowing how_;
  Context context_;
  Producer input_;
  std::deque<StatusOr<Element>> buffer_;
  int64_t to_skip_ = 0;
};

StatusOr<Opener> Window(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  Windowing how{input};
  GM_ASSIGN_OR_RETURN(const int64_t size, a.integer("size", 1));
  GM_ASSIGN_OR_RETURN(how.shift, a.integer("shift", 1));
  GM_ASSIGN_OR_RETURN(how.stride, a.integer("stride", 1));
  GM_ASSIGN_OR_RETURN(how.drop_remainder, a.flag("drop_remainder"));
  if (__builtin_mul_overflow(size - 1, how.stride, &how.span) || __builtin_add_overflow(how.span, 1, &how.span))
    how.span = std::numeric_limits<int64_t>::max();
  return [how](const Context& context) -> Producer { return Windower(how, context); };
}

struct Grouping {
  Dataset input;
  BoundFunction key;
  BoundFunction size;
  BoundFunction reduce;
};

// Gathers elements by key, and gives what a function makes of each group that is full. At the end of the input the
// other groups follow, in the order of their keys.
class Grouper {
 public:
  Grouper(const Grouping& how, const Context& context)
      : dataset_(how.input),
        context_(context),
        input_(how.input(context)),
        key_(how.key, context),
        size_(how.size, context),
        reduce_(how.reduce, context) {}

  StatusOr<bool> operator()(Element& element) {
    for (;;) {
      if (reduced_ != nullptr) {
        if (StatusOr<bool> more = reduced_(element); !more.ok() || *more) return more;
        reduced_ = nullptr;
      }
      GM_ASSIGN_OR_RETURN(const bool more, input_(element));
      if (!more && groups_.empty()) return false;
      GM_RETURN_IF_ERROR(more ? Add(std::move(element)) : Reduce(groups_.begin()->first));
    }
  }

 private:
  static StatusOr<int64_t> ScalarOf(Caller& call, Element values, std::string_view what) {
    GM_RETURN_IF_ERROR(call(values));
    if (values[0].rank() == 0) return values[0].item<int64_t>();
    return InvalidArgument("`", what, "` must return a scalar int64, not one of shape ", values[0].shape());
  }

  Status Add(Element element) {
    GM_ASSIGN_OR_RETURN(const int64_t key, ScalarOf(key_, element, "key_func"));
    if (!sizes_.contains(key)) {
      GM_ASSIGN_OR_RETURN(const int64_t size, ScalarOf(size_, {Tensor::Scalar(key)}, "window_size_func"));
      if (size <= 0) return InvalidArgument("Window size must be greater than zero, but got ", size);
      sizes_[key] = size;
    }
    groups_[key].push_back(std::move(element));
    return groups_[key].size() == sizes_[key] ? Reduce(key) : OkStatus();
  }

  Status Reduce(int64_t key) {
    GM_ASSIGN_OR_RETURN(const Dataset group, DatasetOf(std::move(groups_.extract(key).mapped()), dataset_.types(),
                                                       dataset_.definition().device));
    Element values = {Tensor::Scalar(key), group.ToTensor()};
    GM_ASSIGN_OR_RETURN(const Dataset reduced, reduce_.MakeDataset(values));
    reduced_ = reduced(context_);
    return OkStatus();
  }

  Dataset dataset_;
  Context context_;
  Producer input_;
  Caller key_;
  Caller size_;
  Caller reduce_;
  std::map<int64_t, int64_t> sizes_;
  std::map<int64_t, std::vector<Element>> groups_;
  Producer reduced_;
};

StatusOr<Opener> GroupByWindow(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  Grouping how{input};
  GM_ASSIGN_OR_RETURN(how.key, a.function("key_func", "key_func_other_arguments", input.types(), {DType::kInt64}));
  GM_ASSIGN_OR_RETURN(
      how.size, a.function("window_size_func", "window_size_func_other_arguments", {DType::kInt64}, {DType::kInt64}));
  GM_ASSIGN_OR_RETURN(how.reduce, a.function("reduce_func", "reduce_func_other_arguments",
                                             {DType::kInt64, DType::kVariant}, {DType::kVariant}));
  return [how](const Context& context) -> Producer { return Grouper(how, context); };
}

}  // namespace

void AddNestedOps(OpRegistry& ops) {
  const auto add = [&](const char* name, const char* attrs, const std::string& inputs) {
    AddDataset(ops,
               Cat(name, "<f: func, Targuments: list(type), $common", attrs,
                   ">(input_dataset: variant, other_arguments: Targuments", inputs, ")"),
               Interleave);
  };
  const std::string cycle = ", cycle_length: int64, block_length: int64";
  const std::string buffers = ", buffer_output_elements: int64, prefetch_input_elements: int64";
  const std::string calls = ", num_parallel_calls: int64";
  const char* deterministic = ", deterministic: string = 'default'";
  add("FlatMapDataset", "", "");
  add("InterleaveDataset", "", cycle);
  add("ParallelInterleaveDatasetV2", ", sloppy: bool = false", cycle + calls);
  add("ParallelInterleaveDatasetV4", deterministic, cycle + buffers + calls);
  add("LegacyParallelInterleaveDatasetV2", deterministic, cycle + buffers);

  AddDataset(ops,
             "WindowDataset<$common>"
             "(input_dataset: variant, size: int64, shift: int64, stride: int64, drop_remainder: bool)",
             Window);
  AddDataset(ops,
             "GroupByWindowDataset<key_func: func, reduce_func: func, window_size_func: func, "
             "Tkey_func_other_arguments: list(type), Treduce_func_other_arguments: list(type), "
             "Twindow_size_func_other_arguments: list(type), $common>(input_dataset: variant, "
             "key_func_other_arguments: Tkey_func_other_arguments, "
             "reduce_func_other_arguments: Treduce_func_other_arguments, "
             "window_size_func_other_arguments: Twindow_size_func_other_arguments)",
             GroupByWindow);
}

}  // namespace graphmill::kernels::data
