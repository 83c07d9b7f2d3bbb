#include "master/step_text.h"

#include <absl/strings/str_format.h>

#include "common/printable.h"
#include "common/text.h"

namespace graphmill::master {
namespace {

std::string ToText(const report::Wait& wait) {
  // Only the runtime's own ops start with an underscore, and their nodes mean nothing to the user.
  const std::string who = wait.op().starts_with('_') ? "" : Cat(wait.node(), " (", wait.op(), ") ");
  if (wait.tensor().empty() && !wait.peer().empty()) return Cat("a loop waits for ", wait.peer(), " to catch up");
  if (wait.tensor().empty()) return Cat(who, "waits on the queue '", wait.resource(), "'");
  return Cat(who, "waits for ", wait.tensor(), " from ", wait.peer().empty() ? "the client" : wait.peer());
}

}  // namespace

std::string Headline(const report::Step& step) {
  const auto& wanted = step.fetches().empty() ? step.targets() : step.fetches();
  const int more = step.fetches_size() + step.targets_size() - 1;
  return OneLine(Cat("step ", step.id(), " of session ", step.session(), " (",
                     absl::StrFormat("%.1f", step.age_seconds()), " s old",
                     wanted.empty() ? "" : Cat(", for ", wanted[0]), more > 0 ? Cat(" and ", more, " more") : "", ")"));
}

std::vector<std::string> Doings(const report::Step& step) {
  std::vector<std::string> doings;
  if (step.awaits_client()) doings.emplace_back("a partial run, between two calls of its client");
  for (const report::Share& share : step.shares()) {
    const auto add = [&](const std::string& text) { doings.push_back(OneLine(Cat(share.task(), ": ", text))); };
    if (share.state() == report::Share::SILENT) add("does not answer");
    if (share.state() == report::Share::UNREACHED) add("has not been reached yet");
    if (share.state() == report::Share::RUNNING) add(share.node().empty() ? "starting" : Cat("running ", share.node()));
    for (const report::Wait& wait : share.waits()) add(ToText(wait));
    if (share.more_waits() > 0) add(Cat(share.more_waits(), " more nodes wait"));
  }
  return doings;
}

}  // namespace graphmill::master
