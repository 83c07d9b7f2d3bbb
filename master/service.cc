#include "master/service.h"

#include "common/printable.h"
#include "common/turn.h"
#include "protos/health.pb.h"

namespace graphmill::master {
namespace {

// gRPC drops a status whose message, percent-encoded, is more than 8 KiB.
constexpr size_t kMaxStatusBytes = 2400;
constexpr size_t kSlowRequestBytes = size_t{128} << 10;

// The middle goes, since the end names the node.
std::string Shortened(std::string text) {
  if (text.size() > kMaxStatusBytes) text.replace(kMaxStatusBytes * 3 / 4, text.size() - kMaxStatusBytes, " ... ");
  return text;
}

// One request and its answer.
struct Exchange {
  void Refuse(const Status& error) const {
    const grpc::Status status(static_cast<grpc::StatusCode>(error.code()),
                              AsUtf8(Shortened(std::string(error.message()))));
    call->stream.Finish(status, loop.Tag([call = call](bool /*ok*/) {}));
  }

  template <class Response>
  void Answer(Response response) const {
    const StatusOr<grpc::ByteBuffer> bytes = CatchOutOfMemory([&] { return ToBytes(std::move(response)); });
    if (!bytes.ok()) return Refuse(bytes.status());
    call->stream.WriteAndFinish(*bytes, {}, grpc::Status::OK, loop.Tag([call = call](bool /*ok*/) {}));
  }

  template <class Response>
  void Conclude(StatusOr<Response> response) const {
    if (response.ok()) return Answer(*std::move(response));
    if (!errors_in_body) return Refuse(response.status());
    tensorflow::RunStepResponse failure;
    failure.set_status_code(static_cast<int>(response.status().code()));
    failure.set_status_error_message(AsUtf8(std::string(response.status().message())));
    Answer(failure);
  }

  worker::EventLoop& loop;
  worker::EventLoop::Hold hold;
  std::shared_ptr<worker::IncomingCall> call;
  // TensorFlow's client retries a call that ends in UNAVAILABLE, so it asks for a step's errors to come in the answer.
  bool errors_in_body = false;
};

// A session belongs to the connections over which its handle has travelled, in either direction.
template <class Message>
void NoteCaller(Master& master, const Message& message, const Exchange& exchange) {
  if constexpr (requires { message.session_handle(); })
    master.sessions().NoteCall(message.session_handle(), exchange.call->context.peer());
  if constexpr (requires { message.message; }) NoteCaller(master, message.message, exchange);
}

template <class Request, class Response>
void Invoke(Master& master, StatusOr<Response> (Master::*method)(Request&), Request& request,
            const Exchange& exchange) {
  StatusOr<Response> response = CatchOutOfMemory([&] { return (master.*method)(request); });
  if (response.ok()) NoteCaller(master, *response, exchange);
  exchange.Conclude(std::move(response));
}

template <class Request, class Response>
void Invoke(Master& master, Status (Master::*method)(Request&, Master::Later<Response>&), Request& request,
            Exchange exchange) {
  if constexpr (std::is_same_v<Request, StepRequest>)
    exchange.errors_in_body = request.message.store_errors_in_response_body();
  Master::Later<Response> later{[exchange](StatusOr<Response> response) { exchange.Conclude(std::move(response)); },
                                exchange.call->abandoned};
  const Status status = CatchOutOfMemory([&] { return (master.*method)(request, later); });
  if (!status.ok() && later.answer != nullptr) exchange.Conclude<Response>(status);
}

// A call that needs its exchange for more than one answer.
template <class Request>
void Invoke(Master& master, void (*method)(Master&, const Request&, const Exchange&), Request& request,
            const Exchange& exchange) {
  method(master, request, exchange);
}

using health::HealthCheckRequest;
using Health = health::HealthCheckResponse;

Health HealthOf(const Master& master, const HealthCheckRequest& request) {
  Health health;
  const bool known = request.service().empty() || request.service() == "tensorflow.MasterService";
  health.set_status(!known ? Health::SERVICE_UNKNOWN : master.is_stopping() ? Health::NOT_SERVING : Health::SERVING);
  return health;
}

// gRPC's own health service would bring a second completion queue, and threads to poll it.
void CheckHealth(Master& master, const HealthCheckRequest& request, const Exchange& exchange) {
  const Health health = HealthOf(master, request);
  if (health.status() != Health::SERVICE_UNKNOWN) return exchange.Answer(health);
  exchange.Refuse(NotFound("graphmill has no service '", request.service(), "'"));
}

// A task's health changes only once, when it stops.
void WatchHealth(Master& master, const HealthCheckRequest& request, const Exchange& exchange) {
  const auto say_farewell = [exchange](const Status& /*why*/) {
    Health health;
    health.set_status(Health::NOT_SERVING);
    exchange.Answer(health);
  };
  const Health health = HealthOf(master, request);
  exchange.call->stream.Write(*ToBytes(health), exchange.loop.Tag([&master, call = exchange.call,
                                                                   say_farewell](bool ok) {
    if (!ok) return;
    const auto ticket = master.stopping().Subscribe(say_farewell);
    if (!ticket.ok()) return say_farewell(ticket.status());
    const auto forget = [&master, ticket = *ticket](const Status& /*why*/) { master.stopping().Unsubscribe(ticket); };
    if (const auto subscribed = call->abandoned.Subscribe(forget); !subscribed.ok()) forget(subscribed.status());
  }));
}

template <class Request, auto kMethod>
void Handle(Master& master, grpc::ByteBuffer& bytes, const Exchange& exchange) {
  if (bytes.Length() >= kSlowRequestBytes) BeforeSlowWork();
  Request request;
  const Status parsed = CatchOutOfMemory([&] { return FromBytes(bytes, request); });
  bytes.Clear();
  if (!parsed.ok()) return exchange.Refuse(parsed);
  NoteCaller(master, request, exchange);
  Invoke(master, kMethod, request, exchange);
}

using Handler = void (*)(Master&, grpc::ByteBuffer&, const Exchange&);

Handler HandlerFor(std::string_view method) {
#define GM_METHOD(Name) \
  { "/tensorflow.MasterService/" #Name, Handle<tensorflow::Name##Request, &Master::Name> }
  static constexpr std::pair<std::string_view, Handler> kMethods[] = {
      {"/tensorflow.MasterService/RunStep", Handle<StepRequest, &Master::RunStep>},
      {"/tensorflow.MasterService/RunCallable", Handle<CallableRequest, &Master::RunCallable>},
      GM_METHOD(CreateSession),
      GM_METHOD(ExtendSession),
      GM_METHOD(CloseSession),
      GM_METHOD(MakeCallable),
      GM_METHOD(ReleaseCallable),
      GM_METHOD(PartialRunSetup),
      GM_METHOD(ListDevices),
      GM_METHOD(Reset),
      {"/graphmill.Status/Get", Handle<report::Request, &Master::GetStatus>},
      {"/grpc.health.v1.Health/Check", Handle<HealthCheckRequest, &CheckHealth>},
      {"/grpc.health.v1.Health/Watch", Handle<HealthCheckRequest, &WatchHealth>}};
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
