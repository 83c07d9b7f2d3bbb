#pragma once

#include <vector>

#include "common/tensor.h"
#include "protos/tensor.pb.h"

namespace graphmill {

// Conversions to and from TensorFlow's messages. Those from a message trust nothing in it.

StatusOr<DType> FromProto(tensorflow::DataType proto);
inline tensorflow::DataType ToProto(DType dtype) { return static_cast<tensorflow::DataType>(dtype); }

StatusOr<Shape> FromProto(const tensorflow::TensorShapeProto& proto);
void ToProto(const Shape& shape, tensorflow::TensorShapeProto& proto);

// Between tasks, the elements of a large tensor travel after its message rather than inside it. Given `detached`,
// ToProto leaves such elements out and lists their tensors there; FromProto lists the same tensors, in the same
// order, for the caller to fill.
StatusOr<Tensor> FromProto(const tensorflow::TensorProto& proto, std::vector<Tensor>* detached = nullptr);
void ToProto(const Tensor& tensor, tensorflow::TensorProto& proto, std::vector<Tensor>* detached = nullptr);

// For a tensor whose tensor_content is kept apart, as the bytes of `content`. The result shares them if it can.
StatusOr<Tensor> FromProto(const tensorflow::TensorProto& proto, const Tensor& content);
// Far quicker than ToProto(), which lists strings one by one. But TensorFlow's Python cannot read this form, so it is
// only for tensors on their way to a task or a session. Given `detached`, ToProto() uses it too.
void PackStrings(const Tensor& strings, tensorflow::TensorProto& proto);
// Only the dtype and the shape.
void DescribeInProto(const Tensor& tensor, tensorflow::TensorProto& proto);

}  // namespace graphmill
