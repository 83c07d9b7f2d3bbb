#pragma once

#include <netinet/in.h>
#include <sys/types.h>

#include <string>
#include <vector>

#include "common/status.h"

namespace graphmill::worker {

// One end of a TCP connection: an IPv4 or IPv6 address, and a port.
struct SocketAddress {
  bool is_ipv6() const { return any.sa_family == AF_INET6; }
  bool is_loopback() const;
  // As gRPC names it: "ipv4:127.0.0.1:2222" or "ipv6:[::1]:2222".
  std::string Uri() const;

  union {
    sockaddr_in6 ipv6 = {};
    sockaddr_in ipv4;
    sockaddr any;
  };
};

// "127.0.0.1:2222" or "[::1]:2222".
std::string ToString(const SocketAddress& address);

// The "host" of "host:port", without the brackets of an IPv6 address.
std::string HostOf(const std::string& address);

// The distinct addresses that "host:port" stands for, of which there is at least one. A name that cannot be looked up
// is NOT_FOUND, and may take long.
StatusOr<std::vector<SocketAddress>> Resolve(const std::string& address);

// The user whose socket listens at an address of this machine, or NOT_FOUND if none does.
StatusOr<uid_t> OwnerOfListener(const SocketAddress& address);

// The user whose socket has connected from `from` to `to`, or NOT_FOUND if no process of this machine holds one.
StatusOr<uid_t> OwnerOfCaller(const SocketAddress& from, const SocketAddress& to);

// Whether the user is root, or the one that this process runs as.
bool IsTrusted(uid_t user);

}  // namespace graphmill::worker
