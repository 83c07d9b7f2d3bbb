#include "kernels/older_ops.h"

#include <numeric>

#include "kernels/kernel.h"

namespace graphmill::kernels {
namespace {

// A node of an older op, as a node of its successor. Outputs keep their order, and the successor may have more.
struct Rewrite {
  // Makes a last input of the attribute, as a scalar of an integer type.
  Status MoveToInput(std::string_view attr, DType dtype) {
    GM_ASSIGN_OR_RETURN(last_input, FromInts(dtype, {}, Ints{attrs.Get<int64_t>(attr)}));
    attrs.Remove(attr);
    return OkStatus();
  }

  Attrs attrs;
  std::vector<int> inputs;  // Which of the node's own, in the new order.
  Tensor last_input;        // Follows those, if it is defined.
};

using Edit = Status (*)(Rewrite&);

class Successor {
 public:
  static StatusOr<std::shared_ptr<Successor>> Of(const Operation& older, const OpDef& def, Edit edit) {
    auto successor = std::make_shared<Successor>();
    Rewrite& rewrite = successor->rewrite_;
    rewrite = {older.attrs, std::vector<int>(older.inputs.size())};
    std::iota(rewrite.inputs.begin(), rewrite.inputs.end(), 0);
    if (edit != nullptr) GM_RETURN_IF_ERROR(edit(rewrite));
    GM_ASSIGN_OR_RETURN(successor->op_, Operation::Bind(def, rewrite.attrs));
    return successor;
  }

  StatusOr<Shapes> ShapesOf(const ShapeContext& c) {
    std::vector<Input> inputs;
    std::vector<Shape> shapes;
    for (const int i : rewrite_.inputs) {
      inputs.push_back({const_cast<Tensor*>(c.value(i)), false});
      shapes.push_back(c.shape(i));
    }
    if (rewrite_.last_input.defined()) inputs.push_back({&rewrite_.last_input, false});
    GM_ASSIGN_OR_RETURN(Shapes outputs, op_.def->shape(ShapeContext(op_, inputs, shapes)));
    outputs.resize(c.num_outputs());
    return outputs;
  }

  Status Prepare(const KernelSetup& setup) {
    GM_ASSIGN_OR_RETURN(kernel_, Kernel::Make({op_, setup.node_name, setup.session, setup.gpu}));
    return OkStatus();
  }

  Status Run(KernelContext& c) const {
    absl::InlinedVector<Tensor, 8> values;
    for (const int i : rewrite_.inputs) values.push_back(c.TakeInput(i));
    if (rewrite_.last_input.defined()) values.push_back(rewrite_.last_input);
    absl::InlinedVector<Input, 8> inputs;
    for (Tensor& value : values) inputs.push_back({&value, true});
    absl::InlinedVector<Tensor, 8> outputs(op_.outputs.size());
    KernelContext inner(op_, {inputs.data(), inputs.size()}, outputs.data(), c.step());
    GM_RETURN_IF_ERROR(kernel_.Run(inner));
    for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, std::move(outputs[i]));
    return OkStatus();
  }

 private:
  Rewrite rewrite_;
  Operation op_;
  Kernel kernel_;
};

void AddOlder(OpRegistry& ops, std::string_view signature, std::string_view successor_name, Edit edit = nullptr) {
  const OpDef* def = ops.Find(successor_name);
  OpBuilder op = ops.Add(signature);
  op.StaticShape([=](const ShapeContext& c) -> StatusOr<Shapes> {
    GM_ASSIGN_OR_RETURN(const auto successor, Successor::Of(c.op(), *def, edit));
    return successor->ShapesOf(c);
  });
  op.PreparedKernel([=](const KernelSetup& setup) -> StatusOr<KernelFunction> {
    GM_ASSIGN_OR_RETURN(const auto successor, Successor::Of(setup.op, *def, edit));
    GM_RETURN_IF_ERROR(successor->Prepare(setup));
    return [successor](KernelContext& c) { return successor->Run(c); };
  });
  if (def->stateful) op.Stateful();
  if (def->costly) op.Costly();
  if (def->on_gpu) op.OnGpu();
}

Status WithFloatStatistics(Rewrite& node) {
  node.attrs.Set("U", DType::kFloat);
  return OkStatus();
}

Status WithUnusedReserve(Rewrite& node) {
  node.last_input = Tensor::Scalar(0.0f);
  return WithFloatStatistics(node);
}

void AddBatchNorms(OpRegistry& ops) {
  constexpr char kAttrs[] = "epsilon: float = 0.0001, data_format: 'NHWC'|'NCHW' = 'NHWC', is_training: bool = true";
  for (const auto& [version, types] :
       {std::pair("<", "T: type(float), "), std::pair("V2<", "T: half|bfloat16|float, U: type(float), ")}) {
    AddOlder(
        ops,
        Cat("FusedBatchNorm", version, types, kAttrs,
            ", exponential_avg_factor: float = 1>(x: T, scale: float, offset: float, mean: float, variance: float)"
            " -> (y: T, batch_mean: float, batch_variance: float, reserve_space_1: float, reserve_space_2: float)"),
        "FusedBatchNormV3", WithFloatStatistics);
    AddOlder(ops,
             Cat("FusedBatchNormGrad", version, types, kAttrs,
                 ">(y_backprop: T, x: T, scale: float, reserve_space_1: float, reserve_space_2: float) -> (x_backprop: "
                 "T, scale_backprop: float, offset_backprop: float, reserve_space_3: float, reserve_space_4: float)"),
             "FusedBatchNormGradV3", WithUnusedReserve);
  }
}

}  // namespace

void AddOlderOps(OpRegistry& ops) {
  AddBatchNorms(ops);
  AddOlder(ops,
           "BatchMatMul<T: numeric, adj_x: bool = false, adj_y: bool = false, grad_x: bool = false,"
           " grad_y: bool = false>(x: T, y: T) -> (output: T)",
           "BatchMatMulV2");
  AddOlder(ops, "BiasAddV1<T: numeric>(value: T, bias: T) -> (output: T)", "BiasAdd");
  AddOlder(ops, "Concat<N: int >= 2, T>(concat_dim: int32, values: N*T) -> (output: T)", "ConcatV2", [](Rewrite& node) {
    std::rotate(node.inputs.begin(), node.inputs.begin() + 1, node.inputs.end());
    return OkStatus();
  });
  AddOlder(ops, "InTopK<k: int, T: int32|int64 = int32>(predictions: float, targets: T) -> (precision: bool)",
           "InTopKV2", [](Rewrite& node) { return node.MoveToInput("k", node.attrs.Get<DType>("T")); });
  AddOlder(ops, "Inv<T: floating|complex>(x: T) -> (y: T)", "Reciprocal");
  AddOlder(ops, "PlaceholderV2<dtype, shape: shape>() -> (output: dtype)", "Placeholder");
  AddOlder(ops, "TopK<k: int >= 0, sorted: bool = true, T: real>(input: T) -> (values: T, indices: int32)", "TopKV2",
           [](Rewrite& node) { return node.MoveToInput("k", DType::kInt32); });
  AddOlder(ops, "Variable<shape: shape, dtype, container: string = '', shared_name: string = ''>() -> (ref: ref dtype)",
           "VariableV2", [](Rewrite& node) {
             // It wrote an unknown shape as a scalar's.
             if (node.attrs.Get<Shape>("shape") == Shape()) node.attrs.Set("shape", Shape::UnknownRank());
             return OkStatus();
           });
}

}  // namespace graphmill::kernels
