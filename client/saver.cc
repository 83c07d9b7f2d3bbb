#include "client/saver.h"

#include "client/op.h"

namespace graphmill {
namespace {

using ByName = std::map<std::string, Variable>;

ByName UnderOwnNames(const std::vector<Variable>& variables, Location where) {
  ByName named;
  for (const Variable& variable : variables) {
    if (named.emplace(variable.name(), variable).second) continue;
    CalledAt(where).Fail(InvalidArgument("Two of the variables to save are named '", variable.name(), "'"));
  }
  return named;
}

// The slice that is all of a variable. Unlike "", it makes RestoreV2 refuse another shape before anything is assigned.
std::string WholeSlice(const Shape& shape) {
  if (!shape.fully_known() || shape.rank() == 0) return "";
  return Cat(Join(shape.dims(), " "), " ", Join(std::vector<std::string>(shape.rank(), "-"), ":"));
}

Value SaveTo(const Operand& prefix, const ByName& variables) {
  std::vector<std::string> names;
  Operands values;
  for (const auto& [name, variable] : variables) {
    names.push_back(name);
    values.emplace_back(variable);
  }
  values.insert(values.begin(), {prefix, Operand(names), Operand(std::vector<std::string>(names.size()))});
  return Op("SaveV2", values);
}

Value RestoreFrom(const Operand& prefix, const ByName& variables) {
  std::vector<std::string> names;
  std::vector<std::string> slices;
  std::vector<DType> dtypes;
  for (const auto& [name, variable] : variables) {
    names.push_back(name);
    slices.push_back(WholeSlice(variable.shape()));
    dtypes.push_back(variable.dtype());
  }
  Values values = Ops("RestoreV2", {prefix, names, slices}, {{"dtypes", dtypes}});
  auto value = values.begin();
  for (const auto& [name, variable] : variables) {
    *value = variable.Assign(*value);
    ++value;
  }
  return Group(values);
}

const Value& AnyHandle(const ByName& variables) { return variables.begin()->second.handle(); }

}  // namespace

Saver::Saver(const std::vector<Variable>& variables, Location where) : Saver(UnderOwnNames(variables, where), where) {}

Saver::Saver(ByName variables, Location where) : variables_(std::move(variables)) {
  const CalledAt caller(where);
  if (variables_.empty()) caller.Fail(InvalidArgument("There are no variables to save"));
  if (AnyHandle(variables_).is_eager()) return;

  std::map<std::string, ByName> shards;
  for (const auto& [name, variable] : variables_) shards[variable.handle().node().device()].emplace(name, variable);
  const NameScope scope("save");
  prefix_ = Placeholder(DType::kString, {}).Named("prefix");
  parts_prefix_ = Placeholder(DType::kString, {}).Named("parts_prefix");
  const int count = static_cast<int>(shards.size());
  Values parts;
  Values saves;
  Values restores;
  for (const auto& [device, shard] : shards) {
    const ColocateWith together(AnyHandle(shard), /*alone=*/true);
    parts.push_back(count == 1 ? prefix_
                               : Op("ShardedFilename", {parts_prefix_, static_cast<int>(parts.size()), count}));
    saves.push_back(SaveTo(parts.back(), shard));
    restores.push_back(RestoreFrom(prefix_, shard));
  }
  restore_ = Group(restores).Named("restore");
  const ColocateWith together(AnyHandle(variables_), /*alone=*/true);
  const ControlDependencies after(saves);
  save_ = count == 1 ? saves[0] : Op("MergeV2Checkpoints", {parts, prefix_});
}

void Saver::Save(const Session& session, const std::string& prefix) const {
  CheckEager(false);
  session.Run(save_, {.feeds = {{prefix_, prefix}, {parts_prefix_, prefix + "_temp/part"}}});
}

void Saver::Restore(const Session& session, const std::string& prefix) const {
  CheckEager(false);
  session.Run(restore_, {.feeds = {{prefix_, prefix}}});
}

void Saver::Save(const std::string& prefix) const {
  CheckEager(true);
  const EagerScope now;
  SaveTo(prefix, variables_);
}

void Saver::Restore(const std::string& prefix) const {
  CheckEager(true);
  const EagerScope now;
  RestoreFrom(prefix, variables_);
}

void Saver::CheckEager(bool wanted) const {
  if (AnyHandle(variables_).is_eager() == wanted) return;
  throw Error(InvalidArgument(wanted ? "The variables of a graph need a session" : "Eager variables take no session"));
}

}  // namespace graphmill
