#include "client/ops/state.h"

#include <atomic>

#include "client/ops/array.h"
#include "client/ops/math.h"
#include "client/ops/segments.h"
#include "client/scopes.h"
#include "kernels/array/indexed_copy.h"

namespace graphmill {
namespace {

// While it lives, ops go to the resource's device and count as made at the caller's line.
struct AtResource {
  AtResource(const Value& resource, Location where) : caller(where), together(resource, /*alone=*/true) {}

  CalledAt caller;
  ColocateWith together;
};

Value Scatter(const char* op, const Variable& variable, const Operand& indices, const Operand& rows) {
  const AtResource at(variable.handle(), indices.where());
  return Op(op, {variable.handle(), indices, Constant(rows, variable.dtype())});
}

const Gradient& Defined(const Gradient& gradient, const Variable& variable, const CalledAt& caller) {
  if (!gradient.defined()) caller.Fail(InvalidArgument("There is no gradient to apply to ", variable.name()));
  return gradient;
}

// An optimizer would take two steps for a row that came twice.
IndexedSlices WithoutRepeats(const IndexedSlices& rows) {
  const auto [indices, places] = Unique(rows.indices);
  return {UnsortedSegmentSum(rows.values, places, SizeOf(indices)), indices, rows.dense_shape};
}

}  // namespace

Value ScatterUpdate(const Variable& variable, const Operand& indices, const Operand& rows) {
  return Scatter("ResourceScatterUpdate", variable, indices, rows);
}

Value ScatterAdd(const Variable& variable, const Operand& indices, const Operand& rows) {
  return Scatter("ResourceScatterAdd", variable, indices, rows);
}

Value ScatterSub(const Variable& variable, const Operand& indices, const Operand& rows) {
  return Scatter("ResourceScatterSub", variable, indices, rows);
}

Value ScatterMul(const Variable& variable, const Operand& indices, const Operand& rows) {
  return Scatter("ResourceScatterMul", variable, indices, rows);
}

Value ScatterDiv(const Variable& variable, const Operand& indices, const Operand& rows) {
  return Scatter("ResourceScatterDiv", variable, indices, rows);
}

Value ScatterMin(const Variable& variable, const Operand& indices, const Operand& rows) {
  return Scatter("ResourceScatterMin", variable, indices, rows);
}

Value ScatterMax(const Variable& variable, const Operand& indices, const Operand& rows) {
  return Scatter("ResourceScatterMax", variable, indices, rows);
}

Value ScatterNdUpdate(const Variable& variable, const Operand& positions, const Operand& updates) {
  return Scatter("ResourceScatterNdUpdate", variable, positions, updates);
}

Value ScatterNdAdd(const Variable& variable, const Operand& positions, const Operand& updates) {
  return Scatter("ResourceScatterNdAdd", variable, positions, updates);
}

Value ScatterNdSub(const Variable& variable, const Operand& positions, const Operand& updates) {
  return Scatter("ResourceScatterNdSub", variable, positions, updates);
}

Value AssignSlice(const Variable& variable, const Index& index, const Operand& value) {
  const AtResource at(variable.handle(), index.where());
  return index.Apply("ResourceStridedSliceAssign", variable.handle(), Constant(value, variable.dtype()));
}

Value GatherNd(const Variable& variable, const Operand& positions) {
  const AtResource at(variable.handle(), positions.where());
  const Value coordinates = positions.As();
  const StatusOr<Shape> shape = kernels::GatherNdShape(variable.shape(), coordinates.shape());
  if (!shape.ok()) at.caller.Fail(shape.status());
  return Op("ResourceGatherNd", {variable.handle(), coordinates}, {{"dtype", variable.dtype()}}).SetShape(*shape);
}

Value CountUpTo(const Variable& counter, int64_t limit, Location where) {
  const AtResource at(counter.handle(), where);
  return Op("ResourceCountUpTo", {counter.handle()}, {{"limit", limit}, {"T", counter.dtype()}});
}

Value ApplyGradientDescent(const Variable& variable, const Gradient& gradient, const Operand& rate) {
  const AtResource at(variable.handle(), rate.where());
  if (const IndexedSlices* rows = Defined(gradient, variable, at.caller).slices())
    return ScatterAdd(variable, rows->indices, -rate.As(variable.dtype()) * rows->values);
  return Op("ResourceApplyGradientDescent", {variable.handle(), rate, gradient}, {{"T", variable.dtype()}});
}

Value ApplyMomentum(const Variable& variable, const Variable& velocity, const Gradient& gradient, const Operand& rate,
                    const MomentumOptions& options) {
  const AtResource at(variable.handle(), rate.where());
  const Attrs attrs = {{"T", variable.dtype()}, {"use_nesterov", options.nesterov}};
  const IndexedSlices* rows = Defined(gradient, variable, at.caller).slices();
  if (rows == nullptr)
    return Op("ResourceApplyMomentum", {variable.handle(), velocity.handle(), rate, gradient, options.momentum}, attrs);
  const IndexedSlices sums = WithoutRepeats(*rows);
  return Op("ResourceSparseApplyMomentum",
            {variable.handle(), velocity.handle(), rate, sums.values, sums.indices, options.momentum}, attrs);
}

Value ApplyAdagrad(const Variable& variable, const Variable& squares, const Gradient& gradient, const Operand& rate) {
  const AtResource at(variable.handle(), rate.where());
  const Attrs attrs = {{"T", variable.dtype()}};
  const IndexedSlices* rows = Defined(gradient, variable, at.caller).slices();
  if (rows == nullptr) return Op("ResourceApplyAdagrad", {variable.handle(), squares.handle(), rate, gradient}, attrs);
  const IndexedSlices sums = WithoutRepeats(*rows);
  return Op("ResourceSparseApplyAdagrad", {variable.handle(), squares.handle(), rate, sums.values, sums.indices},
            attrs);
}

Value ApplyAdam(const Variable& variable, const Variable& mean, const Variable& mean_square, const Gradient& gradient,
                const Operand& rate, const Operand& step, const AdamOptions& options) {
  const AtResource at(variable.handle(), rate.where());
  const Value power = Cast(step, variable.dtype());
  const Value beta1 = options.beta1.As(variable.dtype());
  const Value beta2 = options.beta2.As(variable.dtype());
  return Op("ResourceApplyAdam",
            {variable.handle(), mean.handle(), mean_square.handle(), Pow(beta1, power), Pow(beta2, power), rate, beta1,
             beta2, options.epsilon, Defined(gradient, variable, at.caller)},
            {{"use_nesterov", options.nesterov}});
}

FifoQueue::FifoQueue(std::vector<DType> dtypes, QueueOptions options, Location where)
    : dtypes_(std::move(dtypes)), shapes_(std::move(options.shapes)) {
  const CalledAt caller(where);
  if (!shapes_.empty() && shapes_.size() != dtypes_.size())
    caller.Fail(InvalidArgument("A queue of ", dtypes_.size(), " components cannot have ", shapes_.size(), " shapes"));
  const InitScope outside_functions;
  // In a graph, the node's name tells one queue from another.
  static std::atomic<int64_t> eager_queues;
  if (IsEager() && options.shared_name.empty()) options.shared_name = Cat("eager_queue_", eager_queues++);
  handle_ = Op("FIFOQueueV2", {},
               {{"component_types", dtypes_},
                {"shapes", shapes_},
                {"capacity", options.capacity},
                {"shared_name", std::move(options.shared_name)}});
}

Value FifoQueue::Enqueue(const Operands& components, Location where) const {
  return Put("QueueEnqueueV2", components, where);
}

Value FifoQueue::EnqueueMany(const Operands& components, Location where) const {
  return Put("QueueEnqueueManyV2", components, where);
}

Values FifoQueue::Dequeue(Location where) const { return Take("QueueDequeueV2", {handle_}, Shape(), where); }

Values FifoQueue::DequeueMany(const Operand& count) const {
  const CalledAt caller(count);
  const Value rows = Constant(count, int32);
  const std::optional<Tensor> known = KnownValue(rows);
  const int64_t length = known && known->rank() == 0 ? known->item<int32_t>() : Shape::kUnknown;
  return Take("QueueDequeueManyV2", {handle_, rows}, {std::max(length, Shape::kUnknown)}, count.where());
}

Values FifoQueue::DequeueUpTo(const Operand& count) const {
  return Take("QueueDequeueUpToV2", {handle_, count}, {Shape::kUnknown}, count.where());
}

Value FifoQueue::Size(Location where) const {
  const AtResource at(handle_, where);
  return Op("QueueSizeV2", {handle_});
}

Value FifoQueue::Close(bool cancel_pending_enqueues, Location where) const {
  const AtResource at(handle_, where);
  return Op("QueueCloseV2", {handle_}, {{"cancel_pending_enqueues", cancel_pending_enqueues}});
}

Value FifoQueue::Put(std::string_view op, const Operands& components, Location where) const {
  const AtResource at(handle_, where);
  Operands inputs = {handle_};
  inputs.insert(inputs.end(), components.begin(), components.end());
  return Op(op, inputs, {{"Tcomponents", dtypes_}});
}

Values FifoQueue::Take(std::string_view op, const Operands& inputs, const Shape& leading, Location where) const {
  const AtResource at(handle_, where);
  Values components = Ops(op, inputs, {{"component_types", dtypes_}});
  for (size_t i = 0; i < shapes_.size(); ++i) components[i].SetShape(leading.Appending(shapes_[i]));
  return components;
}

}  // namespace graphmill
