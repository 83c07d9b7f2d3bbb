#include "kernels/state/waiting_resource.h"

namespace graphmill::kernels {

void WaitingResource::Update(absl::FunctionRef<void()> change) {
  Line finished;
  {
    const std::lock_guard lock(mutex_);
    change();
    while (Serve()) continue;
    finished.swap(finished_);
  }
  for (Request& request : finished) {
    if (request.ticket) request.cancellation->Unsubscribe(*request.ticket);
    std::move(request.done)(request.status.ok() ? StatusOr<Elements>(std::move(request.elements)) : request.status);
  }
}

void WaitingResource::Admit(Line& line, Request request, const Status& refusal) {
  const auto added = line.insert(line.end(), std::move(request));
  if (!refusal.ok()) return Finish(line, added, refusal);
  added->id = next_id_++;
  const StatusOr<Cancellation::Ticket> ticket =
      added->cancellation->Subscribe([self = shared_from_this(), &line, id = added->id](const Status& reason) {
        self->Update([&] {
          const auto found = std::ranges::find(line, id, &Request::id);
          if (found != line.end()) self->Finish(line, found, reason);
        });
      });
  if (!ticket.ok()) return Finish(line, added, ticket.status());
  added->ticket = *ticket;
}

void WaitingResource::Finish(Line& line, Line::iterator request, Status status) {
  if (!status.ok()) Withdraw(line, *request);
  request->status = std::move(status);
  finished_.splice(finished_.end(), line, request);
}

void WaitingResource::FinishAll(Line& line, const Status& status) {
  while (!line.empty()) Finish(line, line.begin(), status);
}

}  // namespace graphmill::kernels
