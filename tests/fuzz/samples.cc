#include "tests/fuzz/samples.h"

#include "common/tensor_proto.h"
#include "common/variant.h"
#include "tests/support/graph_builder.h"
#include "tests/support/matchers.h"

namespace graphmill::fuzz {
namespace {

using test::After;
using test::Out;
using test::Outs;
using test::Vector;
using Body = test::GraphBuilder::Body;
using Form = test::GraphBuilder::Form;

constexpr DType kInt = DType::kInt64;

Tensor Matrix() { return Tensor::Of<float>({2, 2}, {1, 2, 3, 4}); }

// Each method gives what its step fetches.
class Sampler : test::GraphBuilder {
 public:
  explicit Sampler(int tasks) {
    device = [this, tasks] { return tasks > 1 && spreading_ ? test::OnTask(turn_++ % tasks) : ""; };
  }

  Steps Session(const Outs& fetches) {
    Steps steps;
    *steps.mutable_session()->mutable_graph_def() = graph();
    steps.mutable_session()->mutable_config()->set_allow_soft_placement(true);
    tensorflow::RunStepRequest& step = *steps.add_steps();
    for (const Out& out : fetches) step.add_fetch(out.tensor);
    if (!fed_.node.empty()) {
      step.add_feed()->set_name(fed_.tensor);
      ToProto(Matrix(), *step.mutable_feed(0)->mutable_tensor());
    }
    return steps;
  }

  Outs Arithmetic() {
    fed_ = Placeholder(DType::kFloat);
    const Out product = With(fed_).Op("MatMul", {fed_, Constant(Matrix())});
    return {Op("Sum", {Op("Tanh", {Op("AddV2", {product, fed_})}), Constant(0)})};
  }

  // Large enough for the kernels to hand each other formulas.
  Outs Fused() {
    const Out x = Op("Fill", {Constant(Vector({300, 120})), Constant(2.0F)});
    return {Op("Shape", {Op("Mul", {Op("Neg", {Op("Sub", {x, Constant(Vector({1.0F}))})}), x})})};
  }

  template <Form kForm>
  Outs Branch() {
    return Cond(kForm, Op("Less", {Int(1), Int(2)}), {Int(3)}, Calling("Neg"), Calling("Square"));
  }

  template <Form kForm>
  Outs NestedLoops() {
    const Body add_one = [&](const Outs& v) { return Outs{Op("AddV2", {v[0], Int(1)})}; };
    const Body step = [&](const Outs& v) {
      const Out counted = While(kForm, {Int(0)}, {v[0]}, Calling("Less"), add_one)[0];
      return Cond(kForm, Op("Equal", {counted, v[0]}), {counted}, add_one, Calling("Abs"));
    };
    return While(kForm, {Int(0)}, {Int(3)}, Calling("Less"), step);
  }

  Outs Calls() {
    const Out called = Call({Int(2)}, [&](const Outs& x) { return Call(x, Calling("Square")); })[0];
    const std::vector branches = {Function({called}, Calling("Neg")), Function({called}, Calling("Abs"))};
    return Ops("Case", {Constant(1), called}, {{"branches", branches}, {"Tout", std::vector{kInt}}});
  }

  Outs Variables() {
    const Out resource = Variable("v", kInt);
    const Out assigned = Op("AssignVariableOp", {resource, Int(1)});
    const Out reference = Op("VariableV2", {}, {{"dtype", kInt}, {"shape", Shape()}});
    const Attrs of_ints = {{"T", kInt}};
    const Out read = Op("ReadVariableOp", {resource, After(assigned)}, {{"dtype", kInt}});
    const Out ready = Op("Assign", {reference, read}, of_ints);
    return {Op("AssignAdd", {Ops("RefSwitch", {ready, Constant(true)}, of_ints)[1], read}, of_ints)};
  }

  Outs Containers() {
    const Outs array = Ops("TensorArrayV3", {Constant(1)}, {{"dtype", kInt}});
    const Out flow = Op("TensorArrayWriteV3", {array[0], Constant(0), Int(7), array[1]});
    const Attrs components = {{"component_types", std::vector{kInt}}};
    const Out queue = Op("FIFOQueueV2", {}, components);
    const Out item = Op("TensorArrayReadV3", {array[0], Constant(0), flow}, {{"dtype", kInt}});
    const Out put = Op("QueueEnqueueV2", {queue, item});
    const Out list = Op("EmptyTensorList", {Constant(-1), Constant(-1)}, {{"element_dtype", kInt}});
    return {Op("TensorListPushBack", {list, Op("QueueDequeueV2", {queue}, components), After(put)})};
  }

  Outs SaveAndRestore() {
    const Outs where = {Constant<std::string>("saved"), Constant(Vector<std::string>({"m"})),
                        Constant(Vector<std::string>({"4 2 0,2:-"}))};
    const Out saved = Op("SaveV2", {where[0], where[1], where[2], Constant(Matrix())});
    return Ops("RestoreV2", {where[0], where[1], where[2], After(saved)}, {{"dtypes", std::vector{DType::kFloat}}});
  }

  Outs Pipeline() {
    spreading_ = false;
    const Body positive = [&](const Outs& x) { return Outs{Op("Greater", {x[0], Int(0)})}; };
    const Body range = [&](const Outs& x) { return Outs{Range(x[0])}; };
    Out data = Apply("FilterDataset", {Range(Int(4))}, positive, "predicate");
    data = Apply("ParallelMapDatasetV2", {data, Int(2)}, Calling("Square"));
    data = Apply("ParallelInterleaveDatasetV4", {data, Int(2), Int(1), Int(1), Int(1), Int(2)}, range);
    data = Op("PrefetchDataset", {Op("BatchDataset", {data, Int(2)}, Structured()), Int(1)}, Structured());
    const Out iterator = Op("AnonymousIteratorV3", {}, Structured());
    return Ops("IteratorGetNext", {iterator, After(Op("MakeIterator", {data, iterator}))}, Structured());
  }

  Outs Reduction() {
    spreading_ = false;
    const Out zero = Int(0);
    const Body running_sum = [&](const Outs& x) { return Outs(2, Op("AddV2", x)); };
    const auto stateful = [&](const Body& body) {
      return Structured({{"f", Function({zero, zero}, body)}, {"Tstate", std::vector{kInt}}, {"Targuments", kNone}});
    };
    const Out data = Apply("FlatMapDataset", {Range(Int(3))}, [&](const Outs& x) { return Outs{Range(x[0])}; });
    return Ops("ReduceDataset", {Op("ScanDataset", {data, zero}, stateful(running_sum)), zero},
               stateful(Calling("AddV2")));
  }

  Outs OneShot() {
    spreading_ = false;
    const Body factory = [&](const Outs&) { return Outs{Apply("MapDataset", {Range(Int(2))}, Calling("Neg"))}; };
    const Out iterator = Op("OneShotIterator", {}, Structured({{"dataset_factory", Function({}, factory)}}));
    return Ops("IteratorGetNextAsOptional", {iterator}, Structured());
  }

 private:
  static inline const std::vector<DType> kNone;

  static Attrs Structured(Attrs attrs = {}) {
    attrs.Set("output_types", std::vector{kInt});
    attrs.Set("output_shapes", std::vector{Shape::UnknownRank()});
    return attrs;
  }

  Out Int(int64_t value) { return Constant(value); }
  Out Range(const Out& stop) { return Op("RangeDataset", {Int(0), stop, Int(1)}, Structured()); }
  Body Calling(const char* op) {
    return [this, op](const Outs& x) { return Ops(op, x); };
  }
  Out Apply(const char* op, const Outs& inputs, const Body& body, const char* attr = "f") {
    return Op(op, inputs, Structured({{attr, Function({{.dtype = kInt}}, body)}, {"Targuments", kNone}}));
  }

  Out fed_;
  bool spreading_ = true;
  int turn_ = 0;
};

}  // namespace

std::vector<Tensor> SampleTensors() {
  std::vector<Tensor> samples = {Matrix(), Vector<std::string>({"", "text"}), Tensor(DType::kResource, {})};
  for (int number = 0; number < 32; ++number) {
    const auto dtype = static_cast<DType>(number);
    if (PlainTypes::kSet.contains(dtype)) samples.push_back(Tensor::Zeros(dtype, {2, number % 3}));
  }
  const Tensor list = Tensor::Scalar(
      Variant{.kind = Variant::Kind::kList, .items = {Matrix(), {}, Matrix()}, .element_dtype = DType::kFloat});
  samples.push_back(list);
  samples.push_back(Tensor::Scalar(Variant{.kind = Variant::Kind::kSome, .nesting = 1, .items = {list}}));
  return samples;
}

std::vector<Steps> SampleSessions(int tasks) {
  std::vector<Steps> sessions;
  for (const auto sample : std::initializer_list<Outs (Sampler::*)()>{
           &Sampler::Arithmetic, &Sampler::Fused, &Sampler::Branch<Form::kDataflow>,
           &Sampler::Branch<Form::kFunctional>, &Sampler::NestedLoops<Form::kDataflow>,
           &Sampler::NestedLoops<Form::kFunctional>, &Sampler::Calls, &Sampler::Variables, &Sampler::Containers,
           &Sampler::SaveAndRestore, &Sampler::Pipeline, &Sampler::Reduction, &Sampler::OneShot}) {
    Sampler sampler(tasks);
    sessions.push_back(sampler.Session((sampler.*sample)()));
  }
  return sessions;
}

}  // namespace graphmill::fuzz
