#include "tests/support/op_runner.h"

#include "kernels/gpu/plugin.h"
#include "kernels/infer_attrs.h"
#include "kernels/kernel.h"

namespace graphmill::test {
namespace {

using kernels::Operation;

StatusOr<Operation> Bind(const std::string& op, const std::vector<Tensor>& inputs, Attrs attrs) {
  const kernels::OpDef* def = kernels::OpRegistry::Global().Find(op);
  if (def == nullptr) return NotFound("No op is named ", op);
  std::vector<kernels::InputType> types(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) types[i].dtype = inputs[i].dtype();
  GM_RETURN_IF_ERROR(InferAttrs(def->signature, types, attrs));
  GM_ASSIGN_OR_RETURN(Operation operation, Operation::Bind(*def, std::move(attrs)));
  if (operation.inputs.size() != inputs.size()) return Internal(op, " takes ", operation.inputs.size(), " inputs");
  for (size_t i = 0; i < inputs.size(); ++i) {
    const DType wanted = operation.inputs[i].is_ref ? DType::kResource : operation.inputs[i].dtype;
    if (inputs[i].dtype() != wanted) return Internal("Input ", i, " of ", op, " must be ", wanted);
  }
  return operation;
}

void CheckShapeFunction(const Operation& op, const std::vector<Shape>& inputs, const std::vector<Tensor>& outputs) {
  using Blur = Shape (*)(const Shape&);
  const std::vector<kernels::Input> unknown_values(inputs.size(), {nullptr, false});
  for (const Blur blur :
       std::initializer_list<Blur>{[](const Shape& shape) { return shape; },
                                   [](const Shape& shape) { return Shape::UnknownDims(shape.rank()); },
                                   [](const Shape&) { return Shape::UnknownRank(); }}) {
    std::vector<Shape> partial;
    for (size_t i = 0; i < inputs.size(); ++i)
      partial.push_back(op.inputs[i].is_ref ? Shape::UnknownRank() : blur(inputs[i]));
    const kernels::Shapes inferred = Must(op.def->shape(kernels::ShapeContext(op, unknown_values, partial)));
    ASSERT_EQ(inferred.size(), outputs.size()) << op.name;
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_TRUE(op.outputs[i].is_ref || inferred[i].CompatibleWith(outputs[i].shape()))
          << Cat(op.name, " inferred ", inferred[i], " from ", Join(partial, " "), " but gave ", outputs[i].shape());
    }
  }
}

kernels::Gpu* GpuFor(const Operation& op) {
  if (!OpsRunOnGpu() || !LackOnGpu(op).empty()) return nullptr;
  if (kernels::Gpus().empty()) throw std::runtime_error("There is no GPU");
  return kernels::Gpus()[0];
}

}  // namespace

bool OpsRunOnGpu() { return std::getenv("GRAPHMILL_TEST_OPS_ON_GPU") != nullptr; }  // NOLINT(concurrency-mt-unsafe)

std::future<OpRunner::Result> OpRunner::Start(const std::string& op, std::vector<Tensor> inputs, Attrs attrs) {
  std::promise<Result> promise;
  std::future<Result> future = promise.get_future();
  const Status status = [&]() -> Status {
    GM_ASSIGN_OR_RETURN(const Operation operation, Bind(op, inputs, std::move(attrs)));
    GM_ASSIGN_OR_RETURN(const kernels::Kernel kernel,
                        kernels::Kernel::Make({operation, op, session_, GpuFor(operation)}));
    std::vector<kernels::Input> lent;
    std::vector<Shape> shapes;
    for (Tensor& input : inputs) {
      lent.push_back({&input, true});
      shapes.push_back(input.shape());
    }
    std::vector<Tensor> outputs(operation.outputs.size());
    kernels::KernelContext context(operation, lent, outputs.data(), step_);
    if (kernel.waits()) {
      kernel.Start(context,
                   [later = std::move(promise)](Result result) mutable { later.set_value(std::move(result)); });
      return OkStatus();
    }
    GM_RETURN_IF_ERROR(kernel.Run(context));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const DType wanted = operation.outputs[i].is_ref ? DType::kResource : operation.outputs[i].dtype;
      if (!outputs[i].defined() || outputs[i].dtype() != wanted) return Internal("Output ", i, " must be ", wanted);
      if (OpsRunOnGpu()) outputs[i] = std::move(outputs[i]).On(nullptr);
    }
    if (operation.def->shape && checks_ == Checks::kShapesToo) CheckShapeFunction(operation, shapes, outputs);
    promise.set_value(std::move(outputs));
    return OkStatus();
  }();
  if (!status.ok()) promise.set_value(status);
  return future;
}

OpRunner::Result OpRunner::Run(const std::string& op, std::vector<Tensor> inputs, Attrs attrs) {
  return Start(op, std::move(inputs), std::move(attrs)).get();
}

}  // namespace graphmill::test
