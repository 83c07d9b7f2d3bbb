#include "common/tensor_proto.h"

#include <cstring>

#include <absl/functional/function_ref.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "common/allocator.h"
#include "common/bools.h"
#include "common/resource.h"
#include "common/variant.h"

namespace graphmill {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;
using tensorflow::TensorProto;
using tensorflow::VariantTensorDataProto;

constexpr int kDetachedVersion = -1;  // TensorFlow itself only ever writes version 0.
constexpr char kListName[] = "tensorflow::TensorList";
constexpr char kOptionalName[] = "tensorflow::data::Optional";
constexpr char kDatasetName[] = "tensorflow::DatasetVariantWrapper";

CodedInputStream Reader(std::string_view bytes) {
  return CodedInputStream(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
}

// A list's metadata is varints, then its element shape: the number of unset elements, their indices, the element
// dtype and the bound on its size. Only the elements that are set appear as tensors.
std::string ListMetadata(const Variant& list) {
  std::string metadata;
  google::protobuf::io::StringOutputStream stream(&metadata);
  CodedOutputStream writer(&stream);
  writer.WriteVarint64(list.items.size() - std::ranges::count_if(list.items, &Tensor::defined));
  for (size_t index = 0; index < list.items.size(); ++index) {
    if (!list.items[index].defined()) writer.WriteVarint64(index);
  }
  writer.WriteVarint64(static_cast<uint64_t>(list.element_dtype));
  writer.WriteVarint64(list.max_size);
  tensorflow::TensorShapeProto shape;
  ToProto(list.element_shape, shape);
  shape.SerializeToCodedStream(&writer);
  writer.Trim();
  return metadata;
}

// Completes a list that so far holds only the elements that are set.
Status ReadListMetadata(const std::string& metadata, Variant& list) {
  const auto malformed = [] { return InvalidArgument("The metadata of a TensorList is malformed"); };
  CodedInputStream reader = Reader(metadata);
  uint64_t unset = 0;
  if (!reader.ReadVarint64(&unset) || unset > metadata.size()) return malformed();
  std::vector<Tensor> set = std::exchange(list.items, {});
  auto next = set.begin();
  for (uint64_t index = 0; unset > 0; --unset) {
    if (!reader.ReadVarint64(&index)) return malformed();
    while (list.items.size() < index && next != set.end()) list.items.push_back(std::move(*next++));
    if (list.items.size() != index) return malformed();
    list.items.emplace_back();
  }
  std::move(next, set.end(), std::back_inserter(list.items));

  uint32_t dtype = 0;
  uint64_t max_size = 0;
  tensorflow::TensorShapeProto shape;
  if (!reader.ReadVarint32(&dtype) || !reader.ReadVarint64(&max_size) || !shape.ParseFromCodedStream(&reader)) {
    return malformed();
  }
  list.max_size = static_cast<int64_t>(max_size);
  GM_ASSIGN_OR_RETURN(list.element_dtype, FromProto(static_cast<tensorflow::DataType>(dtype)));
  GM_ASSIGN_OR_RETURN(list.element_shape, FromProto(shape));
  for (const Tensor& item : list.items) {
    if (item.defined() && item.dtype() != list.element_dtype) return malformed();
  }
  return OkStatus();
}

void WriteVariant(const Variant& variant, VariantTensorDataProto& proto, std::vector<Tensor>* detached) {
  if (variant.kind == Variant::Kind::kEmpty) return;
  const bool is_list = variant.kind == Variant::Kind::kList;
  proto.set_type_name(is_list ? kListName : variant.kind == Variant::Kind::kDataset ? kDatasetName : kOptionalName);
  proto.set_metadata(is_list ? ListMetadata(variant) : std::string(1, variant.kind == Variant::Kind::kSome ? 1 : 0));
  for (const Tensor& item : variant.items) {
    if (item.defined()) ToProto(item, *proto.add_tensors(), detached);
  }
}

Status ReadVariant(const VariantTensorDataProto& proto, Variant& variant, std::vector<Tensor>* detached) {
  if (proto.type_name().empty()) return OkStatus();
  for (const TensorProto& item : proto.tensors()) {
    GM_ASSIGN_OR_RETURN(variant.items.emplace_back(), FromProto(item, detached));
    GM_RETURN_IF_ERROR(variant.Admit(variant.items.back()));
  }
  if (proto.type_name() == kListName) {
    variant.kind = Variant::Kind::kList;
    return ReadListMetadata(proto.metadata(), variant);
  }
  if (proto.type_name() == kDatasetName) {
    variant.kind = Variant::Kind::kDataset;
    return OkStatus();
  }
  if (proto.type_name() != kOptionalName)
    return Unimplemented("A variant of type ", proto.type_name(), " is not supported");
  variant.kind = proto.metadata() == "\1" ? Variant::Kind::kSome : Variant::Kind::kNone;
  return OkStatus();
}

// Packed strings are all their lengths, as varints, and then all their bytes.
StatusOr<Tensor> ReadPackedStrings(std::string_view content, const Shape& shape) {
  const auto malformed = [&] { return InvalidArgument("tensor_content does not hold strings of shape ", shape); };
  if (shape.num_elements() > content.size()) return malformed();
  CodedInputStream reader = Reader(content);
  std::vector<int> lengths(shape.num_elements());
  for (int& length : lengths) {
    if (!reader.ReadVarintSizeAsInt(&length)) return malformed();
  }
  Tensor tensor(DType::kString, shape);
  content.remove_prefix(reader.CurrentPosition());
  for (std::string* text = tensor.data<std::string>(); const int length : lengths) {
    if (length > content.size()) return malformed();
    *text++ = std::string(content.data(), length);
    content.remove_prefix(length);
  }
  return tensor;
}

// `owner`, if it is defined, has the same bytes to share.
StatusOr<Tensor> ReadPacked(std::string_view content, DType dtype, const Shape& shape, const Tensor& owner = {}) {
  if (dtype == DType::kString) return ReadPackedStrings(content, shape);
  if (!IsPlain(dtype)) return Unimplemented("A ", dtype, " tensor cannot be given as tensor_content");
  if (content.size() % SizeOf(dtype) != 0 || content.size() / SizeOf(dtype) != shape.num_elements()) {
    return InvalidArgument("tensor_content has ", content.size(), " bytes, but a ", dtype, " tensor of shape ", shape,
                           " has ", shape.num_elements(), " elements of ", SizeOf(dtype), " bytes");
  }
  if (owner.defined() && dtype != DType::kBool) return owner.Reinterpreted(dtype, shape);
  Tensor tensor(dtype, shape);
  std::memcpy(tensor.raw(), content.data(), content.size());
  NormalizeBools(dtype, tensor.raw(), content.size());
  return tensor;
}

// The field that lists elements of type T.
template <class T>
const auto& ListedValues(const TensorProto& proto) {
  constexpr DType kDType = kDTypeOf<T>;
  // clang-format off
  if constexpr (kDType == DType::kFloat) return proto.float_val();
  else if constexpr (kDType == DType::kDouble) return proto.double_val();
  else if constexpr (kDType == DType::kInt64) return proto.int64_val();
  else if constexpr (kDType == DType::kUInt32) return proto.uint32_val();
  else if constexpr (kDType == DType::kUInt64) return proto.uint64_val();
  else if constexpr (kDType == DType::kBool) return proto.bool_val();
  else if constexpr (kDType == DType::kString) return proto.string_val();
  else if constexpr (kDType == DType::kComplex64) return proto.scomplex_val();
  else if constexpr (kDType == DType::kComplex128) return proto.dcomplex_val();
  else if constexpr (kDType == DType::kResource) return proto.resource_handle_val();
  else if constexpr (kDType == DType::kVariant) return proto.variant_val();
  else if constexpr (kDType == DType::kHalf || kDType == DType::kBFloat16) return proto.half_val();
  else return proto.int_val();
  // clang-format on
}

template <class T>
Status ReadListed(const TensorProto& proto, Tensor& tensor, std::vector<Tensor>* detached) {
  constexpr bool kComplex = ComplexTypes::kSet.contains(kDTypeOf<T>);
  const auto& values = ListedValues<T>(proto);
  const int count = values.size() / (kComplex ? 2 : 1);
  if (tensor.size() == 0) return OkStatus();  // TensorFlow's client lists a fill value even for no elements.
  if (count > tensor.size()) return InvalidArgument(count, " values are too many for shape ", tensor.shape());
  T* elements = tensor.data<T>();
  for (int i = 0; i < count; ++i) {
    if constexpr (kComplex) {
      elements[i] = T(values[2 * i], values[2 * i + 1]);
    } else if constexpr (std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>) {
      elements[i].bits = values[i];
    } else if constexpr (std::is_same_v<T, ResourceHandle>) {
      elements[i] =
          std::make_shared<Resource>(ResourceName{values[i].device(), values[i].container(), values[i].name()});
    } else if constexpr (std::is_same_v<T, Variant>) {
      GM_RETURN_IF_ERROR(ReadVariant(values[i], elements[i], detached));
    } else {
      elements[i] = static_cast<T>(values[i]);
    }
  }
  // Repeating a variant, at each depth of its nesting, would make an exponential number of them. The rest stay empty.
  if (count < tensor.size() && !std::is_same_v<T, Variant>)
    std::fill(elements + count, elements + tensor.size(), count > 0 ? elements[count - 1] : T());
  return OkStatus();
}

// Calls `read` with the dtype and shape.
StatusOr<Tensor> ReadDescribed(const TensorProto& proto,
                               absl::FunctionRef<StatusOr<Tensor>(DType, const Shape&)> read) {
  GM_ASSIGN_OR_RETURN(const DType dtype, FromProto(proto.dtype()));
  GM_ASSIGN_OR_RETURN(const Shape shape, FromProto(proto.tensor_shape()));
  if (!shape.fully_known()) return InvalidArgument("A tensor's shape must be fully known, but is ", shape);
  return CatchOutOfMemory([&] { return read(dtype, shape); });
}

}  // namespace

StatusOr<DType> FromProto(tensorflow::DataType proto) {
  if (const std::optional<DType> dtype = DTypeNumbered(proto)) return *dtype;
  if (proto == tensorflow::DT_INVALID) return InvalidArgument("The dtype is missing");
  const std::string& name = tensorflow::DataType_Name(proto);
  return InvalidArgument("The dtype ", name.empty() ? Cat("numbered ", static_cast<int>(proto)) : name,
                         " is not supported");
}

StatusOr<Shape> FromProto(const tensorflow::TensorShapeProto& proto) {
  if (proto.unknown_rank()) return Shape::UnknownRank();
  Ints dims;
  for (const auto& dim : proto.dim()) dims.push_back(dim.size());
  Shape shape(std::move(dims));
  GM_RETURN_IF_ERROR(shape.Check());
  return shape;
}

void ToProto(const Shape& shape, tensorflow::TensorShapeProto& proto) {
  proto.set_unknown_rank(!shape.has_rank());
  for (const int64_t size : shape.dims()) proto.add_dim()->set_size(size);
}

StatusOr<Tensor> FromProto(const TensorProto& proto, const Tensor& content) {
  return ReadDescribed(proto, [&](DType dtype, const Shape& shape) {
    return ReadPacked(std::string_view(reinterpret_cast<const char*>(content.raw()), content.bytes()), dtype, shape,
                      content);
  });
}

StatusOr<Tensor> FromProto(const TensorProto& proto, std::vector<Tensor>* detached) {
  return ReadDescribed(proto, [&](DType dtype, const Shape& shape) -> StatusOr<Tensor> {
    if (!proto.tensor_content().empty()) return ReadPacked(proto.tensor_content(), dtype, shape);
    Tensor tensor(dtype, shape);
    if (detached != nullptr && proto.version_number() == kDetachedVersion && IsPlain(dtype)) {
      return detached->emplace_back(std::move(tensor));
    }
    Status status;
    AllTypes::Visit(dtype, [&]<class T>() { status = ReadListed<T>(proto, tensor, detached); });
    GM_RETURN_IF_ERROR(status);
    return tensor;
  });
}

void DescribeInProto(const Tensor& tensor, TensorProto& proto) {
  proto.set_dtype(ToProto(tensor.dtype()));
  ToProto(tensor.shape(), *proto.mutable_tensor_shape());
}

void PackStrings(const Tensor& strings, TensorProto& proto) {
  DescribeInProto(strings, proto);
  const std::span<const std::string> texts = strings.elements<std::string>();
  size_t bytes = 0;
  for (const std::string& text : texts) bytes += CodedOutputStream::VarintSize64(text.size()) + text.size();
  std::string& content = *proto.mutable_tensor_content();
  content.resize(bytes);
  auto* next = reinterpret_cast<uint8_t*>(content.data());
  for (const std::string& text : texts) next = CodedOutputStream::WriteVarint64ToArray(text.size(), next);
  for (const std::string& text : texts)
    next = std::copy_n(reinterpret_cast<const uint8_t*>(text.data()), text.size(), next);
}

void ToProto(const Tensor& tensor, TensorProto& proto, std::vector<Tensor>* detached) {
  if (tensor.dtype() == DType::kString && detached != nullptr) return PackStrings(tensor, proto);
  DescribeInProto(tensor, proto);
  if (tensor.dtype() == DType::kString) {
    for (const std::string& element : tensor.elements<std::string>()) proto.add_string_val(element);
  } else if (tensor.dtype() == DType::kVariant) {
    for (const Variant& element : tensor.elements<Variant>()) WriteVariant(element, *proto.add_variant_val(), detached);
  } else if (tensor.dtype() == DType::kResource) {
    for (const ResourceHandle& element : tensor.elements<ResourceHandle>()) {
      tensorflow::ResourceHandleProto& handle = *proto.add_resource_handle_val();
      if (element == nullptr) continue;
      handle.set_device(element->name().device);
      handle.set_container(element->name().container);
      handle.set_name(element->name().name);
    }
  } else if (detached != nullptr && tensor.bytes() >= kLargeBufferBytes) {
    proto.set_version_number(kDetachedVersion);
    detached->push_back(tensor);
  } else {
    proto.set_tensor_content(tensor.raw(), tensor.bytes());
  }
}

}  // namespace graphmill
