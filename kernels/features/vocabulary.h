#pragma once

#include <string_view>

#include "common/tensor.h"

namespace graphmill::kernels {

// How a text file gives an entry of a table on each line.
struct VocabularyFormat {
  // Where the keys or the values come from.
  struct Column {
    static constexpr int64_t kWholeLine = -2;
    static constexpr int64_t kLineNumber = -1;

    DType dtype;
    int64_t source;  // One of those, or the number of a field.
  };

  Column key;
  Column value;
  char delimiter;
  int64_t lines;   // How many to read, which the file must have, or -1 for all.
  int64_t offset;  // The number of the first line.
};

// The keys and the values. As in TensorFlow, a line loses one carriage return at its end, the last newline is optional,
// an empty line is an error, and a byte-order mark is part of the first line. Errors name the file as `path`.
StatusOr<std::pair<Tensor, Tensor>> ParseVocabulary(std::string_view text, const VocabularyFormat& format,
                                                    std::string_view path);

}  // namespace graphmill::kernels
