// The calls of MasterService.

#include "common/tensor_proto.h"
#include "tests/master/three_workers.h"

namespace graphmill::test {
namespace {

namespace tf = tensorflow;

using Sessions = ThreeWorkers;

TEST_F(Sessions, AnExtensionMustBuildOnTheLatestVersion) {
  TestSession session = Open();
  auto request = session.New<tf::ExtendSessionRequest>();
  EXPECT_EQ(Must(session.stub.ExtendSession(request)).new_graph_version(), 1);
  EXPECT_THAT(session.stub.ExtendSession(request), FailsWith(StatusCode::kAborted, "at version 1"));
}

TEST_F(Sessions, AClosedOneIsAborted) {
  const Out one = g_.Constant(1);
  TestSession session = Open();
  Must(session.stub.CloseSession(session.New<tf::CloseSessionRequest>()));
  EXPECT_THAT(session.Run({one}), FailsWith(StatusCode::kAborted, "is not found"));
}

TEST_F(Sessions, ShareVariablesAcrossMastersUnlessIsolated) {
  g_.On(OnTask(2));
  const Out variable = g_.Variable("v", DType::kInt32);
  const Out initialise = g_.Op("AssignVariableOp", {variable, g_.Constant(0)});
  const Out sum = Increment(variable);
  Must(Open(0).Run({initialise}));
  EXPECT_THAT(Open(1).Value(sum), IsTensor(Scalar(1)));
  EXPECT_THAT(Open(2).Value(sum), IsTensor(Scalar(2)));
  config_.set_isolate_session_state(true);
  EXPECT_THAT(Open(0).Run({sum}), FailsWith(StatusCode::kNotFound, "uninitialized"));
}

TEST_F(Sessions, KeepTheirStateWhenOldPlansAreEvicted) {
  config_.set_isolate_session_state(true);
  g_.On(OnTask(1));
  const Out variable = g_.Variable("v", DType::kInt32);
  const Out initialise = g_.Op("AssignVariableOp", {variable, g_.Constant(0)});
  Outs sums(300);
  std::ranges::generate(sums, [&] { return Increment(variable); });
  TestSession session = Open();
  Must(session.Run({initialise}));
  for (const Out& sum : sums) session.Value(sum);
  EXPECT_THAT(session.Value(sums[0]), IsTensor(Scalar(301)));
}

TEST_F(Sessions, RefuseWhatTheyCannotHonour) {
  tf::CreateSessionRequest request;
  request.mutable_config()->add_device_filters("/job");
  EXPECT_THAT(Open().stub.CreateSession(request), IsInvalid("device_filters: Malformed"));
  request.mutable_config()->mutable_cluster_def()->add_job();
  EXPECT_THAT(Open().stub.CreateSession(request), FailsWith(StatusCode::kUnimplemented, "cluster_def"));
}

TEST_F(Sessions, NameAFeedThatIsWrong) {
  const Out x = g_.Named("x").Placeholder(DType::kFloat);
  TestSession session = Open();
  EXPECT_THAT(session.Run({x}, {{x, Scalar(1)}}), IsInvalid("The feed 'x:0' must be a float tensor, but is int32"));
  auto request = session.New<tf::RunStepRequest>();
  request.add_feed()->set_name("x:0");
  EXPECT_THAT(session.stub.RunStep({request}), IsInvalid("The feed 'x:0': The dtype is missing"));
}

class Callables : public ThreeWorkers {
 protected:
  Callables() {
    g_.On(OnTask(1));
    x_ = g_.Placeholder(DType::kInt32);
    make_.mutable_options()->add_feed(x_.tensor);
  }

  tf::RunCallableRequest Make(TestSession& session, int fed) {
    make_.set_session_handle(session.New<tf::MakeCallableRequest>().session_handle());
    auto request = session.New<tf::RunCallableRequest>();
    request.set_handle(Must(session.stub.MakeCallable(make_)).handle());
    ToProto(Scalar(fed), *request.add_feed());
    return request;
  }

  Out x_;
  tf::MakeCallableRequest make_;
};

TEST_F(Callables, RunUntilReleased) {
  make_.mutable_options()->add_fetch(g_.Op("Square", {x_}).tensor);
  make_.mutable_options()->mutable_run_options()->set_trace_level(tf::RunOptions::FULL_TRACE);
  TestSession session = Open();
  tf::RunCallableRequest run = Make(session, 7);
  const tf::RunCallableResponse response = Must(session.stub.RunCallable(run));
  EXPECT_THAT(Must(FromProto(response.fetch(0))), IsTensor(Scalar(49)));
  EXPECT_EQ(response.metadata().step_stats().dev_stats_size(), 2);
  run.clear_feed();
  EXPECT_THAT(session.stub.RunCallable(run), IsInvalid("Expected 1 feed tensors, but got 0"));
  auto release = session.New<tf::ReleaseCallableRequest>();
  release.set_handle(run.handle());
  Must(session.stub.ReleaseCallable(release));
  EXPECT_THAT(session.stub.RunCallable(run), IsInvalid("No such callable handle"));
}

TEST_F(Callables, ConnectOneTensorToAnother) {
  const Out open = g_.Placeholder(DType::kInt32);
  make_.mutable_options()->add_fetch(g_.Op("Neg", {open}).tensor);
  tf::TensorConnection& connection = *make_.mutable_options()->add_tensor_connection();
  connection.set_from_tensor(g_.Op("Square", {x_}).tensor);
  connection.set_to_tensor(open.tensor);
  TestSession session = Open();
  EXPECT_THAT(Must(FromProto(Must(session.stub.RunCallable(Make(session, 3))).fetch(0))), IsTensor(Scalar(-9)));
}

TEST_F(Callables, ARepeatedRequestDoesNotRunAgain) {
  const Out variable = g_.Variable("v", DType::kInt32);
  make_.mutable_options()->add_target(g_.Op("AssignAddVariableOp", {variable, x_}).node);
  TestSession session = Open();
  Must(session.Run({g_.Op("AssignVariableOp", {variable, g_.Constant(0)})}));
  tf::RunCallableRequest run = Make(session, 10);
  run.set_request_id(1234);
  Must(session.stub.RunCallable(run));
  EXPECT_THAT(session.stub.RunCallable(run), FailsWith(StatusCode::kAborted, "received twice"));
  EXPECT_THAT(session.Value(Increment(variable)), IsTensor(Scalar(11)));
}

class PartialRuns : public ThreeWorkers {
 protected:
  PartialRuns() {
    g_.On(OnTask(1));
    square_ = g_.Op("Square", {a_});
    g_.On(OnTask(2));
    quotient_ = g_.Op("FloorDiv", {square_, b_});
    auto request = session_.New<tf::PartialRunSetupRequest>();
    for (const Out& feed : {a_, b_}) request.add_feed(feed.tensor);
    for (const Out& fetch : {square_, quotient_}) request.add_fetch(fetch.tensor);
    session_.partial_run = Must(session_.stub.PartialRunSetup(request)).partial_run_handle();
  }

  const Out a_ = g_.Named("a").Placeholder(DType::kInt32);
  const Out b_ = g_.Named("b").Placeholder(DType::kInt32);
  Out square_;
  Out quotient_;
  TestSession session_ = Open();
};

TEST_F(PartialRuns, GoOnAcrossTasksFromWhereTheyStopped) {
  EXPECT_THAT(session_.Value(square_, {{a_, Scalar(6)}}), IsTensor(Scalar(36)));
  EXPECT_THAT(session_.Value(quotient_, {{b_, Scalar(4)}}), IsTensor(Scalar(9)));
  EXPECT_THAT(session_.Run({}), IsInvalid("Must run PartialRunSetup"));
}

TEST_F(PartialRuns, RefuseAMistakeAndCarryOn) {
  const Feeds a = {{a_, Scalar(6)}};
  EXPECT_THAT(session_.Run({quotient_}, a),
              IsInvalid("can't be computed from the feeds that have been fed so far: they need b:0"));
  EXPECT_THAT(session_.Run({a_}, a), IsInvalid("The fetch a:0 was not specified in partial_run_setup"));
  EXPECT_THAT(session_.Value(square_, a), IsTensor(Scalar(36)));
  EXPECT_THAT(session_.Run({}, a), IsInvalid("The feed a:0 has already been fed"));
  EXPECT_THAT(session_.Run({square_}), IsInvalid("has already been fetched"));
}

TEST_F(PartialRuns, ReportAKernelsError) {
  EXPECT_THAT(session_.Run({quotient_}, {{a_, Scalar(6)}, {b_, Scalar(0)}}), IsInvalid("division by zero"));
}

using Cluster = ThreeWorkers;

TEST_F(Cluster, ListsTheDevicesThatASessionMayUse) {
  config_.add_device_filters(OnTask(2));
  TestSession session = Open(1);
  const tf::ListDevicesResponse filtered = Must(session.stub.ListDevices(session.New<tf::ListDevicesRequest>()));
  EXPECT_EQ(filtered.local_device().at(0).name(), "/job:worker/replica:0/task:1/device:CPU:0");
  ASSERT_EQ(filtered.remote_device_size(), 1);
  EXPECT_EQ(filtered.remote_device(0).name(), "/job:worker/replica:0/task:2/device:CPU:0");
  EXPECT_EQ(filtered.remote_device(0).device_type(), "CPU");
  EXPECT_GT(filtered.remote_device(0).memory_limit(), 0);
  EXPECT_NE(filtered.remote_device(0).incarnation(), filtered.local_device(0).incarnation());
  EXPECT_EQ(Must(session.stub.ListDevices({})).remote_device_size(), 2);
}

TEST_F(Cluster, ResetClearsTheNamedContainersOnTheNamedTasks) {
  Outs assignments;
  Outs checks;
  for (const auto& [task, container] : {std::pair{1, ""}, {1, "box"}, {2, "box"}}) {
    g_.On(OnTask(task));
    const Out variable = g_.Variable(Cat("v", checks.size()), DType::kInt32, container);
    assignments.push_back(g_.Op("AssignVariableOp", {variable, g_.Constant(1)}));
    checks.push_back(g_.Op("VarIsInitializedOp", {variable}));
  }
  const Out initialised = g_.Op("Pack", checks);
  TestSession on_reset_master = Open(0);
  TestSession elsewhere = Open(2);
  Must(on_reset_master.Run(assignments));

  tf::ResetRequest request;
  request.add_container("box");
  request.add_device_filters(OnTask(1));
  Must(on_reset_master.stub.Reset(request));
  EXPECT_THAT(elsewhere.Value(initialised), IsTensor(Vector({true, false, true})));
  EXPECT_THAT(on_reset_master.Run({initialised}), FailsWith(StatusCode::kAborted, "is not found"));
  Must(on_reset_master.stub.Reset({}));
  EXPECT_THAT(elsewhere.Value(initialised), IsTensor(Vector({false, false, true})));
}

}  // namespace
}  // namespace graphmill::test
