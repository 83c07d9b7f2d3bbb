#pragma once

#include <map>
#include <string>

#include "client/trace.h"
#include "common/text.h"
#include "protos/master.pb.h"

namespace graphmill::test {

// Writes step stats as a server does. Times are nanoseconds from the start of the step.
class TraceBuilder {
 public:
  static std::string Device(int task) { return Cat("/job:worker/replica:0/task:", task, "/device:CPU:0"); }

  // `call` is like "Add(a, b:1, ^c)".
  tensorflow::NodeExecStats& Run(int task, const std::string& node, const std::string& call, int64_t start,
                                 int64_t end) {
    return Add(task, node, Cat(node, " = ", call), start, end);
  }

  void Transfer(const std::string& tensor, int from, int to, int64_t start, int64_t end, int64_t bytes = 4) {
    const std::string label = Cat("[", bytes, "B] [1.0Mb/s] ", tensor, " from ", Device(from), " to ", Device(to));
    SetOutput(Add(to, "RecvTensor", label, start, end), bytes);
  }

  // A vector of floats.
  static void SetOutput(tensorflow::NodeExecStats& stats, int64_t bytes) {
    tensorflow::TensorDescription& tensor = *stats.add_output()->mutable_tensor_description();
    tensor.set_dtype(tensorflow::DT_FLOAT);
    tensor.mutable_shape()->add_dim()->set_size(bytes / 4);
    tensor.mutable_allocation_description()->set_requested_bytes(bytes);
  }

  std::string Bytes() const {
    const google::protobuf::LogSilencer names_need_not_be_utf8;
    return metadata_.SerializeAsString();
  }
  Trace Build() const { return Trace::Parse(Bytes()); }

 private:
  static constexpr int64_t kOrigin = 1'700'000'000'000'000'000;

  tensorflow::NodeExecStats& Add(int task, const std::string& name, const std::string& label, int64_t start,
                                 int64_t end) {
    tensorflow::DeviceStepStats*& device = devices_[task];
    if (device == nullptr) {
      device = metadata_.mutable_step_stats()->add_dev_stats();
      device->set_device(Device(task));
    }
    tensorflow::NodeExecStats& stats = *device->add_node_stats();
    stats.set_node_name(name);
    stats.set_timeline_label(label);
    stats.set_all_start_nanos(kOrigin + start);
    stats.set_all_end_rel_nanos(end - start);
    return stats;
  }

  tensorflow::RunMetadata metadata_;
  std::map<int, tensorflow::DeviceStepStats*> devices_;
};

// A loop of 100 ns an iteration, in which two tasks take turns. It has four events for each iteration.
inline TraceBuilder PingPong(int iterations) {
  TraceBuilder step;
  for (int64_t time = 0; time < int64_t{100} * iterations; time += 100) {
    TraceBuilder::SetOutput(step.Run(0, "loop/ping", "Merge(first, loop/pong)", time, time + 10), 4);
    step.Transfer("loop/ping", 0, 1, time + 10, time + 30);
    TraceBuilder::SetOutput(step.Run(1, "loop/pong", "Neg(loop/ping)", time + 35, time + 75), 4);
    step.Transfer("loop/pong", 1, 0, time + 75, time + 100);
  }
  return step;
}

}  // namespace graphmill::test
