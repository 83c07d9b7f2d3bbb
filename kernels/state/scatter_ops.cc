// The ops that change chosen rows of a variable, of a copy of a tensor, or of zeros.

#include "kernels/array/arguments.h"
#include "kernels/array/indexed_copy.h"
#include "kernels/array/strided_copy.h"
#include "kernels/array/strided_slice.h"
#include "kernels/gpu/primitives.h"
#include "kernels/math/elementwise.h"
#include "kernels/state/storage.h"
#include "kernels/state/variable_access.h"

namespace graphmill::kernels {
namespace {

// A way to change a row, which gives its name to ops such as ScatterAdd and TensorScatterAdd.
struct Change {
  template <class Formula, class OnBools = Formula>
  static constexpr Change By(std::string_view name, DTypeSet dtypes) {
    return {name, dtypes, formula::Binary::kIndexOf<Formula>, formula::Binary::kIndexOf<OnBools>};
  }

  int formula_for(DType dtype) const { return dtype == DType::kBool ? on_bools : formula; }

  std::string_view name;
  DTypeSet dtypes;
  int formula, on_bools;  // Indices in formula::Binary.
};

constexpr Change kUpdate{"Update", AllTypes::kSet, on_gpu::kReplace, on_gpu::kReplace};
constexpr Change kAdd = Change::By<formula::Add, formula::LogicalOr>("Add", PlainTypes::kSet);
constexpr Change kSub = Change::By<formula::Sub, formula::NotEqual>("Sub", PlainTypes::kSet);
constexpr Change kMul = Change::By<formula::Mul>("Mul", NumericTypes::kSet);
constexpr Change kDiv = Change::By<formula::Div>("Div", NumericTypes::kSet);
constexpr Change kMin = Change::By<formula::Minimum>("Min", RealTypes::kSet);
constexpr Change kMax = Change::By<formula::Maximum>("Max", RealTypes::kSet);

// Changes row rows[i] of `target` by row i of `updates`, in order. `updates` has as many rows as there are indices.
// Skips a negative row.
void Scatter(const Change& change, const Tensor& updates, std::span<const int64_t> rows, Tensor& target) {
  if (updates.size() == 0) return;
  const int formula = change.formula_for(target.dtype());
  if (target.device() != nullptr) return on_gpu::ScatterRows(formula, updates, rows, target);
  if (updates.device() != nullptr) return Scatter(change, updates.On(nullptr), rows, target);
  const int64_t width = updates.size() / std::ssize(rows);
  if (change.name == kUpdate.name) return ScatterRows(updates, rows, width, target);
  const BinaryLoop combine = Loops().binary.at(formula)[target.dtype()];
  const int64_t bytes = SizeOf(target.dtype());
  ForEachBandOfTarget(rows, width * bytes, target.size() / width, [&](int64_t first, int64_t last) {
    for (size_t i = 0; i < rows.size(); ++i) {
      if (rows[i] < first || rows[i] >= last) continue;
      std::byte* row = target.raw() + rows[i] * width * bytes;
      combine(row, 1, updates.raw() + i * width * bytes, 1, row, width);
    }
  });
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
  Tensor repeated(updates.dtype(), shape, updates.device());
  Fill(updates, repeated, Layout(shape));
  return repeated;
}

// The inputs are a variable, indices along its first axis, and updates.
KernelFunction MakeRowScatter(const Change& change, DType dtype) {
  const bool refuses_zero = change.name == kDiv.name && IntegerTypes::kSet.contains(dtype);
  return [=](KernelContext& c) -> Status {
    GM_RETURN_IF_ERROR(CheckMayOutliveStep(c.input(2)));
    return ChangeVariable(c, dtype, [&](Tensor& value) -> Status {
      GM_ASSIGN_OR_RETURN(const Tensor updates, RowsToScatter(c.TakeInput(2), c.shape(1), value.shape()));
      GM_ASSIGN_OR_RETURN(const Rows rows, CheckedRows(c.input(1), value.dim(0)));
      if (refuses_zero && std::ranges::count(ToInts(updates), 0) > 0) {
        return InvalidArgument("updates must not contain 0: that would be an integer division by zero");
      }
      Scatter(change, updates, rows, value);
      return OkStatus();
    });
  };
}

// Checks that `updates` has a slice of `target` for each position in `indices`, as far as the shapes are known.
Status CheckNdShapes(const Shape& target, const Shape& indices, const Shape& updates) {
  GM_ASSIGN_OR_RETURN(const Shape wanted, GatherNdShape(target, indices));
  if (!updates.CompatibleWith(wanted)) {
    return InvalidArgument("updates must have shape ", wanted, " for indices of shape ", indices,
                           " into a tensor of shape ", target, ", but has shape ", updates);
  }
  if (target.num_elements() == 0 && indices.num_elements() > 0) {
    return InvalidArgument("Indices and updates specified for empty output shape ", target);
  }
  return OkStatus();
}

// A scatter by positions in any number of leading axes, as one node does it.
class NdScatter {
 public:
  static constexpr char kPolicyAttr[] = "bad_indices_policy: ''|'DEFAULT'|'ERROR'|'IGNORE' = ''";

  NdScatter(const Change& change, const KernelSetup& setup)
      : change_(change), ignore_bad_(setup.attr<std::string>("bad_indices_policy") == "IGNORE") {}

  // The shapes have passed CheckNdShapes().
  Status operator()(const Tensor& indices, const Tensor& updates, Tensor& target) const {
    if (updates.size() == 0) return OkStatus();
    GM_ASSIGN_OR_RETURN(const Rows rows, CheckedNdRows(indices, target.shape(), ignore_bad_));
    Scatter(change_, updates, rows, target);
    return OkStatus();
  }

 private:
  Change change_;
  bool ignore_bad_;
};

KernelFunction MakeVariableNdScatter(const NdScatter& scatter) {
  return [scatter](KernelContext& c) -> Status {
    GM_RETURN_IF_ERROR(CheckMayOutliveStep(c.input(2)));
    const Tensor updates = c.TakeInput(2).Frozen();
    return ChangeVariable(c, updates.dtype(), [&](Tensor& value) -> Status {
      // As in TensorFlow, a vector of indices may also be several positions in the first axis.
      const Tensor& given = c.input(1);
      const bool is_list = given.rank() == 1 && updates.rank() == value.rank();
      const Tensor indices = is_list ? given.Reshaped({given.size(), 1}) : given;
      GM_RETURN_IF_ERROR(CheckNdShapes(value.shape(), indices.shape(), updates.shape()));
      return scatter(indices, updates, value);
    });
  };
}

// Only an update of a reference locks by default, though here all of them lock.
const char* LocksByDefault(const Change& change) { return change.name == kUpdate.name ? "true" : "false"; }

void AddRowForms(OpRegistry& ops, const Change& change) {
  const auto make = [change](const KernelSetup& setup) { return MakeRowScatter(change, setup.op.inputs[2].dtype); };
  ops.Add(Cat("Scatter", change.name, "<T, Tindices: int32|int64, use_locking: bool = ", LocksByDefault(change),
              ">(ref: ref T, indices: Tindices, updates: T) -> (output_ref: ref T)"))
      .OnGpu()
      .Constrain("T", change.dtypes)
      .StaticShape(SameAsFirstInput)
      .PreparedKernel(make);
  ops.Add(Cat("ResourceScatter", change.name,
              "<dtype, Tindices: int32|int64>(resource: resource, indices: Tindices, updates: dtype) -> ()"))
      .OnGpu()
      .Constrain("dtype", change.dtypes)
      .Stateful()
      .StaticShape(ScalarOutputs)
      .PreparedKernel(make);
}

void AddNdForms(OpRegistry& ops, const Change& change) {
  const auto make = [change](const KernelSetup& setup) { return MakeVariableNdScatter(NdScatter(change, setup)); };
  ops.Add(Cat("ScatterNd", change.name, "<T, Tindices: int32|int64, use_locking: bool = ", LocksByDefault(change), ", ",
              NdScatter::kPolicyAttr, ">(ref: ref T, indices: Tindices, updates: T) -> (output_ref: ref T)"))
      .OnGpu()
      .Constrain("T", change.dtypes)
      .StaticShape(SameAsFirstInput)
      .PreparedKernel(make);
  ops.Add(Cat("ResourceScatterNd", change.name, "<T, Tindices: int32|int64, use_locking: bool = true, ",
              NdScatter::kPolicyAttr, ">(ref: resource, indices: Tindices, updates: T) -> ()"))
      .OnGpu()
      .Constrain("T", change.dtypes)
      .Stateful()
      .StaticShape(ScalarOutputs)
      .PreparedKernel(make);
  ops.Add(Cat("TensorScatter", change.name, "<T, Tindices: int16|int32|int64|uint16, ", NdScatter::kPolicyAttr,
              ">(tensor: T, indices: Tindices, updates: T) -> (output: T)"))
      .OnGpu()
      .Constrain("T", change.dtypes)
      .Shape([](const ShapeContext& c) -> StatusOr<Shape> {
        GM_RETURN_IF_ERROR(CheckNdShapes(c.shape(0), c.shape(1), c.shape(2)));
        return c.shape(0);
      })
      .PreparedKernel([change](const KernelSetup& setup) -> KernelFunction {
        return [scatter = NdScatter(change, setup)](KernelContext& c) {
          return scatter(c.input(1), c.input(2), c.set_output(0, c.TakeInput(0).Writable()));
        };
      });
}

StatusOr<Shape> ScatteredShape(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape shape, ShapeArgument(c, 2, "shape"));
  GM_RETURN_IF_ERROR(CheckNdShapes(shape, c.shape(0), c.shape(1)));
  return shape;
}

KernelFunction MakeScatterIntoZeros(const KernelSetup& setup) {
  const DType dtype = setup.attr<DType>("T");
  return [dtype, scatter = NdScatter(kAdd, setup)](KernelContext& c) {
    Tensor sums = Tensor::Zeros(AccumulatorOf(dtype), c.output_shape(0), c.device());
    GM_RETURN_IF_ERROR(scatter(c.input(0), CastTo(sums.dtype(), c.input(1)), sums));
    return SetOutput(c, 0, CastTo(dtype, std::move(sums)));
  };
}

// Inputs 1 to 3 choose the slice.
Status WriteSlice(const KernelContext& c, const SliceMasks& masks, const Tensor& part, Tensor& whole) {
  GM_ASSIGN_OR_RETURN(const Layout slice,
                      ResolveStridedSlice(whole.shape(), masks, c.input(1), c.input(2), c.input(3)));
  return CopyBroadcast(part, whole, slice);
}

KernelFunction MakeAssignSlice(const KernelSetup& setup) {
  return [masks = SliceMasks(setup.op.attrs)](KernelContext& c) -> Status {
    GM_RETURN_IF_ERROR(CheckMayOutliveStep(c.input(4)));
    const Tensor part = c.TakeInput(4).Frozen();
    return ChangeVariable(c, part.dtype(), [&](Tensor& value) { return WriteSlice(c, masks, part, value); });
  };
}

KernelFunction MakeUpdateSlice(const KernelSetup& setup) {
  return [masks = SliceMasks(setup.op.attrs)](KernelContext& c) {
    return WriteSlice(c, masks, c.input(4), c.set_output(0, c.TakeInput(0).Writable()));
  };
}

}  // namespace

void AddScatterOps(OpRegistry& ops) {
  for (const Change& change : {kUpdate, kAdd, kSub, kMul, kDiv, kMin, kMax}) AddRowForms(ops, change);
  for (const Change& change : {kUpdate, kAdd, kSub, kMin, kMax}) AddNdForms(ops, change);
  ops.Add(Cat("ScatterNd<T: plain|string, Tindices: int16|int32|int64, ", NdScatter::kPolicyAttr,
              ">(indices: Tindices, updates: T, shape: Tindices) -> (output: T)"))
      .OnGpu()
      .Shape(ScatteredShape)
      .PreparedKernel(MakeScatterIntoZeros);

  const std::string slice_attrs = Cat("<T, Index: int32|int64, ", SliceMasks::kAttrs, ">");
  constexpr char kSliceInputs[] = "begin: Index, end: Index, strides: Index, value: T";
  ops.Add(Cat("ResourceStridedSliceAssign", slice_attrs, "(ref: resource, ", kSliceInputs, ") -> ()"))
      .OnGpu()
      .Stateful()
      .StaticShape(ScalarOutputs)
      .PreparedKernel(MakeAssignSlice);
  ops.Add(Cat("TensorStridedSliceUpdate", slice_attrs, "(input: T, ", kSliceInputs, ") -> (output: T)"))
      .OnGpu()
      .StaticShape(SameAsFirstInput)
      .PreparedKernel(MakeUpdateSlice);
}

}  // namespace graphmill::kernels
