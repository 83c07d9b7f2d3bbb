#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/tensor.h"

// How a kernel calls a function of its graph. A function needs no session, and may outlive the step that found it.

namespace graphmill::kernels {

class Gate;
struct SessionScope;

// The memory for one call at a time, which later calls use again.
class FunctionCall {
 public:
  virtual ~FunctionCall() = default;

  // Replaces the arguments in `values` with the results. Runs on this thread, and blocks it while an op waits. A long
  // call passes `gate` as it goes, and is abandoned when that closes.
  virtual Status Run(std::vector<Tensor>& values, Gate& gate) = 0;
};

// A function with its kernels made, and so with state of its own, such as random streams. Thread-safe.
class FunctionInstance {
 public:
  virtual ~FunctionInstance() = default;

  // The instance must outlive the result.
  virtual std::unique_ptr<FunctionCall> NewCall() = 0;
};

// Thread-safe.
class Function {
 public:
  virtual ~Function() = default;

  virtual const std::vector<DType>& argument_types() const = 0;
  virtual const std::vector<DType>& result_types() const = 0;

  // The instance shares the device, the named resources and the files of `like`, which may go before it.
  virtual StatusOr<std::unique_ptr<FunctionInstance>> Instantiate(const SessionScope& like) const = 0;
};

class FunctionTable {
 public:
  void Add(const std::string& name, std::shared_ptr<const Function> function) {
    functions_[name] = std::move(function);
  }

  // Null if there is none.
  std::shared_ptr<const Function> Find(const std::string& name) const {
    const auto found = functions_.find(name);
    return found != functions_.end() ? found->second : nullptr;
  }

 private:
  std::map<std::string, std::shared_ptr<const Function>> functions_;
};

}  // namespace graphmill::kernels
