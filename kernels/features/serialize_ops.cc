// The ops that pack tensors, dense or sparse, into single elements, so that they can be stored or batched.
//
// A packed sparse tensor is three elements, for its indices, values and shape. Each is a string that holds a
// TensorProto, or a variant that holds the tensor as an optional does.

#include <climits>
#include <google/protobuf/io/coded_stream.h>

#include "common/tensor_proto.h"
#include "common/variant.h"
#include "kernels/array/arguments.h"
#include "kernels/array/join.h"
#include "kernels/array/layout.h"
#include "kernels/array/strided_copy.h"
#include "kernels/features/feature_ops.h"
#include "kernels/features/sparse_tensor.h"
#include "kernels/features/strings.h"
#include "kernels/registry.h"
#include "kernels/state/storage.h"

namespace graphmill::kernels {
namespace {

using tensorflow::TensorProto;

constexpr int kParts = 3;

Status TooLarge() { return InvalidArgument("A tensor of 2 GiB or more cannot be serialized"); }

// A TensorProto with the elements in tensor_content, to which they are copied only once. Strings go there as all their
// lengths and then all their bytes.
Status WriteAsContent(const Tensor& tensor, std::string& bytes) {
  using google::protobuf::io::CodedOutputStream;
  const bool is_text = tensor.dtype() == DType::kString;
  const auto texts = is_text ? tensor.elements<std::string>() : std::span<const std::string>();
  size_t length = is_text ? 0 : tensor.bytes();
  for (const std::string& text : texts) length += CodedOutputStream::VarintSize64(text.size()) + text.size();
  TensorProto head;
  head.set_dtype(ToProto(tensor.dtype()));
  ToProto(tensor.shape(), *head.mutable_tensor_shape());
  constexpr size_t kMostVarintBytes = 10;
  const size_t most = head.ByteSizeLong() + 2 * kMostVarintBytes + length;
  if (most > INT_MAX) return TooLarge();
  bytes.reserve(most);
  head.AppendToString(&bytes);
  const auto append_varint = [&](uint64_t number) {
    uint8_t varint[kMostVarintBytes];
    bytes.append(varint, CodedOutputStream::WriteVarint64ToArray(number, varint));
  };
  if (length == 0) return OkStatus();
  constexpr int kDelimited = 2;
  append_varint(TensorProto::kTensorContentFieldNumber << 3 | kDelimited);
  append_varint(length);
  if (!is_text) bytes.append(reinterpret_cast<const char*>(tensor.raw()), length);
  for (const std::string& text : texts) append_varint(text.size());
  for (const std::string& text : texts) bytes += text;
  return OkStatus();
}

Status Write(const Tensor& tensor, std::string& bytes) {
  if (IsPlain(tensor.dtype())) return WriteAsContent(tensor, bytes);
  TensorProto proto;
  ToProto(tensor, proto);
  return proto.ByteSizeLong() <= INT_MAX && proto.SerializeToString(&bytes) ? OkStatus() : TooLarge();
}

StatusOr<Tensor> Read(const std::string& bytes) {
  if (TensorProto proto; bytes.size() <= INT_MAX && proto.ParseFromString(bytes)) return FromProto(proto);
  return InvalidArgument("Could not parse ", Excerpt(bytes), " as a TensorProto");
}

Status SerializeTensor(KernelContext& c) { return Write(c.input(0), c.output(0).item<std::string>()); }

Status ParseTensor(KernelContext& c) {
  GM_RETURN_IF_ERROR(WithRank(c.shape(0), 0, "serialized").status());
  GM_ASSIGN_OR_RETURN(Tensor tensor, Read(c.input(0).item<std::string>()));
  if (tensor.dtype() == c.op().outputs[0].dtype) return SetOutput(c, 0, std::move(tensor));
  return InvalidArgument("Type mismatch between parsed tensor (", tensor.dtype(), ") and dtype (",
                         c.op().outputs[0].dtype, ")");
}

Status Pack(SparseTensor sparse, Tensor& packed, int64_t row) {
  int64_t position = row * kParts;
  for (Tensor* part : {&sparse.indices, &sparse.values, &sparse.shape}) {
    if (packed.dtype() == DType::kVariant) {
      Variant& holder = packed.data<Variant>()[position++];
      GM_RETURN_IF_ERROR(holder.Admit(*part));
      holder.kind = Variant::Kind::kSome;
      holder.items.push_back(std::move(*part).Frozen());
      continue;
    }
    // Here, unlike in SerializeTensor, TensorFlow writes strings as content too.
    const auto write = part->dtype() == DType::kString ? WriteAsContent : Write;
    GM_RETURN_IF_ERROR(write(*part, packed.data<std::string>()[position++]));
  }
  return OkStatus();
}

StatusOr<Tensor> UnpackPart(const Tensor& packed, int64_t position, DType dtype) {
  Tensor part;
  if (packed.dtype() == DType::kString) {
    GM_ASSIGN_OR_RETURN(part, Read(packed.data<std::string>()[position]));
  } else {
    const Variant& holder = packed.data<Variant>()[position];
    if (holder.kind != Variant::Kind::kSome || holder.items.size() != 1) return InvalidArgument("It holds no tensor");
    part = holder.items[0];
  }
  if (part.dtype() != dtype) return InvalidArgument("Requested type ", dtype, ", but it has ", part.dtype());
  return part;
}

StatusOr<SparseTensor> Unpack(const Tensor& packed, int64_t row, DType dtype) {
  SparseTensor sparse;
  GM_ASSIGN_OR_RETURN(sparse.indices, UnpackPart(packed, row * kParts, DType::kInt64));
  GM_ASSIGN_OR_RETURN(sparse.values, UnpackPart(packed, row * kParts + 1, dtype));
  GM_ASSIGN_OR_RETURN(sparse.shape, UnpackPart(packed, row * kParts + 2, DType::kInt64));
  GM_RETURN_IF_ERROR(IndicesShape(sparse.indices.shape(), sparse.values.shape(), sparse.shape.shape()).status());
  return sparse;
}

StatusOr<Shape> PackedShape(const ShapeContext& c) {
  GM_RETURN_IF_ERROR(WithRank(c.shape(0), 2, "indices").status());
  GM_RETURN_IF_ERROR(CheckVector(c, 1, "values"));
  GM_RETURN_IF_ERROR(CheckVector(c, 2, "The dense shape"));
  return Shape{kParts};
}

Status SerializeSparse(KernelContext& c) { return Pack(SparseInput(c), c.output(0), 0); }

StatusOr<Shape> PackedRowsShape(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Shape indices, IndicesShape(c));
  if (indices[1] == 0 || indices[1] == 1) {
    return InvalidArgument("Rank of input SparseTensor should be > 1, but saw rank: ", indices[1]);
  }
  if (c.value(2) == nullptr) return Shape{Shape::kUnknown, kParts};
  GM_ASSIGN_OR_RETURN(const Shape dense, ToShape(*c.value(2)));
  return Shape{dense[0], kParts};
}

// Packs each slice along the first axis by itself.
Status SerializeRows(KernelContext& c) {
  SparseTensor whole = SparseInput(c);
  GM_ASSIGN_OR_RETURN(const Shape dense, ToShape(whole.shape));
  GM_RETURN_IF_ERROR(CheckedPositions(whole.indices, dense, /*ascending=*/true).status());
  GM_RETURN_IF_ERROR(CheckRoomFor(dense[0]));
  Tensor& packed = c.output(0);
  const int rank = dense.rank();
  const Tensor row_shape = ExtractRun(whole.shape, 1, {rank - 1});
  const int64_t* coordinates = whole.indices.data<int64_t>();
  for (int64_t row = 0, end = 0; row < dense[0]; ++row) {
    const int64_t begin = end;
    while (end < whole.values.size() && coordinates[end * rank] == row) ++end;
    Layout inner(whole.indices.shape());
    inner.Narrow(0, begin, end - begin);
    inner.Narrow(1, 1, rank - 1);
    const SparseTensor slice{Extract(whole.indices, inner), ExtractRun(whole.values, begin, {end - begin}, dense[0]),
                             row_shape};
    GM_RETURN_IF_ERROR(Pack(slice, packed, row));
  }
  return OkStatus();
}

StatusOr<Shapes> UnpackedShapes(const ShapeContext& c) {
  const Shape& packed = c.shape(0);
  if (packed.has_rank() && (packed.rank() == 0 || !packed.From(packed.rank() - 1).CompatibleWith({kParts}))) {
    return InvalidArgument("Serialized sparse should have 3 as the last dimension, but has shape ", packed);
  }
  if (packed.num_elements() == 0) {
    return InvalidArgument("Serialized sparse should have at least 1 serialized tensor, but has shape ", packed);
  }
  return Shapes{Shape::UnknownDims(2), Shape::UnknownDims(1), Shape::UnknownDims(1)};
}

// Stacks the packed tensors along the leading axes of the input. Each further axis is as long as in any of them.
Status DeserializeSparse(KernelContext& c) {
  const Tensor& packed = c.input(0);
  const DType dtype = c.op().outputs[1].dtype;
  const Shape batch = packed.shape().Slice(0, packed.rank() - 1);
  const int64_t count = batch.num_elements();
  std::vector<Tensor> indices(count);
  std::vector<Tensor> values(count);
  Ints lengths(count);
  Ints sizes;
  for (int64_t i = 0; i < count; ++i) {
    StatusOr<SparseTensor> item = Unpack(packed, i, dtype);
    if (!item.ok()) return Prefixed(Cat("SparseTensor[", i, "]"), item.status());
    if (batch.rank() == 0) return SetSparseOutput(c, *std::move(item));
    if (i == 0) sizes = ToInts(item->shape);
    if (item->shape.size() != sizes.size()) {
      return InvalidArgument("Inconsistent rank across SparseTensors: rank prior to SparseTensor[", i,
                             "] was: ", sizes.size(), " but its own is: ", item->shape.size());
    }
    std::ranges::transform(sizes, item->shape.elements<int64_t>(), sizes.begin(), std::ranges::max);
    lengths[i] = item->values.size();
    indices[i] = std::move(item->indices);
    values[i] = std::move(item->values);
  }
  GM_ASSIGN_OR_RETURN(Tensor all_values, Concatenate(dtype, {}, values, lengths));
  const int64_t inner_rank = std::ssize(sizes);
  sizes.insert(sizes.begin(), batch.dims().begin(), batch.dims().end());
  int64_t* next = c.AllocateOutput(0, {all_values.size(), std::ssize(sizes)}).data<int64_t>();
  Ints place(batch.rank());
  for (const Tensor& inner : indices) {
    for (int64_t row = 0; row < inner.dim(0); ++row) {
      for (const int64_t coordinate : place) *next++ = coordinate;
      for (int64_t axis = 0; axis < inner_rank; ++axis) *next++ = inner.data<int64_t>()[row * inner_rank + axis];
    }
    for (int axis = batch.rank() - 1; axis >= 0 && ++place[axis] == batch[axis]; --axis) place[axis] = 0;
  }
  c.set_output(1, std::move(all_values));
  return SetInts(c, 2, {std::ssize(sizes)}, sizes);
}

}  // namespace

void AddSerializeOps(OpRegistry& ops) {
  ops.Add("SerializeTensor<T: plain|string|variant>(tensor: T) -> (serialized: string)")
      .Shape(ScalarOutputs)
      .Kernel(SerializeTensor);
  ops.Add("ParseTensor<out_type: plain|string|variant>(serialized: string) -> (output: out_type)")
      .StaticShape(UnknownOutputs)
      .Kernel(ParseTensor);
  constexpr char kPacking[] =
      "<T: plain|string|variant, out_type: string|variant = string>(sparse_indices: int64, sparse_values: T,"
      " sparse_shape: int64) -> (serialized_sparse: out_type)";
  ops.Add(Cat("SerializeSparse", kPacking)).Shape(PackedShape).Kernel(SerializeSparse);
  ops.Add(Cat("SerializeManySparse", kPacking)).Shape(PackedRowsShape).Kernel(SerializeRows);
  ops.Add(
         "DeserializeSparse<dtype: plain|string|variant, Tserialized: string|variant = string>(serialized_sparse:"
         " Tserialized) -> (sparse_indices: int64, sparse_values: dtype, sparse_shape: int64)")
      .Shape(UnpackedShapes)
      .Kernel(DeserializeSparse);
}

}  // namespace graphmill::kernels
