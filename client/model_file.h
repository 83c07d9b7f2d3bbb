#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/internal/connection.h"
#include "client/model_call.h"
#include "protos/graph.pb.h"

namespace graphmill::client {

// A graph from a file, with all that a SavedModel says about using it.
struct ModelFile {
  // `tags` choose among the SavedModel's graphs. None stand for the only one, or else for "serve".
  static StatusOr<ModelFile> ReadSavedModel(const std::string& folder, const std::vector<std::string>& tags);

  // A session that has been given the graph and has run `loading`. An empty target is a task inside this process.
  // Throws Error.
  std::unique_ptr<internal::Connection> Load(const std::string& target, const Access& access,
                                             const tensorflow::ConfigProto& config) &&;

  tensorflow::GraphDef graph;
  ModelSignatures signatures;
  std::vector<FedStep> loading;  // Restores the variables, and then fills the tables.
};

// Runs a step that is needed once. Throws Error.
void RunOnce(internal::Connection& session, const FedStep& step, std::string_view purpose);

}  // namespace graphmill::client
