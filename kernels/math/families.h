#pragma once

#include "common/status.h"

namespace graphmill::kernels {

class OpRegistry;
struct Operation;

// The parts of AddMathOps(), each in the file of its name.
void AddUnaryOps(OpRegistry& ops);
void AddBinaryOps(OpRegistry& ops);
void AddSelectOps(OpRegistry& ops);
void AddReduceOps(OpRegistry& ops);
void AddSegmentOps(OpRegistry& ops);
void AddMatMulOps(OpRegistry& ops);
void AddEinsumOp(OpRegistry& ops);
void AddRangeOp(OpRegistry& ops);
void AddRandomOps(OpRegistry& ops);

// Refuses an op between complex numbers and their parts, such as Real, whose Tout has another precision than its T.
Status CheckPrecisionKept(const Operation& op);

}  // namespace graphmill::kernels
