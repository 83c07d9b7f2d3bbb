#include "worker/stream.h"

#include <grpcpp/create_channel.h>

#include "common/turn.h"

namespace graphmill::worker {

void Stream::Dial(const std::string& address, bool patient) {
  grpc::ChannelArguments arguments;
  ForEachTransportOption([&](const char* name, int value) { arguments.SetInt(name, value); });
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_DNS_ENABLE_SRV_QUERIES, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  context_ = std::make_unique<grpc::ClientContext>();
  context_->set_wait_for_ready(patient);
  // With the scheme spelt out, a host named "unix" is a host.
  grpc::GenericStub stub(grpc::CreateCustomChannel("dns:///" + address, grpc::InsecureChannelCredentials(), arguments));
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

void Stream::Cancel() { accepted_ != nullptr ? accepted_->context.TryCancel() : context_->TryCancel(); }

void Stream::Read() {
  void* tag = loop_.Tag([self = shared_from_this()](bool ok) { self->OnRead(ok); });
  accepted_ != nullptr ? accepted_->stream.Read(&received_, tag) : dialled_->Read(&received_, tag);
}

void Stream::OnRead(bool ok) {
  if (ok) {
    received_.Dump(&slices_);
    received_.Clear();
    const auto deliver = [this](link::Message& message, StatusOr<Tensor> value) {
      listener_->OnMessage(*this, message, std::move(value));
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
    return Close("the connection closed");
  }
  auto status = std::make_unique<grpc::Status>();
  grpc::Status* const written = status.get();
  dialled_->Finish(written, loop_.Tag([self = shared_from_this(), status = std::move(status)](bool /*ok*/) {
    self->Close(status->error_message().empty() ? "the connection closed" : status->error_message());
  }));
}

void Stream::Close(const std::string& why) {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    outbox_ = Outbox();
  }
  listener_->OnClosed(*this, violation_.ok() ? why : std::string(violation_.message()));
}

}  // namespace graphmill::worker
