#include "client/ops/layout.h"

namespace graphmill {

Value Bitcast(const Operand& x, DType dtype) { return Op("Bitcast", {x}, {{"type", dtype}}); }

Value ConjugateTranspose(const Operand& x, const Operand& order) { return Op("ConjugateTranspose", {x, order}); }

Value MirrorPad(const Operand& x, const Operand& widths, bool repeat_edge) {
  return Op("MirrorPad", {x, widths}, {{"mode", repeat_edge ? "SYMMETRIC" : "REFLECT"}});
}

Value Roll(const Operand& x, const Operand& shifts, const Operand& axes) { return Op("Roll", {x, shifts, axes}); }

Value ReverseSequence(const Operand& x, const Operand& lengths, int axis, int batch_axis) {
  const CalledAt caller(x);
  const Value input = x.As();
  const auto from_front = [&](int given) { return given < 0 ? given + input.rank() : given; };
  return Op("ReverseSequence", {input, lengths},
            {{"seq_dim", from_front(axis)}, {"batch_dim", from_front(batch_axis)}});
}

Value BandPart(const Operand& x, const Operand& below, const Operand& above) {
  return Op("MatrixBandPart", {x, below, above});
}

Value Diag(const Operand& x) { return Op("Diag", {x}); }
Value DiagPart(const Operand& x) { return Op("DiagPart", {x}); }

}  // namespace graphmill
