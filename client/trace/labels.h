#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Step stats keep a node's op and inputs, and the ends of a transfer, only in the text of a timeline label.
namespace graphmill::client {

struct NodeLabel {
  std::string_view op;
  std::string_view inputs;
};

// "name = Op(a, b:1)", before which TensorFlow may put notes on memory. Any other label gives empty views.
NodeLabel ParseNodeLabel(std::string_view name, std::string_view label);

struct TransferLabel {
  int64_t bytes;  // Rounded, when it is written in MB.
  std::string_view tensor;
  std::string_view from;
};

// "[123B] [4.5Mb/s] TENSOR from DEVICE to DEVICE"
std::optional<TransferLabel> ParseTransferLabel(std::string_view label);

// "b" for "b", "b:1" and "^b".
std::string_view NodeOfTensor(std::string_view tensor);

// "a" for "edge_5_a", which is TensorFlow's name for a tensor in transit. Any other name stays as it is.
std::string_view WithoutEdgeNumber(std::string_view tensor);

// "a" for "a_S7", which is TensorFlow's name for the node that receives it. Any other name stays as it is.
std::string_view WithoutReceiverNumber(std::string_view input);

}  // namespace graphmill::client
