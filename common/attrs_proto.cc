#include "common/attrs_proto.h"

#include "common/tensor_proto.h"

namespace graphmill {
namespace {

using ListValue = tensorflow::AttrValue::ListValue;

// More than any op has, and few enough for Attrs to search one by one.
constexpr int kMaxAttrs = 256;

StatusOr<FunctionName> ReadFunction(const tensorflow::NameAttrList& proto, const Attrs& caller) {
  GM_ASSIGN_OR_RETURN(Attrs attrs, FromProto(proto.attr(), caller));
  return FunctionName{proto.name(), attrs.empty() ? nullptr : std::make_shared<Attrs>(std::move(attrs))};
}

template <class T>
StatusOr<AttrValue> AsAttr(StatusOr<T> value) {
  if (!value.ok()) return value.status();
  return AttrValue(*std::move(value));
}

template <class T, class Field, class Read>
StatusOr<AttrValue> ReadEach(const Field& field, Read read) {
  std::vector<T> values;
  for (const auto& element : field) {
    GM_ASSIGN_OR_RETURN(values.emplace_back(), read(element));
  }
  return AttrValue(std::move(values));
}

template <class T, class Field>
AttrValue CopyEach(const Field& field) {
  return std::vector<T>(field.begin(), field.end());
}

StatusOr<AttrValue> ReadList(const ListValue& list, const Attrs& caller) {
  const auto from_proto = [](const auto& element) { return FromProto(element); };
  if (list.i_size() > 0) return CopyEach<int64_t>(list.i());
  if (list.f_size() > 0) return CopyEach<float>(list.f());
  if (list.b_size() > 0) return CopyEach<bool>(list.b());
  if (list.s_size() > 0) return CopyEach<std::string>(list.s());
  if (list.shape_size() > 0) return ReadEach<Shape>(list.shape(), from_proto);
  if (list.tensor_size() > 0) return ReadEach<Tensor>(list.tensor(), from_proto);
  if (list.type_size() > 0) {
    return ReadEach<DType>(list.type(), [](int type) { return FromProto(static_cast<tensorflow::DataType>(type)); });
  }
  if (list.func_size() > 0) {
    return ReadEach<FunctionName>(list.func(), [&](const auto& function) { return ReadFunction(function, caller); });
  }
  return AttrValue(EmptyList());
}

void WriteFunction(const FunctionName& function, tensorflow::NameAttrList& proto) {
  proto.set_name(function.name);
  if (function.attrs != nullptr) ToProto(*function.attrs, *proto.mutable_attr());
}

void Append(int64_t value, ListValue& list) { list.add_i(value); }
void Append(float value, ListValue& list) { list.add_f(value); }
void Append(bool value, ListValue& list) { list.add_b(value); }
void Append(const std::string& value, ListValue& list) { list.add_s(value); }
void Append(DType value, ListValue& list) { list.add_type(ToProto(value)); }
void Append(const Shape& value, ListValue& list) { ToProto(value, *list.add_shape()); }
void Append(const Tensor& value, ListValue& list) { ToProto(value, *list.add_tensor()); }
void Append(const FunctionName& value, ListValue& list) { WriteFunction(value, *list.add_func()); }

struct Writer {
  void operator()(int64_t value) { proto.set_i(value); }
  void operator()(float value) { proto.set_f(value); }
  void operator()(bool value) { proto.set_b(value); }
  void operator()(const std::string& value) { proto.set_s(value); }
  void operator()(DType value) { proto.set_type(ToProto(value)); }
  void operator()(const Shape& value) { ToProto(value, *proto.mutable_shape()); }
  void operator()(const Tensor& value) { ToProto(value, *proto.mutable_tensor()); }
  void operator()(const FunctionName& value) { WriteFunction(value, *proto.mutable_func()); }
  void operator()(EmptyList /*value*/) { proto.mutable_list(); }
  template <class T>
  void operator()(const std::vector<T>& values) {
    ListValue& list = *proto.mutable_list();
    for (const T& value : values) Append(value, list);
  }

  tensorflow::AttrValue& proto;
};

}  // namespace

StatusOr<AttrValue> FromProto(const tensorflow::AttrValue& proto, const Attrs& caller) {
  switch (proto.value_case()) {
    case tensorflow::AttrValue::kI:
      return AttrValue(proto.i());
    case tensorflow::AttrValue::kF:
      return AttrValue(proto.f());
    case tensorflow::AttrValue::kB:
      return AttrValue(proto.b());
    case tensorflow::AttrValue::kS:
      return AttrValue(proto.s());
    case tensorflow::AttrValue::kType:
      return AsAttr(FromProto(proto.type()));
    case tensorflow::AttrValue::kShape:
      return AsAttr(FromProto(proto.shape()));
    case tensorflow::AttrValue::kTensor:
      return AsAttr(FromProto(proto.tensor()));
    case tensorflow::AttrValue::kFunc:
      return AsAttr(ReadFunction(proto.func(), caller));
    case tensorflow::AttrValue::kPlaceholder:
      if (const AttrValue* value = caller.Find(proto.placeholder())) return *value;
      return InvalidArgument("No caller gives a value for $", proto.placeholder());
    default:  // Writers may leave an empty list out altogether.
      return ReadList(proto.list(), caller);
  }
}

StatusOr<Attrs> FromProto(const AttrEntries& proto, const Attrs& caller) {
  if (proto.size() > kMaxAttrs)
    return InvalidArgument(proto.size(), " attributes are more than the limit of ", kMaxAttrs);
  Attrs attrs;
  for (const tensorflow::AttrEntry& entry : proto) {
    if (entry.key().starts_with('_')) continue;
    StatusOr<AttrValue> value = FromProto(entry.value(), caller);
    if (!value.ok()) return Prefixed(Cat("Attribute '", entry.key(), "'"), value.status());
    attrs.Set(entry.key(), *std::move(value));
  }
  return attrs;
}

void ToProto(const Attrs& attrs, AttrEntries& proto) {
  for (const auto& [name, value] : attrs) {
    tensorflow::AttrEntry& entry = *proto.Add();
    entry.set_key(name);
    std::visit(Writer{*entry.mutable_value()}, value);
  }
}

}  // namespace graphmill
