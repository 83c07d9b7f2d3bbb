#pragma once

#include <chrono>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include "common/tensor.h"
#include "tests/fuzz/inputs.pb.h"

namespace graphmill::fuzz {

// One kind of untrusted input, and the code that takes it in.
struct Target {
  // How long to wait for what may never come. Giving up too early costs a fuzzer only a little depth.
  static inline std::chrono::milliseconds patience{20};
  // Whether to print each input in a form that people can read.
  static inline const bool verbose = std::getenv("GRAPHMILL_FUZZ_SHOW") != nullptr;

  std::string name;
  // Inputs that `run` accepts, from which mutation starts.
  std::function<std::vector<std::string>()> seeds;
  // An error says that the input was refused, which is no finding. A crash, a hang or an exception is one.
  std::function<Status(const std::string& input)> run;
  // Set if the inputs are messages of this type, and are to be mutated field by field.
  const google::protobuf::Message* prototype = nullptr;
  // Of any other input. What lies beyond would seldom be read, and mutations of it would be wasted.
  size_t most_bytes = 1024;
};

template <class Input>
Target TargetOfMessages(std::string name, std::vector<Input> (*seeds)(), Status (*run)(Input&)) {
  const auto serialized_seeds = [seeds] {
    std::vector<std::string> all;
    for (const Input& seed : seeds()) all.push_back(seed.SerializeAsString());
    return all;
  };
  const auto parse_and_run = [run](const std::string& bytes) {
    Input input;
    return input.ParseFromString(bytes) ? run(input) : InvalidArgument("Not a ", input.GetTypeName());
  };
  return {std::move(name), serialized_seeds, parse_and_run, &Input::default_instance()};
}

Target Names();
Target Tensors();
Target NpyFiles();
Target Records();
Target Checkpoints();
Target Ops();
Target Graphs();
Target Links();

inline std::vector<Target> AllTargets() {
  return {Names(), Tensors(), NpyFiles(), Records(), Checkpoints(), Ops(), Graphs(), Links()};
}

// States a promise that must hold whatever the input.
inline void Require(bool kept, std::string_view promise) {
  if (!kept) throw std::logic_error(Cat("A promise is broken: ", promise));
}

// What every kernel may assume of its inputs.
inline void RequireWellFormed(const Tensor& tensor) {
  Require(tensor.shape().fully_known() && tensor.shape().Check().ok(), "a tensor has a valid shape");
  for (int64_t i = 0; tensor.dtype() == DType::kBool && i < tensor.size(); ++i)
    Require(tensor.raw()[i] <= std::byte{1}, "a bool is 0 or 1");
}

inline std::string Damaged(std::string bytes, const google::protobuf::RepeatedPtrField<Damage>& damages) {
  for (const Damage& damage : damages) {
    const size_t offset = damage.offset() % (bytes.size() + 1);
    bytes.replace(offset, damage.cut_off() ? std::string::npos : damage.overwrite().size(), damage.overwrite());
  }
  return bytes;
}

}  // namespace graphmill::fuzz
