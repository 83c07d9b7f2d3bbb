#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/session.h"
#include "client/variable.h"

namespace graphmill {

// Saves variables in a checkpoint that TensorFlow reads too, and restores them from one. A save returns when it would
// outlast a power cut, and replaces an earlier one at the same prefix all at once.
//
// In a graph, the variables of each device go to a shard that their own task writes, so all those tasks must see the
// same files under `prefix`.
//
//   Saver saver(graph.variables());
//   saver.Save(session, "/data/run/model");
class Saver {
 public:
  // Each under its own name, which must be its alone.
  explicit Saver(const std::vector<Variable>& variables, Location where = Location());
  explicit Saver(std::initializer_list<Variable> variables, Location where = Location())
      : Saver(std::vector(variables), where) {}
  // Each under the name that the checkpoint has for it.
  explicit Saver(std::map<std::string, Variable> variables, Location where = Location());

  // For the variables of a graph. Restoring needs no initialiser, and throws NOT_FOUND if there is no checkpoint.
  void Save(const Session& session, const std::string& prefix) const;
  void Restore(const Session& session, const std::string& prefix) const;

  // For eager variables.
  void Save(const std::string& prefix) const;
  void Restore(const std::string& prefix) const;

 private:
  void CheckEager(bool wanted) const;

  std::map<std::string, Variable> variables_;

  // In a graph:
  Value prefix_;
  Value parts_prefix_;
  Value save_;
  Value restore_;
};

}  // namespace graphmill
