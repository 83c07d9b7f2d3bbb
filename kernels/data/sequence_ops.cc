// The datasets that choose, order and join elements without looking into them.

#include <cstdio>
#include <deque>
#include <map>

#include "kernels/data/families.h"
#include "kernels/data/lookahead.h"
#include "kernels/math/seeds.h"

namespace graphmill::kernels::data {
namespace {

constexpr int64_t kAutotunedPrefetch = 4;
constexpr int64_t kWholeDataset = -2;  // As a shuffle's buffer_size.
constexpr int64_t kEndless = std::numeric_limits<int64_t>::max();

// A negative count stands for all that there is.
StatusOr<int64_t> Count(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const int64_t count, a.integer("count"));
  return count < 0 ? kEndless : count;
}

StatusOr<Opener> Unchanged(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  return input;
}

StatusOr<Opener> Take(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  GM_ASSIGN_OR_RETURN(const int64_t count, Count(a));
  return [=](const Context& context) -> Producer {
    return [next = input(context), left = count](Element& element) mutable -> StatusOr<bool> {
      if (left == 0) return false;
      GM_NEXT_OR_RETURN(next, element);
      --left;
      return true;
    };
  };
}

// Leaves out `first` elements, and then `between` after each that it gives. As in TensorFlow, an error among those
// left out starts their count again.
Opener Skipping(const Dataset& input, int64_t first, int64_t between) {
  return [=](const Context& context) -> Producer {
    return [next = input(context), gap = first, between](Element& element) mutable -> StatusOr<bool> {
      for (int64_t left = gap; left > 0; --left) {
        GM_NEXT_OR_RETURN(next, element);
      }
      gap = 0;
      GM_NEXT_OR_RETURN(next, element);
      gap = between;
      return true;
    };
  };
}

StatusOr<Opener> Skip(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  GM_ASSIGN_OR_RETURN(const int64_t count, Count(a));
  if (count == kEndless) return [](const Context&) -> Producer { return [](Element&) { return false; }; };
  return Skipping(input, count, 0);
}

StatusOr<Opener> Shard(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  GM_ASSIGN_OR_RETURN(const int64_t shards, a.integer("num_shards", 1));
  GM_ASSIGN_OR_RETURN(const int64_t index, a.integer("index"));
  if (index < 0 || index >= shards) return InvalidArgument("Index must be between 0 and ", shards - 1, ", not ", index);
  if (a.attr<bool>("require_non_empty")) return Unimplemented("The attribute 'require_non_empty' is not supported");
  return Skipping(input, index, shards - 1);
}

Opener Repeated(const Opener& input, int64_t count) {
  return [=](const Context& context) -> Producer {
    return [=, left = count, next = Producer(), empty = true](Element& element) mutable -> StatusOr<bool> {
      for (; left > 0; --left) {
        if (next == nullptr) next = input(context);
        GM_ASSIGN_OR_RETURN(const bool more, next(element));
        if (more) {
          empty = false;
          return true;
        }
        if (std::exchange(empty, true) && count == kEndless) break;
        next = nullptr;
      }
      return false;
    };
  };
}

StatusOr<Opener> Repeat(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  GM_ASSIGN_OR_RETURN(const int64_t count, Count(a));
  return Repeated(input, count);
}

// The random words for each pass over one shuffled dataset, which are TensorFlow's for the same seeds. Thread-safe.
class ShuffleSeeds {
 public:
  ShuffleSeeds(uint64_t seed, uint64_t seed2, bool reshuffle) : seeds_{seed, seed2, 0}, reshuffle_(reshuffle) {}

  // Each `use` goes through the same orders if there are seeds, and through its own if both are zero.
  formula::RandomBits ForNextPass(uint64_t use) {
    const std::lock_guard lock(mutex_);
    if (!streams_.contains(use)) streams_.emplace(use, StartOfSeeds(seeds_.key, seeds_.high));
    formula::RandomBits& bits = streams_.at(use);
    return reshuffle_ ? formula::RandomBits({bits.Next(), bits.Next(), 0}) : bits;
  }

 private:
  const formula::RandomPosition seeds_;
  const bool reshuffle_;
  std::mutex mutex_;
  std::map<uint64_t, formula::RandomBits> streams_;
};

StatusOr<Opener> Shuffle(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  GM_ASSIGN_OR_RETURN(const int64_t asked, a.integer("buffer_size"));
  GM_ASSIGN_OR_RETURN(const int64_t size, asked == kWholeDataset ? kEndless : a.integer("buffer_size", 1));
  GM_ASSIGN_OR_RETURN(const int64_t seed, a.integer("seed"));
  GM_ASSIGN_OR_RETURN(const int64_t seed2, a.integer("seed2"));
  const auto seeds = std::make_shared<ShuffleSeeds>(seed, seed2, a.attr<bool>("reshuffle_each_iteration"));
  // As in TensorFlow, the uses of a version with a generator draw from one stream of orders.
  const bool uses_differ = !a.has("seed_generator");
  return [=](const Context& context) -> Producer {
    return [size, next = input(context), bits = seeds->ForNextPass(uses_differ ? context.place : 0),
            buffer = std::deque<Element>()](Element& element) mutable -> StatusOr<bool> {
      while (buffer.size() < size) {
        GM_ASSIGN_OR_RETURN(const bool more, next(element));
        if (!more) break;
        buffer.push_back(std::move(element));
      }
      if (buffer.empty()) return false;
      buffer.front().swap(buffer[bits.Next() % buffer.size()]);
      element = std::move(buffer.front());
      buffer.pop_front();
      return true;
    };
  };
}

StatusOr<Opener> ShuffleAndRepeat(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Opener shuffled, Shuffle(a));
  GM_ASSIGN_OR_RETURN(const int64_t count, a.positive("count", kEndless));
  return Repeated(shuffled, count);
}

StatusOr<Opener> Concatenate(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset first, a.dataset());
  GM_ASSIGN_OR_RETURN(const Dataset second, a.dataset("another_dataset"));
  GM_RETURN_IF_ERROR(Structure{first.types()}.CheckFits({second.types()}, "the dataset to concatenate"));
  return [=](const Context& context) -> Producer {
    return [head = first(context.Branch(0)),
            tail = second(context.Branch(1))](Element& element) mutable -> StatusOr<bool> {
      GM_ASSIGN_OR_RETURN(const bool more, head(element));
      return more ? true : tail(element);
    };
  };
}

// An error in one input costs an element of all the others too, so that they stay in step.
StatusOr<bool> NextOfEach(std::vector<Producer>& inputs, Element& element) {
  Status status;
  Element part;
  element.clear();
  for (Producer& next : inputs) {
    const StatusOr<bool> more = next(part);
    status.Update(more.status());
    if (more.ok() && !*more && status.ok()) return false;
    if (status.ok()) std::ranges::move(part, std::back_inserter(element));
  }
  GM_RETURN_IF_ERROR(status);
  return true;
}

StatusOr<Opener> Zip(const Arguments& a) {
  std::vector<Dataset> datasets;
  for (const Tensor& tensor : a.tensors("input_datasets")) {
    GM_ASSIGN_OR_RETURN(Dataset dataset, Dataset::From(tensor));
    datasets.push_back(std::move(dataset));
  }
  return [datasets](const Context& context) -> Producer {
    std::vector<Producer> inputs(datasets.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = datasets[i](context.Branch(i));
    return [inputs = std::move(inputs)](Element& element) mutable { return NextOfEach(inputs, element); };
  };
}

// The first pass that reaches the end leaves its elements for all that start later.
StatusOr<Opener> Cache(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  GM_ASSIGN_OR_RETURN(const std::string file, a.text("filename"));
  if (!file.empty())
    return Unimplemented("A dataset cannot be cached in a file, as in '", file,
                         "'. Give no name to cache it in memory");
  struct Memory {
    std::mutex mutex;
    std::shared_ptr<const std::vector<Element>> elements;
  };
  return [input, memory = std::make_shared<Memory>()](const Context& context) -> Producer {
    if (const std::lock_guard lock(memory->mutex); memory->elements != nullptr) return Replay(memory->elements);
    return [memory, next = input(context), seen = std::vector<Element>()](Element& element) mutable -> StatusOr<bool> {
      GM_ASSIGN_OR_RETURN(const bool more, next(element));
      if (more) {
        seen.push_back(element);
      } else if (const std::lock_guard lock(memory->mutex); memory->elements == nullptr) {
        memory->elements = std::make_shared<const std::vector<Element>>(std::move(seen));
      }
      return more;
    };
  };
}

StatusOr<Opener> Prefetch(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  GM_ASSIGN_OR_RETURN(const int64_t size, a.integer("buffer_size", kAutotune));
  if (size == 0) return input;
  const int64_t autotuned = std::max(kAutotunedPrefetch, a.attr<int64_t>("buffer_size_min"));
  return Ahead({.source = input, .capacity = size == kAutotune ? autotuned : size});
}

StatusOr<Opener> IgnoreErrors(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  return [input, logs = a.attr<bool>("log_warning")](const Context& context) -> Producer {
    return [logs, gate = context.gate, next = input(context)](Element& element) mutable {
      for (;;) {
        StatusOr<bool> more = next(element);
        if (more.ok() || gate->closed()) return more;
        if (logs) std::fprintf(stderr, "A dataset ignores an error: %s\n", more.status().ToString().c_str());
      }
    };
  };
}

StatusOr<Opener> AssertCardinality(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  GM_ASSIGN_OR_RETURN(const int64_t expected, a.integer("cardinality"));
  return [=](const Context& context) -> Producer {
    return [expected, next = input(context), count = int64_t{0}](Element& element) mutable -> StatusOr<bool> {
      GM_ASSIGN_OR_RETURN(const bool more, next(element));
      if (more ? ++count <= expected || expected < 0 : count == expected) return more;
      return FailedPrecondition("The dataset was expected to contain ", expected < 0 ? "endless" : Cat(expected),
                                " elements but contained ", more ? "at least " : "", count);
    };
  };
}

// Their inputs are hints for TensorFlow's rewriter and thread pools.
void AddWrappers(OpRegistry& ops) {
  for (const char* signature : {
           "OptionsDataset<serialized_options: string, $common>(input_dataset: variant)",
           "ModelDataset<algorithm: int = 0, cpu_budget: int = 0, ram_budget: int = 0, $structure>"
           "(input_dataset: variant)",
           "OptimizeDataset<$structure, optimization_configs: list(string) = []>"
           "(input_dataset: variant, optimizations: string)",
           "OptimizeDatasetV2<$structure, optimization_configs: list(string) = []>(input_dataset: variant, "
           "optimizations_enabled: string, optimizations_disabled: string, optimizations_default: string)",
           "RewriteDataset<$structure>(input_dataset: variant, rewrite_name: string)",
           "FinalizeDataset<has_captured_ref: bool = false, $structure>(input_dataset: variant)",
           "MaxIntraOpParallelismDataset<$structure>(input_dataset: variant, max_intra_op_parallelism: int64)",
           "PrivateThreadPoolDataset<$structure>(input_dataset: variant, num_threads: int64)",
       }) {
    AddDataset(ops, signature, Unchanged);
  }
}

}  // namespace

void AddSequenceOps(OpRegistry& ops) {
  AddDataset(ops, "TakeDataset<$common>(input_dataset: variant, count: int64)", Take);
  AddDataset(ops, "SkipDataset<$common>(input_dataset: variant, count: int64)", Skip);
  AddDataset(ops, "RepeatDataset<$common>(input_dataset: variant, count: int64)", Repeat);
  AddDataset(ops,
             "ShardDataset<require_non_empty: bool = false, $common>"
             "(input_dataset: variant, num_shards: int64, index: int64)",
             Shard);
  AddDataset(ops, "ConcatenateDataset<$common>(input_dataset: variant, another_dataset: variant)", Concatenate);
  AddDataset(ops, "ZipDataset<$common, N: int >= 1>(input_datasets: N*variant)", Zip);
  AddDataset(ops,
             "PrefetchDataset<$common, slack_period: int = 0, legacy_autotune: bool = true, buffer_size_min: int = 0>"
             "(input_dataset: variant, buffer_size: int64)",
             Prefetch);
  AddDataset(ops, "IgnoreErrorsDataset<$structure, log_warning: bool = false>(input_dataset: variant)", IgnoreErrors);
  AddDataset(ops, "AssertCardinalityDataset<$structure>(input_dataset: variant, cardinality: int64)",
             AssertCardinality);
  AddWrappers(ops);

  const char* shuffle =
      "<reshuffle_each_iteration: bool = true, $common>"
      "(input_dataset: variant, buffer_size: int64, seed: int64, seed2: int64";
  AddDataset(ops, Cat("ShuffleDataset", shuffle, ")"), Shuffle);
  AddDataset(ops, Cat("ShuffleDatasetV3", shuffle, ", seed_generator: resource)"), Shuffle);
  AddDataset(ops, Cat("ShuffleAndRepeatDataset", shuffle, ", count: int64)"), ShuffleAndRepeat);
  AddDataset(ops, "CacheDataset<$common>(input_dataset: variant, filename: string)", Cache);
  AddDataset(ops, "CacheDatasetV2<$common>(input_dataset: variant, filename: string, cache: resource)", Cache);
  // The handles that those later versions take stand for nothing: each dataset has state of its own.
  for (const char* name : {"DummySeedGenerator", "DummyMemoryCache"}) {
    ops.Add(Cat(name, "() -> (handle: resource)")).StaticShape(ScalarOutputs).Kernel([](KernelContext& c) {
      c.AllocateOutput(0, {});
      return OkStatus();
    });
  }
}

}  // namespace graphmill::kernels::data
