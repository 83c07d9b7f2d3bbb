#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "client/model_signature.h"
#include "client/session.h"

namespace graphmill {

namespace internal {
class Connection;
}  // namespace internal

struct SavedModelOptions {
  std::vector<std::string> tags;  // Which of its graphs: by default the only one, or else that tagged "serve".
  // The master, by default a task inside this process. A task elsewhere must see the model under the same path.
  std::string target;
  // The session is always isolated, since different models use the same names for their variables.
  SessionOptions session;
};

struct ModelRunOptions {
  std::string signature;             // By default the only one, or else "serving_default".
  std::vector<std::string> outputs;  // By default all.
  std::chrono::milliseconds timeout{0};
  std::stop_token stop = {};
};

// A SavedModel of TensorFlow 1 or 2, with its variables restored and its tables filled. Thread-safe. Copies share
// one session. Failures throw Error.
//
//   SavedModel model("/models/resnet");
//   Tensor scores = model.Run({{"images", images}}).at("scores");
class SavedModel {
 public:
  explicit SavedModel(const std::string& folder, const SavedModelOptions& options = {});

  const ModelSignatures& signatures() const { return signatures_; }

  std::map<std::string, Tensor> Run(const std::map<std::string, Operand>& inputs,
                                    const ModelRunOptions& options = {}) const;

 private:
  ModelSignatures signatures_;
  std::shared_ptr<internal::Connection> session_;
};

}  // namespace graphmill
