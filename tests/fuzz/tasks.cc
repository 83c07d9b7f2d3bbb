// A whole task, with no port, no shared memory and no other task's address, whose graphs see only a new folder.

#include <future>

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include "common/turn.h"
#include "compiler/graph_proto.h"
#include "master/dry_run.h"
#include "master/master.h"
#include "master/partition.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/target.h"
#include "tests/support/matchers.h"
#include "tests/support/scratch_folder.h"

namespace graphmill::fuzz {
namespace {

namespace tf = tensorflow;
using test::Must;

const std::vector<TaskId> kTasks = {{"worker", 0}, {"worker", 1}, {"worker", 2}};

struct Task {
  test::ScratchFolder folder;
  std::unique_ptr<master::Server> server = Must(master::Server::Start({.cluster = {{kTasks[0], ""}},
                                                                       .task = kTasks[0],
                                                                       .listen = false,
                                                                       .shares_memory = false,
                                                                       .data_dir = folder.path()}));
};

// The step's shares on three tasks, as the master would send them.
StatusOr<std::map<int, std::string>> Partitions(const tf::CreateSessionRequest& session,
                                                const tf::RunStepRequest& step) {
  compiler::StepSignature signature = {.fetches = {step.fetch().begin(), step.fetch().end()},
                                       .targets = {step.target().begin(), step.target().end()}};
  for (const tf::NamedTensorProto& feed : step.feed()) signature.feeds.push_back(feed.name());
  GM_ASSIGN_OR_RETURN(master::DryRun plan, master::DryRun::Of(session.graph_def(), {kTasks, true, signature}));
  if (!plan.would_run()) return InvalidArgument("The step would not run");
  std::map<int, std::string> partitions;
  for (const auto& [task, graph] : master::Partition(std::move(plan.graph), plan.tasks))
    partitions[task] = Must(compiler::SerializePartition(graph));
  return partitions;
}

Status RunStep(master::Master& master, tf::RunStepRequest& request) {
  request.mutable_options()->set_timeout_in_ms(10 * Target::patience.count());
  grpc::ByteBuffer bytes = Must(master::ToBytes(request));
  master::StepRequest received;
  GM_RETURN_IF_ERROR(master::FromBytes(bytes, received));
  const auto outcome = std::make_shared<std::promise<Status>>();
  kernels::Cancellation abandoned;
  master::Master::Later<master::StepResponse> later = {
      [outcome](const StatusOr<master::StepResponse>& response) { outcome->set_value(response.status()); }, abandoned};
  Status started;
  Turn::Take([&] { started = CatchOutOfMemory([&] { return master.RunStep(received, later); }); });
  return started.ok() ? outcome->get_future().get() : started;
}

// The task runs the steps whatever tasks they ask for, and then they are only compiled for those.
Status RunSession(Steps& input) {
  tf::CreateSessionRequest request = input.session();
  const auto bring_here = [](auto& nodes) {
    for (tf::NodeDef& node : nodes) {
      if (node.device().starts_with("/job:worker/task:")) node.clear_device();
    }
  };
  bring_here(*request.mutable_graph_def()->mutable_node());
  for (tf::FunctionDef& function : *request.mutable_graph_def()->mutable_library()->mutable_function())
    bring_here(*function.mutable_node_def());
  const Task task;
  master::Master& master = task.server->master();
  GM_ASSIGN_OR_RETURN(const auto session, CatchOutOfMemory([&] { return master.CreateSession(request); }));
  Status status;
  for (int i = 0; i < std::min(input.steps_size(), 4); ++i) {
    tf::RunStepRequest& step = *input.mutable_steps(i);
    step.set_session_handle(session.session_handle());
    status.Update(RunStep(master, step));
    const auto partitions = CatchOutOfMemory([&] { return Partitions(input.session(), step); });
    status.Update(partitions.status());
    for (const auto& [index, bytes] : partitions.value_or(std::map<int, std::string>())) {
      const Status parsed = compiler::ParsePartition(bytes).status();
      Require(parsed.ok() || absl::IsResourceExhausted(parsed), Cat("a task takes its share: ", parsed.ToString()));
    }
  }
  return status;
}

std::vector<Steps> SessionSeeds() {
  std::vector<Steps> seeds = SampleSessions(3);
  for (Steps& traced : SampleSessions(1)) {
    traced.mutable_steps(0)->mutable_options()->set_trace_level(tf::RunOptions::FULL_TRACE);
    seeds.push_back(std::move(traced));
  }
  return seeds;
}

// Another task's master has this one run a share, and sends it a token for each edge that arrives.
Conversation Directing(const std::string& share, bool traced) {
  Conversation said;
  const auto say = [&] { return said.add_lines()->mutable_message(); };
  link::Hello& hello = *say()->mutable_hello();
  hello.set_protocol_version(3);  // If that changes, the test of the seeds fails.
  worker::ToProto(kTasks[1], *hello.mutable_from());
  worker::ToProto(kTasks[0], *hello.mutable_to());
  say()->mutable_register_();
  link::Partition& partition = *said.mutable_lines(1)->mutable_partition();
  partition.ParseFromString(share);
  say()->mutable_start()->set_traced(traced);
  for (const tf::NodeDef& operation : partition.operations()) {
    if (operation.op() != "_Recv" && operation.op() != "_Feed") continue;
    link::Token& token = *say()->mutable_token();
    for (const tf::AttrEntry& attr : operation.attr()) {
      const tf::AttrValue& value = attr.value();
      if (attr.key() == "edge") token.set_edge(value.i());
      if (attr.key() == "T" && value.has_type()) token.mutable_value()->set_dtype(value.type());
      if (attr.key() == "T" && value.list().type_size() > 0) token.mutable_value()->set_dtype(value.list().type(0));
    }
  }
  say()->mutable_inspect();
  return said;
}

std::vector<Conversation> ConversationSeeds() {
  std::vector<Conversation> seeds;
  for (const int tasks : {1, 2}) {
    for (const Steps& sample : SampleSessions(tasks))
      seeds.push_back(Directing(Must(Partitions(sample.session(), sample.steps(0)))[0], seeds.size() % 2 == 0));
  }
  Conversation& rest = seeds.emplace_back(seeds[0]);
  const auto say = [&] { return rest.add_lines()->mutable_message(); };
  link::Token& large = *say()->mutable_token();
  large.mutable_value()->set_dtype(tf::DT_FLOAT);
  large.mutable_value()->set_version_number(-1);
  large.set_tail_bytes(sizeof(float));
  link::Trace& trace = *say()->mutable_done()->mutable_trace();
  trace.add_kinds();
  trace.add_run_kinds(0);
  trace.add_run_starts(1);
  trace.add_run_ends(2);
  say()->mutable_report();
  say()->mutable_link_lost();
  say()->mutable_abort();
  say()->mutable_release();
  say()->mutable_close_session();
  say()->mutable_leaving();
  return seeds;
}

std::string BytesOf(Conversation& input) {
  constexpr size_t kLongestTail = 1 << 17;
  std::string bytes;
  for (Conversation::Line& line : *input.mutable_lines()) {
    link::Message& message = *line.mutable_message();
    if (message.has_register_()) message.mutable_register_()->set_partition(line.partition().SerializeAsString());
    bytes += worker::Parcel(message).head;
    bytes.append(std::min<size_t>(message.token().tail_bytes(), kLongestTail), '\2');
  }
  return Damaged(std::move(bytes), input.damage());
}

// The other task's end of a stream.
class Caller {
 public:
  explicit Caller(const master::Server& server)
      : stream_(grpc::GenericStub(server.InProcessChannel()).PrepareCall(&context_, worker::Stream::kMethod, &queue_)) {
    stream_->StartCall(nullptr);
    AwaitWritten();
    stream_->Read(&heard_, &heard_);
  }

  ~Caller() {
    context_.TryCancel();
    queue_.Shutdown();
    for (void* tag = nullptr; queue_.Next(&tag, &open_);) continue;
  }

  void Say(const std::string& bytes) {
    if (!open_) return;
    const grpc::Slice slice(bytes);
    stream_->Write(grpc::ByteBuffer(&slice, 1), nullptr);
    AwaitWritten();
  }

  // Until a step ends or the task falls silent. Gives the number of messages from the start.
  int Listen(std::chrono::milliseconds patience) {
    while (open_ && !step_ended_ && Await(patience) != nullptr) continue;
    return messages_;
  }

 private:
  void AwaitWritten() {
    while (open_ && Await(std::chrono::hours(1)) != nullptr) continue;
  }

  // Null unless a read has ended.
  void* Await(std::chrono::milliseconds patience) {
    void* tag = nullptr;
    queue_.AsyncNext(&tag, &open_, std::chrono::system_clock::now() + patience);
    grpc::Slice bytes;
    if (tag == nullptr || !open_ || !heard_.DumpToSingleSlice(&bytes).ok()) return nullptr;
    Must(unpacker_.Consume({bytes.begin(), bytes.size()}, [&](link::Message& message, const StatusOr<Tensor>&) {
      messages_ += message.has_beat() ? 0 : 1;
      step_ended_ |= message.has_done();
      open_ &= messages_ < 100 && !message.has_beat();
    }));
    if (open_) stream_->Read(&heard_, &heard_);
    return tag;
  }

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  grpc::ByteBuffer heard_;
  const std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  worker::Unpacker unpacker_;
  int messages_ = 0;
  bool open_ = true;
  bool step_ended_ = false;
};

Status Converse(Conversation& input) {
  const Task task;
  Caller caller(*task.server);
  const std::string bytes = BytesOf(input);
  const size_t piece = std::max<size_t>(input.piece_bytes() > 0 ? input.piece_bytes() : UINT32_MAX, bytes.size() / 16);
  for (size_t sent = 0; sent < bytes.size(); sent += piece) caller.Say(bytes.substr(sent, piece));
  const int answers = caller.Listen(Target::patience);
  return answers > 1 ? OkStatus() : Unavailable("The task has at most said hello");
}

}  // namespace

Target Graphs() { return TargetOfMessages("graphs", SessionSeeds, RunSession); }
Target Links() { return TargetOfMessages("links", ConversationSeeds, Converse); }

}  // namespace graphmill::fuzz
