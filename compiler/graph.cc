#include "compiler/graph.h"

#include <absl/container/flat_hash_map.h>

#include "kernels/registry.h"

namespace graphmill::compiler {

Role RoleOf(std::string_view op) {
  static const auto* const roles = new absl::flat_hash_map<std::string_view, Role>{
      {"Const", Role::kConstant},
      {"Identity", Role::kIdentity},
      {"StopGradient", Role::kIdentity},
      {"PreventGradient", Role::kIdentity},
      {"Switch", Role::kSwitch},
      {"RefSwitch", Role::kSwitch},
      {"_SwitchN", Role::kSwitch},
      {"Merge", Role::kMerge},
      {"RefMerge", Role::kMerge},
      {"Enter", Role::kEnter},
      {"RefEnter", Role::kEnter},
      {"Exit", Role::kExit},
      {"RefExit", Role::kExit},
      {"NextIteration", Role::kNextIteration},
      {"RefNextIteration", Role::kNextIteration},
      {"LoopCond", Role::kLoopCond},
      {"ControlTrigger", Role::kControlTrigger},
      {"_Feed", Role::kFeed},
      {"_Fetch", Role::kFetch},
      {"_Send", Role::kSend},
      {"_Recv", Role::kRecv},
      {"_JoinLoop", Role::kJoinLoop},
      {"_FollowLoop", Role::kFollowLoop},
      {"PartitionedCall", Role::kCall},
      {"StatefulPartitionedCall", Role::kCall},
      {"If", Role::kIf},
      {"StatelessIf", Role::kIf},
      {"Case", Role::kCase},
      {"StatelessCase", Role::kCase},
      {"While", Role::kWhile},
      {"StatelessWhile", Role::kWhile},
  };
  const auto found = roles->find(op);
  return found == roles->end() ? Role::kKernel : found->second;
}

bool Node::stateful() const { return op->def != nullptr && op->def->stateful; }

bool Node::makes_dataset() const {
  return op->outputs.size() == 1 && op->outputs[0].dtype == DType::kVariant &&
         op->name.find("Dataset") != std::string::npos;
}

Node MakeNode(std::string name, std::string_view op, Attrs attrs, Endpoints inputs, Endpoints controls) {
  const kernels::OpDef& def = *kernels::OpRegistry::Global().Find(op);
  return {.name = std::move(name),
          .op = std::make_shared<kernels::Operation>(kernels::Operation::Bind(def, std::move(attrs)).value()),
          .role = RoleOf(op),
          .inputs = std::move(inputs),
          .controls = std::move(controls)};
}

}  // namespace graphmill::compiler
