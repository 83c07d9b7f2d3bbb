#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include <grpcpp/generic/generic_stub.h>

#include "worker/dialler.h"
#include "worker/event_loop.h"
#include "worker/rpc.h"
#include "worker/wire.h"

namespace graphmill::worker {

// A lasting gRPC stream to another task, on a connection of its own. Thread-safe.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  static constexpr char kMethod[] = "/graphmill.Link/Stream";

  // Calls for one stream come one at a time and in order, with no lock held. Nothing more is read meanwhile, so they
  // must be quick. OnClosed() is the last, and says why as a Dialler does.
  class Listener {
   public:
    virtual void OnMessage(Stream& stream, link::Message& message, StatusOr<Tensor> value) = 0;
    virtual void OnClosed(Stream& stream, const Status& why) = 0;

   protected:
    ~Listener() = default;
  };

  Stream(EventLoop& loop, Listener& listener) : loop_(loop), hold_(loop.hold()), listener_(&listener) {}

  // One of these opens it. The address and the dialler must outlive it.
  void Dial(const std::string& address, const Dialler& dialler);
  void Accept(std::shared_ptr<IncomingCall> call);

  // Only from within OnMessage().
  void set_listener(Listener& listener) { listener_ = &listener; }
  uint64_t message_bytes() const { return unpacker_.message_bytes(); }

  // All that is written in one turn leaves together at its end.
  void Write(Parcel parcel);

  // To be called at even intervals. Writes a beat if nothing else was written in the last one, and gives the number of
  // calls since anything was read.
  int Pulse();

  void Cancel();

 private:
  void Connect(const std::string& address);
  void Open();
  void Read();
  void OnRead(bool ok);
  void Flush();
  void Close(const Status& why);

  EventLoop& loop_;
  const EventLoop::Hold hold_;
  Listener* listener_;

  // Either the first, or the other three.
  std::shared_ptr<IncomingCall> accepted_;
  const Dialler* dialler_ = nullptr;
  std::unique_ptr<grpc::ClientContext> context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> dialled_;

  grpc::ByteBuffer received_;
  std::vector<grpc::Slice> slices_;
  Unpacker unpacker_;
  Status violation_;
  std::atomic<int> silent_pulses_ = 0;

  std::mutex mutex_;
  Outbox outbox_;
  // A flush will come by itself: the stream is opening, a write is under way, or one is deferred.
  bool flush_due_ = true;
  bool written_since_pulse_ = false;
  bool closed_ = false;
};

}  // namespace graphmill::worker
