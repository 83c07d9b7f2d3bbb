#pragma once

#include <memory>
#include <string>

#include <grpcpp/generic/async_generic_service.h>

#include "kernels/cancellation.h"

namespace graphmill::worker {

// A call that a client or another task has made to this one.
struct IncomingCall {
  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
  kernels::Cancellation abandoned;  // The caller has given up, or gone.
  std::shared_ptr<void> token;      // Lets the server count the calls that are not over.
};

// The gRPC settings of both ends of a link.
template <class SetOption>
void ForEachTransportOption(SetOption set) {
  // A fixed, wide window. Probing for one costs a ping and its answer for each burst of messages.
  set(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  set(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 16 << 20);
  set(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  set(GRPC_ARG_ENABLE_CHANNELZ, 0);
}

}  // namespace graphmill::worker
