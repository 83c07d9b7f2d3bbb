// Turns each rule of update_rules.h into ops. A dense update is a sparse one whose only row is the whole variable.

#include "common/parallel.h"
#include "kernels/array/indexed_copy.h"
#include "kernels/gpu/primitives.h"
#include "kernels/math/elementwise.h"
#include "kernels/state/update_loops.h"
#include "kernels/state/update_rules.h"
#include "kernels/state/variable_access.h"

namespace graphmill::kernels {
namespace {

template <class T>
using Few = absl::InlinedVector<T, 8>;

// Row i of `gradient` updates row rows[i] of every variable.
struct Update {
  Few<Tensor*> variables;
  Few<Tensor> scalars;  // Of the type that the loop computes in.
  Tensor gradient;
  Rows rows;
  int64_t width = 0;
};

// A rule without its type, so that the rest is compiled once.
struct Optimizer {
  int index;
  std::string_view name;
  std::span<const char* const> variables;
  std::span<const char* const> inputs;
  int gradient;
  const char* option;
  bool option_default;
  DTypeSet dtypes;
  const char* (*complaint)(bool sparse, bool option, std::span<const double> scalars);
};

// What is settled for each node.
struct Settings {
  bool sparse;
  bool option;
  UpdateLoop loop;
};

// Runs a loop for float on half or bfloat16, a tile at a time.
void UpdateInFloat(UpdateLoop loop, const UpdatePatch& patch, int variables, DType dtype) {
  constexpr int64_t kTile = 512;
  constexpr int64_t kOnlyRow[] = {0};
  const UnaryLoop widen = Loops().cast[dtype][DType::kFloat];
  const UnaryLoop narrow = Loops().cast[DType::kFloat][dtype];
  alignas(64) std::byte tiles[rule::kMostVariables + 1][kTile * sizeof(float)];
  UpdatePatch wide{.option = patch.option, .scalars = patch.scalars, .gradient = tiles[variables], .rows = kOnlyRow};
  for (int v = 0; v < variables; ++v) wide.variables[v] = tiles[v];
  for (int64_t i = 0; i < patch.rows.size(); ++i) {
    for (int64_t done = 0; done < patch.columns; done += kTile) {
      const int64_t offset = (patch.rows[i] * patch.stride + done) * sizeof(Half);
      wide.columns = std::min(kTile, patch.columns - done);
      widen(patch.gradient + (i * patch.stride + done) * sizeof(Half), tiles[variables], wide.columns);
      for (int v = 0; v < variables; ++v) widen(patch.variables[v] + offset, tiles[v], wide.columns);
      loop(wide);
      for (int v = 0; v < variables; ++v) narrow(tiles[v], patch.variables[v] + offset, wide.columns);
    }
  }
}

void UpdateColumns(const Update& update, const Settings& settings, int64_t begin, int64_t end) {
  const DType dtype = update.gradient.dtype();
  const int64_t offset = begin * SizeOf(dtype);
  UpdatePatch patch{.option = settings.option,
                    .gradient = update.gradient.raw() + offset,
                    .rows = update.rows,
                    .stride = update.width,
                    .columns = end - begin};
  for (int i = 0; i < update.scalars.size(); ++i) patch.scalars[i] = update.scalars[i].raw();
  for (int i = 0; i < update.variables.size(); ++i) patch.variables[i] = update.variables[i]->raw() + offset;
  if (AccumulatorOf(dtype) == dtype) return settings.loop(patch);
  UpdateInFloat(settings.loop, patch, update.variables.size(), dtype);
}

Status CheckScalars(const Optimizer& optimizer, const Settings& settings, const Few<Tensor>& scalars) {
  if (optimizer.complaint == nullptr) return OkStatus();
  Few<double> values;
  for (const Tensor& scalar : scalars) {
    values.push_back(CastTo(DType::kDouble, scalar.On(nullptr)).item<double>());
  }
  const char* complaint = optimizer.complaint(settings.sparse, settings.option, values);
  return complaint == nullptr ? OkStatus() : InvalidArgument(complaint, ": the scalars are ", Join(values, ", "));
}

// Sorts out the inputs that follow the variables, and checks them against the variables' `shape`.
Status ReadInputs(const KernelContext& c, const Optimizer& optimizer, bool sparse, const Shape& shape, Update& update) {
  const Tensor* indices = nullptr;
  int next = static_cast<int>(optimizer.variables.size());
  for (int i = 0; i < optimizer.inputs.size(); ++i) {
    const Tensor& input = c.input(next++);
    if (i == optimizer.gradient) {
      update.gradient = input;
      if (sparse) indices = &c.input(next++);
    } else if (input.rank() == 0) {
      update.scalars.push_back(CastTo(AccumulatorOf(input.dtype()), input));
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
  if (update.gradient.shape() != expected) {
    return InvalidArgument(optimizer.inputs[optimizer.gradient], " must have shape ", expected, ", not ",
                           update.gradient.shape());
  }
  if (!update.rows.empty()) update.width = update.gradient.size() / std::ssize(update.rows);
  return OkStatus();
}

Status Apply(KernelContext& c, const Optimizer& optimizer, const Settings& settings) {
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
    variables[i]->MoveLocked(update.variables[0]->device());
    if (update.variables[i]->shape() == update.variables[0]->shape()) continue;
    return InvalidArgument("var and ", optimizer.variables[i],
                           " do not have the same shape: ", update.variables[0]->shape(), " ",
                           update.variables[i]->shape());
  }
  GM_RETURN_IF_ERROR(ReadInputs(c, optimizer, settings.sparse, update.variables[0]->shape(), update));
  GM_RETURN_IF_ERROR(CheckScalars(optimizer, settings, update.scalars));
  if (update.gradient.size() == 0) return OkStatus();
  if (update.variables[0]->device() != nullptr) {
    on_gpu::Update(optimizer.index, settings.option, update.scalars, update.gradient, update.rows, update.variables);
    return OkStatus();
  }
  update.gradient = std::move(update.gradient).On(nullptr);
  for (Tensor& scalar : update.scalars) scalar = std::move(scalar).On(nullptr);

  // Rows may repeat, so threads share out the columns, in bands wide enough not to meet in a cache line often.
  constexpr int64_t kBand = 256;
  const double band_nanos = 0.2 * static_cast<double>(kBand * variables.size() * update.rows.size());
  ParallelFor((update.width + kBand - 1) / kBand, band_nanos, [&](int64_t begin, int64_t end) {
    UpdateColumns(update, settings, begin * kBand, std::min(end * kBand, update.width));
  });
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
             optimizer.option != nullptr
                 ? Cat(", ", optimizer.option, ": bool = ", optimizer.option_default ? "true" : "false")
                 : "",
             ">(", Join(inputs, ", "), resource ? ") -> ()" : ") -> (out: ref T)");
}

void AddBothForms(OpRegistry& ops, const Optimizer& optimizer, bool sparse) {
  const auto make = [=](const KernelSetup& setup) -> KernelFunction {
    const Settings settings{sparse, optimizer.option != nullptr && setup.attr<bool>(optimizer.option),
                            UpdateLoopFor(optimizer.index, AccumulatorOf(setup.attr<DType>("T")))};
    return [=](KernelContext& c) {
      GM_RETURN_IF_ERROR(Apply(c, optimizer, settings));
      return PassReferenceOn(c);
    };
  };
  ops.Add(SignatureOf(optimizer, /*resource=*/false, sparse))
      .Constrain("T", optimizer.dtypes)
      .StaticShape(SameAsFirstInput)
      .PreparedKernel(make)
      .OnGpu();
  ops.Add(SignatureOf(optimizer, /*resource=*/true, sparse))
      .Constrain("T", optimizer.dtypes)
      .Stateful()
      .StaticShape(ScalarOutputs)
      .PreparedKernel(make)
      .OnGpu();
}

}  // namespace

void AddOptimizerOps(OpRegistry& ops) {
  rule::All::ForEach([&]<class Rule>() {
    static_assert(Rule::kVariables.size() <= rule::kMostVariables);
    static_assert(Rule::kInputs.size() - 1 <= rule::kMostScalars);
    const Optimizer optimizer{
        rule::All::kIndexOf<Rule>, Rule::kName,       Rule::kVariables, Rule::kInputs, Rule::kGradient, Rule::kOption,
        Rule::kOptionDefault,      Rule::Types::kSet, Rule::Complaint};
    AddBothForms(ops, optimizer, /*sparse=*/false);
    if (Rule::kHasSparseForm) AddBothForms(ops, optimizer, /*sparse=*/true);
  });
}

}  // namespace graphmill::kernels
