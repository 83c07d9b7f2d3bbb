#pragma once

#include <memory>
#include <mutex>
#include <string>

#include <grpcpp/generic/generic_stub.h>

#include "worker/event_loop.h"
#include "worker/rpc.h"
#include "worker/wire.h"

namespace graphmill::worker {

// A lasting gRPC stream to another task, on a connection of its own. Thread-safe.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  static constexpr char kMethod[] = "/graphmill.Link/Stream";

  // Calls for one stream come one at a time and in order, with no lock held. Nothing more is read meanwhile, so they
  // must be quick. OnClosed() is the last.
  class Listener {
   public:
    virtual void OnMessage(Stream& stream, link::Message& message, StatusOr<Tensor> value) = 0;
    virtual void OnClosed(Stream& stream, const std::string& why) = 0;

   protected:
    ~Listener() = default;
  };

  Stream(EventLoop& loop, Listener& listener) : loop_(loop), hold_(loop.hold()), listener_(&listener) {}

  // One of these opens it. A `patient` stream waits for the address to answer, where another closes at once.
  void Dial(const std::string& address, bool patient);
  void Accept(std::shared_ptr<IncomingCall> call);

  // Only from within OnMessage().
  void set_listener(Listener& listener) { listener_ = &listener; }
  uint64_t message_bytes() const { return unpacker_.message_bytes(); }

  // All that is written in one turn leaves together at its end.
  void Write(Parcel parcel);

  void Cancel();

 private:
  void Open();
  void Read();
  void OnRead(bool ok);
  void Flush();
  void Close(const std::string& why);

  EventLoop& loop_;
  const EventLoop::Hold hold_;
  Listener* listener_;

  // Either the first, or the other two.
  std::shared_ptr<IncomingCall> accepted_;
  std::unique_ptr<grpc::ClientContext> context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> dialled_;

  grpc::ByteBuffer received_;
  std::vector<grpc::Slice> slices_;
  Unpacker unpacker_;
  Status violation_;

  std::mutex mutex_;
  Outbox outbox_;
  bool flush_due_ =
      true;  // A flush will come by itself: the stream is opening, a write is under way, or one is deferred.
  bool closed_ = false;
};

}  // namespace graphmill::worker
