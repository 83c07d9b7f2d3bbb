#include "kernels/array/zeros.h"

#include <map>

#include "common/variant.h"

namespace graphmill::kernels {
namespace {

// Lists may hold one inner list many times over at every level, so each is visited once.
using ZerosByOriginal = std::map<const Variant*, Variant>;

Tensor ZerosLike(const Tensor& tensor, ZerosByOriginal& done);

Variant ZerosLike(const Variant& variant, ZerosByOriginal& done) {
  Variant zeros = variant;
  zeros.max_size = -1;
  Tensor last;  // Items mostly have one shape, and can then share their zeros.
  for (Tensor& item : zeros.items) {
    if (!item.defined()) continue;
    if (!last.defined() || item.dtype() == DType::kVariant || item.dtype() != last.dtype() ||
        item.shape() != last.shape()) {
      last = ZerosLike(item, done);
    }
    item = last;
  }
  return zeros;
}

Tensor ZerosLike(const Tensor& tensor, ZerosByOriginal& done) {
  Tensor zeros = Tensor::Zeros(tensor.dtype(), tensor.shape(), tensor.device());
  if (tensor.dtype() != DType::kVariant) return zeros;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const Variant& original = tensor.data<Variant>()[i];
    Variant& zero = zeros.data<Variant>()[i];
    if (original.nesting == 0) {
      zero = ZerosLike(original, done);
      continue;
    }
    const auto [entry, is_new] = done.try_emplace(&original);
    if (is_new) entry->second = ZerosLike(original, done);
    zero = entry->second;
  }
  return zeros;
}

}  // namespace

Tensor ZerosLike(const Tensor& tensor) {
  ZerosByOriginal done;
  return ZerosLike(tensor, done);
}

}  // namespace graphmill::kernels
