#pragma once

#include <string>
#include <vector>

#include "common/text.h"

namespace graphmill::test {

template <class T>
std::string BytesOf(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

struct NpyFile {
  // What numpy.save would write.
  std::string Bytes() const {
    std::string dict = Cat("{'descr': ", descr, ", 'fortran_order': ", fortran_order, ", 'shape': ", shape, ", }");
    const size_t length_bytes = version == 1 ? 2 : 4;
    dict += std::string(63 - (8 + length_bytes + dict.size()) % 64, ' ') + "\n";
    return Cat("\x93NUMPY", std::string{version, 0}, BytesOf<size_t>({dict.size()}).substr(0, length_bytes), dict,
               data);
  }

  std::string descr;
  std::string shape;
  std::string data;
  std::string fortran_order = "False";
  char version = 1;
};

}  // namespace graphmill::test
