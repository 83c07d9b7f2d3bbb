#include "client/ops/segments.h"

namespace graphmill {
namespace {

Value Sparse(const std::string& op, const Operand& x, const Operand& rows, const Operand& ids,
             const std::optional<Operand>& count) {
  const Attrs attrs = {{"sparse_gradient", true}};
  return count ? Op(op + "WithNumSegments", {x, rows, ids, *count}, attrs) : Op(op, {x, rows, ids}, attrs);
}

}  // namespace

Value SegmentSum(const Operand& x, const Operand& ids) { return Op("SegmentSum", {x, ids}); }
Value SegmentMean(const Operand& x, const Operand& ids) { return Op("SegmentMean", {x, ids}); }
Value SegmentProd(const Operand& x, const Operand& ids) { return Op("SegmentProd", {x, ids}); }
Value SegmentMax(const Operand& x, const Operand& ids) { return Op("SegmentMax", {x, ids}); }
Value SegmentMin(const Operand& x, const Operand& ids) { return Op("SegmentMin", {x, ids}); }

Value UnsortedSegmentSum(const Operand& x, const Operand& ids, const Operand& count) {
  return Op("UnsortedSegmentSum", {x, ids, count});
}
Value UnsortedSegmentProd(const Operand& x, const Operand& ids, const Operand& count) {
  return Op("UnsortedSegmentProd", {x, ids, count});
}
Value UnsortedSegmentMax(const Operand& x, const Operand& ids, const Operand& count) {
  return Op("UnsortedSegmentMax", {x, ids, count});
}
Value UnsortedSegmentMin(const Operand& x, const Operand& ids, const Operand& count) {
  return Op("UnsortedSegmentMin", {x, ids, count});
}

Value SparseSegmentSum(const Operand& x, const Operand& rows, const Operand& ids, const std::optional<Operand>& count) {
  return Sparse("SparseSegmentSum", x, rows, ids, count);
}
Value SparseSegmentMean(const Operand& x, const Operand& rows, const Operand& ids,
                        const std::optional<Operand>& count) {
  return Sparse("SparseSegmentMean", x, rows, ids, count);
}
Value SparseSegmentSqrtN(const Operand& x, const Operand& rows, const Operand& ids,
                         const std::optional<Operand>& count) {
  return Sparse("SparseSegmentSqrtN", x, rows, ids, count);
}

}  // namespace graphmill
