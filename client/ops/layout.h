#pragma once

#include "client/op.h"

// The rarer ways to rearrange a tensor. The common ones are in client/ops/array.h.

namespace graphmill {

// The same bytes as other elements. A smaller dtype adds a last axis, and a larger one uses it up.
Value Bitcast(const Operand& x, DType dtype);

Value ConjugateTranspose(const Operand& x, const Operand& order);

// Pads with mirror images: {1, 2, 3} gains {3, 2} before it, or with `repeat_edge` {2, 1}.
Value MirrorPad(const Operand& x, const Operand& widths, bool repeat_edge = false);

// Moves elements towards the end of an axis, or of each of several, and those that fall off to the start.
Value Roll(const Operand& x, const Operand& shifts, const Operand& axes);

// Reverses the first lengths[i] elements along `axis` of item i of the batch.
Value ReverseSequence(const Operand& x, const Operand& lengths, int axis = 1, int batch_axis = 0);

// Keeps so many diagonals below and above the main one of each matrix, or all for -1, and makes the rest zero.
Value BandPart(const Operand& x, const Operand& below, const Operand& above);

// Zeros, with the axes of x twice over and x on the diagonal. DiagPart() undoes it.
Value Diag(const Operand& x);
Value DiagPart(const Operand& x);

}  // namespace graphmill
