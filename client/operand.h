#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <vector>

#include "client/value.h"

namespace graphmill {

// A C++ type that is the element of some dtype.
template <class T>
concept Element = kDTypeOf<T>
!= DType::kInvalid || std::same_as<T, long long>;

// Anything that an op takes: a Value, a Tensor, a Variable or whatever else has ToValue(), or a literal.
//
// A literal is a number, a string, a Shape, a std::vector, or nested braces of these, which may hold values too. It
// takes the type that the op needs if it can do so exactly, or from one floating-point type to another, so `x + 1`
// works for any numeric x but `i + 0.5` is an error for an integer i. Left to itself it has its C++ type.
//
// An operand also notes the line where it was passed, which is how even `a + b` knows its place in the program.
class Operand : public operators::Enabled {
 public:
  // NOLINTBEGIN(*-explicit-constructor)
  Operand(Value value, Location where = Location()) : value_(std::move(value)), where_(where) {}
  Operand(Tensor tensor, Location where = Location()) : tensor_(std::move(tensor)), where_(where) {}
  Operand(const char* text, Location where = Location()) : Operand(std::string(text), where) {}
  Operand(const Shape& shape, Location where = Location());
  Operand(std::initializer_list<Operand> items, Location where = Location())
      : Operand(std::vector<Operand>(items), where) {}
  Operand(std::vector<Operand> items, Location where = Location());
  Operand(const Values& values, Location where = Location())
      : Operand(std::vector<Operand>(values.begin(), values.end()), where) {}

  template <Element T>
  Operand(T number, Location where = Location())
      : tensor_(Tensor::Scalar<Stored<T>>(std::move(number))), is_literal_(true), where_(where) {}

  template <Element T>
  Operand(const std::vector<T>& numbers, Location where = Location())
      : tensor_(kDTypeOf<Stored<T>>, {std::ssize(numbers)}), is_literal_(true), where_(where) {
    std::copy(numbers.begin(), numbers.end(), tensor_.data<Stored<T>>());
  }

  template <class T>
  requires requires(const T& source) { Value(source.ToValue(Location())); }
  Operand(const T& source, Location where = Location()) : value_(source.ToValue(where)), where_(where) {}
  // NOLINTEND(*-explicit-constructor)

  bool is_literal() const { return is_literal_; }
  DType dtype() const;  // For a literal, what it would be if left to itself.
  Location where() const { return where_; }

  // The operand as a value of the current graph, or an eager one. A literal takes `wanted` unless that is kInvalid;
  // anything else keeps its own type.
  Value As(DType wanted = DType::kInvalid) const;

  // The same as a tensor, for an operand that holds no value of a graph.
  Tensor AsTensor(DType wanted = DType::kInvalid) const;

 private:
  template <class T>
  using Stored = std::conditional_t<std::same_as<T, long long>, int64_t, T>;

  // One of the three.
  Value value_;
  Tensor tensor_;
  std::vector<Operand> items_;

  bool is_literal_ = false;
  Location where_;
};

using Operands = std::vector<Operand>;

}  // namespace graphmill
