#include "tests/fuzz/mutator.h"

#include <memory>

#include "kernels/registry.h"
#include "tests/fuzz/choices.h"

namespace graphmill::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

std::vector<const FieldDescriptor*> FieldsSetIn(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

// The message, and all those inside it.
std::vector<Message*> PartsOf(Message& root) {
  std::vector<Message*> parts = {&root};
  for (size_t next = 0; next < parts.size(); ++next) {
    Message* part = parts[next];
    const Reflection& reflection = *part->GetReflection();
    for (const FieldDescriptor* field : FieldsSetIn(*part)) {
      if (field->message_type() == nullptr || field->is_map()) continue;
      if (!field->is_repeated()) parts.push_back(reflection.MutableMessage(part, field));
      for (int i = 0; field->is_repeated() && i < reflection.FieldSize(*part, field); ++i)
        parts.push_back(reflection.MutableRepeatedMessage(part, field, i));
    }
  }
  return parts;
}

}  // namespace

void Mutator::Mutate(Message& root) {
  if (Below(8) == 0) return Graft(root, root);
  const std::vector<Message*> parts = PartsOf(root);
  Message& part = *AnyOf(parts);
  const google::protobuf::Descriptor& type = *part.GetDescriptor();
  if (type.field_count() == 0) return;
  const std::vector<const Field*> set = FieldsSetIn(part);
  const Field* field = set.empty() || Below(4) == 0 ? type.field(Below(type.field_count())) : AnyOf(set);
  if (field->is_map() || (field->is_repeated() && Rearrange(part, field))) return;
  if (Below(16) == 0) return part.GetReflection()->ClearField(&part, field);
  ChangeValue(part, field, parts);
}

void Mutator::Graft(const Message& donor, Message& root) {
  const std::unique_ptr<Message> copy(donor.New());
  copy->CopyFrom(donor);
  const Message& scion = *AnyOf(PartsOf(*copy));
  std::vector<std::pair<Message*, const Field*>> places;
  for (Message* part : PartsOf(root)) {
    for (int i = 0; i < part->GetDescriptor()->field_count(); ++i) {
      const Field* field = part->GetDescriptor()->field(i);
      if (field->message_type() == scion.GetDescriptor()) places.emplace_back(part, field);
    }
  }
  if (places.empty()) return;
  const auto [part, field] = AnyOf(places);
  const Reflection& reflection = *part->GetReflection();
  (field->is_repeated() ? reflection.AddMessage(part, field) : reflection.MutableMessage(part, field))->CopyFrom(scion);
}

// Now and then swaps two elements, and perhaps drops one of them.
bool Mutator::Rearrange(Message& part, const Field* field) {
  const Reflection& reflection = *part.GetReflection();
  const int size = reflection.FieldSize(part, field);
  if (size == 0 || Below(field->message_type() != nullptr ? 2 : 4) != 0) return false;
  reflection.SwapElements(&part, field, Below(size), size - 1);
  if (Below(2) == 0) reflection.RemoveLast(&part, field);
  return true;
}

void Mutator::ChangeValue(Message& part, const Field* field, const std::vector<Message*>& all) {
  const Reflection& reflection = *part.GetReflection();
  const int size = field->is_repeated() ? reflection.FieldSize(part, field) : 0;
  const int index = size == 0 || Below(4) == 0 ? size : Below(size);
  // Gives the field, one of its elements or a new one the value of `changed`, in which `old` is the value so far.
#define GM_CHANGE(Kind, changed)                                                               \
  {                                                                                            \
    using Value = decltype(reflection.Get##Kind(part, field));                                 \
    const Value old = !field->is_repeated() ? reflection.Get##Kind(part, field)                \
                      : index < size        ? reflection.GetRepeated##Kind(part, field, index) \
                                            : Value();                                                \
    const auto value = static_cast<Value>(changed);                                            \
    if (!field->is_repeated()) return reflection.Set##Kind(&part, field, value);               \
    if (index == size) return reflection.Add##Kind(&part, field, value);                       \
    return reflection.SetRepeated##Kind(&part, field, index, value);                           \
  }
  // clang-format off
  switch (field->cpp_type()) {
    case Field::CPPTYPE_INT32: GM_CHANGE(Int32, Changed(int64_t{old}))
    case Field::CPPTYPE_INT64: GM_CHANGE(Int64, Changed(old))
    case Field::CPPTYPE_UINT32: GM_CHANGE(UInt32, Changed(int64_t{old}))
    case Field::CPPTYPE_UINT64: GM_CHANGE(UInt64, Changed(static_cast<int64_t>(old)))
    case Field::CPPTYPE_FLOAT: GM_CHANGE(Float, Changed(double{old}))
    case Field::CPPTYPE_DOUBLE: GM_CHANGE(Double, Changed(old))
    case Field::CPPTYPE_BOOL: GM_CHANGE(Bool, !old)
    case Field::CPPTYPE_ENUM: GM_CHANGE(EnumValue, Below(4) == 0 ? Changed(int64_t{old}) : Below(24))
    case Field::CPPTYPE_STRING: GM_CHANGE(String, Changed(old, field, all))
    case Field::CPPTYPE_MESSAGE: break;
  }
    // clang-format on
#undef GM_CHANGE
  Mutate(field->is_repeated() ? *reflection.AddMessage(&part, field) : *reflection.MutableMessage(&part, field));
}

int64_t Mutator::Changed(int64_t number) {
  const uint64_t bits = number;
  const uint64_t options[] = {bits + 1, bits - 1,   bits ^ uint64_t{1} << Below(64),
                              Below(4), Below(256), static_cast<uint64_t>(AnyOf(kExtremeIntegers))};
  return static_cast<int64_t>(AnyOf(options));
}

double Mutator::Changed(double number) { return Below(2) == 0 ? number - 1.5 : AnyOf(kExtremeFloats); }

// Names refer to each other, so a text that stands elsewhere in the message is often the most telling change.
std::string Mutator::Changed(std::string text, const Field* field, const std::vector<Message*>& all) {
  const auto& ops = kernels::OpRegistry::Global().by_name();
  if (field->name() == "op" && Below(4) != 0) return std::next(ops.begin(), Below(ops.size()))->first;
  std::vector<std::string> others;
  const bool of_any_field = Below(3) == 0;
  for (const Message* part : all) {
    for (const Field* other : FieldsSetIn(*part)) {
      if (other != field && !(of_any_field && other->type() == Field::TYPE_STRING)) continue;
      const Reflection& reflection = *part->GetReflection();
      others.push_back(other->is_repeated()
                           ? reflection.GetRepeatedString(*part, other, Below(reflection.FieldSize(*part, other)))
                           : reflection.GetString(*part, other));
    }
  }
  if (others.size() > 1 && Below(3) != 0) return (field->name() == "input" && Below(6) == 0 ? "^" : "") + AnyOf(others);
  mutate_bytes_(text, text.size() + 16);
  if (field->type() == Field::TYPE_STRING) {
    for (char& c : text) c &= 0x7f;  // It must stay UTF-8.
  }
  return text;
}

}  // namespace graphmill::fuzz
