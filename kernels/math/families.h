#pragma once

namespace graphmill::kernels {

class OpRegistry;

// The parts of AddMathOps(), each in the file of its name.
void AddUnaryOps(OpRegistry& ops);
void AddBinaryOps(OpRegistry& ops);
void AddSelectOps(OpRegistry& ops);
void AddReduceOps(OpRegistry& ops);
void AddMatMulOps(OpRegistry& ops);
void AddRangeOp(OpRegistry& ops);
void AddRandomOps(OpRegistry& ops);

}  // namespace graphmill::kernels
