#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/attrs.h"

namespace graphmill::kernels {

struct AttrSpec {
  std::string name;
  AttrValue example;  // Holds the right alternative.
  std::optional<AttrValue> default_value;
  DTypeSet dtypes = AllTypes::kSet;  // Of a type, or of each in a list of types.
  std::vector<std::string> choices;  // Of a string, unless empty.
  std::optional<int64_t> minimum;    // Of an int, or of a list's length.
};

// An input or output, which may stand for several tensors.
struct ArgSpec {
  std::string name;
  DType dtype = DType::kInvalid;  // If fixed. Otherwise `type_attr` names a type, or a list of types.
  std::string type_attr;
  std::string count_attr;
  bool is_ref = false;
};

// What an op takes and gives, written as in these examples. Names of ops, attributes and outputs are TensorFlow's.
//
//   Transpose<T, Tperm: int32|int64 = int32>(x: T, perm: Tperm) -> (y: T)
//   Pack<N: int >= 1, T, axis: int = 0>(values: N*T) -> (output: T)
//   AssignAdd<T: numeric, use_locking: bool = false>(ref: ref T, value: T) -> (output_ref: ref T)
//   IdentityN<T: list(type)>(input: T) -> (output: T)
//   MirrorPad<T, mode: 'REFLECT'|'SYMMETRIC'>(input: T, paddings: int32) -> (output: T)
//
// An attribute is an int, float, bool, string, shape, tensor, func or type, or a list(...) of one of them; without a
// kind it is any type. A type may be limited to dtypes and to the sets signed, unsigned, integer, floating, complex,
// real, numeric and plain. Alone, `float`, `bool` and `string` are kinds; `type(float)` is the dtype. Defaults are
// numbers, true, false, 'text', dtypes, [1, 2], [] and, for a shape, `unknown`.
struct Signature {
  static StatusOr<Signature> Parse(std::string_view text);

  const AttrSpec* FindAttr(std::string_view attr) const;

  std::string name;
  std::vector<AttrSpec> attrs;
  std::vector<ArgSpec> inputs;
  std::vector<ArgSpec> outputs;
};

}  // namespace graphmill::kernels
