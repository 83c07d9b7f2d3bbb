#include "master/server.h"

#include <arpa/inet.h>

#include <absl/random/random.h>
#include <absl/strings/numbers.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "common/turn.h"
#include "master/service.h"
#include "master/watchdog.h"

namespace graphmill::master {
namespace {

// A connection is as good as a login, and tasks do not yet authenticate anybody.
Status CheckLoopback(const std::string& address) {
  const size_t colon = address.rfind(':');
  int port = 0;
  if (colon == std::string::npos || !absl::SimpleAtoi(address.substr(colon + 1), &port) || port < 1 || port > 65535) {
    return InvalidArgument("The address '", address, "' is not of the form host:port");
  }
  const std::string host = address.substr(0, colon);
  in_addr ipv4{};
  const bool is_ipv4_loopback =
      inet_pton(AF_INET, host.c_str(), &ipv4) == 1 && ntohl(ipv4.s_addr) >> 24 == IN_LOOPBACKNET;
  if (is_ipv4_loopback || host == "localhost" || host == "[::1]") return OkStatus();
  return InvalidArgument("A task listens only on loopback (localhost, 127.x.x.x or [::1]), and not on '", address, "'");
}

}  // namespace

// The parts refer to each other, so none may go before the loop has drained.
struct Server::Parts {
  Parts(ServerOptions options, std::unique_ptr<grpc::AsyncGenericService> generic_service,
        std::unique_ptr<grpc::Server> grpc_server, std::unique_ptr<grpc::ServerCompletionQueue> queue)
      : service(std::move(generic_service)),
        server(std::move(grpc_server)),
        loop(std::move(queue)),
        home{options.task, options.cluster, absl::Uniform<uint64_t>(absl::BitGen()), loop, links,
             worker,       watchdog,        std::move(options.on_step_end)},
        watchdog(home, options.stuck_after),
        master(home),
        links({options.task, home.incarnation, loop, master}, std::move(options.cluster)),
        worker(options.task, loop, links) {}

  void AwaitCall() {
    auto call = std::make_shared<worker::IncomingCall>();
    void* ended = loop.Tag([call](bool /*ok*/) {
      if (call->context.IsCancelled()) call->abandoned.Cancel(Cancelled("The client has given up on the call"));
    });
    call->context.AsyncNotifyWhenDone(ended);
    service->RequestCall(
        &call->context, &call->stream, loop.queue(), loop.queue(), loop.Tag([this, call, ended](bool ok) {
          if (!ok) return worker::EventLoop::Discard(ended);  // The server is shutting down.
          AwaitCall();
          call->context.method() == worker::Stream::kMethod ? links.Accept(call) : Serve(master, loop, call);
        }));
  }

  const std::unique_ptr<grpc::AsyncGenericService> service;
  std::unique_ptr<grpc::Server> server;
  worker::EventLoop loop;
  Home home;
  Watchdog watchdog;
  Master master;
  worker::Links links;
  worker::Worker worker;
};

StatusOr<std::unique_ptr<Server>> Server::Start(ServerOptions options) {
  const auto own = options.cluster.find(options.task);
  if (own == options.cluster.end()) return InvalidArgument(options.task, " is not in the cluster spec");
  const std::string address = own->second;

  grpc::ServerBuilder builder;
  worker::ForEachTransportOption([&](const char* name, int value) { builder.AddChannelArgument(name, value); });
  builder.SetMaxReceiveMessageSize(-1);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  if (options.listen) {
    GM_RETURN_IF_ERROR(CheckLoopback(address));
    builder.AddListeningPort(address, grpc::InsecureServerCredentials());
  }
  auto service = std::make_unique<grpc::AsyncGenericService>();
  builder.RegisterAsyncGenericService(service.get());
  std::unique_ptr<grpc::ServerCompletionQueue> queue = builder.AddCompletionQueue();
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) return Unavailable("Cannot listen on ", address, ". Is another process using that port?");

  auto parts = std::make_unique<Parts>(std::move(options), std::move(service), std::move(server), std::move(queue));
  parts->AwaitCall();
  return std::unique_ptr<Server>(new Server(std::move(parts)));
}

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Server::~Server() {
  Turn::Take([this] {
    parts_->watchdog.Stop();
    parts_->master.Stop();
    parts_->links.Close();
  });
  parts_->server->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
  parts_->loop.Drain();
  parts_->server = nullptr;
}

Master& Server::master() const { return parts_->master; }

std::shared_ptr<grpc::Channel> Server::InProcessChannel() const {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  return parts_->server->InProcessChannel(arguments);
}

}  // namespace graphmill::master
