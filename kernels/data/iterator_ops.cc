// Iterators, and the other ops through which a step reads a dataset.

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

#include "common/variant.h"
#include "kernels/data/families.h"
#include "kernels/state/families.h"

namespace graphmill::kernels::data {
namespace {

// Holds the pipeline that it was last initialised with. Thread-safe.
class Iterator final : public Resource {
 public:
  static constexpr char kKind[] = "dataset iterator";

  Iterator(ResourceName name, Structure structure, bool is_shared)
      : Resource(std::move(name)), structure_(std::move(structure)), is_shared_(is_shared) {}

  const Structure& structure() const { return structure_; }

  // Null until it is initialised.
  std::shared_ptr<Pipeline> pipeline() const {
    const std::lock_guard lock(mutex_);
    return pipeline_;
  }

  void Initialize(const Opener& open, const SessionScope& session) { Replace(NewPipeline(open, session)); }

  void InitializeOnce(const Opener& open, const SessionScope& session) {
    const std::lock_guard lock(mutex_);
    if (pipeline_ == nullptr) pipeline_ = NewPipeline(open, session);
  }

  void Clear() override { Replace(nullptr); }

 private:
  // One that lives among the named resources must not own them.
  std::shared_ptr<Pipeline> NewPipeline(const Opener& open, const SessionScope& session) const {
    return Pipeline::Start(open, session, is_shared_ ? std::make_shared<ResourceStore>() : session.shared);
  }

  void Replace(std::shared_ptr<Pipeline> pipeline) {
    const std::lock_guard lock(mutex_);
    pipeline.swap(pipeline_);
  }

  const Structure structure_;
  const bool is_shared_;
  mutable std::mutex mutex_;
  std::shared_ptr<Pipeline> pipeline_;
};

StatusOr<std::shared_ptr<Iterator>> LastingIterator(const KernelSetup& setup) {
  const bool is_shared = !setup.attr<std::string>("shared_name").empty();
  ResourceStore& store = is_shared ? *setup.session.shared : setup.session.of_nodes;
  const Structure structure = DeclaredStructure(setup.op);
  GM_ASSIGN_OR_RETURN(auto iterator, store.FindOrMake<Iterator>(LastingName(setup), structure, is_shared));
  GM_RETURN_IF_ERROR(structure.CheckFits(iterator->structure(), "the iterator of that name"));
  return iterator;
}

StatusOr<KernelFunction> MakeLasting(const KernelSetup& setup) {
  GM_ASSIGN_OR_RETURN(const auto iterator, LastingIterator(setup));
  return GivingHandle(iterator);
}

// The elements of the dataset that `factory` gives. If it fails, so does every element.
Opener FromFactory(const BoundFunction& factory, const Structure& structure) {
  return [=](const Context& context) -> Producer {
    const auto open = [=]() -> StatusOr<Producer> {
      Element values;
      GM_ASSIGN_OR_RETURN(const Dataset dataset, Caller(factory, context).MakeDataset(values));
      GM_RETURN_IF_ERROR(structure.CheckFits(dataset.definition().structure, "the dataset"));
      return dataset(context);
    };
    return [open, next = std::optional<StatusOr<Producer>>()](Element& element) mutable {
      if (!next) next = open();
      return next->ok() ? (**next)(element) : next->status();
    };
  };
}

StatusOr<KernelFunction> MakeOneShot(const KernelSetup& setup) {
  GM_ASSIGN_OR_RETURN(const auto iterator, LastingIterator(setup));
  return [iterator, give = GivingHandle(iterator)](KernelContext& c) {
    if (iterator->pipeline() == nullptr) {
      GM_ASSIGN_OR_RETURN(const Arguments a, Arguments::Of(c));
      GM_ASSIGN_OR_RETURN(const BoundFunction factory, a.function("dataset_factory", "", {}, {DType::kVariant}));
      iterator->InitializeOnce(FromFactory(factory, a.declared()), a.session());
    }
    return give(c);
  };
}

Status Anonymous(KernelContext& c) {
  const ResourceHandle iterator = std::make_shared<Iterator>(ResourceName{c.step().session().device, "", c.op().name},
                                                             DeclaredStructure(c.op()), /*is_shared=*/false);
  return SetOutput(c, 0, Tensor::Scalar(iterator));
}

Status Initialize(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Dataset dataset, Dataset::From(c.input(0)));
  GM_ASSIGN_OR_RETURN(Iterator * iterator, c.resource<Iterator>(1));
  GM_RETURN_IF_ERROR(iterator->structure().CheckFits(dataset.definition().structure, "the dataset"));
  iterator->Initialize(dataset, c.step().session());
  return OkStatus();
}

using Outputs = StatusOr<std::vector<Tensor>>;

Outputs AsComponents(std::optional<Element> element) {
  if (!element) return OutOfRange("End of sequence");
  return *std::move(element);
}

Outputs AsOptional(std::optional<Element> element) {
  Variant optional{.kind = element ? Variant::Kind::kSome : Variant::Kind::kNone};
  if (element) optional.items = *std::move(element);
  for (const Tensor& item : optional.items) GM_RETURN_IF_ERROR(optional.Admit(item));
  return Element{Tensor::Scalar(std::move(optional))};
}

// Finishes the op with the pipeline's next element, in the form that `give` makes of it.
void Await(KernelContext& c, Pipeline& pipeline, Outputs (*give)(std::optional<Element>), Completion done) {
  pipeline.Request(c.step().cancellation(), [give, structure = DeclaredStructure(c.op()),
                                             done = std::move(done)](StatusOr<std::optional<Element>> next) mutable {
    const Status status = next.ok() && next->has_value() ? structure.CheckFits(**next) : next.status();
    std::move(done)(status.ok() ? give(*std::move(next)) : status);
  });
}

template <Outputs (*kGive)(std::optional<Element>)>
void GetNext(KernelContext& c, Completion done) {
  const StatusOr<Iterator*> iterator = c.resource<Iterator>(0);
  if (!iterator.ok()) return std::move(done)(iterator.status());
  if (const auto pipeline = (*iterator)->pipeline()) return Await(c, *pipeline, kGive, std::move(done));
  std::move(done)(FailedPrecondition(
      "GetNext() failed because the iterator has not been initialized. Run its initializer before reading from it"));
}

// For an op whose outputs are the one element of a pipeline of its own.
template <StatusOr<Opener> (*kMake)(const Arguments&)>
void Consume(KernelContext& c, Completion done) {
  const StatusOr<Opener> open = CatchOutOfMemory([&]() -> StatusOr<Opener> {
    GM_ASSIGN_OR_RETURN(const Arguments a, Arguments::Of(c));
    return kMake(a);
  });
  if (!open.ok()) return std::move(done)(open.status());
  const auto pipeline = Pipeline::Start(*open, c.step().session(), c.step().session().shared);
  Await(c, *pipeline, AsComponents, std::move(done));
}

StatusOr<Opener> OnlyElement(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset("dataset"));
  return [=](const Context& context) -> Producer {
    return [next = input(context)](Element& element) mutable -> StatusOr<bool> {
      GM_ASSIGN_OR_RETURN(const bool any, next(element));
      if (!any) return InvalidArgument("Dataset was empty.");
      Element second;
      GM_ASSIGN_OR_RETURN(const bool more, next(second));
      if (more) return InvalidArgument("Dataset had more than one element.");
      return true;
    };
  };
}

StatusOr<Opener> Reduce(const Arguments& a) {
  GM_ASSIGN_OR_RETURN(const Dataset input, a.dataset());
  const auto& state_types = a.attr<std::vector<DType>>("Tstate");
  std::vector<DType> arguments = state_types;
  arguments.insert(arguments.end(), input.types().begin(), input.types().end());
  GM_ASSIGN_OR_RETURN(const BoundFunction f, a.function("f", "other_arguments", arguments, state_types));
  return [=, initial = a.tensors("initial_state")](const Context& context) -> Producer {
    return [initial, next = input(context), call = Caller(f, context)](Element& state) mutable -> StatusOr<bool> {
      state = initial;
      for (Element element;;) {
        GM_ASSIGN_OR_RETURN(const bool more, next(element));
        if (!more) return true;
        std::ranges::move(element, std::back_inserter(state));
        GM_RETURN_IF_ERROR(call(state));
      }
    };
  };
}

// A string handle is the device, whether the iterator is shared, its container and its name, each on a line.
Status ToStringHandle(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Iterator* iterator, c.resource<Iterator>(0));
  const ResourceName& name = iterator->name();
  const bool is_shared = c.step().session().shared->Find(name).get() == iterator;
  const std::string text = Cat(name.device, is_shared ? "\nshared\n" : "\nprivate\n", absl::CEscape(name.container),
                               "\n", absl::CEscape(name.name));
  return SetOutput(c, 0, Tensor::Scalar(text));
}

Status FromStringHandle(KernelContext& c) {
  GM_RETURN_IF_ERROR(WithRank(c.shape(0), 0, "string_handle").status());
  const std::vector<std::string> lines = absl::StrSplit(c.input(0).item<std::string>(), absl::MaxSplits('\n', 4));
  const SessionScope& session = c.step().session();
  ResourceName name;
  if (lines.size() != 4 || !absl::CUnescape(lines[2], &name.container) || !absl::CUnescape(lines[3], &name.name))
    return InvalidArgument("Could not parse string_handle: it is not what IteratorToStringHandle gives");
  if (lines[0] != session.device) {
    return InvalidArgument("Attempted create an iterator on device \"", session.device,
                           "\" from handle defined on device \"", lines[0], "\". Put both on one task");
  }
  const ResourceHandle found = (lines[1] == "shared" ? *session.shared : session.of_nodes).Find(name);
  const auto* iterator = dynamic_cast<const Iterator*>(found.get());
  if (iterator == nullptr) return NotFound("This session has no iterator '", name.name, "'");
  Structure wanted = DeclaredStructure(c.op());
  if (wanted.types.empty()) wanted.types = iterator->structure().types;
  GM_RETURN_IF_ERROR(wanted.CheckFits(iterator->structure(), "the iterator"));
  return SetOutput(c, 0, Tensor::Scalar(found));
}

Status GetDevice(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Iterator* iterator, c.resource<Iterator>(0));
  return SetOutput(c, 0, Tensor::Scalar(iterator->name().device));
}

Shapes DeclaredShapes(const ShapeContext& c) {
  const auto& declared = c.attr<std::vector<Shape>>("output_shapes");
  Shapes shapes(declared.begin(), declared.end());
  shapes.resize(c.num_outputs(), Shape::UnknownRank());
  return shapes;
}

}  // namespace

void AddIteratorOps(OpRegistry& ops) {
  const auto add = [&](std::string_view signature) {
    return ops.Add(ExpandSignature(signature)).Stateful().StaticShape(ScalarOutputs);
  };
  add("IteratorV2<shared_name: string, container: string, $structure>() -> (handle: resource)")
      .PreparedKernel(MakeLasting);
  add("OneShotIterator<dataset_factory: func, $structure, container: string = '', shared_name: string = ''>()"
      " -> (handle: resource)")
      .PreparedKernel(MakeOneShot);
  add("AnonymousIteratorV3<$structure>() -> (handle: resource)").Kernel(Anonymous);
  add("MakeIterator(dataset: variant, iterator: resource) -> ()").Kernel(Initialize);
  add("IteratorToStringHandle(resource_handle: resource) -> (string_handle: string)").Kernel(ToStringHandle);
  add("IteratorFromStringHandleV2<output_types: list(type) = [], output_shapes: list(shape) = []>"
      "(string_handle: string) -> (resource_handle: resource)")
      .Kernel(FromStringHandle);
  add("IteratorGetDevice(resource: resource) -> (device: string)").Kernel(GetDevice);
  add("IteratorGetNextAsOptional<$structure>(iterator: resource) -> (optional: variant)")
      .WaitingKernel(GetNext<AsOptional>);

  const auto add_reader = [&](std::string_view signature, WaitingKernelFunction kernel) {
    add(Cat(signature, " -> (components: output_types)")).StaticShape(DeclaredShapes).WaitingKernel(std::move(kernel));
  };
  add_reader("IteratorGetNext<$structure>(iterator: resource)", GetNext<AsComponents>);
  add_reader("IteratorGetNextSync<$structure>(iterator: resource)", GetNext<AsComponents>);
  add_reader("DatasetToSingleElement<$common>(dataset: variant)", Consume<OnlyElement>);
  add_reader(
      "ReduceDataset<f: func, Tstate: list(type) >= 1, Targuments: list(type), use_inter_op_parallelism: bool = true, "
      "$common>(input_dataset: variant, initial_state: Tstate, other_arguments: Targuments)",
      Consume<Reduce>);
}

}  // namespace graphmill::kernels::data
