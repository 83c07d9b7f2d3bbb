#include "worker/sockets.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netdb.h>
#include <netinet/tcp.h>

#include <cstring>
#include <memory>

#include "common/cluster_spec.h"
#include "common/file_descriptor.h"
#include "common/turn.h"

namespace graphmill::worker {
namespace {

void CopyInto(const SocketAddress& address, uint32_t* host, uint16_t& port) {
  if (address.is_ipv6()) {
    std::memcpy(host, &address.ipv6.sin6_addr, sizeof address.ipv6.sin6_addr);
  } else {
    *host = address.ipv4.sin_addr.s_addr;
  }
  port = address.ipv4.sin_port;
}

// The socket at `own` to which the kernel would give a packet from `other`: their connection, or else a listener.
StatusOr<inet_diag_msg> FindSocket(const SocketAddress& own, const SocketAddress& other) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request = {{.nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
               {.sdiag_family = static_cast<uint8_t>(own.any.sa_family),
                .sdiag_protocol = IPPROTO_TCP,
                .id = {.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  CopyInto(own, request.body.id.idiag_src, request.body.id.idiag_sport);
  CopyInto(other, request.body.id.idiag_dst, request.body.id.idiag_dport);
  struct {
    nlmsghdr header;
    union {
      inet_diag_msg socket;
      nlmsgerr failure;
    };
  } answer = {};

  constexpr char kCannot[] = "Cannot ask the kernel who owns a socket";
  const FileDescriptor kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel.valid() || send(kernel.number(), &request, sizeof request, 0) < 0 ||
      recv(kernel.number(), &answer, sizeof answer, MSG_DONTWAIT) < 0) {
    return absl::ErrnoToStatus(errno, kCannot);
  }
  if (answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY) return answer.socket;
  if (answer.failure.error == -ENOENT) return NotFound("nothing listens there");
  return Unavailable(kCannot, ": ", strerror(-answer.failure.error));
}

}  // namespace

bool SocketAddress::is_loopback() const {
  return is_ipv6() ? IN6_IS_ADDR_LOOPBACK(&ipv6.sin6_addr) : ntohl(ipv4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

std::string SocketAddress::Uri() const { return Cat(is_ipv6() ? "ipv6:" : "ipv4:", *this); }

std::string ToString(const SocketAddress& address) {
  char host[NI_MAXHOST] = "";
  getnameinfo(&address.any, sizeof address, host, sizeof host, nullptr, 0, NI_NUMERICHOST);
  return Cat(address.is_ipv6() ? Cat("[", host, "]") : host, ":", ntohs(address.ipv4.sin_port));
}

std::string HostOf(const std::string& address) {
  const std::string host = address.substr(0, address.rfind(':'));
  return host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
}

StatusOr<std::vector<SocketAddress>> Resolve(const std::string& address) {
  GM_RETURN_IF_ERROR(CheckAddress(address));
  const std::string host = HostOf(address);
  addrinfo* first = nullptr;
  const auto look_up = [&](int flags) {
    const addrinfo hints = {.ai_flags = AI_NUMERICSERV | flags, .ai_socktype = SOCK_STREAM};
    return getaddrinfo(host.c_str(), &address[address.rfind(':') + 1], &hints, &first);
  };
  if (look_up(AI_NUMERICHOST) != 0) {
    BeforeSlowWork();
    if (const int error = look_up(0)) return NotFound("cannot look up ", host, ": ", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(first, freeaddrinfo);
  std::vector<SocketAddress> found;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    SocketAddress next;
    std::memcpy(&next.any, entry->ai_addr, entry->ai_addrlen);
    if (std::ranges::count(found, next.Uri(), &SocketAddress::Uri) == 0) found.push_back(next);
  }
  return found;
}

StatusOr<uid_t> OwnerOfListener(const SocketAddress& address) {
  GM_ASSIGN_OR_RETURN(const inet_diag_msg listener, FindSocket(address, {}));
  return listener.idiag_uid;
}

StatusOr<uid_t> OwnerOfCaller(const SocketAddress& from, const SocketAddress& to) {
  GM_ASSIGN_OR_RETURN(const inet_diag_msg caller, FindSocket(from, to));
  // A socket that its process has closed may still have a request on its way, and counts as root's.
  if (caller.idiag_inode == 0 || caller.idiag_state == TCP_LISTEN) return NotFound("the caller has gone");
  return caller.idiag_uid;
}

bool IsTrusted(uid_t user) { return user == 0 || user == geteuid(); }

}  // namespace graphmill::worker
