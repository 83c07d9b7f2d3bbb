#include "client/tensor_array.h"

#include "client/internal/graph_data.h"
#include "client/scopes.h"

namespace graphmill {
namespace {

// A literal that cannot take the array's type keeps its own, and the kernel then names both.
Value PreferablyAs(const Operand& operand, DType dtype) {
  try {
    return operand.As(dtype);
  } catch (const Error&) {
    return operand.As();
  }
}

Shape RowShape(const Value& rows, const CalledAt& caller) {
  if (rows.shape() != Shape()) return rows.shape().From(1);
  caller.Fail(InvalidArgument("Expected value to be at least a vector, but received shape: []"));
}

// What all of `lengths` are known to be, if anything.
std::optional<int64_t> CommonLength(const Value& lengths) {
  const std::optional<Tensor> known = KnownValue(lengths);
  if (!known || known->size() == 0) return std::nullopt;
  const auto [least, most] = std::ranges::minmax(known->elements<int64_t>());
  return least == most && least >= 0 ? std::optional(least) : std::nullopt;
}

}  // namespace

struct TensorArray::Shared {
  DType dtype;
  bool infer_shape;
  Shape element_shape;
  int64_t size = Shape::kUnknown;

  Value origin;  // The handle as it was made, before any loop or branch passed it on.
  Value anchor;  // What its ops are colocated with.
  // Until a first write places the array: the device that the scopes asked for when it was made.
  std::optional<std::string> makers_device;
};

TensorArray::TensorArray(std::shared_ptr<Shared> shared, Value handle, Value flow)
    : shared_(std::move(shared)), handle_(std::move(handle)), flow_(std::move(flow)) {}

TensorArray::TensorArray(DType dtype, const Operand& size, const TensorArrayOptions& options)
    : shared_(std::make_shared<Shared>(Shared{dtype, options.infer_shape, options.element_shape})) {
  const CalledAt caller(size);
  const Value count = Constant(size, int32);
  if (const Status scalar = WithRank(count.shape(), 0, "The size of a TensorArray").status(); !scalar.ok())
    caller.Fail(scalar);
  if (const std::optional<Tensor> known = options.dynamic_size ? std::nullopt : KnownValue(count))
    shared_->size = std::max<int64_t>(known->item<int32_t>(), Shape::kUnknown);

  const bool awaits_first_write = options.colocate_with_first_write && !IsEager();
  std::optional<ColocateWith> apart;
  if (awaits_first_write) apart.emplace(nullptr);
  const Values made = Ops("TensorArrayV3", {count},
                          {{"dtype", dtype},
                           {"element_shape", options.element_shape},
                           {"dynamic_size", options.dynamic_size},
                           {"clear_after_read", options.clear_after_read},
                           {"identical_element_shapes", options.infer_shape && !IsEager()},
                           {"tensor_array_name", options.name}});
  shared_->origin = shared_->anchor = handle_ = made[0].Named(options.name);
  flow_ = made[1];
  if (!awaits_first_write) return;
  shared_->makers_device = handle_.node().device();
  handle_.node().SetDevice("");
}

DType TensorArray::dtype() const { return shared_->dtype; }
const Shape& TensorArray::element_shape() const { return shared_->element_shape; }
const std::string& TensorArray::node_name() const { return shared_->origin.node_name(); }

// The operand as a value to write. The first one places the array.
Value TensorArray::Admit(const Operand& operand) const {
  Value value = PreferablyAs(operand, dtype());
  if (!shared_->makers_device) return value;
  const Node array = shared_->origin.node();
  // In a body, having no device means having that of the scopes around the loop or branch.
  const bool inherits_device = value.node().device().empty() && value.node().data().block != array.data().block;
  array.SetDevice(inherits_device ? *shared_->makers_device : value.node().device());
  if (!inherits_device) shared_->anchor = value;
  shared_->makers_device.reset();
  return value;
}

void TensorArray::NoteElementShape(const Shape& shape, const CalledAt& caller) const {
  StatusOr<Shape> merged = Merge(element_shape(), shape);
  if (!merged.ok()) {
    caller.Fail(InvalidArgument("Inconsistent shapes: saw ", shape, " but the TensorArray's elements have shape ",
                                element_shape(),
                                shared_->infer_shape ? ". To let them vary, turn infer_shape off" : ""));
  }
  if (!shared_->infer_shape || *merged == element_shape()) return;
  shared_->element_shape = *std::move(merged);
  // Eager shapes are all checked here, so the kernel is only told, by a read of nothing, what shape its zeros have.
  if (IsEager()) Gather(std::vector<int32_t>());
}

TensorArray TensorArray::Write(const Operand& index, const Operand& value) const {
  const CalledAt caller(index);
  const Value element = Admit(value);
  NoteElementShape(element.shape(), caller);
  const ColocateWith together(shared_->anchor, /*alone=*/true);
  return WithFlow(Op("TensorArrayWriteV3", {handle_, index, element, flow_}));
}

TensorArray TensorArray::Unstack(const Operand& rows) const {
  const CalledAt caller(rows);
  const Value value = Admit(rows);
  RowShape(value, caller);
  const ColocateWith together(shared_->anchor, /*alone=*/true);
  const Value count =
      value.dim(0) != Shape::kUnknown ? Constant(value.dim(0), int32) : Op("GatherV2", {Op("Shape", {value}), 0, 0});
  return Scatter(Op("Range", {0, count, 1}), value);
}

TensorArray TensorArray::Scatter(const Operand& indices, const Operand& rows) const {
  const CalledAt caller(indices);
  const Value value = Admit(rows);
  NoteElementShape(RowShape(value, caller), caller);
  const ColocateWith together(shared_->anchor, /*alone=*/true);
  return WithFlow(Op("TensorArrayScatterV3", {handle_, indices, value, flow_}));
}

TensorArray TensorArray::Split(const Operand& rows, const Operand& lengths) const {
  const CalledAt caller(rows);
  const Value value = Admit(rows);
  const Shape row = RowShape(value, caller);
  const ColocateWith together(shared_->anchor, /*alone=*/true);
  Value counts = lengths.As(int64);
  if (counts.dtype() == int32) counts = Op("Cast", {counts}, {{"DstT", int64}});
  const Value flow = Op("TensorArraySplitV3", {handle_, value, counts, flow_});
  if (const std::optional<int64_t> length = CommonLength(counts)) NoteElementShape(row.Inserting(0, *length), caller);
  return WithFlow(flow);
}

Value TensorArray::Read(const Operand& index) const {
  const CalledAt caller(index);
  const ColocateWith together(shared_->anchor, /*alone=*/true);
  return Op("TensorArrayReadV3", {handle_, index, flow_}, {{"dtype", dtype()}}).SetShape(element_shape());
}

Value TensorArray::Stack(Location where) const {
  const CalledAt caller(where);
  const ColocateWith together(shared_->anchor, /*alone=*/true);
  return Gather(Op("Range", {0, Size(), 1}).SetShape({shared_->size}));
}

Value TensorArray::Gather(const Operand& indices) const {
  const CalledAt caller(indices);
  const ColocateWith together(shared_->anchor, /*alone=*/true);
  return Op("TensorArrayGatherV3", {handle_, indices, flow_}, {{"dtype", dtype()}, {"element_shape", element_shape()}});
}

Value TensorArray::Concat(Location where) const {
  const CalledAt caller(where);
  const ColocateWith together(shared_->anchor, /*alone=*/true);
  const Shape row = element_shape().rank() > 0 ? element_shape().From(1) : Shape::UnknownRank();
  return Op("TensorArrayConcatV3", {handle_, flow_}, {{"dtype", dtype()}, {"element_shape_except0", row}});
}

Value TensorArray::Size(Location where) const {
  const CalledAt caller(where);
  const ColocateWith together(shared_->anchor, /*alone=*/true);
  return Op("TensorArraySizeV3", {handle_, flow_});
}

Value TensorArray::Close(Location where) const {
  const CalledAt caller(where);
  const ColocateWith together(shared_->anchor, /*alone=*/true);
  const ControlDependencies after({flow_});
  return Op("TensorArrayCloseV3", {handle_});
}

TensorArray TensorArray::Identity(Location where) const {
  const CalledAt caller(where);
  return WithFlow(Op("Identity", {flow_}));
}

TensorArray TensorArray::Grad(const std::string& source, Location where) const {
  const CalledAt caller(where);
  const ColocateWith together(shared_->anchor, /*alone=*/true);
  const Values made = Ops("TensorArrayGradV3", {handle_, flow_}, {{"source", source}});
  Shared gradient = *shared_;
  gradient.origin = made[0];
  gradient.makers_device.reset();
  return {std::make_shared<Shared>(std::move(gradient)), made[0], made[1]};
}

void TensorArray::Flatten(Operands& parts) const { parts.insert(parts.end(), {handle_, flow_}); }

TensorArray TensorArray::Rebuild(std::span<const Value>& rest) const {
  return {shared_, internal::TakeFirst(rest), internal::TakeFirst(rest)};  // Braces run from left to right.
}

std::string TensorArray::Signature() const { return Cat(reinterpret_cast<uintptr_t>(shared_->origin.id())); }

}  // namespace graphmill
