#pragma once

namespace graphmill::kernels {

class OpRegistry;

// The ops that move elements without computing on them: all the families below.
void AddArrayOps(OpRegistry& ops);

void AddShapeOps(OpRegistry& ops);   // Those that read, change or fill a shape.
void AddLayoutOps(OpRegistry& ops);  // Those that rearrange one tensor.
void AddJoinOps(OpRegistry& ops);    // Those that join tensors or take one apart.
void AddIndexOps(OpRegistry& ops);   // Those that go by indices from data.
void AddBlockOps(OpRegistry& ops);
void AddDiagonalOps(OpRegistry& ops);
void AddFormatOps(OpRegistry& ops);
void AddPadOps(OpRegistry& ops);
void AddSearchOps(OpRegistry& ops);
void AddShiftOps(OpRegistry& ops);

}  // namespace graphmill::kernels
