#include "tests/master/three_workers.h"

#include "common/tensor_proto.h"

namespace graphmill::test {

int TestSession::Result::TaskOf(const Out& out) const {
  for (const tensorflow::DeviceStepStats& device : metadata.step_stats().dev_stats()) {
    for (const tensorflow::NodeExecStats& node : device.node_stats()) {
      if (node.node_name() == out.node) return Must(DeviceName::Parse(device.device())).task.value_or(-1);
    }
  }
  return -1;
}

TestSession::TestSession(const std::string& target, GraphBuilder& graph, const tensorflow::ConfigProto& config)
    : stub(Must(client::MasterStub::Connect(target)).WithTimeout(std::chrono::seconds(60))), graph_(graph) {
  tensorflow::CreateSessionRequest request;
  *request.mutable_config() = config;
  handle_ = Must(stub.CreateSession(request)).session_handle();
}

Status TestSession::Sync() {
  if (nodes_sent_ == graph_.graph().node_size()) return OkStatus();
  tensorflow::ExtendSessionRequest request;
  request.set_session_handle(handle_);
  request.set_current_graph_version(version_);
  *request.mutable_graph_def() = graph_.graph();
  request.mutable_graph_def()->mutable_node()->DeleteSubrange(0, nodes_sent_);
  GM_ASSIGN_OR_RETURN(const auto response, stub.ExtendSession(request));
  version_ = response.new_graph_version();
  nodes_sent_ = graph_.graph().node_size();
  return OkStatus();
}

StatusOr<TestSession::Result> TestSession::Run(const Outs& wanted, const Feeds& feeds) {
  GM_RETURN_IF_ERROR(Sync());
  auto request = New<tensorflow::RunStepRequest>();
  request.set_store_errors_in_response_body(true);
  request.set_partial_run_handle(partial_run);
  *request.mutable_options() = options;
  for (const Out& out : wanted)
    out.dtype == DType::kInvalid ? request.add_target(out.node) : request.add_fetch(out.tensor);
  for (const auto& [out, value] : feeds) {
    tensorflow::NamedTensorProto& feed = *request.add_feed();
    feed.set_name(out.tensor);
    ToProto(value, *feed.mutable_tensor());
  }
  GM_ASSIGN_OR_RETURN(auto answer, stub.RunStep({request}));
  Result result{.metadata = answer.message.metadata()};
  for (int i = 0; i < answer.message.tensor_size(); ++i) result.values.push_back(Must(answer.TakeTensor(i)));
  return result;
}

TestSession::Result TestSession::Trace(const Outs& wanted) {
  options.set_trace_level(tensorflow::RunOptions::FULL_TRACE);
  Result result = Must(Run(wanted));
  options.clear_trace_level();
  return result;
}

Out ThreeWorkers::CountTo(const Out& limit, int testing_task, int adding_task, Form form) {
  g_.On(OnTask(testing_task));
  const auto test = [&](const Outs& v) { return Outs{g_.Op("Less", v)}; };
  const auto add = [&](const Outs& v) {
    g_.On(OnTask(adding_task));
    const Out next = g_.Op("AddV2", {v[0], g_.Constant<int64_t>(1)});
    g_.On(OnTask(testing_task));
    return Outs{next};
  };
  return g_.While(form, {g_.Constant<int64_t>(0)}, {limit}, test, add)[0];
}

Out ThreeWorkers::Queue() {
  return g_.Op("FIFOQueueV2", {},
               {{"component_types", std::vector{DType::kInt32}}, {"shared_name", std::string("queue")}});
}

Out ThreeWorkers::Dequeue(const Out& queue) {
  return g_.Op("QueueDequeueV2", {queue}, {{"component_types", std::vector{DType::kInt32}}});
}

Out ThreeWorkers::Increment(const Out& variable) {
  const Out add = g_.Op("AssignAddVariableOp", {variable, g_.Constant(1)});
  return g_.Op("ReadVariableOp", {variable, After(add)}, {{"dtype", DType::kInt32}});
}

}  // namespace graphmill::test
