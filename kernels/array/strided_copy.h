#pragma once

#include <cstdint>

#include "common/tensor.h"
#include "kernels/array/layout.h"

// Copies of any dtype between layouts, wherever the tensors lie. Both tensors have the same dtype, each layout lies
// within its tensor, what is written does not overlap what is read, and a layout that is written repeats no element.

namespace graphmill::kernels {

// The two layouts have the same shape. Large copies use idle cores.
void CopyStrided(const Tensor& from, const Layout& source, Tensor& to, const Layout& target);

// Writes `value`, repeated by NumPy's rules, over `target`. Fails without writing if its shape does not allow that.
Status CopyBroadcast(const Tensor& value, Tensor& to, const Layout& target);

// Writes the first element of `value` all over `target`.
void Fill(const Tensor& value, Tensor& to, const Layout& target);

// The consecutive elements from `offset` on that fill `shape`. They share the buffer of `from`, unless they are part of
// a reference variable, which would change them, or so small a part that keeping the rest alive would be a waste. One
// of several `parts` that are all in use counts for that many.
Tensor ExtractRun(const Tensor& from, int64_t offset, const Shape& shape, int64_t parts = 1);

// The elements that `source` chooses, as a tensor of its shape: by ExtractRun() if they are consecutive, else a copy.
Tensor Extract(const Tensor& from, const Layout& source);

// One axis of a copy: its size, and its stride on either side.
struct CopyAxis {
  int64_t size;
  int64_t from;
  int64_t to;
};

// Copies rows of `width` consecutive elements on the calling thread, for callers that share out the work themselves.
void CopyMatrix(const Tensor& from, int64_t from_offset, Tensor& to, int64_t to_offset, const CopyAxis& rows,
                int64_t width);

}  // namespace graphmill::kernels
