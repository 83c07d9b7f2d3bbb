#include "master/listener.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <sys/stat.h>

#include <absl/strings/str_replace.h>
#include <grpcpp/server_builder.h>
#include <spdlog/spdlog.h>

namespace graphmill::master {
namespace {

using worker::SocketAddress;

constexpr auto kPauseWithoutDescriptors = std::chrono::milliseconds(50);

void SetOption(const FileDescriptor& socket, int level, int option, int64_t value) {
  const int narrowed = static_cast<int>(std::min<int64_t>(value, INT32_MAX));
  setsockopt(socket.number(), level, option, &narrowed, sizeof narrowed);
}

// Gives no socket, and sets errno, if it fails. Accepted sockets inherit the options.
FileDescriptor ListenAt(const SocketAddress& address, std::chrono::milliseconds patience) {
  FileDescriptor port(socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!port.valid()) return port;
  SetOption(port, SOL_SOCKET, SO_REUSEADDR, 1);
  SetOption(port, IPPROTO_TCP, TCP_NODELAY, 1);
  if (address.is_ipv6()) SetOption(port, IPPROTO_IPV6, IPV6_V6ONLY, 1);
  if (!address.is_loopback()) {
    // The client's kernel answers these probes, even while its process is busy or stopped in a debugger.
    const int64_t probe_seconds = std::clamp<int64_t>(patience / std::chrono::seconds(6), 1, 3600);
    SetOption(port, SOL_SOCKET, SO_KEEPALIVE, 1);
    SetOption(port, IPPROTO_TCP, TCP_KEEPIDLE, probe_seconds);
    SetOption(port, IPPROTO_TCP, TCP_KEEPINTVL, probe_seconds);
    SetOption(port, IPPROTO_TCP, TCP_USER_TIMEOUT, patience.count());
  }
  if (bind(port.number(), &address.any, sizeof address) != 0 || listen(port.number(), SOMAXCONN) != 0) {
    return FileDescriptor();
  }
  return port;
}

std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const std::optional<worker::Certificates>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls->authority;
  options.pem_key_cert_pairs = {{tls->key, tls->certificate}};
  return grpc::SslServerCredentials(options);
}

ino_t InodeOf(int descriptor) {
  struct stat facts {};
  return fstat(descriptor, &facts) == 0 && S_ISSOCK(facts.st_mode) ? facts.st_ino : 0;
}

}  // namespace

Listener::Listener(std::chrono::milliseconds patience) : patience_(patience) {}

Listener::~Listener() { Stop(); }

Status Listener::Bind(const std::string& address, const std::optional<worker::Certificates>& tls, bool insecure,
                      grpc::ServerBuilder& builder) {
  const std::string cannot = Cat("Cannot listen on ", address);
  const StatusOr<std::vector<SocketAddress>> resolved = worker::Resolve(address);
  if (!resolved.ok()) return Prefixed(cannot, resolved.status());
  if (!tls && !insecure && !std::ranges::all_of(*resolved, &SocketAddress::is_loopback)) {
    return InvalidArgument(cannot,
                           ": it is not a loopback address, and a connection is as good as a login. Pass --tls ",
                           "with what `graphmill certs` makes, or --insecure to let in anybody who can reach it");
  }
  const std::shared_ptr acceptor = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, CredentialsFor(tls));
  const size_t before = ports_.size();
  for (const SocketAddress& each : *resolved) {
    FileDescriptor socket = ListenAt(each, patience_);
    if (!socket.valid()) {
      if (errno == EADDRNOTAVAIL || errno == EAFNOSUPPORT) continue;  // Such as ::1 where there is no IPv6.
      if (errno == EADDRINUSE) return Unavailable(cannot, ": another process is using that port");
      return absl::ErrnoToStatus(errno, cannot);
    }
    ports_.push_back({std::move(socket), each, /*checks_user=*/!tls && each.is_loopback(), acceptor});
    if (ports_.back().checks_user && !worker::OwnerOfListener(each).ok()) {
      return FailedPrecondition(cannot, ": the kernel does not say who owns a socket (sock_diag), so pass --tls");
    }
  }
  return ports_.size() > before ? OkStatus() : Unavailable(cannot, ": this machine has no such address");
}

void Listener::Start() {
  if (ports_.empty()) return;
  thread_ = std::jthread([this](const std::stop_token& stop) {
    std::vector<pollfd> events;
    for (const Port& port : ports_) events.push_back({.fd = port.socket.number(), .events = POLLIN});
    const std::stop_callback wake(stop, [&] {
      for (const Port& port : ports_) shutdown(port.socket.number(), SHUT_RD);
    });
    while (!stop.stop_requested()) {
      poll(events.data(), events.size(), -1);
      for (const Port& port : ports_) Accept(port);
    }
  });
}

void Listener::Stop() {
  thread_ = {};
  ports_.clear();
}

void Listener::HangUp() {
  const std::lock_guard lock(mutex_);
  for (const auto& [caller, connection] : connections_) {
    if (!connection.is_open()) continue;
    // Looked at again through a copy, since gRPC may close the original at any moment.
    const FileDescriptor held(fcntl(connection.descriptor, F_DUPFD_CLOEXEC, 0));
    if (InodeOf(held.number()) == connection.inode) shutdown(held.number(), SHUT_RDWR);
  }
}

void Listener::Accept(const Port& port) {
  SocketAddress caller;
  socklen_t size = sizeof caller;
  const int descriptor = accept4(port.socket.number(), &caller.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (descriptor < 0) {
    if (errno == EMFILE || errno == ENFILE) std::this_thread::sleep_for(kPauseWithoutDescriptors);
  } else if (port.checks_user && !Admits(caller, port)) {
    close(descriptor);
  } else {
    Remember(caller, descriptor);
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection{port.socket.number(),
                                                                                       descriptor};
    port.acceptor->HandleNewConnection(&connection);
  }
}

bool Listener::Admits(const SocketAddress& caller, const Port& port) {
  const StatusOr<uid_t> user = worker::OwnerOfCaller(caller, port.address);
  if (user.ok() && worker::IsTrusted(*user)) return true;
  if (absl::IsNotFound(user.status())) return false;
  const std::string complaint =
      Cat("Refused a connection to ", port.address, ": ",
          user.ok() ? Cat("uid ", *user, " is neither this task's user nor root") : Cat(user.status().message()));
  if (complaints_.insert(complaint).second) spdlog::warn(complaint);
  return false;
}

void Listener::Remember(const SocketAddress& caller, int descriptor) {
  const std::lock_guard lock(mutex_);
  if (connections_.size() >= prune_at_) {
    std::erase_if(connections_, [](const auto& entry) { return !entry.second.is_open(); });
    prune_at_ = 2 * connections_.size() + 16;
  }
  connections_.emplace(caller.Uri(), Connection{descriptor, InodeOf(descriptor)});
}

bool Listener::Connection::is_open() const { return InodeOf(descriptor) == inode; }

bool Listener::IsConnected(const std::string& peer) const {
  const std::string uri = absl::StrReplaceAll(peer, {{"%5B", "["}, {"%5D", "]"}, {"%25", "%"}});
  const std::lock_guard lock(mutex_);
  const auto [first, last] = connections_.equal_range(uri);
  return std::any_of(first, last, [](const auto& entry) { return entry.second.is_open(); });
}

}  // namespace graphmill::master
