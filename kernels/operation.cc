#include "kernels/operation.h"

#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

std::string_view KindOf(const AttrValue& value) {
  static constexpr std::string_view kKinds[] = {
      "int",          "float",      "bool",        "string",       "type",        "shape",
      "tensor",       "func",       "list",        "list(int)",    "list(float)", "list(bool)",
      "list(string)", "list(type)", "list(shape)", "list(tensor)", "list(func)"};
  static_assert(std::size(kKinds) == std::variant_size_v<AttrValue>);
  return kKinds[value.index()];
}

// An int itself, or the length of a list.
int64_t Magnitude(const AttrValue& value) {
  const auto measure = []<class T>(const T& held) -> int64_t {
    if constexpr (std::is_same_v<T, int64_t>) {
      return held;
    } else if constexpr (requires { held.capacity(); }) {
      return held.size();
    } else {
      return 0;
    }
  };
  return std::visit(measure, value);
}

std::span<const DType> DTypesIn(const AttrValue& value) {
  if (const auto* one = std::get_if<DType>(&value)) return {one, 1};
  if (const auto* list = std::get_if<std::vector<DType>>(&value)) return *list;
  return {};
}

// Says what is wrong with the value, as the end of a sentence about the attribute.
Status CheckValue(const AttrSpec& spec, const AttrValue& value) {
  if (value.index() != spec.example.index()) {
    return InvalidArgument("must be of kind ", KindOf(spec.example), ", not ", KindOf(value));
  }
  for (const DType dtype : DTypesIn(value)) {
    if (!spec.dtypes.contains(dtype)) return InvalidArgument("is ", dtype, ", but must be one of ", spec.dtypes);
  }
  const auto* text = std::get_if<std::string>(&value);
  if (!spec.choices.empty() && std::ranges::find(spec.choices, *text) == spec.choices.end()) {
    return InvalidArgument("is '", *text, "', but must be one of ", Join(spec.choices, ", "));
  }
  if (spec.minimum && Magnitude(value) < *spec.minimum) {
    return InvalidArgument(std::holds_alternative<int64_t>(value) ? "is " : "has length ", Magnitude(value),
                           ", but the least allowed is ", *spec.minimum);
  }
  return OkStatus();
}

Status BindAttr(const AttrSpec& spec, Attrs& attrs) {
  const AttrValue* value = attrs.Find(spec.name);
  if (value == nullptr) {
    if (!spec.default_value) return InvalidArgument("is missing");
    attrs.Set(spec.name, *spec.default_value);
    return OkStatus();
  }
  if (std::holds_alternative<EmptyList>(*value) && KindOf(spec.example).starts_with("list")) {
    attrs.Set(spec.name, spec.example);
  }
  return CheckValue(spec, *value);
}

StatusOr<ArgTypes> TypesOf(const Operation& operation, const std::vector<ArgSpec>& args) {
  ArgTypes types;
  for (const ArgSpec& arg : args) {
    const int64_t arity = operation.Arity(arg);
    if (arity < 0 || arity > Operation::kMaxArity) {
      return InvalidArgument("'", arg.name, "' of ", operation.name, " stands for ", arity,
                             " tensors, but the limit is ", Operation::kMaxArity);
    }
    const std::span<const DType> dtypes =
        arg.type_attr.empty() ? std::span(&arg.dtype, 1) : DTypesIn(*operation.attrs.Find(arg.type_attr));
    for (int64_t i = 0; i < arity; ++i) types.push_back({dtypes[arg.count_attr.empty() ? i : 0], arg.is_ref});
  }
  return types;
}

}  // namespace

StatusOr<Operation> Operation::Bind(const OpDef& def, Attrs attrs) {
  const Signature& signature = def.signature;
  for (const auto& [name, value] : attrs) {
    if (!name.starts_with('_') && signature.FindAttr(name) == nullptr) {
      return InvalidArgument(signature.name, " has no attribute '", name, "'");
    }
  }
  for (const AttrSpec& spec : signature.attrs) {
    if (const Status status = BindAttr(spec, attrs); !status.ok()) {
      return InvalidArgument("Attribute '", spec.name, "' of ", signature.name, " ", status.message());
    }
  }
  Operation operation{signature.name, &def, std::move(attrs)};
  GM_ASSIGN_OR_RETURN(operation.inputs, TypesOf(operation, signature.inputs));
  GM_ASSIGN_OR_RETURN(operation.outputs, TypesOf(operation, signature.outputs));
  return operation;
}

int64_t Operation::Arity(const ArgSpec& arg) const {
  if (!arg.count_attr.empty()) return attr<int64_t>(arg.count_attr);
  return arg.type_attr.empty() ? 1 : std::ssize(DTypesIn(*attrs.Find(arg.type_attr)));
}

}  // namespace graphmill::kernels
