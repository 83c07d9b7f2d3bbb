#include "cli/graph_file.h"

#include <filesystem>

#include "cli/files.h"
#include "client/graph_def.h"
#include "client/model_file.h"
#include "protos/saved_model.pb.h"

namespace graphmill::cli {
namespace {

namespace fs = std::filesystem;

bool IsInSavedModel(const fs::path& path) {
  return path.filename() == "saved_model.pb" || path.filename() == "saved_model.pbtxt";
}

// A Saver writes a MetaGraphDef beside each checkpoint. Only its name tells a binary one from a GraphDef.
StatusOr<tensorflow::GraphDef> ParseGraph(const std::string& path, std::string_view bytes) {
  if (!path.ends_with(".meta")) return client::ParseGraphDef(path, bytes);
  tensorflow::MetaGraphDef meta;
  GM_RETURN_IF_ERROR(client::ParseBinaryOrText(path, bytes, meta));
  return std::move(*meta.mutable_graph_def());
}

}  // namespace

bool IsSavedModel(const ModelChoice& choice) {
  std::error_code unreadable;
  return !choice.signature.empty() || !choice.tags.empty() || IsInSavedModel(choice.path) ||
         fs::is_directory(choice.path, unreadable);
}

StatusOr<tensorflow::GraphDef> ReadGraph(const std::string& path) {
  GM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  GM_ASSIGN_OR_RETURN(tensorflow::GraphDef graph, ParseGraph(path, bytes));
  if (graph.node().empty()) return InvalidArgument(path, " holds no nodes");
  return graph;
}

StatusOr<client::ModelFile> ReadModel(const ModelChoice& choice) {
  if (IsSavedModel(choice)) {
    const fs::path path = choice.path;
    const fs::path folder = !IsInSavedModel(path) ? path : path.has_parent_path() ? path.parent_path() : ".";
    return client::ModelFile::ReadSavedModel(folder, choice.tags);
  }
  GM_ASSIGN_OR_RETURN(tensorflow::GraphDef graph, ReadGraph(choice.path));
  return client::ModelFile{std::move(graph)};
}

StatusOr<const ModelSignature*> ChooseSignature(const client::ModelFile& model, const ModelChoice& choice) {
  if (model.signatures.empty() && choice.signature.empty()) return nullptr;
  return From(choice.path, client::FindSignature(model.signatures, choice.signature));
}

}  // namespace graphmill::cli
