#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "kernels/gpu/commands/copies.h"
#include "kernels/gpu/commands/folds.h"
#include "kernels/gpu/commands/layers.h"
#include "kernels/gpu/commands/map.h"
#include "kernels/gpu/commands/training.h"

namespace graphmill::kernels::command {

using All = formula::List<Copy, GatherRows, Map, Reduce, FindExtreme, Scan, FoldRows, Rank, Bisect, Product, Convolve,
                          Pool, Draw, Update>;

// A batch of commands is a string of bytes, in which each follows its header.
struct Header {
  int64_t kind;  // Its index in All.
  int64_t items;
  int64_t in_double;  // Otherwise it computes in float.
};

template <class Command>
concept ForTeams = std::same_as<Command, Reduce> || std::same_as<Command, FindExtreme>;

// Calls `visit.operator()<T>(command, items)` for each command of a batch, where T is its precision.
template <class Visitor>
void ForEach(std::string_view batch, const Visitor& visit) {
  const auto take = [&](auto& into) {
    std::memcpy(static_cast<void*>(&into), batch.data(), sizeof into);
    batch.remove_prefix(sizeof into);
  };
  for (Header header{}; !batch.empty();) {
    take(header);
    All::ForEach([&]<class Command>() {
      if (header.kind != All::kIndexOf<Command>) return;
      Command command{};
      take(command);
      header.in_double != 0 ? visit.template operator()<double>(command, header.items)
                            : visit.template operator()<float>(command, header.items);
    });
  }
}

}  // namespace graphmill::kernels::command
