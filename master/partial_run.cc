#include "master/partial_run.h"

#include "compiler/prune.h"

namespace graphmill::master {
namespace {

std::string WithPort(const std::string& name) { return name.find(':') == std::string::npos ? name + ":0" : name; }

}  // namespace

PartialRun::Slots::Slots(const std::vector<std::string>& names, const char* noun, const char* verb)
    : used(names.size()), noun(noun), verb(verb) {
  // A name that is given twice is still used only once.
  for (int i = 0; i < names.size(); ++i) used[i] = !positions.emplace(WithPort(names[i]), i).second;
}

StatusOr<std::vector<int>> PartialRun::Slots::Find(const std::vector<std::string>& names) const {
  std::vector<int> found;
  absl::flat_hash_set<int> named;
  for (const std::string& name : names) {
    const auto entry = positions.find(WithPort(name));
    if (entry == positions.end())
      return InvalidArgument("The ", noun, " ", name, " was not specified in partial_run_setup.");
    if (used[entry->second] || !named.insert(entry->second).second) {
      return InvalidArgument("The ", noun, " ", name, " has already been ", verb, ".");
    }
    found.push_back(entry->second);
  }
  return found;
}

void PartialRun::Slots::MarkUsed(const std::vector<int>& marked, bool is_used) {
  for (const int position : marked) used[position] = is_used;
}

PartialRun::PartialRun(std::shared_ptr<Step> step, compiler::Graph graph)
    : step_(std::move(step)),
      graph_(std::move(graph)),
      fetch_nodes_(step_->plan().signature().fetches.size()),
      feeds_(step_->plan().signature().feeds, "feed", "fed"),
      fetches_(step_->plan().signature().fetches, "fetch", "fetched") {
  for (compiler::NodeId id = 0; id < graph_.size(); ++id) {
    if (graph_[id].role == compiler::Role::kFetch) fetch_nodes_[graph_[id].op->attr<int64_t>("edge")] = id;
  }
}

StatusOr<PartialRun::Portion> PartialRun::Claim(const std::vector<std::string>& feeds,
                                                const std::vector<std::string>& fetches) {
  const std::lock_guard lock(mutex_);
  Portion portion;
  GM_ASSIGN_OR_RETURN(portion.feeds, feeds_.Find(feeds));
  GM_ASSIGN_OR_RETURN(portion.fetches, fetches_.Find(fetches));
  feeds_.MarkUsed(portion.feeds, true);
  if (Status status = CheckComputable(portion.fetches); !status.ok()) {
    feeds_.MarkUsed(portion.feeds, false);
    return status;
  }
  fetches_.MarkUsed(portion.fetches, true);
  const auto all = [](const std::vector<bool>& used) {
    return std::find(used.begin(), used.end(), false) == used.end();
  };
  portion.is_last = all(feeds_.used) && all(fetches_.used);
  return portion;
}

Status PartialRun::CheckComputable(const std::vector<int>& fetches) const {
  std::vector<compiler::NodeId> roots;
  roots.reserve(fetches.size());
  for (const int fetch : fetches) roots.push_back(fetch_nodes_[fetch]);
  const std::vector<bool> needed = Ancestors(graph_, std::move(roots));
  for (compiler::NodeId id = 0; id < graph_.size(); ++id) {
    if (!needed[id] || graph_[id].role != compiler::Role::kFeed) continue;
    const int64_t feed = graph_[id].op->attr<int64_t>("edge");
    if (feeds_.used[feed]) continue;
    return InvalidArgument("These fetches can't be computed from the feeds that have been fed so far: they need ",
                           step_->plan().signature().feeds[feed]);
  }
  return OkStatus();
}

}  // namespace graphmill::master
