// Turns each rule of update_rules.h into ops. A dense update is a sparse one whose only row is the whole variable.

#include <tuple>

#include "common/parallel.h"
#include "kernels/array/indexed_copy.h"
#include "kernels/state/update_rules.h"
#include "kernels/state/variable_access.h"

namespace graphmill::kernels {
namespace {

template <class T>
using Few = absl::InlinedVector<T, 8>;

// Row i of `gradient` updates row rows[i] of every variable.
struct Update {
  Few<Tensor*> variables;
  Few<const Tensor*> scalars;
  const Tensor* gradient = nullptr;
  Rows rows;
  int64_t width = 0;
};

// Carries out an update on the columns [begin, end).
using UpdateLoop = void (*)(const Update& update, int64_t begin, int64_t end);

// Updates kCount consecutive elements. On copies that cannot alias, and with a fixed count, the loop is vectorised.
template <int kCount, class T, size_t... kVariable>
[[gnu::always_inline]] inline void UpdateBlock(const auto& step, const T* gradient, T* const* variables, int64_t offset,
                                               std::index_sequence<kVariable...> /*all*/) {
  using Computed = formula::Computed<T>;
  Computed results[sizeof...(kVariable)][kCount];
  for (int i = 0; i < kCount; ++i) {
    Computed values[] = {static_cast<Computed>(variables[kVariable][offset + i])...};
    step(static_cast<Computed>(gradient[i]), values[kVariable]...);
    ((results[kVariable][i] = values[kVariable]), ...);
  }
  const auto store = [](const Computed* from, T* to) {
    for (int i = 0; i < kCount; ++i) to[i] = static_cast<T>(from[i]);
  };
  (store(results[kVariable], variables[kVariable] + offset), ...);
}

template <class Rule, bool kOption, class T>
void UpdateColumns(const Update& update, int64_t begin, int64_t end) {
  constexpr int kBlock = std::is_floating_point_v<T> ? 16 / sizeof(T) : 1;
  constexpr auto kAll = std::make_index_sequence<Rule::kVariables.size()>();
  std::array<formula::Computed<T>, Rule::kInputs.size() - 1> scalars;
  for (size_t i = 0; i < scalars.size(); ++i)
    scalars[i] = static_cast<formula::Computed<T>>(update.scalars[i]->item<T>());
  const auto step = std::apply([](auto... each) { return Rule::template With<kOption>(each...); }, scalars);
  T* variables[kAll.size()];
  for (size_t i = 0; i < kAll.size(); ++i) variables[i] = update.variables[i]->data<T>();

  const T* gradient = update.gradient->data<T>();
  for (const int64_t row : update.rows) {
    const int64_t start = row * update.width;
    int64_t i = begin;
    for (; i + kBlock <= end; i += kBlock) UpdateBlock<kBlock>(step, gradient + i, variables, start + i, kAll);
    for (; kBlock > 1 && i < end; ++i) UpdateBlock<1>(step, gradient + i, variables, start + i, kAll);
    gradient += update.width;
  }
}

// A rule without its type, so that the rest is compiled once.
struct Optimizer {
  std::string_view name;
  std::span<const char* const> variables;
  std::span<const char* const> inputs;
  int gradient;
  const char* option;
  DTypeSet dtypes;
  UpdateLoop (*loop_for)(DType dtype, bool option);
};

template <class Rule>
UpdateLoop LoopFor(DType dtype, bool option) {
  UpdateLoop loop = nullptr;
  Rule::Types::Visit(dtype, [&]<class T>() {
    loop = option ? UpdateColumns<Rule, Rule::kOption != nullptr, T> : UpdateColumns<Rule, false, T>;
  });
  return loop;
}

// Sorts out the inputs that follow the variables, and checks them against the variables' `shape`.
Status ReadInputs(const KernelContext& c, const Optimizer& optimizer, bool sparse, const Shape& shape, Update& update) {
  const Tensor* indices = nullptr;
  int next = static_cast<int>(optimizer.variables.size());
  for (int i = 0; i < optimizer.inputs.size(); ++i) {
    const Tensor& input = c.input(next++);
    if (i == optimizer.gradient) {
      update.gradient = &input;
      if (sparse) indices = &c.input(next++);
    } else if (input.rank() == 0) {
      update.scalars.push_back(&input);
    } else {
      return InvalidArgument(optimizer.inputs[i], " is not a scalar: ", input.shape());
    }
  }
  Shape expected = shape;
  if (sparse) {
    if (shape.rank() == 0) return InvalidArgument("var must be at least 1 dimensional");
    GM_RETURN_IF_ERROR(WithRank(indices->shape(), 1, "indices").status());
    GM_ASSIGN_OR_RETURN(update.rows, CheckedRows(*indices, shape[0]));
    expected[0] = indices->size();
  } else {
    update.rows.push_back(0);
  }
  if (update.gradient->shape() != expected) {
    return InvalidArgument(optimizer.inputs[optimizer.gradient], " must have shape ", expected, ", not ",
                           update.gradient->shape());
  }
  if (!update.rows.empty()) update.width = update.gradient->size() / std::ssize(update.rows);
  return OkStatus();
}

Status Apply(KernelContext& c, const Optimizer& optimizer, bool sparse, UpdateLoop loop) {
  Few<Variable*> variables(optimizer.variables.size());
  for (int i = 0; i < variables.size(); ++i) {
    GM_ASSIGN_OR_RETURN(variables[i], c.resource<Variable>(i));
  }
  // Everybody locks in the order of addresses, so nobody deadlocks.
  Few<Variable*> by_address = variables;
  std::ranges::sort(by_address);
  Few<std::unique_lock<std::recursive_mutex>> locks;
  for (const Variable* variable : by_address) locks.emplace_back(variable->mutex());

  Update update;
  for (int i = 0; i < variables.size(); ++i) {
    GM_ASSIGN_OR_RETURN(update.variables.emplace_back(),
                        variables[i]->WritableLocked(c.input(variables.size()).dtype()));
    if (update.variables[i]->shape() == update.variables[0]->shape()) continue;
    return InvalidArgument("var and ", optimizer.variables[i],
                           " do not have the same shape: ", update.variables[0]->shape(), " ",
                           update.variables[i]->shape());
  }
  GM_RETURN_IF_ERROR(ReadInputs(c, optimizer, sparse, update.variables[0]->shape(), update));

  // Rows may repeat, so threads share out the columns, in bands wide enough not to meet in a cache line often.
  constexpr int64_t kBand = 256;
  const double band_nanos = 0.2 * static_cast<double>(kBand * variables.size() * update.rows.size());
  ParallelFor((update.width + kBand - 1) / kBand, band_nanos,
              [&](int64_t begin, int64_t end) { loop(update, begin * kBand, std::min(end * kBand, update.width)); });
  return OkStatus();
}

std::string SignatureOf(const Optimizer& optimizer, bool resource, bool sparse) {
  std::vector<std::string> inputs;
  for (const char* variable : optimizer.variables) inputs.push_back(Cat(variable, resource ? ": resource" : ": ref T"));
  for (int i = 0; i < optimizer.inputs.size(); ++i) {
    inputs.push_back(Cat(optimizer.inputs[i], ": T"));
    if (sparse && i == optimizer.gradient) inputs.emplace_back("indices: Tindices");
  }
  return Cat(resource ? "Resource" : "", sparse ? "Sparse" : "", "Apply", optimizer.name, "<T",
             sparse ? ", Tindices: int32|int64" : "", ", use_locking: bool = false",
             optimizer.option != nullptr ? Cat(", ", optimizer.option, ": bool = false") : "", ">(", Join(inputs, ", "),
             resource ? ") -> ()" : ") -> (out: ref T)");
}

void AddBothForms(OpRegistry& ops, const Optimizer& optimizer, bool sparse) {
  const auto make = [=](const KernelSetup& setup) -> KernelFunction {
    const bool option = optimizer.option != nullptr && setup.attr<bool>(optimizer.option);
    return [=, loop = optimizer.loop_for(setup.attr<DType>("T"), option)](KernelContext& c) {
      GM_RETURN_IF_ERROR(Apply(c, optimizer, sparse, loop));
      return PassReferenceOn(c);
    };
  };
  ops.Add(SignatureOf(optimizer, /*resource=*/false, sparse))
      .Constrain("T", optimizer.dtypes)
      .StaticShape(SameAsFirstInput)
      .PreparedKernel(make);
  ops.Add(SignatureOf(optimizer, /*resource=*/true, sparse))
      .Constrain("T", optimizer.dtypes)
      .Stateful()
      .StaticShape(ScalarOutputs)
      .PreparedKernel(make);
}

}  // namespace

void AddOptimizerOps(OpRegistry& ops) {
  rule::All::ForEach([&]<class Rule>() {
    const Optimizer optimizer{Rule::kName,   Rule::kVariables,  Rule::kInputs, Rule::kGradient,
                              Rule::kOption, Rule::Types::kSet, LoopFor<Rule>};
    AddBothForms(ops, optimizer, /*sparse=*/false);
    if (Rule::kHasSparseForm) AddBothForms(ops, optimizer, /*sparse=*/true);
  });
}

}  // namespace graphmill::kernels
