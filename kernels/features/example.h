#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include <absl/container/flat_hash_map.h>

#include "common/tensor.h"

// Reading tf.train.Example records where they lie, without building messages. An Example maps keys to lists of
// strings, floats or int64s. A first pass finds and measures the lists, so that a second can decode each straight into
// its place in a tensor.

namespace graphmill::kernels {

// One feature's values, still encoded in their record.
struct EncodedList {
  const char* data = nullptr;
  int32_t bytes = 0;
  int32_t count = 0;
  DType dtype = DType::kInvalid;  // If the record has no list for the feature.
  bool packed = false;
};

struct WantedFeature {
  int column;
  // Of the entries for one key the last counts, which is what concatenating Examples relies on. This says whether an
  // entry without a list does too.
  bool empty_entry_counts;
};
using WantedFeatures = absl::flat_hash_map<std::string_view, WantedFeature>;

// Sets lists[column] for each wanted feature. Returns false if the record is malformed.
bool FindLists(std::string_view record, const WantedFeatures& wanted, std::span<EncodedList> lists);

// Writes the list's values to a tensor of its dtype, which has room for them from `offset` on. Returns false if one of
// them is malformed.
bool DecodeList(const EncodedList& list, Tensor& values, int64_t offset);

}  // namespace graphmill::kernels
