#pragma once

// The messages of a call, as the bytes that gRPC carries.

#include <vector>

#include <grpcpp/support/byte_buffer.h>

#include "common/tensor.h"
#include "protos/master.pb.h"

namespace graphmill::master {

// A step's request or response, whose large tensors go between gRPC's buffers and their own directly. Passing through
// the message's strings would copy each twice more, into memory that is not pooled.
template <class Message>
struct Laden {
  // These concern a feed or a fetch that the message has an entry for.
  StatusOr<Tensor> TakeTensor(int index);
  void SetTensor(int index, const Tensor& tensor);

  Message message;
  std::vector<Tensor> contents;  // By entry: the tensor_content that it lacks, if it does.
};

using StepRequest = Laden<tensorflow::RunStepRequest>;
using StepResponse = Laden<tensorflow::RunStepResponse>;
using CallableRequest = Laden<tensorflow::RunCallableRequest>;
using CallableResponse = Laden<tensorflow::RunCallableResponse>;

// RESOURCE_EXHAUSTED if they are more than a call can carry, or the process hold.
StatusOr<grpc::ByteBuffer> ToBytes(const google::protobuf::Message& message);
template <class Message>
StatusOr<grpc::ByteBuffer> ToBytes(Laden<Message> laden);

// INVALID_ARGUMENT if they are not such a message.
Status FromBytes(grpc::ByteBuffer& bytes, google::protobuf::Message& message);
template <class Message>
Status FromBytes(grpc::ByteBuffer& bytes, Laden<Message>& laden);

}  // namespace graphmill::master
