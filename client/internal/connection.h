#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "client/master_stub.h"
#include "common/tensor.h"
#include "compiler/extract.h"
#include "protos/master.pb.h"

namespace graphmill {
struct SessionOptions;
}  // namespace graphmill

namespace graphmill::internal {

tensorflow::ConfigProto ToConfig(const SessionOptions& options);
client::Access ToAccess(const SessionOptions& options);

// One open session on a master, which is closed on destruction. Thread-safe, but for Extend(). Throws Error.
class Connection {
 public:
  struct Options {
    std::chrono::milliseconds timeout;
    const std::stop_token& stop;
  };
  // Blocks until the step has ended. It is traced if there is a `trace` to fill in. Must not outlive the connection.
  using Step = std::function<StatusOr<std::vector<Tensor>>(std::vector<Tensor> feeds, const Options& options,
                                                           tensorflow::StepStats* trace)>;

  static std::unique_ptr<Connection> ToRemote(std::string_view target, const client::Access& access,
                                              const tensorflow::ConfigProto& config);
  static std::unique_ptr<Connection> ToEmbedded(const tensorflow::ConfigProto& config);

  virtual ~Connection() = default;

  virtual void Extend(tensorflow::GraphDef& extension) = 0;
  virtual StatusOr<Step> Prepare(compiler::StepSignature signature) = 0;
  virtual tensorflow::ListDevicesResponse ListDevices() = 0;
  virtual void Close() = 0;
};

}  // namespace graphmill::internal
