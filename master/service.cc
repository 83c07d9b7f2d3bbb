#include "master/service.h"

#include <absl/strings/escaping.h>
#include <google/protobuf/stubs/common.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include "common/turn.h"

namespace graphmill::master {
namespace {

// gRPC drops a status whose message, percent-encoded, is more than 8 KiB.
constexpr size_t kMaxStatusBytes = 2400;
constexpr size_t kSlowRequestBytes = size_t{128} << 10;

// Messages quote users' tensors and names, but clients need them to be UTF-8.
std::string Printable(const std::string& text) {
  return google::protobuf::internal::IsStructurallyValidUTF8(text) ? text : absl::CHexEscape(text);
}

// The middle goes, since the end names the node.
std::string Shortened(std::string text) {
  if (text.size() > kMaxStatusBytes) text.replace(kMaxStatusBytes * 3 / 4, text.size() - kMaxStatusBytes, " ... ");
  return text;
}

// One request and its answer.
struct Exchange {
  void Refuse(const Status& error) const {
    const grpc::Status status(static_cast<grpc::StatusCode>(error.code()),
                              Printable(Shortened(std::string(error.message()))));
    call->stream.Finish(status, loop.Tag([call = call](bool /*ok*/) {}));
  }

  void Answer(const google::protobuf::Message& response) const {
    if (response.ByteSizeLong() > INT32_MAX) {
      return Refuse(
          ResourceExhausted("The answer is larger than the 2 GiB that one call can carry. Fetch less at a time"));
    }
    grpc::Slice slice(response.GetCachedSize());
    response.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
    call->stream.WriteAndFinish(grpc::ByteBuffer(&slice, 1), {}, grpc::Status::OK,
                                loop.Tag([call = call](bool /*ok*/) {}));
  }

  template <class Response>
  void Conclude(const StatusOr<Response>& response) const {
    if (response.ok()) return Answer(*response);
    if (!errors_in_body) return Refuse(response.status());
    tensorflow::RunStepResponse failure;
    failure.set_status_code(static_cast<int>(response.status().code()));
    failure.set_status_error_message(Printable(std::string(response.status().message())));
    Answer(failure);
  }

  worker::EventLoop& loop;
  worker::EventLoop::Hold hold;
  std::shared_ptr<worker::IncomingCall> call;
  // TensorFlow's client retries a call that ends in UNAVAILABLE, so it asks for a step's errors to come in the answer.
  bool errors_in_body = false;
};

template <class Request, class Response>
void Invoke(Master& master, StatusOr<Response> (Master::*method)(Request&), Request& request,
            const Exchange& exchange) {
  exchange.Conclude(CatchOutOfMemory([&] { return (master.*method)(request); }));
}

template <class Request, class Response>
void Invoke(Master& master, Status (Master::*method)(Request&, Master::Later<Response>&), Request& request,
            Exchange exchange) {
  if constexpr (std::is_same_v<Request, tensorflow::RunStepRequest>)
    exchange.errors_in_body = request.store_errors_in_response_body();
  Master::Later<Response> later{[exchange](const StatusOr<Response>& response) { exchange.Conclude(response); },
                                exchange.call->abandoned};
  const Status status = CatchOutOfMemory([&] { return (master.*method)(request, later); });
  if (!status.ok() && later.answer != nullptr) exchange.Conclude<Response>(status);
}

template <class Request, auto kMethod>
void Handle(Master& master, grpc::ByteBuffer& bytes, const Exchange& exchange) {
  if (bytes.Length() >= kSlowRequestBytes) BeforeSlowWork();
  Request request;
  if (!grpc::SerializationTraits<Request>::Deserialize(&bytes, &request).ok()) {
    return exchange.Refuse(InvalidArgument("The request is not a well-formed ", request.GetTypeName()));
  }
  Invoke(master, kMethod, request, exchange);
}

using Handler = void (*)(Master&, grpc::ByteBuffer&, const Exchange&);

Handler HandlerFor(std::string_view method) {
#define GM_METHOD(Name) \
  { "/tensorflow.MasterService/" #Name, Handle<tensorflow::Name##Request, &Master::Name> }
  static constexpr std::pair<std::string_view, Handler> kMethods[] = {
      GM_METHOD(RunStep),      GM_METHOD(RunCallable),  GM_METHOD(CreateSession),   GM_METHOD(ExtendSession),
      GM_METHOD(CloseSession), GM_METHOD(MakeCallable), GM_METHOD(ReleaseCallable), GM_METHOD(PartialRunSetup),
      GM_METHOD(ListDevices),  GM_METHOD(Reset)};
#undef GM_METHOD
  for (const auto& [name, handler] : kMethods) {
    if (name == method) return handler;
  }
  return nullptr;
}

}  // namespace

void Serve(Master& master, worker::EventLoop& loop, std::shared_ptr<worker::IncomingCall> call) {
  const Exchange exchange{loop, loop.hold(), std::move(call)};
  const std::string& method = exchange.call->context.method();
  const Handler handler = HandlerFor(method);
  if (handler == nullptr)
    return exchange.Refuse(Unimplemented("graphmill serves tensorflow.MasterService, and not ", method));
  auto bytes = std::make_unique<grpc::ByteBuffer>();
  grpc::ByteBuffer* const target = bytes.get();
  exchange.call->stream.Read(target, loop.Tag([&master, handler, exchange, bytes = std::move(bytes)](bool ok) {
    ok ? handler(master, *bytes, exchange) : exchange.Refuse(InvalidArgument("The call has no request"));
  }));
}

}  // namespace graphmill::master
