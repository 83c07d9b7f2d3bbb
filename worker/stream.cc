#include "worker/stream.h"

#include <grpcpp/channel.h>
#include <grpcpp/support/channel_arguments.h>

#include "common/turn.h"

namespace graphmill::worker {

void Stream::Dial(const std::string& address, const Dialler& dialler) {
  dialler_ = &dialler;
  context_ = std::make_unique<grpc::ClientContext>();
  RunSoon([self = shared_from_this(), &address] { self->Connect(address); });
}

void Stream::Connect(const std::string& address) {
  const StatusOr<std::shared_ptr<grpc::Channel>> channel = dialler_->Open(address, {});
  if (!channel.ok()) return Close(channel.status());
  grpc::GenericStub stub(*channel);
  dialled_ = stub.PrepareCall(context_.get(), kMethod, loop_.queue());
  dialled_->StartCall(loop_.Tag([self = shared_from_this()](bool ok) { ok ? self->Open() : self->OnRead(false); }));
}

void Stream::Accept(std::shared_ptr<IncomingCall> call) {
  accepted_ = std::move(call);
  Open();
}

void Stream::Open() {
  Flush();
  Read();
}

void Stream::Write(Parcel parcel) {
  {
    const std::lock_guard lock(mutex_);
    if (closed_) return;
    outbox_.Add(std::move(parcel));
    written_since_pulse_ = true;
    if (std::exchange(flush_due_, true)) return;
  }
  FlushSoon([self = shared_from_this()] { self->Flush(); });
}

void Stream::Flush() {
  grpc::ByteBuffer bytes;
  {
    const std::lock_guard lock(mutex_);
    flush_due_ = !closed_ && !outbox_.empty();
    if (!flush_due_) return;
    grpc::ByteBuffer taken = outbox_.TakeSome();
    bytes.Swap(&taken);
  }
  // A write fails only on a stream that is ending, which the reading side reports.
  void* tag = loop_.Tag([self = shared_from_this()](bool ok) {
    if (ok) self->Flush();
  });
  accepted_ != nullptr ? accepted_->stream.Write(bytes, tag) : dialled_->Write(bytes, tag);
}

int Stream::Pulse() {
  std::unique_lock lock(mutex_);
  const bool idle = !std::exchange(written_since_pulse_, false) && !flush_due_;
  lock.unlock();
  if (idle) {
    link::Message beat;
    beat.mutable_beat();
    Write(Parcel(beat));
  }
  return ++silent_pulses_;
}

void Stream::Cancel() { accepted_ != nullptr ? accepted_->context.TryCancel() : context_->TryCancel(); }

void Stream::Read() {
  void* tag = loop_.Tag([self = shared_from_this()](bool ok) { self->OnRead(ok); });
  accepted_ != nullptr ? accepted_->stream.Read(&received_, tag) : dialled_->Read(&received_, tag);
}

void Stream::OnRead(bool ok) {
  if (ok) {
    silent_pulses_.store(0, std::memory_order_relaxed);
    received_.Dump(&slices_);
    received_.Clear();
    const auto deliver = [this](link::Message& message, StatusOr<Tensor> value) {
      if (!message.has_beat()) listener_->OnMessage(*this, message, std::move(value));
    };
    for (const grpc::Slice& slice : slices_) {
      if (!violation_.ok()) break;
      violation_ = CatchOutOfMemory([&] { return unpacker_.Consume({slice.begin(), slice.size()}, deliver); });
    }
    slices_.clear();
    if (!violation_.ok()) Cancel();
    return Read();
  }
  if (accepted_ != nullptr) {
    Cancel();
    return Close(Unavailable("the connection closed"));
  }
  auto status = std::make_unique<grpc::Status>();
  grpc::Status* const written = status.get();
  dialled_->Finish(written, loop_.Tag([self = shared_from_this(), status = std::move(status)](bool /*ok*/) {
    const bool is_other_server = status->error_code() == grpc::StatusCode::UNIMPLEMENTED;
    self->Close(is_other_server ? Unavailable("it is not a graphmill task")
                                : self->dialler_->Explain(status->error_message()));
  }));
}

void Stream::Close(const Status& why) {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    outbox_ = Outbox();
  }
  listener_->OnClosed(*this, violation_.ok() ? why : violation_);
}

}  // namespace graphmill::worker
