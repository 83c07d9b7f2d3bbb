// The datasets that start from tensors.

#include "kernels/data/families.h"
#include "kernels/math/elementwise.h"

namespace graphmill::kernels::data {
namespace {

StatusOr<Opener> Range(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const int64_t start, a.integer("start"));
  GM_ASSIGN_OR_RETURN(const int64_t stop, a.integer("stop"));
  GM_ASSIGN_OR_RETURN(const int64_t step, a.integer("step"));
  if (step == 0) return InvalidArgument("step must be a non-zero integer");
  const DType dtype = a.declared().types[0];
  if (!RealTypes::kSet.contains(dtype)) return InvalidArgument("A range cannot be of type ", dtype);
  return [=](const Context&) -> Producer {
    return [=, next = start](Element& element) mutable -> StatusOr<bool> {
      if (step > 0 ? next >= stop : next <= stop) return false;
      element = {CastTo(dtype, Tensor::Scalar(next))};
      if (__builtin_add_overflow(next, step, &next)) next = stop;
      return true;
    };
  };
}

StatusOr<Opener> Tensors(const Arguments& a) {
  const auto only = std::make_shared<const std::vector<Element>>(1, a.tensors("components"));
  GM_RETURN_IF_ERROR(a.declared().CheckFits(only->front()));
  return [only](const Context&) { return Replay(only); };
}

StatusOr<Opener> List(const Arguments& a) {
  const Element tensors = a.tensors("tensors");
  const size_t width = a.declared().types.size();
  if (tensors.size() % width != 0)
    return InvalidArgument(tensors.size(), " tensors do not make elements of ", width, " components");
  const auto elements = std::make_shared<std::vector<Element>>();
  for (auto first = tensors.begin(); first != tensors.end(); first += width)
    elements->emplace_back(first, first + width);
  return [elements](const Context&) { return Replay(elements); };
}

StatusOr<Opener> TensorSlices(const Arguments& a) {
  const Element components = a.tensors("components");
  GM_RETURN_IF_ERROR(Slices(components).status());
  return [components](const Context&) { return *Slices(components); };
}

}  // namespace

StatusOr<Producer> Slices(Element components) {
  for (const Tensor& component : components) {
    if (component.rank() == 0) return InvalidArgument("All components must be at least 1-dimensional");
    if (component.dim(0) != components[0].dim(0)) {
      return InvalidArgument("All components must have the same size in the 0th dimension, but they have ",
                             components[0].dim(0), " and ", component.dim(0));
    }
  }
  return [components = std::move(components), row = int64_t{0}](Element& element) mutable -> StatusOr<bool> {
    if (row == components[0].dim(0)) return false;
    element.resize(components.size());
    for (size_t i = 0; i < components.size(); ++i) element[i] = components[i].Row(row);
    ++row;
    return true;
  };
}

void AddSourceOps(OpRegistry& ops) {
  AddDataset(ops, "RangeDataset<$common, replicate_on_split: bool = false>(start: int64, stop: int64, step: int64)",
             Range);
  const std::string attrs = "Toutput_types: list(type) >= 1, output_shapes: list(shape) >= 1, metadata: string = ''";
  AddDataset(ops, Cat("TensorDataset<", attrs, ">(components: Toutput_types)"), Tensors);
  AddDataset(ops,
             Cat("TensorSliceDataset<", attrs,
                 ", is_files: bool = false, replicate_on_split: bool = false>(components: Toutput_types)"),
             TensorSlices);
  AddDataset(ops, "ListDataset<Tinput_types: list(type) >= 1, $common>(tensors: Tinput_types)", List);
}

}  // namespace graphmill::kernels::data
