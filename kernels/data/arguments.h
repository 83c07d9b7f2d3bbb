#pragma once

#include <limits>
#include <string>
#include <string_view>

#include "kernels/data/pipeline.h"
#include "kernels/registry.h"

namespace graphmill::kernels::data {

// What `num_parallel_calls`, `buffer_size` and `cycle_length` are when the runtime is to choose.
inline constexpr int64_t kAutotune = -1;

// The inputs and attributes of an op that makes or reads a dataset, by their names in its signature.
class Arguments {
 public:
  static constexpr int64_t kAny = std::numeric_limits<int64_t>::min();

  // Refuses inputs that a dataset cannot keep.
  static StatusOr<Arguments> Of(KernelContext& c);

  template <class T>
  const T& attr(std::string_view name) const {
    return c_.attr<T>(name);
  }
  const Operation& op() const { return c_.op(); }
  const SessionScope& session() const { return c_.step().session(); }

  // Whether the op has such an input. Its versions differ in that.
  bool has(std::string_view input) const { return Locate(input).first < c_.num_inputs(); }

  // The tensors of one input, fit to be kept.
  Element tensors(std::string_view input) const;

  StatusOr<Dataset> dataset(std::string_view input = "input_dataset") const { return Dataset::From(tensors(input)[0]); }

  // Scalars. positive() also takes kAutotune, and then gives `autotuned`. A flag that the op lacks is false.
  StatusOr<int64_t> integer(std::string_view input, int64_t least = kAny) const;
  StatusOr<int64_t> positive(std::string_view input, int64_t autotuned) const;
  StatusOr<bool> flag(std::string_view input) const;
  StatusOr<std::string> text(std::string_view input) const;

  // The function of an attribute, which must take `leading` and then `captures`, and give `results`.
  StatusOr<BoundFunction> function(std::string_view attr, std::string_view captures, std::vector<DType> leading,
                                   const std::vector<DType>& results) const;

  // What the op says that its elements are.
  const Structure& declared() const { return declared_; }

  Dataset Define(Opener open) const {
    return Dataset({op().name, session().device, declared_, bulk_, std::move(open)});
  }

 private:
  explicit Arguments(KernelContext& c);

  // The position of the first tensor, and their number.
  std::pair<int, int> Locate(std::string_view input) const;
  StatusOr<Tensor> Scalar(std::string_view input) const;

  KernelContext& c_;
  Structure declared_;
  Bulk bulk_;
};

// By the attributes `output_types` and `output_shapes`. An op without them reads strings from files.
Structure DeclaredStructure(const Operation& op);

// In a signature, these stand for the attributes that nearly all ops of the family have.
//   $structure   output_types and output_shapes
//   $common      those, and metadata
std::string ExpandSignature(std::string_view signature);

// `signature` ends after the inputs, since the one output is the dataset.
void AddDataset(OpRegistry& ops, std::string_view signature, StatusOr<Opener> (*make)(const Arguments&));

}  // namespace graphmill::kernels::data
