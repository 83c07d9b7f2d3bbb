#pragma once

#include <string>
#include <string_view>

#include <absl/container/inlined_vector.h>

#include "common/attrs.h"

namespace graphmill::kernels {

struct ArgSpec;
struct OpDef;

// The type of one tensor that an op takes or gives. A reference travels as the handle of its Variable.
struct ArgType {
  // Whether the tensor ties whoever takes it to the place where some state lives.
  bool is_stateful() const { return is_ref || dtype == DType::kResource; }

  DType dtype = DType::kInvalid;
  bool is_ref = false;
};

using ArgTypes = absl::InlinedVector<ArgType, 8>;

// An op together with attributes that fit its signature: what a node does, apart from where its inputs come from.
struct Operation {
  // The most tensors that one op may take or give.
  static constexpr int kMaxArity = 1 << 20;

  // Fills in defaults and works out the types. Refuses, by name, an attribute that is missing, undeclared or out of
  // range. Attributes that start with an underscore are notes for the runtime, and pass as they are.
  static StatusOr<Operation> Bind(const OpDef& def, Attrs attrs);

  template <class T>
  const T& attr(std::string_view attr_name) const {
    return attrs.Get<T>(attr_name);
  }

  // How many tensors one of the signature's inputs or outputs stands for.
  int64_t Arity(const ArgSpec& arg) const;

  std::string name;
  const OpDef* def = nullptr;
  Attrs attrs;
  ArgTypes inputs;
  ArgTypes outputs;
};

}  // namespace graphmill::kernels
