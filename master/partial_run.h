#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "master/step.h"

namespace graphmill::master {

// A step whose client gives its feeds and takes its fetches over several calls. Thread-safe.
class PartialRun {
 public:
  // The positions in the step's signature of what one call names.
  struct Portion {
    std::vector<int> feeds;
    std::vector<int> fetches;
    bool is_last = false;
  };

  // `graph` is the step's, before it was partitioned.
  PartialRun(std::shared_ptr<Step> step, compiler::Graph graph);

  Step& step() const { return *step_; }

  // Marks the feeds and fetches as used. Refuses, and marks nothing, if one was not set up or is used already, or if a
  // fetch needs a feed that is still to come.
  StatusOr<Portion> Claim(const std::vector<std::string>& feeds, const std::vector<std::string>& fetches);

 private:
  // The feeds, or the fetches.
  struct Slots {
    Slots(const std::vector<std::string>& names, const char* noun, const char* verb);
    StatusOr<std::vector<int>> Find(const std::vector<std::string>& names) const;
    void MarkUsed(const std::vector<int>& positions, bool is_used);

    absl::flat_hash_map<std::string, int> positions;
    std::vector<bool> used;
    const char* noun;
    const char* verb;
  };

  Status CheckComputable(const std::vector<int>& fetches) const;

  const std::shared_ptr<Step> step_;
  const compiler::Graph graph_;
  std::vector<compiler::NodeId> fetch_nodes_;
  std::mutex mutex_;
  Slots feeds_;
  Slots fetches_;
};

}  // namespace graphmill::master
