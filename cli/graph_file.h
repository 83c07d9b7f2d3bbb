#pragma once

#include <string>
#include <vector>

#include "client/model_signature.h"
#include "protos/graph.pb.h"

namespace graphmill::client {
struct ModelFile;
}  // namespace graphmill::client

namespace graphmill::cli {

// The graph that a command works on.
struct ModelChoice {
  // A GraphDef or a .meta file, in binary or text form, or a SavedModel: its folder, or the saved_model.pb in that.
  std::string path;
  std::string signature;
  std::vector<std::string> tags;
};

// Whether the user means one, whatever the path turns out to hold.
bool IsSavedModel(const ModelChoice& choice);

// Errors name the file and, in a text, the line and column.
StatusOr<tensorflow::GraphDef> ReadGraph(const std::string& path);
StatusOr<client::ModelFile> ReadModel(const ModelChoice& choice);

// Null for a graph that has none, whose tensors then go by their own names.
StatusOr<const ModelSignature*> ChooseSignature(const client::ModelFile& model, const ModelChoice& choice);

}  // namespace graphmill::cli
