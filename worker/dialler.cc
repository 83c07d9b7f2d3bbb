#include "worker/dialler.h"

#include <grpcpp/create_channel.h>

#include "worker/sockets.h"

namespace graphmill::worker {
namespace {

// With the scheme spelt out, a host named "unix" is a host.
std::string ByName(const std::string& address) { return "dns:///" + address; }

// Whoever answers at a port is sent graphs, and may send some back. So gRPC gets the very address that was checked.
StatusOr<std::string> PlainTarget(const std::string& address, const Dialler& rules) {
  GM_ASSIGN_OR_RETURN(const std::vector<SocketAddress> candidates, Resolve(address));
  if (!std::ranges::all_of(candidates, &SocketAddress::is_loopback)) {
    if (rules.insecure) return ByName(address);
    return PermissionDenied("that is not a loopback address, so it takes --tls with certificates, or --insecure");
  }
  if (rules.any_owner) return ByName(address);
  StatusOr<uid_t> owner;
  for (const SocketAddress& candidate : candidates) {
    owner = OwnerOfListener(candidate);
    if (absl::IsNotFound(owner.status())) continue;
    if (!owner.ok()) break;
    if (IsTrusted(*owner)) return candidate.Uri();
    return PermissionDenied("that port belongs to another user (uid ", *owner, ")");
  }
  return owner.status();
}

}  // namespace

StatusOr<std::shared_ptr<grpc::Channel>> Dialler::Open(const std::string& address,
                                                       grpc::ChannelArguments arguments) const {
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_DNS_ENABLE_SRV_QUERIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // Inherit no other channel's back-off.
  if (tls) {
    return grpc::CreateCustomChannel(ByName(address),
                                     grpc::SslCredentials({tls->authority, tls->key, tls->certificate}), arguments);
  }
  GM_ASSIGN_OR_RETURN(const std::string target, PlainTarget(address, *this));
  return grpc::CreateCustomChannel(target, grpc::InsecureChannelCredentials(), arguments);
}

// gRPC has one code for all of these.
Status Dialler::Explain(const std::string& failure) const {
  const auto says = [&](const char* phrase) { return failure.find(phrase) != std::string::npos; };
  const std::string cause = failure.substr(failure.rfind(": ") == std::string::npos ? 0 : failure.rfind(": ") + 2);
  if (says("DNS resolution failed")) return NotFound("its name cannot be looked up");
  if (!says("failed to connect to all addresses")) return Unavailable("the connection closed");
  if (says("Connection refused")) return NotFound("nothing listens there");
  if (says("Failed to connect to remote host") || says("unreachable")) return NotFound(cause);
  if (says("is not in peer certificate")) return Unavailable("its certificate does not name that host");
  if (tls) return Unavailable("the TLS handshake failed. Both ends need --tls, with certificates of one authority");
  return Unavailable("it hung up. A task lets in only its own user and root or, with --tls, those with a certificate");
}

}  // namespace graphmill::worker
