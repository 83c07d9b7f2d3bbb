// The ops that change chosen rows of a variable.

#include "kernels/array/indexed_copy.h"
#include "kernels/array/strided_copy.h"
#include "kernels/math/loops.h"
#include "kernels/state/storage.h"
#include "kernels/state/variable_access.h"

namespace graphmill::kernels {
namespace {

// Row rows[i] of `target` becomes `combine` of itself and row i of `updates`, in order, or without `combine` just the
// latter. Both tensors are seen as rows of `width` elements.
void Scatter(BinaryLoop combine, const Tensor& updates, std::span<const int64_t> rows, int64_t width, Tensor& target) {
  if (combine == nullptr) return ScatterRows(updates, rows, width, target);
  const int64_t row_bytes = width * SizeOf(target.dtype());
  for (size_t i = 0; i < rows.size(); ++i) {
    std::byte* row = target.raw() + rows[i] * row_bytes;
    combine(row, 1, updates.raw() + i * row_bytes, 1, row, width);
  }
}

// `updates` with a row for each index. A scalar is repeated.
StatusOr<Tensor> RowsToScatter(Tensor updates, const Shape& indices, const Shape& target) {
  if (target.rank() == 0) return InvalidArgument("params must be at least 1-D, got shape []");
  const Shape shape = indices.Appending(target.From(1));
  // Freezing also keeps a reference variable from being scattered into itself.
  if (updates.shape() == shape) return std::move(updates).Frozen();
  if (updates.rank() > 0) {
    return InvalidArgument("Must have updates.shape = indices.shape + params.shape[1:] or updates.shape = [], got ",
                           "updates.shape ", updates.shape(), ", indices.shape ", indices, ", params.shape ", target);
  }
  GM_RETURN_IF_ERROR(shape.Check());
  Tensor repeated(updates.dtype(), shape);
  Fill(updates, repeated, Layout(shape));
  return repeated;
}

KernelFunction ScatterKernel(BinaryLoop combine) {
  return [combine](KernelContext& c) -> Status {
    GM_RETURN_IF_ERROR(CheckMayOutliveStep(c.input(2)));
    return ChangeVariable(c, c.input(2).dtype(), [&](Tensor& value) -> Status {
      GM_ASSIGN_OR_RETURN(const Tensor updates, RowsToScatter(c.TakeInput(2), c.shape(1), value.shape()));
      GM_ASSIGN_OR_RETURN(const Rows rows, CheckedRows(c.input(1), value.dim(0)));
      if (updates.size() > 0) Scatter(combine, updates, rows, updates.size() / std::ssize(rows), value);
      return OkStatus();
    });
  };
}

KernelFunction Replacing(const KernelSetup&) { return ScatterKernel(nullptr); }

template <class Formula>
KernelFunction Combining(const KernelSetup& setup) {
  return ScatterKernel(Loops().binary.of<Formula>()[setup.op.inputs[2].dtype]);
}

// Adds Scatter<name> and ResourceScatter<name>. Only an update locks by default, though here all of them lock.
void AddBothForms(OpRegistry& ops, std::string_view name, DTypeSet dtypes, const KernelFactory& factory) {
  ops.Add(Cat("Scatter", name, "<T, Tindices: int32|int64, use_locking: bool = ", name == "Update" ? "true" : "false",
              ">(ref: ref T, indices: Tindices, updates: T) -> (output_ref: ref T)"))
      .Constrain("T", dtypes)
      .StaticShape(SameAsFirstInput)
      .PreparedKernel(factory);
  ops.Add(Cat("ResourceScatter", name,
              "<dtype, Tindices: int32|int64>(resource: resource, indices: Tindices, updates: dtype) -> ()"))
      .Constrain("dtype", dtypes)
      .Stateful()
      .StaticShape(ScalarOutputs)
      .PreparedKernel(factory);
}

}  // namespace

void AddScatterOps(OpRegistry& ops) {
  AddBothForms(ops, "Update", AllTypes::kSet, Replacing);
  AddBothForms(ops, "Add", NumericTypes::kSet, Combining<formula::Add>);
}

}  // namespace graphmill::kernels
