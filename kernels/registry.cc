#include "kernels/registry.h"

#include <stdexcept>

#include "kernels/array/array_ops.h"
#include "kernels/basic.h"
#include "kernels/control.h"
#include "kernels/data/data_ops.h"
#include "kernels/features/feature_ops.h"
#include "kernels/io/checkpoint_ops.h"
#include "kernels/math/math_ops.h"
#include "kernels/nn/nn_ops.h"
#include "kernels/older_ops.h"
#include "kernels/state/state_ops.h"

namespace graphmill::kernels {

OpBuilder& OpBuilder::Kernel(KernelFunction kernel) {
  return PreparedKernel([kernel = std::move(kernel)](const KernelSetup&) { return kernel; });
}

OpBuilder& OpBuilder::PreparedKernel(KernelFactory factory) {
  def_.make_kernel = std::move(factory);
  return *this;
}

OpBuilder& OpBuilder::WaitingKernel(WaitingKernelFunction kernel) {
  def_.waiting_kernel = std::move(kernel);
  return *this;
}

OpBuilder& OpBuilder::LabelledKernel(const std::string& label, KernelFunction kernel) {
  def_.labelled_kernels[label] = std::move(kernel);
  return *this;
}

OpBuilder& OpBuilder::Stateful() {
  def_.stateful = true;
  return *this;
}

OpBuilder& OpBuilder::Costly() {
  def_.costly = true;
  return *this;
}

OpBuilder& OpBuilder::OnGpu() {
  def_.on_gpu = true;
  return *this;
}

OpBuilder& OpBuilder::Elementwise() {
  def_.elementwise = true;
  return OnGpu();
}

OpBuilder& OpBuilder::Constrain(std::string_view attr, DTypeSet dtypes) {
  std::vector<AttrSpec>& attrs = def_.signature.attrs;
  const auto found = std::ranges::find(attrs, attr, &AttrSpec::name);
  if (found == attrs.end()) throw std::logic_error(Cat(def_.signature.name, " has no attribute ", attr));
  found->dtypes.bits &= dtypes.bits;
  return *this;
}

StatusOr<Shapes> OpBuilder::AsShapes(StatusOr<graphmill::Shape> shape) {
  if (!shape.ok()) return std::move(shape).status();
  StatusOr<Shapes> shapes(absl::in_place);
  shapes->push_back(*std::move(shape));
  return shapes;
}

OpRegistry& OpRegistry::Global() {
  static OpRegistry* const registry = [] {
    auto* ops = new OpRegistry;
    AddBasicOps(*ops);
    AddControlOps(*ops);
    AddArrayOps(*ops);
    AddCheckpointOps(*ops);
    AddDataOps(*ops);
    AddMathOps(*ops);
    AddNnOps(*ops);
    AddFeatureOps(*ops);
    AddStateOps(*ops);
    AddOlderOps(*ops);
    return ops;
  }();
  return *registry;
}

OpBuilder OpRegistry::Add(std::string_view signature) {
  StatusOr<Signature> parsed = Signature::Parse(signature);
  if (!parsed.ok()) throw std::logic_error(Cat(parsed.status().message()));
  const auto [entry, added] = ops_.try_emplace(parsed->name);
  if (!added) throw std::logic_error(Cat("Two ops are named ", parsed->name));
  entry->second.signature = *std::move(parsed);
  return OpBuilder(entry->second);
}

const OpDef* OpRegistry::Find(std::string_view name) const {
  const auto found = ops_.find(name);
  return found == ops_.end() ? nullptr : &found->second;
}

}  // namespace graphmill::kernels
