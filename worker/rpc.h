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

}  // namespace graphmill::worker
