#include "worker/function.h"

#include "common/turn.h"
#include "compiler/callees.h"
#include "kernels/gate.h"
#include "worker/interpreter.h"

namespace graphmill::worker {
namespace {

// Callers count a call as quick work. One that is worth this many tiny kernels is not.
constexpr int64_t kSlowFromWork = 256;

class Call final : public kernels::FunctionCall, private Interpreter::Host {
 public:
  Call(const Program& program, kernels::SessionScope& session, size_t num_results)
      : program_(program), session_(session), num_results_(num_results) {}

  Status Run(std::vector<Tensor>& values, kernels::Gate& gate) override {
    values_ = &values;
    gate_ = &gate;
    step_.emplace(session_);
    Status status = CatchOutOfMemory([this] { return Interpret(); });
    if (!status.ok()) Abandon(status);
    step_.reset();
    return status;
  }

 private:
  struct Finished {
    Firing firing;
    StatusOr<std::vector<Tensor>> outputs;
  };

  Status Interpret() {
    if (interpreter_) {
      interpreter_->Restart();
    } else {
      interpreter_.emplace(program_, *step_, static_cast<Host&>(*this), nullptr);
    }
    for (int32_t edge = 0; edge < values_->size(); ++edge)
      interpreter_->Receive({.edge = edge, .value = std::move((*values_)[edge])});
    values_->resize(num_results_);
    for (bool more = interpreter_->RunAWhile(); !interpreter_->outcome(); more = interpreter_->RunAWhile()) {
      for (Finished& finished : Collect([&] { return more || !finished_.empty() || gate_->closed(); }))
        interpreter_->Complete(finished.firing, std::move(finished.outputs));
      GM_RETURN_IF_ERROR(gate_->Pass());
    }
    if (interpreter_->work() >= kSlowFromWork) BeforeSlowWork();
    return *interpreter_->outcome();
  }

  // Kernels that are still running use the interpreter's memory.
  void Abandon(const Status& reason) {
    step_->cancellation().Cancel(reason);
    if (unfinished_ > 0) Collect([this] { return finished_.size() == unfinished_; });
    interpreter_.reset();
  }

  // The kernels that have finished elsewhere by the time that `enough` holds.
  std::vector<Finished> Collect(absl::FunctionRef<bool()> enough) {
    std::vector<Finished> collected;
    gate_->Await([&] {
      if (!enough()) return false;
      collected.swap(finished_);
      return true;
    });
    unfinished_ -= collected.size();
    return collected;
  }

  void Send(const TaskId& /*destination*/, Token /*token*/) override {}  // A callee has no such node.
  void Fetch(int edge, Tensor value) override { (*values_)[edge] = std::move(value); }
  kernels::Completion CompletionFor(Firing firing) override {
    ++unfinished_;
    return [this, firing](StatusOr<std::vector<Tensor>> outputs) {
      gate_->Update([&] { finished_.push_back({firing, std::move(outputs)}); });
    };
  }

  const Program& program_;
  kernels::SessionScope& session_;
  const size_t num_results_;
  std::optional<kernels::StepScope> step_;
  std::optional<Interpreter> interpreter_;  // Kept from one call that succeeds for the next.

  // Of the call in progress.
  std::vector<Tensor>* values_ = nullptr;
  kernels::Gate* gate_ = nullptr;
  size_t unfinished_ = 0;           // Started elsewhere, and not yet collected.
  std::vector<Finished> finished_;  // Under the gate's lock.
};

struct Instance final : kernels::FunctionInstance {
  Instance(const kernels::SessionScope& like, size_t num_results)
      : session{.device = like.device, .shared = like.shared, .files = like.files}, num_results(num_results) {}

  std::unique_ptr<kernels::FunctionCall> NewCall() override {
    return std::make_unique<Call>(*program, session, num_results);
  }

  kernels::SessionScope session;
  const size_t num_results;
  std::unique_ptr<const Program> program;
};

class Callee final : public kernels::Function {
 public:
  explicit Callee(std::shared_ptr<const compiler::Graph> body)
      : body_(std::move(body)), types_(compiler::TypesOfCallee(*body_).value()) {}

  const std::vector<DType>& argument_types() const override { return types_.arguments; }
  const std::vector<DType>& result_types() const override { return types_.results; }

  StatusOr<std::unique_ptr<kernels::FunctionInstance>> Instantiate(const kernels::SessionScope& like) const override {
    BeforeSlowWork();
    auto instance = std::make_unique<Instance>(like, types_.results.size());
    GM_ASSIGN_OR_RETURN(instance->program, Program::Build(*body_, instance->session, /*traced=*/false));
    return instance;
  }

 private:
  const std::shared_ptr<const compiler::Graph> body_;
  const compiler::CalleeTypes types_;
};

}  // namespace

std::shared_ptr<const kernels::Function> MakeFunction(std::shared_ptr<const compiler::Graph> body) {
  return std::make_shared<Callee>(std::move(body));
}

}  // namespace graphmill::worker
