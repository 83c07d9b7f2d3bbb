#include "client/ops/array.h"

#include "client/ops/math.h"

namespace graphmill {
namespace {

// Runs an op whose result has the shape that its input number `shape_input` spells.
Value OpWithShape(const char* op, int shape_input, Operands inputs, Attrs attrs = {}) {
  const CalledAt caller(inputs[0]);
  const Value sizes = inputs[shape_input].As();
  inputs[shape_input] = sizes;
  Value result = Op(op, inputs, std::move(attrs));
  return result.is_eager() ? result : result.SetShape(SpelledShape(sizes));
}

Attrs SeedAttrs(std::optional<int64_t> seed) {
  // Two zeros would ask for a new sequence each time.
  return seed ? Attrs{{"seed", *seed}, {"seed2", 1}} : Attrs();
}

// The inputs are the shape, and for integers the bounds.
Value Draw(const char* stateful, const char* stateless, Operands inputs, const RandomOptions& options) {
  constexpr int kPhilox = 1;
  const CalledAt caller(inputs[0]);
  if (options.seed && options.key.defined()) caller.Fail(InvalidArgument("Give a seed or a key, but not both"));
  Attrs attrs = SeedAttrs(options.seed);
  if (inputs.size() == 1) attrs.Set("dtype", options.dtype);
  if (!options.key.defined()) return OpWithShape(stateful, 0, std::move(inputs), std::move(attrs));
  const Values key_and_counter = Ops("StatelessRandomGetKeyCounter", {options.key});
  inputs.insert(inputs.begin() + 1, {key_and_counter[0], key_and_counter[1], kPhilox});
  return OpWithShape(stateless, 0, std::move(inputs), std::move(attrs));
}

}  // namespace

Value Fill(const Operand& shape, const Operand& value) { return OpWithShape("Fill", 0, {shape, value}); }

Value Zeros(const Operand& shape, DType dtype) {
  if (!IsPlain(dtype) && dtype != string_) CalledAt(shape).Fail(InvalidArgument("There is no zero of type ", dtype));
  return Fill(shape, Tensor::Zeros(dtype, {}));
}

Value Ones(const Operand& shape, DType dtype) {
  const CalledAt caller(shape);
  return Fill(shape, dtype == bool_ ? Constant(true) : Constant(1, dtype));
}

Value ZerosLike(const Operand& x) { return Op("ZerosLike", {x}); }
Value OnesLike(const Operand& x) { return Op("OnesLike", {x}); }
Value Range(const Operand& end) { return Range(Operand(0, end.where()), end); }
Value Range(const Operand& begin, const Operand& end, const Operand& step) { return Op("Range", {begin, end, step}); }

Value RandomUniform(const Operand& shape, const RandomOptions& options) {
  return Draw("RandomUniform", "StatelessRandomUniformV2", Operands(1, shape), options);
}

Value RandomUniform(const Operand& shape, const Operand& low, const Operand& high, const RandomOptions& options) {
  const CalledAt caller(shape);
  const Value from = Constant(low, options.dtype);
  const Value to = Constant(high, options.dtype);
  if (IntegerTypes::kSet.contains(options.dtype))
    return Draw("RandomUniformInt", "StatelessRandomUniformIntV2", {shape, from, to}, options);
  const Value unit = RandomUniform(shape, options);
  return from + unit * (to - from);
}

Value RandomNormal(const Operand& shape, const RandomOptions& options) {
  return Draw("RandomStandardNormal", "StatelessRandomNormalV2", Operands(1, shape), options);
}

Value TruncatedNormal(const Operand& shape, const RandomOptions& options) {
  return Draw("TruncatedNormal", "StatelessTruncatedNormalV2", Operands(1, shape), options);
}

Value Shuffle(const Operand& x, std::optional<int64_t> seed) { return Op("RandomShuffle", {x}, SeedAttrs(seed)); }

Value ShapeOf(const Operand& x, DType dtype) {
  const CalledAt caller(x);
  const Value value = x.As();
  return value.shape().fully_known() ? Constant(value.shape(), dtype) : Op("Shape", {value}, {{"out_type", dtype}});
}

Value SizeOf(const Operand& x, DType dtype) {
  const CalledAt caller(x);
  const Value value = x.As();
  const Shape& shape = value.shape();
  return shape.fully_known() ? Constant(shape.num_elements(), dtype) : Op("Size", {value}, {{"out_type", dtype}});
}

Value RankOf(const Operand& x) {
  const CalledAt caller(x);
  const Value value = x.As();
  return value.shape().has_rank() ? Constant(value.rank()) : Op("Rank", {value});
}

Value BroadcastShapes(const Operand& a, const Operand& b) { return Op("BroadcastArgs", {a, b}); }

Value Identity(const Operand& x) { return Op("Identity", {x}); }
Values IdentityN(const Operands& xs, Location where) { return Ops("IdentityN", xs, {}, where); }
Value Snapshot(const Operand& x) { return Op("Snapshot", {x}); }
Value StopGradient(const Operand& x) { return Op("StopGradient", {x}); }
Value PreventGradient(const Operand& x, std::string_view message) {
  return Op("PreventGradient", {x}, {{"message", std::string(message)}});
}
Value PlaceholderWithDefault(const Operand& x, const Shape& shape) {
  return Op("PlaceholderWithDefault", {x}, {{"shape", shape}});
}

Value Reshape(const Operand& x, const Operand& shape) { return OpWithShape("Reshape", 1, {x, shape}); }
Value ExpandDims(const Operand& x, const Operand& axis) { return Op("ExpandDims", {x, axis}); }
Value Squeeze(const Operand& x, const std::vector<int64_t>& axes) {
  return Op("Squeeze", {x}, {{"squeeze_dims", axes}});
}
Value BroadcastTo(const Operand& x, const Operand& shape) { return OpWithShape("BroadcastTo", 1, {x, shape}); }

Value Transpose(const Operand& x) {
  const CalledAt caller(x);
  const Value value = x.As();
  if (!value.shape().has_rank()) return Transpose(value, Range(RankOf(value) - 1, -1, -1));
  std::vector<int> order;
  for (int axis = value.rank() - 1; axis >= 0; --axis) order.push_back(axis);
  return Transpose(value, order);
}

Value Transpose(const Operand& x, const Operand& order) { return Op("Transpose", {x, order}); }
Value InvertPermutation(const Operand& order) { return Op("InvertPermutation", {order}); }
Value Reverse(const Operand& x, const Operand& axes) { return Op("ReverseV2", {x, axes}); }
Value Tile(const Operand& x, const Operand& multiples) { return Op("Tile", {x, multiples}); }
Value Pad(const Operand& x, const Operand& widths) { return Op("Pad", {x, widths}); }
Value Pad(const Operand& x, const Operand& widths, const Operand& value) { return Op("PadV2", {x, widths, value}); }
Value Slice(const Operand& x, const Operand& begin, const Operand& sizes) { return Op("Slice", {x, begin, sizes}); }

Value Concat(const Operands& parts, const Operand& axis) {
  if (parts.size() == 1) return Identity(parts[0]);
  Operands inputs = parts;
  inputs.push_back(axis);
  return Op("ConcatV2", inputs);
}

Values Split(const Operand& x, int count, const Operand& axis) {
  const CalledAt caller(x);
  return Ops("Split", {axis, x}, {{"num_split", count}});
}

Values SplitBySizes(const Operand& x, const Operand& sizes, const Operand& axis) {
  const CalledAt caller(x);
  const Value lengths = sizes.As();
  if (lengths.rank() != 1 || lengths.dim(0) == Shape::kUnknown)
    caller.Fail(InvalidArgument("The sizes must be a vector of known length, but have shape ", lengths.shape()));
  return Ops("SplitV", {x, lengths, axis}, {{"num_split", lengths.dim(0)}});
}

Value Stack(const Operands& items, int axis, Location where) { return Op("Pack", items, {{"axis", axis}}, where); }

Values Unstack(const Operand& x, int axis, std::optional<int> count) {
  const CalledAt caller(x);
  const Value value = x.As();
  const Shape& shape = value.shape();
  if (const Status valid = ResolveAxis(axis, shape.rank()).status(); shape.has_rank() && !valid.ok())
    caller.Fail(valid);
  if (!count && (!shape.has_rank() || value.dim(axis) == Shape::kUnknown))
    caller.Fail(InvalidArgument("Cannot infer num from shape ", shape, ". Give Unstack a count"));
  return Ops("Unpack", {value}, {{"num", count ? *count : value.dim(axis)}, {"axis", axis}});
}

Value Gather(const Operand& x, const Operand& indices, const Operand& axis, int batch_dims) {
  return Op("GatherV2", {x, indices, axis}, {{"batch_dims", batch_dims}});
}

Value GatherNd(const Operand& x, const Operand& positions) { return Op("GatherNd", {x, positions}); }

Value DynamicStitch(const Operands& indices, const Operands& parts, Location where) {
  Operands inputs = indices;
  inputs.insert(inputs.end(), parts.begin(), parts.end());
  return Op("DynamicStitch", inputs, {{"N", std::ssize(parts)}}, where);
}

std::pair<Value, Value> Unique(const Operand& x) {
  const Values outputs = Ops("Unique", {x});
  return {outputs[0], outputs[1]};
}

}  // namespace graphmill
