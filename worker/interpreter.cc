#include "worker/interpreter.h"

#include "common/turn.h"
#include "kernels/variable.h"

namespace graphmill::worker {
namespace {

constexpr int64_t kWorkInAWhile = 8192;
constexpr int64_t kOutputBytesPerWork = 256;
constexpr int64_t kCostlyInputBytesPerWork = 32;
constexpr int64_t kCostlyFromInputBytes = int64_t{64} << 10;
constexpr double kCostlyNanosPerInputByte = 0.25;
constexpr int64_t kBytesPerReceipt = int64_t{16} << 20;
constexpr int64_t kBytesPerToken = 512;  // Beside its value, at the receiver.

Tensor Take(const Instruction& instruction, Iteration& iteration, int input) {
  const Operand operand = instruction.operands[input];
  return iteration.IsExpendable(operand) ? std::move(iteration[operand]) : iteration[operand];
}

int64_t InputBytes(const Instruction& instruction, const Iteration& iteration) {
  int64_t bytes = 0;
  for (const Operand operand : instruction.operands) bytes += iteration[operand].bytes();
  return bytes;
}

ResourceHandle FirstResource(const Instruction& instruction, const Iteration& iteration) {
  for (const Operand operand : instruction.operands) {
    const Tensor& input = iteration[operand];
    if (input.dtype() == DType::kResource && input.size() > 0) return input.item<ResourceHandle>();
  }
  return nullptr;
}

void EmptySlots(const Instruction& instruction, Iteration& iteration) {
  Tensor* const slots = iteration.banks[Operand::kSlots];
  for (int slot = instruction.first_slot; slot < instruction.end_slot; ++slot) slots[slot] = Tensor();
  for (const int32_t slot : instruction.shared_slots) {
    if (slots[slot].defined() && --iteration.readers_left[slot] == 0) slots[slot] = Tensor();
  }
}

}  // namespace

Interpreter::Interpreter(const Program& program, kernels::StepScope& scope, Host& host, Trace* trace)
    : program_(program),
      scope_(scope),
      host_(host),
      trace_(trace),
      root_(program.frame(0), program.constants(), nullptr),
      inputs_(program.most_inputs()),
      outputs_(program.most_outputs()) {
  Begin();
}

void Interpreter::Restart() {
  outcome_.reset();
  root_.Restart();
  Begin();
}

void Interpreter::Begin() {
  scope_.set_functions(&program_.functions());
  Want(*root_.oldest);
  RetireFinished(&root_);
}

// Flattened, but for the rare paths marked noinline: calls would cost as much as the bookkeeping does.
[[gnu::flatten]] bool Interpreter::RunAWhile() {
  for (work_ = 0; work_ < kWorkInAWhile && !outcome_; ++work_) {
    Ready ready = next_;
    next_.instruction = nullptr;
    if (ready.instruction == nullptr) {
      if (ready_.empty()) break;
      ready = ready_.Pop();
    }
    Fire(*ready.instruction, *ready.iteration);
  }
  if (!outcome_ && !costly_.empty()) FireCostly();
  const bool more = HasReady();
  if (!more && waiting_ == 0 && !outcome_) {
    outcome_ = InvalidArgument("The step cannot finish: an input of a loop depends on a result of the same loop");
  }
  return more && !outcome_;
}

void Interpreter::Fire(const Instruction& instruction, Iteration& iteration) {
  bool live = iteration.readiness[instruction.index].mark == 0;
  if (trace_ != nullptr) [[unlikely]]
    started_at_ = Trace::Now();
  if (!instruction.dereferences.empty() && live) [[unlikely]] {
    if (const Status status = Dereference(instruction, iteration); !status.ok()) return Fail(instruction, status);
  }
  Iteration* destination = &iteration;
  switch (instruction.role) {
    case Role::kKernel:
      if (!live) break;
      if (instruction.waits) [[unlikely]]
        return RunElsewhere(instruction, iteration, nullptr);
      if (instruction.costly) [[unlikely]] {
        const int64_t bytes = InputBytes(instruction, iteration);
        if (bytes >= kCostlyFromInputBytes) return costly_.Push({&instruction, &iteration});
        work_ += bytes / kCostlyInputBytesPerWork;
      }
      if (trace_ != nullptr && instruction.gpu != nullptr) [[unlikely]]
        trace_->StartOn(*instruction.gpu);
      RunKernel(instruction, iteration);
      break;
    case Role::kSwitch:
      if (live) Switch(instruction, iteration);
      break;
    case Role::kMerge:
      live = Merge(instruction, iteration);
      break;
    case Role::kNextIteration:
      destination = &GoOnFrom(iteration, live);
      if (live) outputs_[0] = Take(instruction, iteration, 0);
      break;
    case Role::kEnter:
    case Role::kJoinLoop:
      return Enter(instruction, iteration, live);
    case Role::kExit:
      return Exit(instruction, iteration, live);
    case Role::kFollowLoop:
      if (live) FollowLoop(instruction, iteration);
      return Finish(instruction, iteration);
    case Role::kSend:
    case Role::kFetch:
      return Transmit(instruction, iteration, live);
    case Role::kRecv:
    case Role::kFeed:
      return AwaitToken(instruction, iteration);
    default:  // A ControlTrigger is live whatever it waited for.
      live = true;
  }
  if (outcome_) [[unlikely]]
    return;
  if (trace_ != nullptr && live) [[unlikely]]
    Record(instruction, started_at_);
  EmptySlots(instruction, iteration);
  Propagate(instruction, live, *destination);
  CountDown(iteration);
}

// A costly kernel spreads over the idle cores by itself, so it moves to another thread only to run beside another.
[[gnu::noinline]] void Interpreter::FireCostly() {
  BeforeSlowWork();
  const auto [instruction, iteration] = costly_.Pop();
  if (trace_ != nullptr) started_at_ = Trace::Now();
  if (!costly_.empty()) {
    if (SpareCore core; core) return RunElsewhere(*instruction, *iteration, &core);
  }
  RunKernel(*instruction, *iteration);
  if (outcome_) return;
  Record(*instruction, started_at_);
  Propagate(*instruction, true, *iteration);
  Finish(*instruction, *iteration);
}

[[gnu::noinline]] Status Interpreter::Dereference(const Instruction& instruction, Iteration& iteration) {
  const bool leaves_task = instruction.role == Role::kSend || instruction.role == Role::kFetch;
  for (const auto& [reference, slot, dtype] : instruction.dereferences) {
    if (!iteration[reference].defined()) continue;  // Not the input that a Merge takes.
    const auto& variable = static_cast<const kernels::Variable&>(*iteration[reference].item<ResourceHandle>());
    GM_ASSIGN_OR_RETURN(Tensor value, leaves_task ? variable.Snapshot(dtype) : variable.Read(dtype));
    iteration.slots[slot] = value.device() != nullptr ? std::move(value).On(instruction.gpu) : std::move(value);
  }
  return OkStatus();
}

std::span<const kernels::Input> Interpreter::Lend(const Instruction& instruction, Iteration& iteration) {
  kernels::Input* input = inputs_.data();
  for (const Operand operand : instruction.operands) *input++ = {&iteration[operand], iteration.IsExpendable(operand)};
  return {inputs_.data(), instruction.operands.size()};
}

void Interpreter::RunKernel(const Instruction& instruction, Iteration& iteration) {
  latest_kernel_.store(&instruction, std::memory_order_relaxed);
  kernels::KernelContext context(*instruction.op, Lend(instruction, iteration), outputs_.data(), scope_);
  if (const Status status = instruction.kernel.Run(context); !status.ok()) [[unlikely]]
    return Fail(instruction, status);
  if (instruction.num_outputs > 0 && instruction.gpu == nullptr) work_ += outputs_[0].bytes() / kOutputBytesPerWork;
}

// Starts a kernel that waits or, given a core, any other.
[[gnu::noinline]] void Interpreter::RunElsewhere(const Instruction& instruction, Iteration& iteration,
                                                 SpareCore* core) {
  ++waiting_;
  kernels::Completion done = host_.CompletionFor({&instruction, &iteration, started_at_});
  if (core == nullptr) {
    blocked_[{&instruction, &iteration}] = FirstResource(instruction, iteration);
    kernels::KernelContext context(*instruction.op, Lend(instruction, iteration), outputs_.data(), scope_);
    instruction.kernel.Start(context, std::move(done));
    return EmptySlots(instruction, iteration);
  }
  latest_kernel_.store(&instruction, std::memory_order_relaxed);
  // The iteration cannot end, nor its slots change, before this instruction has.
  const std::span<const kernels::Input> lent = Lend(instruction, iteration);
  const double nanos = static_cast<double>(InputBytes(instruction, iteration)) * kCostlyNanosPerInputByte;
  std::move(*core).Run(nanos, [&instruction, &scope = scope_, inputs = std::vector(lent.begin(), lent.end()),
                               done = std::move(done)]() mutable {
    std::vector<Tensor> outputs(instruction.num_outputs);
    kernels::KernelContext context(*instruction.op, inputs, outputs.data(), scope);
    const Status status = instruction.kernel.Run(context);
    std::move(done)(status.ok() ? StatusOr<std::vector<Tensor>>(std::move(outputs)) : status);
  });
}

void Interpreter::Complete(Firing firing, StatusOr<std::vector<Tensor>> outputs) {
  --waiting_;
  blocked_.erase({firing.instruction, firing.iteration});
  if (outcome_) return;
  if (!outputs.ok()) return Fail(*firing.instruction, outputs.status());
  std::ranges::move(*outputs, outputs_.begin());
  Record(*firing.instruction, firing.start);
  Propagate(*firing.instruction, true, *firing.iteration);
  if (!firing.instruction->waits) EmptySlots(*firing.instruction, *firing.iteration);  // Else it did as it started.
  CountDown(*firing.iteration);
}

void Interpreter::Switch(const Instruction& instruction, Iteration& iteration) {
  const Tensor& selector = iteration[instruction.operands[1]];
  if (selector.rank() != 0) [[unlikely]] {
    return Fail(instruction, InvalidArgument("The second input must be a scalar, but it has shape ", selector.shape()));
  }
  const uint32_t last = instruction.num_outputs - 1;
  const uint32_t port = selector.dtype() == DType::kBool ? static_cast<uint32_t>(selector.item<bool>())
                                                         : std::min<uint32_t>(selector.item<int32_t>(), last);
  outputs_[port] = Take(instruction, iteration, 0);
}

bool Interpreter::Merge(const Instruction& instruction, Iteration& iteration) {
  for (int32_t input = 0; input < instruction.operands.size(); ++input) {
    if (!iteration[instruction.operands[input]].defined()) continue;
    outputs_[0] = Take(instruction, iteration, input);
    if (instruction.gives_index) outputs_[1] = Tensor::Scalar(input);
    return true;
  }
  return false;
}

[[gnu::noinline]] void Interpreter::Enter(const Instruction& instruction, Iteration& iteration, bool live) {
  const FrameLayout& layout = program_.frame(instruction.node->output_frame);
  std::unique_ptr<Frame>& loop = iteration.loops[layout.position];
  if (loop == nullptr) {
    loop = std::make_unique<Frame>(layout, program_.constants(), &iteration);
    ++iteration.remaining;
    Want(*loop->oldest);
  }
  if (live && instruction.role == Role::kEnter) {
    outputs_[0] = Take(instruction, iteration, 0);
    Record(instruction, started_at_);
  }
  if (instruction.number < 0) {
    Propagate(instruction, live, *loop->oldest);
  } else {
    // An invariant arrives once for all iterations: those that exist, and those to come.
    loop->invariants[instruction.number] = std::move(outputs_[0]);
    for (const Edge& edge : instruction.edges) {
      if (loop->later.readiness[edge.target_index].Arrive(edge.kind, live)) loop->later.ready.push_back(edge.target);
      for (Iteration* each = loop->oldest; each != nullptr; each = each->next) {
        if (each->readiness[edge.target_index].Arrive(edge.kind, live)) Schedule(*edge.target, *each);
      }
    }
  }
  CountDown(*loop->oldest);
  Finish(instruction, iteration);
}

// An exit is dead in all iterations but the last, so its deadness counts only once the loop has ended.
[[gnu::noinline]] void Interpreter::Exit(const Instruction& instruction, Iteration& iteration, bool live) {
  Frame& loop = *iteration.frame;
  if (live && !loop.exited[instruction.number]) {
    loop.exited[instruction.number] = true;
    outputs_[0] = Take(instruction, iteration, 0);
    Record(instruction, started_at_);
    Propagate(instruction, true, *loop.parent);
  }
  Finish(instruction, iteration);
}

[[gnu::noinline]] void Interpreter::FollowLoop(const Instruction& instruction, Iteration& iteration) {
  for (const Operand operand : instruction.operands) {
    const Tensor& condition = iteration[operand];
    if (condition.rank() != 0) return Fail(instruction, WithRank(condition.shape(), 0, "A loop's condition").status());
    if (!condition.item<bool>()) return;
  }
  Want(iteration.frame->After(iteration));
}

[[gnu::noinline]] void Interpreter::Transmit(const Instruction& instruction, Iteration& iteration, bool live) {
  Tensor value = live && !instruction.operands.empty() ? Take(instruction, iteration, 0).Frozen() : Tensor();
  if (instruction.role == Role::kSend) {
    const int64_t sent = trace_ != nullptr ? Trace::Now() : 0;
    const bool wants_receipt = iteration.frame != &root_ && IsReceiptDue(instruction, value);
    host_.Send(*instruction.destination,
               {instruction.number, iteration.tag, !live, std::move(value), sent, 0, wants_receipt});
    if (wants_receipt) return AwaitToken(instruction, iteration);
  } else if (live) {
    host_.Fetch(instruction.number, std::move(value));
  } else {
    Fail(instruction,
         InvalidArgument("Retval[", instruction.number, "] does not have value: it is in a branch that was not taken"));
  }
  Finish(instruction, iteration);
}

// A loop that hears nothing back would run ahead of a slow receiver until that had no memory left. So now and then a
// send does not finish until its token has been used, which holds its loop to `parallel_iterations` more. No token is
// held back, and one task would keep to that same window, so this cannot deadlock.
bool Interpreter::IsReceiptDue(const Instruction& send, const Tensor& value) {
  int64_t& bytes = bytes_since_receipt_[send.number];
  bytes += kBytesPerToken + (value.defined() ? ContentBytes(value, /*with_items=*/true) : 0);
  if (bytes < kBytesPerReceipt) return false;
  bytes = 0;
  return true;
}

[[gnu::noinline]] void Interpreter::AwaitToken(const Instruction& instruction, Iteration& iteration) {
  const auto [entry, is_first] =
      rendezvous_.try_emplace({instruction.number, iteration.tag}, Ready{&instruction, &iteration});
  Token* early = std::get_if<Token>(&entry->second);
  if (early == nullptr) {
    ++waiting_;
    return;
  }
  Token token = std::move(*early);
  rendezvous_.erase(entry);
  AcceptToken(instruction, iteration, std::move(token));
}

void Interpreter::Receive(Token token) {
  if (outcome_) return;
  const std::pair key(token.edge, token.iteration);
  const auto entry = rendezvous_.find(key);
  if (entry == rendezvous_.end()) {
    rendezvous_.emplace(key, std::move(token));
  } else if (const Ready* waiting = std::get_if<Ready>(&entry->second)) {
    const Ready receiver = *waiting;
    rendezvous_.erase(entry);
    --waiting_;
    AcceptToken(*receiver.instruction, *receiver.iteration, std::move(token));
  }
}

void Interpreter::AcceptToken(const Instruction& instruction, Iteration& iteration, Token token) {
  if (token.wants_receipt && instruction.role == Role::kRecv) [[unlikely]]
    host_.Send(*instruction.destination, {token.edge, token.iteration});
  if (trace_ != nullptr && !token.dead && instruction.role == Role::kRecv)
    trace_->RecordTransfer(*instruction.node, token);
  if (!token.dead && instruction.num_outputs > 0) {
    if (!token.value.defined() || token.value.dtype() != instruction.op->outputs[0].dtype) {
      return Fail(instruction,
                  Internal("Received something other than a ", instruction.op->outputs[0].dtype, " tensor"));
    }
    outputs_[0] = std::move(token.value);
  }
  Propagate(instruction, !token.dead, iteration);
  Finish(instruction, iteration);
}

Iteration& Interpreter::GoOnFrom(Iteration& iteration, bool live) {
  Iteration& next = iteration.frame->After(iteration);
  if (live && !iteration.frame->layout.follows) Want(next);
  return next;
}

void Interpreter::Propagate(const Instruction& instruction, bool live, Iteration& destination) {
  Tensor* const outputs = outputs_.data();
  for (const Edge& edge : instruction.edges) {
    const bool carries = edge.port == compiler::kControlPort ? live : outputs[edge.port].defined();
    if (edge.shortcut == Edge::kToExit && !carries) {
      --destination.remaining;  // Never to zero, since `instruction` has yet to count itself.
      continue;
    }
    Iteration& iteration = edge.shortcut == Edge::kToNextIteration ? GoOnFrom(destination, carries) : destination;
    Readiness& target = iteration.readiness[edge.target_index];
    if (carries && target.Wants(edge)) {
      iteration.banks[Operand::kSlots][edge.slot] = edge.moves ? std::move(outputs[edge.port]) : outputs[edge.port];
      iteration.readers_left[edge.slot] = edge.readers;
    }
    if (!target.Arrive(edge.kind, carries)) continue;
    const bool crosses = instruction.role == Role::kNextIteration || edge.shortcut == Edge::kToNextIteration;
    if (next_.instruction == nullptr && !crosses && iteration.started) {
      next_ = {edge.target, &iteration};
    } else {
      Schedule(*edge.target, iteration);
    }
  }
  for (int port = 0; port < instruction.num_outputs; ++port) outputs[port] = Tensor();
}

void Interpreter::Schedule(const Instruction& instruction, Iteration& iteration) {
  if (iteration.started) {
    ready_.Push({&instruction, &iteration});
  } else {
    iteration.ready_at_start.push_back(&instruction);
  }
}

void Interpreter::Finish(const Instruction& instruction, Iteration& iteration) {
  EmptySlots(instruction, iteration);
  CountDown(iteration);
}

void Interpreter::CountDown(Iteration& iteration) {
  if (--iteration.remaining == 0) RetireFinished(iteration.frame);
}

void Interpreter::Want(Iteration& iteration) {
  Frame& frame = *iteration.frame;
  iteration.wanted = true;
  if (iteration.started || frame.running == frame.layout.parallel_iterations) return;
  iteration.started = true;
  ++frame.running;
  for (const Instruction* instruction : iteration.ready_at_start) ready_.Push({instruction, &iteration});
}

// The end of an iteration may end its loop, and that the iteration around the loop, and so on outwards.
[[gnu::noinline]] void Interpreter::RetireFinished(Frame* frame) {
  while (!outcome_) {
    while (frame->running > 0 && frame->oldest->remaining == 0) {
      frame->RetireOldest();
      if (frame->newest != nullptr && frame->newest->wanted) Want(*frame->newest);
    }
    if (frame->running > 0) return;
    Iteration* const parent = frame->parent;
    if (parent == nullptr) {
      outcome_ = OkStatus();
      return;
    }
    for (const Instruction* exit : frame->layout.exits) {
      if (!frame->exited[exit->number]) Propagate(*exit, false, *parent);
    }
    parent->loops[frame->layout.position] = nullptr;
    --parent->remaining;
    frame = parent->frame;
  }
}

[[gnu::noinline]] void Interpreter::Record(const Instruction& instruction, int64_t start) {
  if (trace_ != nullptr) trace_->Record(*instruction.node, start, std::span(outputs_).first(instruction.num_outputs));
}

[[gnu::noinline]] void Interpreter::Fail(const Instruction& instruction, const Status& error) {
  if (outcome_) return;
  // A boundary node is the runtime's own, and means less to the user than the tensor that it takes.
  const compiler::Node* culprit = instruction.node;
  const bool is_boundary = instruction.role == Role::kSend || instruction.role == Role::kFetch;
  if (is_boundary && !culprit->inputs.empty()) culprit = &program_.graph()[culprit->inputs[0].node];
  outcome_ = AtNode(culprit->name, error);
}

}  // namespace graphmill::worker
