#pragma once

namespace graphmill::kernels {

class OpRegistry;

// The layers of neural networks.
void AddNnOps(OpRegistry& ops);

// Its parts, each in the file of its name.
void AddChannelOps(OpRegistry& ops);
void AddConvolutionOps(OpRegistry& ops);
void AddPoolingOps(OpRegistry& ops);
void AddResizeOps(OpRegistry& ops);
void AddSoftmaxOps(OpRegistry& ops);

}  // namespace graphmill::kernels
