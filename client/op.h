#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "client/operand.h"

namespace graphmill {

// Any op by its TensorFlow name: runs it now, or adds a node for it if a graph is being built. Attributes that follow
// from the inputs may be left out, as may those with defaults. The inputs of a list are simply given in turn.
// Throws, quoting the caller's line, if the inputs' types or shapes do not fit.
//
//   Values halves = Ops("Split", {0, x}, {{"num_split", 2}});
//   Value y = Op("MatMul", {a, b}, {{"transpose_b", true}});
Values Ops(std::string_view op, std::span<const Operand> inputs, Attrs attrs = {}, Location where = Location());
inline Values Ops(std::string_view op, std::initializer_list<Operand> inputs, Attrs attrs = {},
                  Location where = Location()) {
  return Ops(op, std::span(inputs.begin(), inputs.size()), std::move(attrs), where);
}

// The first output or, for an op that has none, that it has run.
Value Op(std::string_view op, std::span<const Operand> inputs, Attrs attrs = {}, Location where = Location());
inline Value Op(std::string_view op, std::initializer_list<Operand> inputs, Attrs attrs = {},
                Location where = Location()) {
  return Op(op, std::span(inputs.begin(), inputs.size()), std::move(attrs), where);
}

// Constant(1.5f), Constant({{1, 2}, {3, 4}}), Constant({1, 2}, float64), Constant(tensor). What is a value already
// stays as it is. Throws if the result cannot have `dtype`.
Value Constant(const Operand& value, DType dtype = DType::kInvalid);

// A value that each step feeds. Only in a graph.
Value Placeholder(DType dtype, const Shape& shape = Shape::UnknownRank(), Location where = Location());

// That all of `values` have been computed.
Value Group(const Values& values, Location where = Location());

// The value's elements, if it is eager or follows from constants alone. What that rests on can no longer be fed.
std::optional<Tensor> KnownValue(const Value& value);

// All that is known of the shape that an integer vector spells: [?,3] for {n, 3}, or the shape of x for ShapeOf(x).
Shape SpelledShape(const Value& sizes);

// Makes the ops of a function that is built from several count as made at its caller's line.
//
//   Value Softplus(const Operand& x) { const CalledAt caller(x); return Log(1 + Exp(x)); }
class CalledAt {
 public:
  explicit CalledAt(Location where);
  explicit CalledAt(const Operand& operand) : CalledAt(operand.where()) {}
  CalledAt(const CalledAt&) = delete;
  CalledAt& operator=(const CalledAt&) = delete;
  ~CalledAt();

  // Throws the error, quoting the caller's line.
  [[noreturn]] void Fail(const Status& error) const;

 private:
  Location where_;
  const Location* outer_;
};

}  // namespace graphmill
