#include "kernels/math/broadcast.h"

namespace graphmill::kernels {

BroadcastWalk::BroadcastWalk(const Shape& result, std::initializer_list<const Shape*> operands) {
  Offsets elements_within;
  elements_within.fill(1);
  for (int from_back = 1; from_back <= result.rank(); ++from_back) {
    Dim dim{result[result.rank() - from_back], {}};
    if (dim.size == 1) continue;
    bool continues_last = !dims_.empty();
    for (int i = 0; i < operands.size(); ++i) {
      const Shape& shape = *operands.begin()[i];
      if (from_back <= shape.rank() && shape[shape.rank() - from_back] != 1) {
        dim.strides[i] = elements_within[i];
        elements_within[i] *= dim.size;
      }
      continues_last = continues_last && dim.strides[i] == dims_.back().strides[i] * dims_.back().size;
    }
    if (continues_last) {
      dims_.back().size *= dim.size;
    } else {
      dims_.push_back(dim);
    }
  }
  if (dims_.empty()) dims_.push_back({1, {}});
}

}  // namespace graphmill::kernels
