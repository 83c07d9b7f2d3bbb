#include "kernels/data/dataset.h"

#include "common/resource.h"
#include "common/turn.h"
#include "common/variant.h"
#include "kernels/gate.h"
#include "kernels/state/storage.h"

namespace graphmill::kernels::data {
namespace {

// A thread that has moved this many elements is not about to get back to its other duties.
constexpr int kQuickReads = 64;
thread_local int reads = 0;

Status TooDeep() { return InvalidArgument("A dataset may be at most ", Bulk::kMaxDepth, " transformations deep"); }

Status CheckTypes(const std::vector<DType>& types, const Element& given) {
  if (std::ranges::equal(types, given, {}, {}, &Tensor::dtype)) return OkStatus();
  std::vector<DType> given_types;
  std::ranges::transform(given, std::back_inserter(given_types), &Tensor::dtype);
  return InvalidArgument("Data type mismatch: expected an element of (", Join(types, ", "), "), but got (",
                         Join(given_types, ", "), ")");
}

Status CheckShape(const std::vector<Shape>& shapes, size_t component, const Shape& given) {
  if (component >= shapes.size() || shapes[component].CompatibleWith(given)) return OkStatus();
  return InvalidArgument("Incompatible shapes at component ", component, ": expected ", shapes[component], " but got ",
                         given);
}

}  // namespace

Status Structure::CheckFits(const Structure& given, std::string_view what) const {
  if (types != given.types) {
    return InvalidArgument("Data type mismatch: expected (", Join(types, ", "), "), but ", what, " has (",
                           Join(given.types, ", "), ")");
  }
  for (size_t i = 0; i < given.shapes.size(); ++i) GM_RETURN_IF_ERROR(CheckShape(shapes, i, given.shapes[i]));
  return OkStatus();
}

Status Structure::CheckFits(const Element& given) const {
  GM_RETURN_IF_ERROR(CheckTypes(types, given));
  for (size_t i = 0; i < given.size(); ++i) GM_RETURN_IF_ERROR(CheckShape(shapes, i, given[i].shape()));
  return OkStatus();
}

struct Dataset::Shared final : Resource {
  explicit Shared(Definition made) : Resource({made.device, "", made.op}), definition(std::move(made)) {}

  const Definition definition;
};

Status Bulk::Admit(const Tensor& kept) {
  // Only those of a TensorArray and a stack are not scalars.
  if (kept.dtype() == DType::kResource && kept.rank() > 0)
    return InvalidArgument("A dataset cannot keep a TensorArray or a stack, which belong to one step");
  if (kept.dtype() != DType::kVariant) return OkStatus();
  for (const Variant& variant : kept.elements<Variant>()) {
    if (variant.kind != Variant::Kind::kDataset) {
      if (std::ranges::all_of(variant.items,
                              [](const Tensor& t) { return !t.defined() || CheckMayOutliveStep(t).ok(); }))
        continue;
      return Unimplemented("A dataset cannot keep a list or an optional that holds datasets or resources");
    }
    GM_ASSIGN_OR_RETURN(const Dataset held, Dataset::From(variant));
    depth = std::max(depth, held.definition().bulk.depth + 1);
    // One that is only data costs no more than its tensor.
    if (held.definition().bulk.depth > 1) stages += held.definition().bulk.stages;
  }
  if (depth > kMaxDepth) return TooDeep();
  return stages <= kMaxStages ? OkStatus()
                              : InvalidArgument("A dataset may have at most ", kMaxStages, " transformations");
}

class Dataset::Reader {
 public:
  Reader(std::shared_ptr<const Shared> dataset, const Context& context)
      : dataset_(std::move(dataset)), context_(context) {
    ++context_.depth;
  }

  StatusOr<bool> operator()(Element& element) {
    if (++reads == kQuickReads) {
      reads = 0;
      BeforeSlowWork();
    }
    GM_RETURN_IF_ERROR(context_.gate->Pass());
    if (dataset_ == nullptr) return false;
    if (producer_ == nullptr) {
      // Functions make datasets while a pipeline runs, so its depth is not that of any one of them.
      if (context_.depth > Bulk::kMaxDepth) return TooDeep();
      producer_ = dataset_->definition.open(context_);
    }
    StatusOr<bool> more = producer_(element);
    if (!more.ok()) return more;
    if (*more) {
      GM_RETURN_IF_ERROR(CheckTypes(dataset_->definition.structure.types, element));
    } else {
      producer_ = nullptr;
      dataset_ = nullptr;
    }
    return more;
  }

 private:
  std::shared_ptr<const Shared> dataset_;
  Context context_;
  Producer producer_;
};

Dataset::Dataset(Definition definition) : shared_(std::make_shared<Shared>(std::move(definition))) {}

StatusOr<Dataset> Dataset::From(const Tensor& tensor) {
  if (tensor.dtype() == DType::kVariant && tensor.rank() == 0) return From(tensor.item<Variant>());
  return InvalidArgument("A dataset must be a scalar variant, but this is a ", tensor.dtype(), tensor.shape());
}

StatusOr<Dataset> Dataset::From(const Variant& variant) {
  const bool has_handle = variant.kind == Variant::Kind::kDataset && variant.items.size() == 1 &&
                          variant.items[0].dtype() == DType::kResource && variant.items[0].size() == 1;
  const ResourceHandle handle = has_handle ? variant.items[0].item<ResourceHandle>() : nullptr;
  if (handle == nullptr) return InvalidArgument("Expected a dataset, but the variant holds something else");
  if (auto shared = std::dynamic_pointer_cast<Shared>(handle)) return Dataset(std::move(shared));
  return InvalidArgument("A dataset cannot leave the task that made it, but a ", handle->name().name, " has left ",
                         handle->name().device, ". Put the whole pipeline and its iterator on one task");
}

Tensor Dataset::ToTensor() const {
  return Tensor::Scalar(Variant{.kind = Variant::Kind::kDataset, .items = {Tensor::Scalar<ResourceHandle>(shared_)}});
}

const Dataset::Definition& Dataset::definition() const { return shared_->definition; }

Producer Dataset::operator()(const Context& context) const { return Reader(shared_, context); }

Producer Replay(std::shared_ptr<const std::vector<Element>> elements) {
  return [elements = std::move(elements), next = size_t{0}](Element& element) mutable -> StatusOr<bool> {
    if (next == elements->size()) return false;
    element = (*elements)[next++];
    return true;
  };
}

StatusOr<Dataset> DatasetOf(std::vector<Element> elements, std::vector<DType> types, const std::string& device) {
  Bulk bulk;
  for (const Element& element : elements) {
    for (const Tensor& component : element) GM_RETURN_IF_ERROR(bulk.Admit(component));
  }
  auto kept = std::make_shared<const std::vector<Element>>(std::move(elements));
  return Dataset({"window", device, {std::move(types)}, bulk, [kept](const Context&) { return Replay(kept); }});
}

}  // namespace graphmill::kernels::data
