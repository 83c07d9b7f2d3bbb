// Where nodes run, as step stats and partition graphs show it.

#include <set>

#include "tests/master/three_workers.h"

namespace graphmill::test {
namespace {

using testing::Contains;
using testing::ElementsAre;

class Placement : public ThreeWorkers {
 protected:
  struct Array {
    Out handle;
    Out flow;
  };

  Array NewArray() {
    const Outs made = g_.Ops("TensorArrayV3", {g_.Constant(2)}, {{"dtype", DType::kFloat}});
    return {made[0], made[1]};
  }

  // The tasks on which any op of a TensorArray ran.
  static std::set<int> TasksWithArrays(const TestSession::Result& run) {
    std::set<int> tasks;
    for (const auto& device : run.metadata.step_stats().dev_stats()) {
      for (const auto& node : device.node_stats()) {
        if (node.node_name().find("TensorArray") != std::string::npos) tasks.insert(run.TaskOf({node.node_name()}));
      }
    }
    return tasks;
  }

  // A loop with no device that writes a value from task 1 to each element.
  Out WriteInLoop(const Array& array, bool colocate_with_value, Form form = Form::kDataflow) {
    g_.On("");
    const auto test = [&](const Outs& v) { return Outs{g_.Op("Less", {v[0], g_.Constant(2)})}; };
    const auto write = [&](const Outs& v) {
      g_.On(OnTask(1) + "/cpu:0");
      const Out value = g_.Constant(0.5F);
      if (colocate_with_value) g_.With(value);
      const Out flow = g_.Op("TensorArrayWriteV3", {v[2], v[0], value, v[1]});
      const Out next = g_.Op("AddV2", {v[0], g_.Constant(1)});
      g_.On("");
      return Outs{next, flow};
    };
    return g_.While(form, {g_.Constant(0), array.flow}, {array.handle}, test, write)[1];
  }

  Out On(const std::string& device) {
    g_.On(device);
    return g_.Op("Neg", {g_.Constant(1)});
  }

  std::vector<std::string> OpsOn(int task, const Out& fetch) {
    TestSession session = Open();
    session.options.set_output_partition_graphs(true);
    const TestSession::Result run = Must(session.Run({fetch}));
    std::vector<std::string> ops;
    for (const auto& graph : run.metadata.partition_graphs()) {
      for (const auto& node : graph.node()) {
        if (Must(DeviceName::Parse(node.device())).task == task) ops.push_back(node.op());
      }
    }
    return ops;
  }
};

TEST_F(Placement, TensorArrayAndItsGradientLiveWithTheFirstWrite) {
  const Array array = NewArray();
  g_.On(OnTask(2));
  const Out size = g_.Op("TensorArraySizeV3", {array.handle, array.flow});
  g_.On(OnTask(1) + "/cpu:0");
  const Out first = g_.Constant(1.0F);
  const Out index = g_.Constant(0);
  Out flow = g_.With(first).Op("TensorArrayWriteV3", {array.handle, index, first, array.flow});
  g_.On(OnTask(2) + "/cpu:0");
  const Outs second = {array.handle, g_.Constant(1), g_.Constant(2.0F), flow};
  flow = g_.With(first).Op("TensorArrayWriteV3", second);
  g_.On("");
  const Outs gradient =
      g_.With(array.handle).Ops("TensorArrayGradV3", {array.handle, flow}, {{"source", std::string("g")}});
  EXPECT_THAT(TasksWithArrays(Open().Trace({gradient[1], size})), ElementsAre(1));
}

TEST_F(Placement, TensorArrayLivesWithAFirstWriteInsideALoop) {
  for (const Form form : {Form::kDataflow, Form::kFunctional}) {
    const Array array = NewArray();
    const TestSession::Result run = Open().Trace({WriteInLoop(array, /*colocate_with_value=*/true, form)});
    EXPECT_EQ(run.TaskOf(array.handle), 1);
    EXPECT_THAT(TasksWithArrays(run), ElementsAre(1));
  }
}

TEST_F(Placement, TensorArrayWithADeviceOfItsOwnDrawsItsWritesThere) {
  g_.On(OnTask(0) + "/cpu:0");
  EXPECT_THAT(TasksWithArrays(Open(2).Trace({WriteInLoop(NewArray(), /*colocate_with_value=*/false)})), ElementsAre(0));
}

TEST_F(Placement, NodesWithoutARequestFollowTheirNeighboursOrStayWithTheMaster) {
  const Out constant = g_.Constant(Vector({1, 2}));
  g_.On(OnTask(1));
  const Out placed = g_.Op("Neg", {constant});
  g_.On("");
  const Out shape = g_.Op("Shape", {g_.Op("Identity", {placed})});
  const Out other = g_.Op("Abs", {shape});
  const TestSession::Result run = Open(2).Trace({other});
  EXPECT_EQ(run.TaskOf(constant), 1);
  EXPECT_EQ(run.TaskOf(shape), 1);
  EXPECT_EQ(run.TaskOf(other), 2);
}

TEST_F(Placement, APartialNamePrefersTheMastersTask) {
  const Outs nodes = {On("/job:worker"), On("/device:CPU:*"), On("/task:0"), On("/job:worker/replica:0/task:2/cpu:0")};
  const TestSession::Result run = Open(1).Trace(nodes);
  EXPECT_THAT((std::vector{run.TaskOf(nodes[0]), run.TaskOf(nodes[1]), run.TaskOf(nodes[2]), run.TaskOf(nodes[3])}),
              ElementsAre(1, 1, 0, 2));
}

TEST_F(Placement, AFunctionRunsWhereItIsCalledUnlessItSaysOtherwise) {
  const Out result = g_.Named("f").Call({}, [&](const Outs&) {
    const Out inherited = g_.Named("inherited").Op("Neg", {g_.Constant(1)});
    g_.On(OnTask(2));
    const Out own = g_.Named("own").Op("Neg", {inherited});
    g_.On(OnTask(1));
    return Outs{own};
  })[0];
  const TestSession::Result run = Open().Trace({result});
  EXPECT_EQ(run.TaskOf({"f/inherited"}), 1);
  EXPECT_EQ(run.TaskOf({"f/own"}), 2);
}

TEST_F(Placement, SoftPlacementRelaxesTheDeviceButNeverTheTask) {
  const Out gpu = On(OnTask(1) + "/device:GPU:99");
  const Out absent = On(OnTask(7));
  EXPECT_THAT(Open().Run({gpu}), IsInvalid("set allow_soft_placement"));
  config_.set_allow_soft_placement(true);
  EXPECT_EQ(Open().Trace({gpu}).TaskOf(gpu), 1);
  EXPECT_THAT(Open().Run({absent}),
              IsInvalid("Cannot assign a device for operation " + absent.node +
                        ": it asks for /job:worker/task:7, but job \"worker\" has tasks 0, 1, 2"));
}

TEST_F(Placement, ConflictingColocationIsAnErrorUnlessSoft) {
  const Out first = On(OnTask(1));
  g_.On(OnTask(2));
  const Out second = g_.With(first).Op("Abs", {first});
  EXPECT_THAT(Open().Run({second}),
              IsInvalid("Cannot colocate nodes {{node " + first.node + "}} and {{node " + second.node));
  config_.set_allow_soft_placement(true);
  EXPECT_EQ(Open().Trace({second}).TaskOf(second), 1);
}

TEST_F(Placement, AVariableStaysWhereItFirstRan) {
  const Out variable = g_.Variable("v", DType::kInt32);
  TestSession session = Open(1);
  Must(session.Run({g_.Op("AssignVariableOp", {variable, g_.Constant(41)})}));
  g_.On(OnTask(2));
  const Out sum = Increment(variable);
  const TestSession::Result run = session.Trace({sum});
  EXPECT_EQ(run.TaskOf(sum), 1);
  EXPECT_THAT(run.values[0], IsTensor(Scalar(42)));
}

TEST_F(Placement, DeviceFiltersHideTasks) {
  config_.add_device_filters(OnTask(2));
  TestSession session = Open();
  EXPECT_THAT(session.Value(On(OnTask(2))), IsTensor(Scalar(-1)));
  EXPECT_THAT(session.Run({On(OnTask(1))}), IsInvalid("has tasks 0, 2"));
}

TEST_F(Placement, ConsumersOnOneTaskShareATransfer) {
  const Out value = On(OnTask(1));
  g_.On(OnTask(2));
  const Out sum = g_.Op("AddV2", {g_.Op("Abs", {value}), g_.Op("Square", {value})});
  EXPECT_THAT(OpsOn(1, sum), Contains("_Send").Times(1));
}

TEST_F(Placement, ALoopInvariantCrossesOnceBeforeTheLoop) {
  const Out invariant = On(OnTask(2));
  g_.On(OnTask(1));
  const auto test = [&](const Outs& v) { return Outs{g_.Op("Greater", {v[0], g_.Constant(-5)})}; };
  const Out result = g_.While(Form::kFunctional, {g_.Constant(0)}, {invariant}, test,
                              [&](const Outs& v) { return Outs{g_.Op("AddV2", v)}; })[0];
  EXPECT_THAT(OpsOn(2, result), testing::UnorderedElementsAre("Const", "Neg", "_Send"));
}

TEST_F(Placement, StepStatsGiveTimesAndOutputSizes) {
  g_.On(OnTask(1));
  const Out filled =
      g_.Named("filled").Op("Fill", {g_.Named("dims").Constant(Vector({3, 5})), g_.Named("x").Constant(1.0)});
  const auto now = [] { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); };
  const int64_t before = now();
  const tensorflow::StepStats stats = Open().Trace({filled}).metadata.step_stats();
  ASSERT_EQ(stats.dev_stats_size(), 2);  // The master receives the fetch.
  EXPECT_EQ(stats.dev_stats(1).device(), "/job:worker/replica:0/task:1/device:CPU:0");
  ASSERT_EQ(stats.dev_stats(1).node_stats_size(), 3);
  const tensorflow::NodeExecStats& node = stats.dev_stats(1).node_stats(2);
  EXPECT_EQ(node.timeline_label(), "filled = Fill(dims, x)");
  EXPECT_GE(node.all_start_nanos(), before);
  EXPECT_LE(node.all_start_nanos() + node.all_end_rel_nanos(), now());
  EXPECT_EQ(node.output(0).tensor_description().allocation_description().requested_bytes(), 120);
}

}  // namespace
}  // namespace graphmill::test
