#pragma once

#include "common/attrs.h"
#include "protos/graph.pb.h"

namespace graphmill {

using AttrEntries = google::protobuf::RepeatedPtrField<tensorflow::AttrEntry>;

// Placeholders, which occur inside functions, take their values from `caller`.
StatusOr<AttrValue> FromProto(const tensorflow::AttrValue& proto, const Attrs& caller);

// Leaves out names that start with an underscore: they are notes for runtimes, and mean nothing to an op.
StatusOr<Attrs> FromProto(const AttrEntries& proto, const Attrs& caller);

void ToProto(const Attrs& attrs, AttrEntries& proto);

}  // namespace graphmill
