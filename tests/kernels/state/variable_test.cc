// Variables, and the ops that scatter into them or train them.

#include "kernels/variable.h"

#include <thread>

#include "tests/support/op_runner.h"

namespace graphmill::test {
namespace {

using absl::StatusCode;
using kernels::Variable;

class Variables : public testing::Test {
 protected:
  // A variable with no value yet.
  Tensor Declare(bool resource, DType dtype, std::string name = "") {
    if (name.empty()) name = Cat("v", count_++);
    return op_(resource ? "VarHandleOp" : "VariableV2", {},
               {{"dtype", dtype}, {"shape", Shape::UnknownRank()}, {"shared_name", name}});
  }
  Tensor Make(bool resource, const Tensor& value) {
    Tensor variable = Declare(resource, value.dtype());
    op_(resource ? "AssignVariableOp" : "Assign", {variable, value});
    return variable;
  }
  // What a consumer would be given.
  static Tensor Value(const Tensor& variable, DType dtype = DType::kFloat) {
    return Must(dynamic_cast<Variable&>(*variable.item<ResourceHandle>()).Read(dtype)).On(nullptr);
  }

  OpRunner op_;
  int count_ = 0;
};

// For what both forms promise. The parameter says whether the form is the resource.
class BothForms : public Variables, public testing::WithParamInterface<bool> {
 protected:
  Tensor Make(const Tensor& value) { return Variables::Make(GetParam(), value); }
  // Takes the name of the op on references.
  Status Run(const std::string& op, std::vector<Tensor> inputs, Attrs attrs = {}) {
    const std::string name = !GetParam() ? op : op.starts_with("Assign") ? op + "VariableOp" : "Resource" + op;
    return op_.Run(name, std::move(inputs), std::move(attrs)).status();
  }
};

INSTANTIATE_TEST_SUITE_P(, BothForms, testing::Bool(),
                         [](const auto& info) { return info.param ? "Resource" : "Reference"; });

TEST_P(BothForms, AssignAddAndSubtractLeaveTheirInputAlone) {
  const Tensor initial = Vector({1.0F, 2.0F});
  const Tensor v = Make(initial);
  Must(Run("AssignAdd", {v, Vector({10.0F, 20.0F})}));
  Must(Run("AssignSub", {v, Vector({3.0F, 3.0F})}));
  Must(Run("AssignAdd", {v, Value(v)}));
  EXPECT_THAT(Value(v), IsTensor(Vector({16.0F, 38.0F})));
  EXPECT_THAT(initial, IsTensor(Vector({1.0F, 2.0F})));
  EXPECT_THAT(Run("AssignAdd", {v, Scalar(1.0F)}), IsInvalid("shapes must be equal"));
  EXPECT_THAT(Run("AssignAdd", {v, Vector({1, 2})}), IsInvalid("wrong dtype"));
}

TEST_P(BothForms, TheShapeChangesOnlyWithoutValidation) {
  const Tensor v = Make(Vector({1.0F}));
  EXPECT_THAT(Run("Assign", {v, Scalar(2.0F)}, {{"validate_shape", true}}), IsInvalid("requires shapes"));
  for (const Tensor& value : {Scalar(2.0F), Vector({3.0F, 4.0F})}) {
    Must(Run("Assign", {v, value}, {{"validate_shape", false}}));
    EXPECT_THAT(Value(v), IsTensor(value));
  }
}

TEST_P(BothForms, OnlyAReadOfAReferenceSeesLaterWritesAndNotOnceItIsStored) {
  if (OpsRunOnGpu()) GTEST_SKIP() << "The runner copies the tensors";
  const Tensor v = Make(Vector({1.0F}));
  const Tensor read = Value(v);
  const Tensor list = op_("TensorListFromTensor", {read, Scalar(-1)});
  const Tensor stack = op_("StackV2", {Scalar(-1)}, {{"elem_type", DType::kFloat}});
  op_("StackPushV2", {stack, read});
  Must(Run("AssignAdd", {v, Vector({1.0F})}));
  EXPECT_THAT(read, IsTensor(Vector({GetParam() ? 1.0F : 2.0F})));
  EXPECT_THAT(op_("TensorListStack", {list, Scalar(-1)}, {{"element_dtype", DType::kFloat}}), IsTensor(Vector({1.0F})));
  EXPECT_THAT(op_("StackPopV2", {stack}, {{"elem_type", DType::kFloat}}), IsTensor(Vector({1.0F})));
}

TEST_P(BothForms, HandlesCannotBeStoredEvenInsideAList) {
  const Tensor array = op_("TensorArrayV3", {Scalar(1)}, {{"dtype", DType::kFloat}});
  const Tensor nested = op_("OptionalFromValue", {op_("TensorListFromTensor", {array, Scalar(-1)})});
  for (const Tensor& value : {array, nested}) {
    EXPECT_THAT(Run("Assign", {Declare(GetParam(), value.dtype()), value}),
                FailsWith(StatusCode::kUnimplemented, "cannot be stored in a variable"));
  }
  Must(Run("Assign", {Declare(GetParam(), DType::kVariant), op_("OptionalFromValue", {Scalar(1)})}));
}

TEST_P(BothForms, ScatterChangesRowsInPlaceAndInOrder) {
  const Tensor v = Make(Tensor::Zeros(DType::kFloat, {3, 2}));
  Must(Run("ScatterUpdate", {v, Vector({0, 0}), Tensor::Of<float>({2, 2}, {9, 9, 1, 2})}));
  const std::byte* buffer = Value(v).raw();
  Must(Run("ScatterAdd", {v, Vector<int64_t>({2, 0, 2}), Scalar(1.0F)}));
  EXPECT_THAT(Value(v), IsTensor(Tensor::Of<float>({3, 2}, {2, 3, 0, 0, 2, 2})));
  EXPECT_TRUE(OpsRunOnGpu() || Value(v).raw() == buffer);  // The runner copies from a GPU.
  EXPECT_THAT(Run("ScatterAdd", {v, Vector({0, 3}), Scalar(1.0F)}), IsInvalid("indices[1] = 3 is not in [0, 3)"));
  EXPECT_THAT(Run("ScatterAdd", {v, Vector({0}), Vector({1.0F, 1.0F})}), IsInvalid("Must have updates.shape"));
  EXPECT_THAT(Run("ScatterAdd", {Make(Scalar(1)), Scalar(0), Scalar(1)}), IsInvalid("at least 1-D"));

  const Tensor words = Make(Vector<std::string>({"a", "b"}));
  Must(Run("ScatterUpdate", {words, Vector({1, 0}), Value(words, DType::kString)}));
  EXPECT_THAT(Value(words, DType::kString), IsTensor(Vector<std::string>({"b", "a"})));
}

// Long enough for whole vector registers and a remainder.
template <class T>
Tensor Filled(double value, int64_t size = 7) {
  Tensor tensor(kDTypeOf<T>, size < 0 ? Shape() : Shape{size});
  std::ranges::fill(tensor.elements<T>(), static_cast<T>(static_cast<float>(value)));
  return tensor;
}

TEST_P(BothForms, ScattersCombineInOrderOrChangeNothing) {
  const std::pair<const char*, int> cases[] = {{"Sub", 7}, {"Mul", 72}, {"Div", 2}, {"Min", 2}, {"Max", 12}};
  for (const auto& [name, expected] : cases) {
    const Tensor v = Make(Vector({1, 12}));
    Must(Run(Cat("Scatter", name), {v, Vector({1, 1}), Vector({2, 3})}));
    EXPECT_THAT(Value(v, DType::kInt32), IsTensor(Vector({1, expected}))) << name;
  }
  const Tensor v = Make(Tensor::Of({2, 2}, {2, 4, 6, 8}));
  EXPECT_THAT(Run("ScatterDiv", {v, Scalar(0), Vector({2, 0})}), IsInvalid("must not contain 0"));
  EXPECT_THAT(Run("ScatterNdAdd", {v, Tensor::Of({2, 2}, {0, 0, 0, 2}), Vector({1, 1})}), IsInvalid("does not index"));
  Must(Run("ScatterNdSub", {v, Tensor::Of({2, 2}, {1, 0, 1, 0}), Vector({1, 2})}));
  EXPECT_THAT(Value(v, DType::kInt32), IsTensor(Tensor::Of({2, 2}, {2, 4, 3, 8})));
}

TEST_F(Variables, FirstValueMustHaveTheDeclaredShape) {
  const Tensor v = op_("VariableV2", {}, {{"dtype", DType::kInt32}, {"shape", Shape{2}}});
  EXPECT_THAT(op_.Run("Assign", {v, Scalar(1)}), IsInvalid("has shape [2], and the value has shape []"));
  op_("Assign", {v, Scalar(1)}, {{"validate_shape", false}});
  EXPECT_THAT(Value(v, DType::kInt32), IsTensor(Scalar(1)));
}

TEST_P(BothForms, OptimizersFollowTheirRules) {
  const struct {
    const char* op;
    Attrs attrs;
    std::vector<double> variables, before_gradient, after_gradient, expected;
  } cases[] = {
      {"ApplyGradientDescent", {}, {1}, {0.25}, {}, {0.5}},
      {"ApplyMomentum", {}, {1, 4}, {0.25}, {0.5}, {0, 4}},
      {"ApplyMomentum", {{"use_nesterov", true}}, {1, 2}, {0.25}, {0.5}, {0.125, 3}},
      {"ApplyAdam", {}, {1, 4, 20}, {0.5, 0.75, 2, 0.5, 0.75, 2}, {}, {0, 3, 16}},
      {"ApplyAdam", {{"use_nesterov", true}}, {1, 4, 20}, {0.5, 0.75, 2, 0.5, 0.75, 1}, {}, {0, 3, 16}},
      {"ApplyAdagrad", {}, {1, 12}, {0.5}, {}, {0.75, 16}},
      {"ApplyAdagrad", {{"update_slots", false}}, {1, 4}, {0.5}, {}, {0.5, 4}},
      {"ApplyRMSProp", {}, {3, 20, 2}, {2, 0.5, 0.25, 4}, {}, {1.5, 12, 1.5}},
      {"ApplyCenteredRMSProp", {}, {3, 4, 20, 2}, {2, 0.5, 0.25, 13}, {}, {1.5, 3, 12, 1.5}},
  };
  const std::pair<Tensor (*)(double, int64_t), int64_t> kinds[] = {
      {Filled<float>, 7}, {Filled<float>, 200'001}, {Filled<double>, 7}, {Filled<Half>, 7}, {Filled<Complex64>, 7}};
  for (const auto& c : cases) {
    for (const auto& [filled, size] : kinds) {
      std::vector<Tensor> inputs;
      for (const double value : c.variables) inputs.push_back(Make(filled(value, size)));
      for (const double value : c.before_gradient) inputs.push_back(filled(value, -1));
      inputs.push_back(filled(2, size));
      for (const double value : c.after_gradient) inputs.push_back(filled(value, -1));
      Must(Run(c.op, inputs, c.attrs));
      for (size_t i = 0; i < c.expected.size(); ++i) {
        EXPECT_THAT(Value(inputs[i], inputs.back().dtype()), IsTensor(filled(c.expected[i], size), 1e-6)) << c.op;
      }
    }
  }
}

TEST_P(BothForms, FtrlClipsSmallWeightsToZeroAndChecksItsScalars) {
  // Takes lr, l1, l2, any l2_shrinkage, and lr_power.
  const auto step = [&](const char* op, std::initializer_list<float> scalars, bool scaled = false) -> StatusOr<Tensor> {
    std::vector<Tensor> inputs = {Make(Filled<float>(1)), Make(Filled<float>(9)), Make(Filled<float>(0)),
                                  Filled<float>(4)};
    for (const float scalar : scalars) inputs.push_back(Scalar(scalar));
    GM_RETURN_IF_ERROR(StatusOf(Run(op, inputs, {{"multiply_linear_by_lr", scaled}})));
    return Value(inputs[0]);
  };
  EXPECT_THAT(Must(step("ApplyFtrl", {2, 1, 0.75, -0.5})), IsTensor(Filled<float>(-0.5)));
  EXPECT_THAT(Must(step("ApplyFtrl", {2, 1, 0.75, -0.5}, true)), IsTensor(Filled<float>(-0.5)));
  EXPECT_THAT(Must(step("ApplyFtrl", {2, 3, 0.75, -0.5})), IsTensor(Filled<float>(0)));
  EXPECT_THAT(Must(step("ApplyFtrl", {2, 0, 1.75, -1})), IsTensor(Filled<float>(0.25)));
  EXPECT_THAT(Must(step("ApplyFtrlV2", {2, 1, 0.75, 1, -0.5})), IsTensor(Filled<float>(-1)));
  EXPECT_THAT(step("ApplyFtrl", {0, 1, 1, -0.5}), IsInvalid("lr is not a positive scalar"));
  EXPECT_THAT(step("ApplyFtrlV2", {1, 1, 1, -1, -0.5}), IsInvalid("is not a non-negative scalar"));
  EXPECT_TRUE(step("ApplyFtrl", {1, 1, 1, 0.5}).ok());
}

TEST_P(BothForms, SparseMomentumStepsOnceForEachIndex) {
  const Tensor v = Make(Vector({0.0F, 0.0F, 0.0F}));
  const Tensor velocity = Make(Vector({0.0F, 5.0F, 0.0F}));
  const auto step = [&](const Tensor& accum, const Tensor& rate, const Tensor& indices) {
    return Run("SparseApplyMomentum", {v, accum, rate, Vector({2.0F, 4.0F, 2.0F}), indices, Scalar(0.5F)});
  };
  const Tensor rate = Scalar(1.0F);
  Must(step(velocity, rate, Vector({2, 0, 2})));
  EXPECT_THAT(step(velocity, rate, Vector({2, 0, 3})), IsInvalid("is not in [0, 3)"));
  EXPECT_THAT(step(velocity, rate, Vector({2, 0})), IsInvalid("grad must have shape [2], not [3]"));
  EXPECT_THAT(step(velocity, Vector<float>({}), Vector({2, 0, 2})), IsInvalid("lr is not a scalar"));
  EXPECT_THAT(step(Make(rate), rate, Vector({2, 0, 2})), IsInvalid("var and accum do not have the same shape"));
  EXPECT_THAT(Value(v), IsTensor(Vector({-4.0F, 0.0F, -5.0F})));
  EXPECT_THAT(Value(velocity), IsTensor(Vector({4.0F, 5.0F, 3.0F})));
}

TEST_P(BothForms, ConcurrentUpdatesNeitherDeadlockNorGetLost) {
  const Tensor a = Make(Filled<float>(0));
  const Tensor b = Make(Filled<float>(0));
  const Tensor zero = Scalar(0.0F);
  const Tensor one = Scalar(1.0F);
  const auto work = [&](const Tensor& first, const Tensor& second) {
    for (int i = 0; i < 500; ++i) Must(Run("ApplyMomentum", {first, second, zero, Filled<float>(1), one}));
  };
  std::thread other(work, b, a);
  work(a, b);
  other.join();
  EXPECT_THAT(Value(a), IsTensor(Filled<float>(500)));
  EXPECT_THAT(Value(b), IsTensor(Filled<float>(500)));
}

TEST_F(Variables, HaveNoValueUntilAssignedOrOnceDestroyed) {
  const Attrs ints = {{"dtype", DType::kInt32}};
  const Tensor reference = Declare(false, DType::kInt32);
  EXPECT_THAT(op_("IsVariableInitialized", {reference}, ints), IsTensor(Scalar(false)));
  for (const char* op : {"AssignAdd", "AssignSub"}) {
    EXPECT_THAT(op_.Run(op, {reference, Scalar(1)}), FailsWith(StatusCode::kFailedPrecondition, "use uninitialized"));
  }
  const Tensor resource = Make(true, Scalar(1));
  EXPECT_THAT(op_("VarIsInitializedOp", {resource}), IsTensor(Scalar(true)));
  EXPECT_THAT(op_("ReadVariableOp", {resource}, ints), IsTensor(Scalar(1)));
  op_("DestroyResourceOp", {resource});
  EXPECT_THAT(op_.Run("ReadVariableOp", {resource}, ints), FailsWith(StatusCode::kFailedPrecondition, "uninitialized"));
  EXPECT_THAT(op_.Run("VariableShape", {resource}), FailsWith(StatusCode::kNotFound, "uninitialized"));
  EXPECT_THAT(op_.Run("DestroyResourceOp", {resource}, {{"ignore_lookup_error", false}}),
              FailsWith(StatusCode::kNotFound, "does not exist"));
}

TEST_F(Variables, AreSharedByNameWithinOneForm) {
  const auto named = [&](const char* name) { return Declare(true, DType::kFloat, name).item<ResourceHandle>(); };
  EXPECT_EQ(named("w"), named("w"));
  constexpr char kAnonymous[] = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  EXPECT_NE(named(kAnonymous), named(kAnonymous));
  EXPECT_NE(Declare(false, DType::kFloat, "w").item<ResourceHandle>(), named("w"));
}

TEST_F(Variables, CannotSpanDevices) {
  const Attrs attrs = {
      {"dtype", DType::kFloat}, {"shape", Shape()}, {"allowed_devices", std::vector<std::string>{"/cpu:0"}}};
  EXPECT_THAT(op_.Run("VarHandleOp", {}, attrs), FailsWith(StatusCode::kUnimplemented, "'allowed_devices'"));
}

TEST_F(Variables, AResourceCanBeReadAndWrittenInParts) {
  const Attrs ints = {{"dtype", DType::kInt32}};
  const Tensor v = Make(true, Tensor::Of<int>({2, 2}, {1, 2, 3, 4}));
  EXPECT_THAT(op_("VariableShape", {v}), IsTensor(Vector({2, 2})));
  EXPECT_THAT(op_("ResourceGather", {v, Scalar(1)}, ints), IsTensor(Vector({3, 4})));
  EXPECT_THAT(op_("ResourceGather", {v, Vector({1, 0})}, {{"dtype", DType::kInt32}, {"batch_dims", int64_t{1}}}),
              IsTensor(Vector({2, 3})));
  EXPECT_THAT(op_("ResourceGatherNd", {v, Vector({0, 1})}, ints), IsTensor(Scalar(2)));
  op_("ResourceStridedSliceAssign", {v, Vector({0, 1}), Vector({2, 2}), Vector({1, 1}), Scalar(9)});
  EXPECT_THAT(Value(v, DType::kInt32), IsTensor(Tensor::Of<int>({2, 2}, {1, 9, 3, 9})));
}

TEST_F(Variables, CountUpToStopsAtItsLimit) {
  const Tensor v = Make(true, Scalar(0));
  const Attrs attrs = {{"T", DType::kInt32}, {"limit", int64_t{2}}};
  for (const int count : {0, 1}) EXPECT_THAT(op_("ResourceCountUpTo", {v}, attrs), IsTensor(Scalar(count)));
  EXPECT_THAT(op_.Run("ResourceCountUpTo", {v}, attrs), FailsWith(StatusCode::kOutOfRange, "Reached limit of 2"));
}

}  // namespace
}  // namespace graphmill::test
