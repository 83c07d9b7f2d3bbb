#pragma once

#include <vector>

#include <absl/container/flat_hash_map.h>

#include "client/trace.h"
#include "common/status.h"

namespace graphmill {

// What the copies of a Trace share. Every view points into `bytes`, so it never moves.
struct Trace::Contents {
  // `bytes` is a binary RunMetadata. An error completes a sentence that begins with the name of the file.
  static StatusOr<std::shared_ptr<const Contents>> Read(std::string bytes);

  std::string bytes;
  std::vector<Device> devices;
  std::vector<Node> nodes;
  std::vector<Edge> edges;
  std::vector<Run> runs;
  std::vector<Transfer> transfers;
  int64_t duration = 0;
  absl::flat_hash_map<std::pair<int, std::string_view>, int> node_indices;  // By device and name.
};

}  // namespace graphmill
