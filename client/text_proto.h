#pragma once

#include <string_view>

#include "common/status.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace graphmill::client {

// Whether a protocol buffer is in text form. A file's name is not enough to tell: tf.io.write_graph writes text by
// default, whatever the file is called.
bool IsText(std::string_view bytes);

// Whether to skip a field that protos/ leaves out, given names such as "OpDef.ArgDef" and "is_ref".
using IgnoredFields = bool (*)(std::string_view message, std::string_view field);

// Takes UTF-8, with or without a byte-order mark. An error names `source`, the line and the column.
Status ParseTextProto(std::string_view source, std::string_view text, IgnoredFields is_ignored,
                      google::protobuf::Message& message);

}  // namespace graphmill::client
