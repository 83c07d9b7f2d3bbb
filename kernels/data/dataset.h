#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <absl/functional/any_invocable.h>

#include "common/tensor.h"

// A dataset is a recipe for a sequence of elements. Opening it gives a producer, which is one pass over them and pulls
// what it needs from the producers of its inputs.

namespace graphmill::kernels {

class Gate;

namespace data {

class Pipeline;

using Element = std::vector<Tensor>;

// Overwrites the element with the next one, or gives false at the end. It may block, and may be called again after an
// error, which mostly costs one element. One thread at a time calls it.
using Producer = absl::AnyInvocable<StatusOr<bool>(Element&)>;

// Where a producer runs. What it points to outlives the producer.
struct Context {
  // For one of several inputs.
  Context Branch(uint64_t input) const { return {pipeline, gate, depth, (place + input + 1) * 0x9e3779b97f4a7c15}; }

  Pipeline* pipeline;
  Gate* gate;
  int depth = 0;
  uint64_t place = 0;  // Tells apart the uses that a pipeline makes of one dataset.
};

// Thread-safe. It leaves whatever may fail or take long to its producer.
using Opener = std::function<Producer(const Context&)>;

// The dtype and what is known of the shape of each component of an element.
struct Structure {
  // `what` names the other side in an error.
  Status CheckFits(const Structure& given, std::string_view what) const;
  Status CheckFits(const Element& given) const;

  std::vector<DType> types;
  std::vector<Shape> shapes;
};

// How large a dataset is together with those that it holds, which are opened, read and freed by recursion.
struct Bulk {
  static constexpr int kMaxDepth = 1000;
  static constexpr int64_t kMaxStages = 1'000'000;

  // Must be called for each tensor that the dataset keeps. Refuses one that would make it too large, and the handle
  // of a resource that belongs to one step.
  Status Admit(const Tensor& kept);

  int depth = 1;
  int64_t stages = 1;
};

// Immutable, and cheap to copy.
class Dataset {
 public:
  struct Definition {
    std::string op;
    std::string device;
    Structure structure;
    Bulk bulk;
    Opener open;
  };

  explicit Dataset(Definition definition);

  // The dataset in a variant tensor.
  static StatusOr<Dataset> From(const Tensor& tensor);
  static StatusOr<Dataset> From(const Variant& variant);
  Tensor ToTensor() const;

  const Definition& definition() const;
  const std::vector<DType>& types() const { return definition().structure.types; }

  // A dataset is an Opener. Its producer passes the gate before each element, gives only elements of types(), and
  // frees what it holds at the end, where it then stays.
  Producer operator()(const Context& context) const;

 private:
  struct Shared;
  class Reader;

  explicit Dataset(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {}

  std::shared_ptr<Shared> shared_;
};

// Gives copies of `elements`.
Producer Replay(std::shared_ptr<const std::vector<Element>> elements);

// The dataset of `elements`, which have `types`.
StatusOr<Dataset> DatasetOf(std::vector<Element> elements, std::vector<DType> types, const std::string& device);

}  // namespace data
}  // namespace graphmill::kernels

// In a producer: reads the next element of `input`, or passes on its error or its end.
#define GM_NEXT_OR_RETURN(input, element) \
  if (::absl::StatusOr<bool> gm_more = (input)(element); !gm_more.ok() || !*gm_more) return gm_more
