// A few kernels in a row, each with any attributes and inputs. Far more of these run in a second than of graphs.

#include <iostream>
#include <random>

#include "common/attrs_proto.h"
#include "common/tensor_text.h"
#include "kernels/registry.h"
#include "tests/fuzz/choices.h"
#include "tests/fuzz/target.h"
#include "tests/support/op_runner.h"
#include "tests/support/scratch_folder.h"

namespace graphmill::fuzz {
namespace {

using kernels::ArgType;
using kernels::OpDef;
using kernels::Operation;
using OpDefs = std::vector<const OpDef*>;

constexpr int kMostOps = 12;
constexpr int kMostArguments = 16;

// The ops that have a kernel and call no function.
const OpDefs& RunnableOps() {
  static const OpDefs ops = [] {
    OpDefs found;
    for (const auto& [name, def] : kernels::OpRegistry::Global().by_name()) {
      const auto is_function = [](const auto& attr) { return std::holds_alternative<FunctionName>(attr.example); };
      if ((def.make_kernel || def.waiting_kernel) && std::ranges::none_of(def.signature.attrs, is_function))
        found.push_back(&def);
    }
    return found;
  }();
  return ops;
}

// Those that give a handle, or a variant, without taking one.
OpDefs MakersOf(DType dtype) {
  OpDefs makers = RunnableOps();
  const auto is_one = [&](const kernels::ArgSpec& arg) { return arg.dtype == dtype; };
  std::erase_if(makers, [&](const OpDef* def) {
    return std::ranges::any_of(def->signature.inputs, is_one) || std::ranges::none_of(def->signature.outputs, is_one);
  });
  return makers;
}

std::string Description(const Operation& op, const std::vector<Tensor>& inputs) {
  tensorflow::NodeDef node;
  node.set_op(op.name);
  ToProto(op.attrs, *node.mutable_attr());
  std::string text = node.ShortDebugString() + "\n";
  for (const Tensor& input : inputs)
    text += Cat("  ", input.dtype(), input.shape(), " ", TensorText(input.Reshaped({input.size()}), 4), "\n");
  return text;
}

class Script {
 public:
  Script(std::string_view bytes, const kernels::FileAccess& files) : choose_(bytes) {
    runner_.step().session().files = files;
  }

  const Choices& choices() const { return choose_; }

  Status RunNext() { return Run(*choose_.AnyOf(RunnableOps())); }
  bool has_more() const { return !choose_.exhausted() && ops_run_ < kMostOps; }

 private:
  struct Made {
    ArgType type;
    Tensor tensor;
  };

  Status Run(const OpDef& def) {
    if (++ops_run_ > kMostOps) return OutOfRange("Too many ops");
    GM_ASSIGN_OR_RETURN(const Operation op, Operation::Bind(def, choose_.AnyAttrs(def.signature)));
    if (std::max(op.inputs.size(), op.outputs.size()) > kMostArguments) return OutOfRange("Too many arguments");
    std::vector<Tensor> inputs;
    for (const ArgType& type : op.inputs) {
      GM_ASSIGN_OR_RETURN(inputs.emplace_back(), Argument(type));
    }
    if (Target::verbose) std::cout << Description(op, inputs) << std::flush;
    InferShapes(op, inputs);
    auto running = runner_.Start(op.name, std::move(inputs), op.attrs);
    if (running.wait_for(Target::patience) != std::future_status::ready)
      runner_.step().cancellation().Cancel(Cancelled(""));
    const test::OpRunner::Result outputs = running.get();
    Require(!absl::IsInternal(outputs.status()), Cat("no input causes ", outputs.status().ToString()));
    GM_RETURN_IF_ERROR(outputs.status());
    Require(outputs->size() == op.outputs.size(), Cat(op.name, " gives every output"));
    for (size_t i = 0; i < outputs->size(); ++i) {
      const Tensor& output = (*outputs)[i];
      RequireWellFormed(output);
      Require(op.outputs[i].is_ref || output.dtype() == op.outputs[i].dtype, Cat(op.name, " gives the right dtype"));
      made_.push_back({op.outputs[i], output});
    }
    return OkStatus();
  }

  // As while a graph is built, when less is known.
  void InferShapes(const Operation& op, std::vector<Tensor>& inputs) {
    if (op.def->shape == nullptr || !choose_.OneIn(4)) return;
    std::vector<kernels::Input> values;
    std::vector<Shape> shapes;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const size_t known = op.inputs[i].is_ref ? 3 : choose_.Below(4);
      values.push_back({known == 0 ? &inputs[i] : nullptr, false});
      Shape& shape = shapes.emplace_back(known == 3 ? Shape::UnknownRank() : inputs[i].shape());
      if (known == 2 && shape.rank() > 0) shape[choose_.Below(shape.rank())] = Shape::kUnknown;
    }
    CatchOutOfMemory([&] { return op.def->shape({op, values, shapes}).status(); }).IgnoreError();
  }

  // What an earlier op gave, or else something new.
  StatusOr<Tensor> Argument(ArgType type) {
    const bool is_state = type.is_stateful() || type.dtype == DType::kVariant;
    std::vector<Tensor> earlier = Earlier(type);
    if (!earlier.empty() && choose_.OneIn(4) != is_state) return choose_.AnyOf(earlier);
    if (!is_state || (!type.is_ref && choose_.OneIn(32))) return choose_.AnyTensor(type.dtype);
    if (type.is_ref || (type.dtype == DType::kResource && !choose_.OneIn(2))) return Variable(type);
    static const OpDefs of_handles = MakersOf(DType::kResource);
    static const OpDefs of_variants = MakersOf(DType::kVariant);
    GM_RETURN_IF_ERROR(Run(*choose_.AnyOf(type.dtype == DType::kResource ? of_handles : of_variants)));
    earlier = Earlier(type);
    return earlier.empty() ? choose_.AnyTensor(type.dtype) : earlier[0];
  }

  // The latest first.
  std::vector<Tensor> Earlier(ArgType type) const {
    std::vector<Tensor> found;
    for (const Made& made : made_) {
      if (made.type.dtype == type.dtype && made.type.is_ref == type.is_ref) found.insert(found.begin(), made.tensor);
    }
    return found;
  }

  // One that has a value.
  StatusOr<Tensor> Variable(ArgType type) {
    const Tensor value = choose_.AnyTensor(type.is_ref ? type.dtype : choose_.AnyDType(AllTypes::kSet));
    const Attrs attrs = {{"dtype", value.dtype()}, {"shape", value.shape()}, {"shared_name", Cat(made_.size())}};
    GM_ASSIGN_OR_RETURN(const auto made, runner_.Run(type.is_ref ? "VariableV2" : "VarHandleOp", {}, attrs));
    GM_RETURN_IF_ERROR(runner_
                           .Run(type.is_ref ? "Assign" : "AssignVariableOp", {made[0], value},
                                {{type.is_ref ? "T" : "dtype", value.dtype()}})
                           .status());
    return made_.emplace_back(Made{type, made[0]}).tensor;
  }

  Choices choose_;
  test::OpRunner runner_{test::OpRunner::Checks::kDTypes};
  std::vector<Made> made_;
  int ops_run_ = 0;
};

Status Run(const std::string& bytes) {
  static const test::ScratchFolder folder;
  static const kernels::FileAccess files = test::Must(kernels::FileAccess::Within(folder.path()));
  Status status;
  {
    Script script(bytes, files);
    while (script.has_more()) status.Update(script.RunNext());
  }
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) std::filesystem::remove_all(entry);
  return status;
}

// For each op, the first of some random inputs with which it succeeds.
std::vector<std::string> Seeds() {
  constexpr int kTries = 40;
  std::vector<std::string> seeds;
  std::minstd_rand random(1);
  for (size_t op = 0; op < RunnableOps().size(); ++op) {
    if (RunnableOps()[op]->signature.name.starts_with("Print")) continue;
    for (int tries = 0; tries < kTries; ++tries) {
      std::string bytes = {static_cast<char>(op % 256), static_cast<char>(op / 256)};
      while (bytes.size() < 128) bytes += static_cast<char>(random() % 3 == 0 ? 0 : random() % 240);
      Script script(bytes, kernels::FileAccess::None());
      if (!script.RunNext().ok()) continue;
      seeds.push_back(bytes.substr(0, bytes.size() - script.choices().bytes_left()));
      break;
    }
  }
  return seeds;
}

}  // namespace

Target Ops() { return {.name = "ops", .seeds = Seeds, .run = Run, .most_bytes = 160}; }

}  // namespace graphmill::fuzz
