#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "common/file_descriptor.h"
#include "worker/certificates.h"
#include "worker/sockets.h"

namespace grpc {
class ServerBuilder;
namespace experimental {
class ExternalConnectionAcceptor;
}  // namespace experimental
}  // namespace grpc

namespace graphmill::master {

// A task's ports. It accepts their connections itself, because gRPC would read from a caller before anybody could ask
// who that is, and tells nobody when a connection ends. Thread-safe once started.
class Listener {
 public:
  // A host that has been silent for `patience` is hung up on. A client that merely has nothing to say is not.
  explicit Listener(std::chrono::milliseconds patience);
  ~Listener();

  // Binds each address that "host:port" stands for, on behalf of the server that `builder` will make. Without `tls`, a
  // loopback address lets in only this user and root, and any other is refused unless it may be `insecure`.
  Status Bind(const std::string& address, const std::optional<worker::Certificates>& tls, bool insecure,
              grpc::ServerBuilder& builder);

  // Start() must follow the server's own start, and Stop() precede its shutdown.
  void Start();
  void Stop();

  // Ends every connection.
  void HangUp();

  // Whether the connection is still open that a call came over, given the name of its gRPC peer.
  bool IsConnected(const std::string& peer) const;

 private:
  struct Port {
    FileDescriptor socket;
    worker::SocketAddress address;
    bool checks_user;
    std::shared_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor;
  };
  // gRPC closes the descriptor when the connection ends, and the number may then be given to another.
  struct Connection {
    bool is_open() const;

    int descriptor;
    ino_t inode;
  };

  void Accept(const Port& port);
  bool Admits(const worker::SocketAddress& caller, const Port& port);
  void Remember(const worker::SocketAddress& caller, int descriptor);

  const std::chrono::milliseconds patience_;
  std::vector<Port> ports_;
  std::set<std::string> complaints_;  // Each is logged once, so that a stranger cannot fill the disk.
  std::jthread thread_;

  mutable std::mutex mutex_;
  std::multimap<std::string, Connection> connections_;
  size_t prune_at_ = 0;
};

}  // namespace graphmill::master
