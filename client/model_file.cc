#include "client/model_file.h"

#include <filesystem>
#include <set>

#include "client/error.h"
#include "client/files.h"
#include "client/graph_def.h"
#include "common/tensor_proto.h"
#include "protos/saved_model.pb.h"

namespace graphmill::client {
namespace {

namespace fs = std::filesystem;
using tensorflow::MetaGraphDef;
using tensorflow::TensorInfo;

// TensorFlow 2 keeps the nodes that start a model and train it among the signatures, under names that begin so.
constexpr std::string_view kNotASignature = "__saved_model_";

bool Exists(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

StatusOr<MetaGraphDef*> ChooseGraph(tensorflow::SavedModel& model, const std::vector<std::string>& tags) {
  if (tags.empty() && model.meta_graphs_size() == 1) return model.mutable_meta_graphs(0);
  const auto wanted = tags.empty() ? std::set<std::string>{"serve"} : std::set(tags.begin(), tags.end());
  std::vector<std::string> others;
  for (MetaGraphDef& graph : *model.mutable_meta_graphs()) {
    const auto& own = graph.meta_info_def().tags();
    if (std::set(own.begin(), own.end()) == wanted) return &graph;
    others.push_back(Cat("{", Join(own, ", "), "}"));
  }
  return NotFound("The model has no graph with the tags {", Join(wanted, ", "), "}. It has ",
                  others.empty() ? "none at all" : Join(others, ", "));
}

// Protobuf bounds how deeply components nest.
Status AddArgument(const std::string& name, const TensorInfo& info, ModelArguments& arguments) {
  const DType dtype = FromProto(info.dtype()).value_or(DType::kInvalid);
  GM_ASSIGN_OR_RETURN(const Shape shape,
                      info.has_tensor_shape() ? FromProto(info.tensor_shape()) : Shape::UnknownRank());
  if (info.has_coo_sparse()) {
    const TensorInfo::CooSparse& parts = info.coo_sparse();
    const int64_t rank = shape.has_rank() ? shape.rank() : Shape::kUnknown;
    arguments[name + "/indices"] = {parts.indices_tensor_name(), DType::kInt64, {Shape::kUnknown, rank}};
    arguments[name + "/values"] = {parts.values_tensor_name(), dtype, {Shape::kUnknown}};
    arguments[name + "/dense_shape"] = {parts.dense_shape_tensor_name(), DType::kInt64, {rank}};
  } else if (info.has_composite_tensor()) {
    for (int i = 0; i < info.composite_tensor().components_size(); ++i) {
      GM_RETURN_IF_ERROR(AddArgument(Cat(name, "/", i), info.composite_tensor().components(i), arguments));
    }
  } else {
    arguments[name] = {info.name(), dtype, shape};
  }
  return OkStatus();
}

StatusOr<ModelSignature> ReadSignature(const tensorflow::SignatureDef& proto) {
  ModelSignature signature;
  for (const auto& input : proto.inputs())
    GM_RETURN_IF_ERROR(AddArgument(input.key(), input.value(), signature.inputs));
  for (const auto& out : proto.outputs()) GM_RETURN_IF_ERROR(AddArgument(out.key(), out.value(), signature.outputs));
  for (const auto& given : proto.defaults()) {
    if (const auto input = signature.inputs.find(given.key()); input != signature.inputs.end()) {
      GM_ASSIGN_OR_RETURN(input->second.default_value, FromProto(given.value()));
    }
  }
  return signature;
}

const tensorflow::CollectionDef& Collection(const MetaGraphDef& meta, std::string_view key) {
  const auto found = std::ranges::find(meta.collection_def(), key, &MetaGraphDef::Collection::key);
  return found != meta.collection_def().end() ? found->value() : tensorflow::CollectionDef::default_instance();
}

// A step with no targets yet, which tells the graph where its assets are. TensorFlow 1 listed them in a collection.
StatusOr<FedStep> FeedAssets(const MetaGraphDef& meta, const fs::path& folder) {
  std::vector<tensorflow::AssetFileDef> assets(meta.asset_file_def().begin(), meta.asset_file_def().end());
  if (assets.empty()) {
    for (const google::protobuf::Any& packed : Collection(meta, "saved_model_assets").any_list().value()) {
      if (!packed.type_url().ends_with("/tensorflow.AssetFileDef") ||
          !assets.emplace_back().ParseFromString(packed.value())) {
        return InvalidArgument("An asset is not an AssetFileDef");
      }
    }
  }
  std::map<std::string, std::string> paths;  // An asset may be listed twice.
  for (const tensorflow::AssetFileDef& asset : assets) {
    paths[asset.tensor_info().name()] = folder / "assets" / fs::path(asset.filename()).filename();
  }
  FedStep step;
  for (const auto& [tensor, path] : paths) step.Feed(tensor, Tensor::Scalar(path));
  return step;
}

// Each version of TensorFlow has its own place for these.
std::vector<std::string> InitNodes(const MetaGraphDef& meta) {
  for (const MetaGraphDef::Signature& signature : meta.signature_def()) {
    if (signature.key() == "__saved_model_init_op" && signature.value().outputs_size() == 1) {
      return {signature.value().outputs(0).value().name()};
    }
  }
  for (const char* key : {"saved_model_main_op", "legacy_init_op"}) {
    const auto& nodes = Collection(meta, key).node_list().value();
    if (!nodes.empty()) return {nodes.begin(), nodes.end()};
  }
  return {};
}

// A model without variables may have a saver and no checkpoint. One with variables must not do without.
bool NeedsRestoring(const MetaGraphDef& meta, const std::string& prefix) {
  const auto is_variable = [](const tensorflow::NodeDef& node) {
    return node.op() == "VarHandleOp" || node.op() == "VariableV2" || node.op() == "Variable";
  };
  return !meta.saver_def().restore_op_name().empty() &&
         (Exists(prefix + ".index") || std::ranges::any_of(meta.graph_def().node(), is_variable));
}

StatusOr<ModelFile> Describe(MetaGraphDef& meta, const fs::path& folder) {
  ModelFile model;
  for (const MetaGraphDef::Signature& signature : meta.signature_def()) {
    if (signature.key().starts_with(kNotASignature)) continue;
    GM_ASSIGN_OR_RETURN(model.signatures[signature.key()], ReadSignature(signature.value()));
  }
  GM_ASSIGN_OR_RETURN(FedStep with_assets, FeedAssets(meta, folder));
  if (const std::string prefix = folder / "variables/variables"; NeedsRestoring(meta, prefix)) {
    FedStep& restore = model.loading.emplace_back(with_assets);
    restore.Feed(meta.saver_def().filename_tensor_name(), Tensor::Scalar(prefix));
    restore.names.targets = {meta.saver_def().restore_op_name()};
  }
  with_assets.names.targets = InitNodes(meta);
  if (!with_assets.names.targets.empty()) model.loading.push_back(std::move(with_assets));
  model.graph = std::move(*meta.mutable_graph_def());
  return model;
}

}  // namespace

StatusOr<ModelFile> ModelFile::ReadSavedModel(const std::string& folder, const std::vector<std::string>& tags) {
  // The task that opens the other files may have another working folder.
  std::error_code error;
  const fs::path root = fs::absolute(folder, error);
  if (error) return absl::ErrnoToStatus(error.value(), Cat("Cannot read '", folder, "'"));
  const fs::path path = root / (Exists(root / "saved_model.pb") ? "saved_model.pb" : "saved_model.pbtxt");
  if (!Exists(path)) return NotFound(folder, " is not a SavedModel: it holds no saved_model.pb or saved_model.pbtxt");
  GM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  tensorflow::SavedModel saved;
  GM_RETURN_IF_ERROR(ParseBinaryOrText(path, bytes, saved));
  const StatusOr<MetaGraphDef*> meta = ChooseGraph(saved, tags);
  StatusOr<ModelFile> model = meta.ok() ? Describe(**meta, root) : meta.status();
  if (!model.ok()) return Prefixed(folder, model.status());
  return model;
}

std::unique_ptr<internal::Connection> ModelFile::Load(const std::string& target, const Access& access,
                                                      const tensorflow::ConfigProto& config) && {
  auto session = target.empty() ? internal::Connection::ToEmbedded(config)
                                : internal::Connection::ToRemote(target, access, config);
  session->Extend(graph);
  for (const FedStep& step : loading) RunOnce(*session, step, "Cannot load the model");
  return session;
}

void RunOnce(internal::Connection& session, const FedStep& step, std::string_view purpose) {
  const StatusOr<internal::Connection::Step> run = session.Prepare(step.names);
  const Status status = run.ok() ? (*run)(step.feeds, {{}, std::stop_token()}, nullptr).status() : run.status();
  if (!status.ok()) throw Error(Prefixed(purpose, status));
}

}  // namespace graphmill::client
