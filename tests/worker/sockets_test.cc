#include "worker/sockets.h"

#include "common/file_descriptor.h"
#include "tests/support/matchers.h"

namespace graphmill::test {
namespace {

using worker::SocketAddress;

SocketAddress AddressOf(const FileDescriptor& socket) {
  SocketAddress address;
  socklen_t size = sizeof address;
  getsockname(socket.number(), &address.any, &size);
  return address;
}

// The kernel reports a closed socket as root's, and finds a listener where there is no connection.
TEST(Sockets, ACallerHasAnOwnerOnlyWhileAProcessHoldsIt) {
  const auto has_none = FailsWith(absl::StatusCode::kNotFound, "");
  SocketAddress any_port = Must(worker::Resolve("127.0.0.1:1")).at(0);
  any_port.ipv4.sin_port = 0;
  const FileDescriptor listener(socket(AF_INET, SOCK_STREAM, 0));
  ASSERT_EQ(bind(listener.number(), &any_port.any, sizeof any_port), 0);
  const SocketAddress port = AddressOf(listener);
  EXPECT_THAT(worker::OwnerOfListener(port), has_none);
  ASSERT_EQ(listen(listener.number(), 1), 0);
  EXPECT_EQ(Must(worker::OwnerOfListener(port)), geteuid());
  EXPECT_THAT(worker::OwnerOfCaller(port, any_port), has_none);

  FileDescriptor caller(socket(AF_INET, SOCK_STREAM, 0));
  ASSERT_EQ(connect(caller.number(), &port.any, sizeof port), 0);
  const SocketAddress from = AddressOf(caller);
  EXPECT_EQ(Must(worker::OwnerOfCaller(from, port)), geteuid());
  caller = FileDescriptor();
  EXPECT_THAT(worker::OwnerOfCaller(from, port), has_none);
}

}  // namespace
}  // namespace graphmill::test
