#include "kernels/data/arguments.h"

#include <absl/strings/str_replace.h>

namespace graphmill::kernels::data {

Arguments::Arguments(KernelContext& c) : c_(c), declared_(DeclaredStructure(c.op())) {}

StatusOr<Arguments> Arguments::Of(KernelContext& c) {
  Arguments arguments(c);
  for (int i = 0; i < c.num_inputs(); ++i) GM_RETURN_IF_ERROR(arguments.bulk_.Admit(c.input(i)));
  return arguments;
}

std::pair<int, int> Arguments::Locate(std::string_view input) const {
  int first = 0;
  for (const ArgSpec& arg : op().def->signature.inputs) {
    const int count = static_cast<int>(op().Arity(arg));
    if (arg.name == input) return {first, count};
    first += count;
  }
  return {first, 0};
}

Element Arguments::tensors(std::string_view input) const {
  const auto [first, count] = Locate(input);
  Element kept(count);
  for (int i = 0; i < count; ++i) kept[i] = Tensor(c_.input(first + i)).Frozen();
  return kept;
}

StatusOr<Tensor> Arguments::Scalar(std::string_view input) const {
  const Tensor& tensor = c_.input(Locate(input).first);
  if (tensor.rank() == 0) return tensor;
  return InvalidArgument(input, " must be a scalar, but has shape ", tensor.shape());
}

StatusOr<int64_t> Arguments::integer(std::string_view input, int64_t least) const {
  GM_ASSIGN_OR_RETURN(const Tensor scalar, Scalar(input));
  const int64_t value = ToInts(scalar)[0];
  if (value >= least) return value;
  return InvalidArgument(input, " must be ", least == 1 ? "greater than zero" : Cat("at least ", least), ", but is ",
                         value);
}

StatusOr<int64_t> Arguments::positive(std::string_view input, int64_t autotuned) const {
  GM_ASSIGN_OR_RETURN(const int64_t value, integer(input));
  return value == kAutotune ? autotuned : integer(input, 1);
}

StatusOr<bool> Arguments::flag(std::string_view input) const {
  if (!has(input)) return false;
  GM_ASSIGN_OR_RETURN(const Tensor scalar, Scalar(input));
  return scalar.item<bool>();
}

StatusOr<std::string> Arguments::text(std::string_view input) const {
  GM_ASSIGN_OR_RETURN(const Tensor scalar, Scalar(input));
  return scalar.item<std::string>();
}

StatusOr<BoundFunction> Arguments::function(std::string_view attr, std::string_view captures,
                                            std::vector<DType> leading, const std::vector<DType>& results) const {
  const std::string& name = c_.attr<FunctionName>(attr).name;
  const FunctionTable* table = c_.step().functions();
  BoundFunction bound{table != nullptr ? table->Find(name) : nullptr, tensors(captures)};
  if (bound.function == nullptr) return NotFound("Function '", name, "' is not in the graph's library");
  for (const Tensor& captured : bound.captured) leading.push_back(captured.dtype());
  if (bound.function->argument_types() != leading) {
    return InvalidArgument("Function '", name, "' takes (", Join(bound.function->argument_types(), ", "),
                           "), but is given (", Join(leading, ", "), ")");
  }
  if (bound.function->result_types() != results) {
    return InvalidArgument("Function '", name, "' returns (", Join(bound.function->result_types(), ", "), "), but ",
                           op().name, " expects (", Join(results, ", "), ")");
  }
  return bound;
}

Structure DeclaredStructure(const Operation& op) {
  const auto* shapes = op.attrs.Find<std::vector<Shape>>("output_shapes");
  if (shapes == nullptr) return {{DType::kString}, {Shape()}};
  const auto* types = op.attrs.Find<std::vector<DType>>("output_types");
  return {types != nullptr ? *types : op.attr<std::vector<DType>>("Toutput_types"), *shapes};
}

std::string ExpandSignature(std::string_view signature) {
  const std::string structure = "output_types: list(type) >= 1, output_shapes: list(shape) >= 1";
  return absl::StrReplaceAll(ToAbsl(signature),
                             {{"$structure", structure}, {"$common", structure + ", metadata: string = ''"}});
}

void AddDataset(OpRegistry& ops, std::string_view signature, StatusOr<Opener> (*make)(const Arguments&)) {
  ops.Add(ExpandSignature(signature) + " -> (handle: variant)")
      .StaticShape(ScalarOutputs)
      .Kernel([make](KernelContext& c) {
        GM_ASSIGN_OR_RETURN(const Arguments arguments, Arguments::Of(c));
        GM_ASSIGN_OR_RETURN(Opener open, make(arguments));
        c.set_output(0, arguments.Define(std::move(open)).ToTensor());
        return OkStatus();
      });
}

}  // namespace graphmill::kernels::data
