#pragma once

#include <memory>
#include <optional>
#include <string>

#include "worker/certificates.h"

namespace grpc {
class Channel;
class ChannelArguments;
}  // namespace grpc

namespace graphmill::worker {

// Opens a task's or a client's connections, by the rules in SECURITY.md. Its errors are clauses that follow an
// address. They are NOT_FOUND if nobody is there, which waiting may mend.
struct Dialler {
  // The channel should be dropped once it has lost its connection, since the next one would not be checked. Looking up
  // a name may take long.
  StatusOr<std::shared_ptr<grpc::Channel>> Open(const std::string& address, grpc::ChannelArguments arguments) const;

  // Puts gRPC's account of why a connection failed, or ended, into a user's words.
  Status Explain(const std::string& failure) const;

  std::optional<Certificates> tls;  // With these, nothing is sent in plain text.
  bool insecure = false;            // Plain text may leave this machine.
  bool any_owner = false;           // A loopback port may be another user's.
};

}  // namespace graphmill::worker
