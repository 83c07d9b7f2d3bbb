#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/local_cluster.h"
#include "client/master_stub.h"
#include "tests/support/gpus.h"
#include "tests/support/graph_builder.h"
#include "tests/support/matchers.h"

namespace graphmill::test {

using absl::StatusCode;
using Form = GraphBuilder::Form;
using Feeds = std::vector<std::pair<Out, Tensor>>;

// A session on a real task. Like TensorFlow's client, it sends the nodes that are new before each step.
class TestSession {
 public:
  struct Result {
    // The index of the task on which the trace shows the node, or -1.
    int TaskOf(const Out& out) const;

    std::vector<Tensor> values;
    tensorflow::RunMetadata metadata;
  };

  TestSession(const std::string& target, GraphBuilder& graph, const tensorflow::ConfigProto& config);

  // An Out without a dtype is a target.
  StatusOr<Result> Run(const Outs& wanted, const Feeds& feeds = {});
  Tensor Value(const Out& out, const Feeds& feeds = {}) { return Must(Run({out}, feeds)).values.at(0); }
  Result Trace(const Outs& wanted);

  // A request of any kind, for the graph as it is now.
  template <class Request>
  Request New() {
    Must(Sync());
    Request request;
    request.set_session_handle(handle_);
    return request;
  }

  client::MasterStub stub;
  tensorflow::RunOptions options;
  std::string partial_run;

 private:
  Status Sync();

  GraphBuilder& graph_;
  std::string handle_;
  int64_t version_ = 0;
  int nodes_sent_ = 0;
};

// Three worker processes, and a graph to run on them.
class ThreeWorkers : public testing::Test {
 protected:
  TestSession Open(int master = 0) { return {cluster_.target({"worker", master}), g_, config_}; }

  // Counts to `limit`, testing on one task and adding on another.
  Out CountTo(const Out& limit, int testing_task, int adding_task, Form form = Form::kDataflow);

  // A queue of int32 scalars that all sessions share.
  Out Queue();
  Out Dequeue(const Out& queue);

  // Adds one to a variable that all sessions share, and gives the sum.
  Out Increment(const Out& variable);

  client::LocalCluster cluster_ = Must(client::LocalCluster::Start({{{"worker", 3}}, ProgramBesideThisOne()}));
  GraphBuilder g_;
  tensorflow::ConfigProto config_;
};

}  // namespace graphmill::test
