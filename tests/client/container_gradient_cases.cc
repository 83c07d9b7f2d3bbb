// Arrays, lists, loops, branches and functions, for gradient_rules_test.cc.

#include <graphmill/graphmill.h>

#include "tests/client/gradient_cases.h"

namespace graphmill {
namespace {

// While() over a count and a state, without making each case instantiate it anew.
template <class State>
State Repeat(const Operand& count, const State& initial,
             const std::type_identity_t<std::function<State(const Value&, const State&)>>& step) {
  const Value end = Constant(count);
  return std::get<1>(While(
      std::tuple{0, initial}, [&](const Value& i, const State&) { return i < end; },
      [&](const Value& i, const State& state) {
        return std::tuple{i + 1, step(i, state)};
      }));
}

template <class Result>
Result Either(const Value& predicate, const std::function<Result()>& if_true, const std::function<Result()>& if_false) {
  return Cond(predicate, if_true, if_false);
}

TensorArray Ragged(int size) { return {float64, size, {.infer_shape = false}}; }

std::vector<GradientCase> ArrayCases() {
  const Tensor row = Sample({2});
  const Tensor rows = Sample({3, 2}, 1);
  return {
      {"ArrayWriteRead",
       {"TensorArrayV3", "TensorArrayGradV3", "TensorArrayWriteV3", "TensorArrayReadV3"},
       {row, rows},
       [](const Values& x) {
         const TensorArray array = Ragged(3).Write(2, x[0]).Write(0, x[1]).Write(1, x[0] * x[0]);
         return array.Read(0) * array.Read(2);
       }},
      {"ArrayReadTwice",
       {},
       {rows},
       [](const Values& x) {
         const TensorArray array = TensorArray(float64, 3, {.clear_after_read = false}).Unstack(x[0]);
         return array.Gather({1, 1, 2}) * array.Read(1);
       },
       false},
      {"ArrayScatterStack",
       {"TensorArrayScatterV3", "TensorArrayGatherV3", "TensorArraySizeV3"},
       {row, rows},
       [](const Values& x) {
         return TensorArray(float64, 0, {.dynamic_size = true}).Scatter({3, 0, 1}, x[1]).Write(2, x[0]).Stack();
       }},
      {"ArraySplitConcat",
       {"TensorArraySplitV3", "TensorArrayConcatV3"},
       {rows},
       [](const Values& x) {
         return Ragged(3).Split(x[0], {2, 0, 1}).Concat();
       }},
      {"ArraysInALoop",
       {},
       {row, rows},
       [](const Values& x) {
         const TensorArray inputs = TensorArray(float64, 3).Unstack(x[1]);
         const auto step = [&](const Value& i, const TensorArray& outputs) {
           return outputs.Write(i, Sin(inputs.Read(i) * x[0]));
         };
         return Repeat(3, TensorArray(float64, 0, {.dynamic_size = true}), step).Stack();
       }},
      {"ArrayThatFeedsItself",
       {},
       {row},
       [](const Values& x) {
         const auto step = [&](const Value& i, const TensorArray& a) { return a.Write(i + 1, Sin(a.Read(i)) * x[0]); };
         return Repeat(3, TensorArray(float64, 0, {.dynamic_size = true}).Write(0, x[0]), step).Read(3);
       }},
      {"ArrayThroughNestedLoopsAndABranch",
       {},
       {row},
       [](const Values& x) {
         return Repeat(2, TensorArray(float64, 4),
                       [&](const Value& i, const TensorArray& outer) {
                         return Repeat(2, outer, [&](const Value& j, const TensorArray& a) {
                           return Either<TensorArray>(
                               i == j, [&] { return a.Write(2 * i + j, Sin(x[0])); },
                               [&] { return a.Write(2 * i + j, x[0] * x[0]); });
                         });
                       })
             .Stack();
       }},
      {"ArrayMadeInALoop",
       {},
       {row},
       [](const Values& x) {
         return Repeat(2, x[0], [&](const Value&, const Value& y) {
           const auto step = [&](const Value& j, const TensorArray& a) { return a.Write(j, Sin(y * x[0])); };
           return Sum(Repeat(2, TensorArray(float64, 2), step).Stack(), 0);
         });
       }},
      {"ArrayThroughFunctions",
       {},
       {row},
       [](const Values& x) {
         const Function make("make", [](const Value& v) { return TensorArray(float64, 2).Write(0, v * v); });
         const Function add("add", [&](const TensorArray& a) { return a.Write(1, Sin(x[0])); });
         return add(make(x[0])).Stack();
       }},
  };
}

std::vector<GradientCase> ListCases() {
  const Tensor row = Sample({2});
  const Tensor rows = Sample({3, 2}, 1);
  return {
      {"ListPushPop",
       {"EmptyTensorList", "TensorListPushBack", "TensorListPopBack"},
       {row, rows},
       [](const Values& x) {
         const auto [two, last] = TensorList(float64).PushBack(x[1]).PushBack(x[1] * x[0]).PushBack(x[0]).PopBack();
         return last * std::get<1>(two.PopBack());
       }},
      {"ListSetGet",
       {"TensorListReserve", "TensorListSetItem", "TensorListGetItem", "TensorListLength"},
       {row, rows},
       [](const Values& x) {
         const TensorList list = TensorList::Reserve(float64, 3).Set(0, x[0]).Set(2, x[1]);
         return list.Get(0) * list.Get(2) * list.Set(0, Sin(x[0])).Get(0);
       }},
      {"ListSetPastTheEnd",
       {},
       {row, rows},
       [](const Values& x) {
         const Attrs growing = {{"resize_if_index_out_of_bounds", true}};
         return TensorList(Op("TensorListSetItem", {TensorList::FromRows(x[1]).handle(), 4, x[0]}, growing), float64)
             .Stack();
       }},
      {"ListResize",
       {"TensorListFromTensor", "TensorListResize", "TensorListStack"},
       {rows},
       [](const Values& x) { return TensorList::FromRows(x[0]).Resize(2).Resize(4).Stack(); }},
      {"ListRepeatedIndices",
       {"TensorListScatterV2", "TensorListGather"},
       {rows},
       [](const Values& x) {
         return TensorList::FromScatter({3, 1, 3}, x[0]).Gather({1, 3, 0, 1});
       }},
      {"ListScatter",
       {"TensorListScatterIntoExistingList"},
       {rows, Sample({3, 2}, 2)},
       [](const Values& x) {
         return TensorList::FromRows(x[0]).Scatter({1, 3, 1}, x[1]).Stack();
       }},
      {"ListSplitConcat",
       {"TensorListSplit", "TensorListConcatV2"},
       {rows},
       [](const Values& x) {
         const TensorList list = TensorList::FromSplit(x[0], {2, 0, 1});
         return Concat({list.Resize(1).Concat(), list.Get(2)});
       }},
      {"ListExtend",
       {"TensorListConcatLists"},
       {rows},
       [](const Values& x) {
         return TensorList::FromSplit(x[0], {3}).Extend(TensorList::FromSplit(Sin(x[0]), {1, 2})).Concat();
       }},
      {"ListPushEach",
       {"TensorListPushBackBatch"},
       {rows, Sample({2, 2}, 2)},
       [](const Values& x) {
         const auto lists = TensorList::PushBackEach({TensorList::FromRows(x[0]), TensorList(float64)}, x[1]);
         return lists[0].Stack() * lists[1].Get(0);
       }},
      {"OnlyMeasured",
       {"TensorListElementShape", "TensorArrayGradWithShape"},
       {rows},
       [](const Values& x) {
         const TensorArray array = TensorArray(float64, 3).Unstack(x[0]);
         const Value flow = Ops("TensorArrayGradWithShape", {array.handle(), array.flow(), {2}}, {{"source", "s"}})[1];
         return x[0] * Cast(TensorList::FromRows(x[0], Shape{2}).DeclaredShape(), float64) + Cast(flow, float64);
       }},
      {"ListOfLists",
       {},
       {rows},
       [](const Values& x) {
         const TensorList inner = TensorList::FromRows(x[0]);
         const TensorList outer =
             TensorList(DType::kVariant).PushBack(inner.handle()).PushBack(inner.Resize(1).handle());
         return TensorList(outer.Get(0), float64).Stack();
       }},
      {"ListsInALoop",
       {},
       {rows},
       [](const Values& x) {
         const TensorList inputs = TensorList::FromRows(x[0]);
         return Repeat(3, TensorList::Reserve(float64, 3),
                       [&](const Value& i, const TensorList& list) { return list.Set(2 - i, Sin(inputs.Get(i))); })
             .Stack();
       }},
  };
}

std::vector<GradientCase> ControlFlowCases() {
  const std::vector<Tensor> two = {Sample({2}), Sample({2}, 1)};
  const std::vector<Tensor> row_and_rows = {Sample({2}), Sample({3, 2}, 1)};
  const auto read = [](const Value& handle) { return Op("ReadVariableOp", {handle}, {{"dtype", float64}}); };
  // Both ways round, so that each branch is taken once.
  const auto branches = [](const Value& a, const Value& b) {
    const auto choose = [&](const Value& predicate) {
      return Either<Value>(
          predicate, [&] { return Sin(a * b); }, [&] { return Exp(a) * a; });
    };
    return choose(Sum(a) > 0) * choose(Sum(a) < 0);
  };
  const auto cases = [](const std::function<Value()>& a, const Value& b) {
    const std::function<Value()> product = [&] { return Sin(a() * b); };
    const std::function<Value()> constant = [&] { return OnesLike(b); };
    return Case(0, product, a, constant) * Case(1, product, a, constant) * Case(7, product, a, constant);
  };
  return {
      {"If", {"StatelessIf"}, two, [=](const Values& x) { return branches(x[0], x[1]); }},
      {"IfOnVariables",
       {"If"},
       two,
       [=](const Values& x) {
         return Either<Value>(
             Sum(read(x[0])) > 0, [&] { return Sin(read(x[0])) * read(x[0]); }, [&] { return read(x[1]); });
       },
       true,
       true},
      {"Case", {"StatelessCase"}, two, [=](const Values& x) { return cases([&] { return x[0]; }, x[1]); }},
      {"CaseOnVariables",
       {"Case"},
       two,
       [=](const Values& x) { return cases([&] { return read(x[0]); }, read(x[1])); },
       true,
       true},
      {"Calls",
       {"PartitionedCall"},
       two,
       [](const Values& x) {
         const Function inner("inner", [&](const Value& v) { return Sin(v * x[1]); });
         const Function outer("outer", [&](const Value& v) { return inner(inner(v)) * v; });
         return outer(outer(x[0]));
       }},
      {"CallOnVariables",
       {"StatefulPartitionedCall"},
       two,
       [=](const Values& x) { return Function("f", [&](const Value& v) { return Sin(v * read(x[1])); })(read(x[0])); },
       true,
       true},
      {"While",
       {"StatelessWhile"},
       two,
       [](const Values& x) { return Repeat(3, x[0], [&](const Value&, const Value& y) { return Sin(y * x[1]); }); }},
      {"WhileNever",
       {},
       two,
       [](const Values& x) { return Repeat(0, x[0], [&](const Value&, const Value& y) { return Sin(y * x[1]); }); }},
      {"WhileOnVariables",
       {"While"},
       two,
       [=](const Values& x) {
         return Repeat(3, read(x[0]), [&](const Value&, const Value& y) { return Sin(y * read(x[1])); });
       },
       true,
       true},
      {"WhileThatSwapsAndDrops",
       {},
       two,
       [](const Values& x) {
         return Repeat(3, Values{x[0], x[1], x[0]}, [](const Value&, const Values& y) {
           return Values{y[1], Sin(y[0] * y[1]), y[0]};
         })[2];
       }},
      {"WhileNested",
       {},
       two,
       [](const Values& x) {
         return Repeat(3, x[0], [&](const Value& i, const Value& y) {
           return Repeat(i, Cos(y), [&](const Value&, const Value& z) { return Sin(z * y + x[1]); });
         });
       }},
      {"WhileAroundBranches",
       {},
       two,
       [=](const Values& x) {
         return Repeat(2, x[0], [&](const Value&, const Value& y) { return Sigmoid(branches(y, x[1])); });
       }},
      {"WhileInABranchInALoop",
       {},
       two,
       [](const Values& x) {
         return Repeat(3, x[0], [&](const Value& i, const Value& y) {
           const auto step = [&](const Value&, const Value& z) { return Sin(z * x[1]); };
           return Either<Value>(
               i != 1, [&] { return Repeat(2, y, step); }, [&] { return y * y; });
         });
       }},
      {"MapOfMaps",
       {},
       row_and_rows,
       [](const Values& x) {
         const auto times = [](const Value& a, const Value& b) { return Sin(a * b); };
         return Map([&](const Value& row) { return Map(times, std::tuple{row, x[0]}); }, x[1]);
       }},
      {"Scan",
       {},
       row_and_rows,
       [](const Values& x) {
         return Scan([&](const Value& state, const Value& row) { return Sin(state * row) * x[0]; }, x[1], x[0]);
       }},
      {"ScanOfNothing",
       {},
       {Sample({2}), Sample({0, 2})},
       [](const Values& x) {
         return x[0] + Sum(Scan([](const Value& state, const Value& row) { return state * row; }, x[1], x[0]));
       }},
  };
}

const bool kAdded = AddGradientCases(ArrayCases) && AddGradientCases(ListCases) && AddGradientCases(ControlFlowCases);

}  // namespace
}  // namespace graphmill
