// The datasets that call a function for each element.

#include "common/thread_pool.h"
#include "kernels/data/families.h"
#include "kernels/data/lookahead.h"

namespace graphmill::kernels::data {
namespace {

// What a call's status means for its element. A function that runs out of input of its own ends the dataset, unless
// that has promised an element for each of its input's.
StatusOr<bool> Outcome(const Status& status, bool preserve_cardinality) {
  if (status.ok()) return true;
  if (!absl::IsOutOfRange(status)) return status;
  if (!preserve_cardinality) return false;
  return InvalidArgument("Function invocation produced OutOfRangeError: ", status.message());
}

Opener InTurn(const Opener& input, const Opener& transform) {
  return [=](const Context& context) -> Producer {
    return [next = input(context), apply = transform(context)](Element& element) mutable {
      GM_NEXT_OR_RETURN(next, element);
      return apply(element);
    };
  };
}

// Gives the elements that pass the predicate. One that does not is skipped, or is the end.
template <bool kSkips>
StatusOr<Opener> Filter(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  GM_ASSIGN_OR_RETURN(const BoundFunction f, a.function("predicate", "other_arguments", input.types(), {DType::kBool}));
  return [=](const Context& context) -> Producer {
    return [next = input(context), test = Caller(f, context),
            values = Element()](Element& element) mutable -> StatusOr<bool> {
      do {
        GM_NEXT_OR_RETURN(next, element);
        GM_RETURN_IF_ERROR(test(values = element));
        if (values[0].rank() != 0)
          return InvalidArgument("The predicate must return a scalar bool, not one of shape ", values[0].shape());
      } while (kSkips && !values[0].item<bool>());
      return values[0].item<bool>();
    };
  };
}

StatusOr<Opener> Scan(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  const auto after_state = [&](const std::vector<DType>& rest) {
    std::vector<DType> types = a.attr<std::vector<DType>>("Tstate");
    types.insert(types.end(), rest.begin(), rest.end());
    return types;
  };
  GM_ASSIGN_OR_RETURN(const BoundFunction f,
                      a.function("f", "other_arguments", after_state(input.types()), after_state(a.declared().types)));
  const bool preserve_cardinality = a.attr<bool>("preserve_cardinality");
  return [=, initial = a.tensors("initial_state")](const Context& context) -> Producer {
    return [preserve_cardinality, next = input(context), call = Caller(f, context),
            state = initial](Element& element) mutable -> StatusOr<bool> {
      GM_NEXT_OR_RETURN(next, element);
      element.insert(element.begin(), state.begin(), state.end());
      if (const Status status = call(element); !status.ok()) return Outcome(status, preserve_cardinality);
      const auto end_of_state = element.begin() + std::ssize(state);
      std::move(element.begin(), end_of_state, state.begin());
      element.erase(element.begin(), end_of_state);
      return true;
    };
  };
}

}  // namespace

StatusOr<Opener> Map(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  GM_ASSIGN_OR_RETURN(const BoundFunction f, a.function("f", "other_arguments", input.types(), a.declared().types));
  const Opener transform = [f, preserve = a.attr<bool>("preserve_cardinality")](const Context& context) -> Producer {
    return [preserve, call = Caller(f, context)](Element& element) mutable { return Outcome(call(element), preserve); };
  };
  if (!a.has("num_parallel_calls")) return InTurn(input, transform);
  GM_ASSIGN_OR_RETURN(const int64_t wanted, a.positive("num_parallel_calls", CoreCount()));
  const int64_t calls = UsefulParallelism(wanted);
  // With room for no more than the calls, one slow element would leave the other threads idle.
  return Ahead({.source = input, .transform = transform, .parallelism = calls, .capacity = 2 * calls});
}

void AddMapOps(OpRegistry& ops) {
  const char* map =
      "<f: func, Targuments: list(type), $common, use_inter_op_parallelism: bool = true, "
      "preserve_cardinality: bool = false, ";
  const char* inputs = ">(input_dataset: variant, other_arguments: Targuments";
  AddDataset(ops, Cat("MapDataset", map, "force_synchronous: bool = false", inputs, ")"), Map);
  AddDataset(ops, Cat("ParallelMapDataset", map, "sloppy: bool = false", inputs, ", num_parallel_calls: int32)"), Map);
  AddDataset(
      ops,
      Cat("ParallelMapDatasetV2", map, "deterministic: string = 'default', use_unbounded_threadpool: bool = false",
          inputs, ", num_parallel_calls: int64)"),
      Map);
  const char* filter = "<predicate: func, Targuments: list(type), $common";
  AddDataset(ops, Cat("FilterDataset", filter, inputs, ")"), Filter<true>);
  AddDataset(ops, Cat("TakeWhileDataset", filter, inputs, ")"), Filter<false>);
  AddDataset(ops,
             "ScanDataset<f: func, Tstate: list(type) >= 1, Targuments: list(type), $common, "
             "preserve_cardinality: bool = false, use_default_device: bool = true>"
             "(input_dataset: variant, initial_state: Tstate, other_arguments: Targuments)",
             Scan);
}

}  // namespace graphmill::kernels::data
