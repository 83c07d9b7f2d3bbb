// The ops on a Queue.

#include "kernels/array/join.h"
#include "kernels/array/padded_stack.h"
#include "kernels/scopes.h"
#include "kernels/state/families.h"
#include "kernels/state/queue.h"
#include "kernels/state/storage.h"

namespace graphmill::kernels {
namespace {

using Form = Queue::Form;

Status CheckSameOptions(const Queue& queue, const Queue::Options& wanted) {
  const auto differs = [&](const char* what, const std::string& has, const std::string& asked) {
    if (has == asked) return OkStatus();
    return InvalidArgument("Shared queue '", queue.name().name, "' has ", what, " ", has, " but requested ", what, " ",
                           asked);
  };
  const Queue::Options& options = queue.options();
  GM_RETURN_IF_ERROR(differs("capacity", Cat(options.capacity), Cat(wanted.capacity)));
  GM_RETURN_IF_ERROR(differs("type", Queue::NameOf(options.form), Queue::NameOf(wanted.form)));
  GM_RETURN_IF_ERROR(differs("min_after_dequeue", Cat(options.reserve), Cat(wanted.reserve)));
  if (wanted.seeds != std::array<int64_t, 2>{}) {  // Seeds of 0 make no demand.
    GM_RETURN_IF_ERROR(differs("random seeds", Join(options.seeds, ", "), Join(wanted.seeds, ", ")));
  }
  GM_RETURN_IF_ERROR(differs("component types", Join(options.dtypes, ", "), Join(wanted.dtypes, ", ")));
  return differs("component shapes", Join(options.shapes, ", "), Join(wanted.shapes, ", "));
}

Status CheckShapes(const Queue::Options& options) {
  const bool pads = options.form == Form::kPadding;
  const std::vector<Shape>& shapes = options.shapes;
  if (shapes.empty() && !pads) return OkStatus();
  if (shapes.size() == options.dtypes.size() &&
      std::ranges::all_of(shapes, pads ? &Shape::has_rank : &Shape::fully_known))
    return OkStatus();
  return InvalidArgument("A queue of ", options.dtypes.size(), " components needs as many ",
                         pads ? "shapes of known rank" : "fully defined shapes", ", not {", Join(shapes, ", "), "}");
}

template <Form kForm>
StatusOr<KernelFunction> MakeQueue(const KernelSetup& setup) {
  Queue::Options options{setup.attr<std::vector<DType>>("component_types"), setup.attr<std::vector<Shape>>("shapes"),
                         std::max<int64_t>(setup.attr<int64_t>("capacity"), -1), kForm};
  if (kForm == Form::kShuffle) {
    options.reserve = setup.attr<int64_t>("min_after_dequeue");
    options.seeds = {setup.attr<int64_t>("seed"), setup.attr<int64_t>("seed2")};
    if (options.reserve < 0 || (options.capacity >= 0 && options.reserve >= options.capacity)) {
      return InvalidArgument("min_after_dequeue ", options.reserve, " must be >= 0 and < capacity ", options.capacity);
    }
  }
  GM_RETURN_IF_ERROR(CheckShapes(options));
  ResourceStore& store =
      setup.attr<std::string>("shared_name").empty() ? setup.session.of_nodes : *setup.session.shared;
  GM_ASSIGN_OR_RETURN(const std::shared_ptr<Queue> queue, store.FindOrMake<Queue>(LastingName(setup), options));
  GM_RETURN_IF_ERROR(CheckSameOptions(*queue, options));
  return GivingHandle(queue);
}

// The queue of an op that waits, whose components have `types`.
StatusOr<Queue*> QueueFor(const KernelContext& c, std::string_view types) {
  if (c.attr<int64_t>("timeout_ms") != -1) {
    return InvalidArgument("The attribute 'timeout_ms' is not supported; give the step a timeout instead");
  }
  GM_ASSIGN_OR_RETURN(Queue * queue, c.resource<Queue>(0));
  const auto& dtypes = c.attr<std::vector<DType>>(types);
  if (dtypes == queue->options().dtypes) return queue;
  return InvalidArgument("Type mismatch in tuple: the queue holds ", Join(queue->options().dtypes, ", "), ", not ",
                         Join(dtypes, ", "));
}

// The components as one element, or with `batched` as one for each of their rows.
StatusOr<Queue::Elements> ElementsToEnqueue(KernelContext& c, const Queue::Options& options, bool batched) {
  const int64_t count = !batched ? 1 : c.input(1).rank() > 0 ? c.input(1).dim(0) : 0;
  Queue::Element components;
  for (int i = 0; i + 1 < c.num_inputs(); ++i) {
    const Shape& shape = c.shape(i + 1);
    Shape expected = !options.shapes.empty() ? options.shapes[i] : shape.From(batched && shape.rank() > 0 ? 1 : 0);
    if (batched) expected = expected.Inserting(0, count);
    if (!shape.CompatibleWith(expected)) {
      return InvalidArgument("Shape mismatch in tuple component ", i, ". Expected ", expected, ", got ", shape);
    }
    GM_RETURN_IF_ERROR(CheckMayOutliveStep(c.input(i + 1)));
    components.push_back(c.TakeInput(i + 1).Frozen());
  }
  if (!batched) return Queue::Elements{std::move(components)};
  GM_RETURN_IF_ERROR(CheckRoomFor(count));
  Queue::Elements elements(count);
  for (int64_t row = 0; row < count; ++row) {
    for (const Tensor& component : components) elements[row].push_back(component.Row(row));
  }
  return elements;
}

// Each component of the elements, stacked.
StatusOr<std::vector<Tensor>> Batch(const Queue::Options& options, Queue::Elements& elements) {
  std::vector<Tensor> batch(options.dtypes.size());
  std::vector<Tensor> items(elements.size());
  for (size_t i = 0; i < batch.size(); ++i) {
    for (size_t row = 0; row < items.size(); ++row) items[row] = std::move(elements[row][i]);
    const DType dtype = options.dtypes[i];
    const Shape& shape = options.shapes[i];
    GM_ASSIGN_OR_RETURN(batch[i], shape.fully_known() ? Stack(dtype, shape, items)
                                                      : StackPadded(shape, items, Tensor::Zeros(dtype, {})));
  }
  return batch;
}

template <bool kBatched>
Status Enqueue(KernelContext& c, Completion& done) {
  GM_ASSIGN_OR_RETURN(Queue * queue, QueueFor(c, "Tcomponents"));
  GM_ASSIGN_OR_RETURN(Queue::Elements elements, ElementsToEnqueue(c, queue->options(), kBatched));
  queue->Enqueue(std::move(elements), c.step().cancellation(),
                 Completing(done, [](Queue::Elements&) { return std::vector<Tensor>(); }));
  return OkStatus();
}

Status DequeueOne(KernelContext& c, Completion& done) {
  GM_ASSIGN_OR_RETURN(Queue * queue, QueueFor(c, "component_types"));
  queue->Dequeue(1, 1, c.step().cancellation(),
                 Completing(done, [](Queue::Elements& taken) { return std::move(taken.front()); }));
  return OkStatus();
}

template <bool kSettlesForFewer>
Status DequeueBatch(KernelContext& c, Completion& done) {
  GM_ASSIGN_OR_RETURN(Queue * queue, QueueFor(c, "component_types"));
  GM_ASSIGN_OR_RETURN(const int64_t count, c.ScalarInt(1, "n"));
  if (count < 0) return InvalidArgument(c.op().name, " requested ", count, " < 0 elements");
  if (queue->options().shapes.empty()) {
    return InvalidArgument("A queue's DequeueMany and DequeueUpTo require the components to have specified shapes.");
  }
  // The queue makes this call itself, so its options are still there.
  const auto batch = [queue](Queue::Elements& taken) { return Batch(queue->options(), taken); };
  queue->Dequeue(kSettlesForFewer ? std::min<int64_t>(count, 1) : count, count, c.step().cancellation(),
                 Completing(done, batch));
  return OkStatus();
}

Status Size(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Queue* queue, c.resource<Queue>(0));
  return SetInts(c, 0, {}, Ints{queue->size()});
}

Status IsClosed(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(const Queue* queue, c.resource<Queue>(0));
  return SetOutput(c, 0, Tensor::Scalar(queue->closed()));
}

Status Close(KernelContext& c) {
  GM_ASSIGN_OR_RETURN(Queue * queue, c.resource<Queue>(0));
  return queue->Close(c.attr<bool>("cancel_pending_enqueues"));
}

}  // namespace

void AddQueueOps(OpRegistry& ops) {
  const auto add_prompt = [&](std::string_view signature) {
    return ops.Add(signature).Stateful().StaticShape(ScalarOutputs);
  };
  const auto making = [](const char* name, const char* attrs) {
    return Cat(name, "<component_types: list(type) >= 1, shapes: list(shape) = [], capacity: int = -1,", attrs,
               " container: string = '', shared_name: string = ''>() -> (handle: resource)");
  };
  add_prompt(making("FIFOQueueV2", "")).PreparedKernel(MakeQueue<Form::kFifo>);
  add_prompt(making("PaddingFIFOQueueV2", "")).PreparedKernel(MakeQueue<Form::kPadding>);
  add_prompt(making("RandomShuffleQueueV2", " min_after_dequeue: int = 0, seed: int = 0, seed2: int = 0,"))
      .PreparedKernel(MakeQueue<Form::kShuffle>);
  add_prompt("QueueSizeV2(handle: resource) -> (size: int32)").Kernel(Size);
  add_prompt("QueueIsClosedV2(handle: resource) -> (is_closed: bool)").Kernel(IsClosed);
  add_prompt("QueueCloseV2<cancel_pending_enqueues: bool = false>(handle: resource) -> ()").Kernel(Close);

  const auto add = [&](const std::string& signature, WaitingKernelFunction kernel) {
    ops.Add(signature).Stateful().StaticShape(UnknownOutputs).WaitingKernel(std::move(kernel));
  };
  const std::string enqueue =
      "<Tcomponents: list(type) >= 1, timeout_ms: int = -1>(handle: resource, components: Tcomponents) -> ()";
  add("QueueEnqueueV2" + enqueue, Waiting<Enqueue<false>>);
  add("QueueEnqueueManyV2" + enqueue, Waiting<Enqueue<true>>);
  const auto dequeue = [](const char* name, const char* inputs) {
    return Cat(name, "<component_types: list(type) >= 1, timeout_ms: int = -1>(", inputs,
               ") -> (components: component_types)");
  };
  add(dequeue("QueueDequeueV2", "handle: resource"), Waiting<DequeueOne>);
  add(dequeue("QueueDequeueManyV2", "handle: resource, n: int32"), Waiting<DequeueBatch<false>>);
  add(dequeue("QueueDequeueUpToV2", "handle: resource, n: int32"), Waiting<DequeueBatch<true>>);
}

}  // namespace graphmill::kernels
