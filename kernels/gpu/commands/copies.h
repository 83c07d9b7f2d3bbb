#pragma once

// The commands that move bytes, in aligned words of up to 16. An item is one word.

#include "kernels/gpu/commands/array.h"

namespace graphmill::kernels::command {

GM_HOST_DEVICE inline void CopyWord(const std::byte* from, std::byte* to, int64_t bytes) {
  struct alignas(16) Widest {
    uint64_t halves[2];
  };
  const auto copy = [&]<class Word>(Word /*type*/) {
    *reinterpret_cast<Word*>(to) = *reinterpret_cast<const Word*>(from);
  };
  bytes == 16  ? copy(Widest())
  : bytes == 8 ? copy(uint64_t())
  : bytes == 4 ? copy(uint32_t())
  : bytes == 2 ? copy(uint16_t())
               : copy(uint8_t());
}

struct Copy {
  template <class T>
  GM_HOST_DEVICE void Item(int64_t i) const {
    CopyWord(from + grid.Offset(i, from_strides), to + grid.Offset(i, to_strides), word_bytes);
  }

  const std::byte* from;
  std::byte* to;
  int64_t word_bytes;
  Grid grid;
  Grid::Strides from_strides, to_strides;  // In bytes.
};

// `from` and `to` are slabs of rows. `rows` has a list for each batch of slabs, which chooses from each of them.
struct GatherRows {
  template <class T>
  GM_HOST_DEVICE void Item(int64_t i) const {
    const Division in_row = Divide(i, row_words);
    const Division in_slab = Divide(in_row.quotient, slab_rows);
    const int64_t row = rows[Divide(in_slab.quotient, batch_slabs).quotient * slab_rows + in_slab.remainder];
    if (row < 0) return;
    CopyWord(from + in_slab.quotient * slab_bytes + (row * row_words + in_row.remainder) * word_bytes,
             to + i * word_bytes, word_bytes);
  }

  const std::byte* from;
  std::byte* to;
  const int64_t* rows;
  int64_t word_bytes, row_words;
  int64_t slab_rows;   // In `to`.
  int64_t slab_bytes;  // In `from`.
  int64_t batch_slabs;
};

}  // namespace graphmill::kernels::command
