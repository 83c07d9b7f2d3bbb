// The gradients of the ops on TensorArrays and lists. They use only ops that TensorFlow has too.

#include "client/control_flow.h"
#include "client/op.h"
#include "client/rules/families.h"
#include "client/scopes.h"

namespace graphmill {
namespace {

using PerInput = std::vector<Gradient>;

Shape RowShape(const Value& x) { return x.rank() > 0 ? x.shape().From(1) : Shape::UnknownRank(); }

// The gradients of an array's elements are kept in a second array: a read adds to it, and a write takes from it. The
// gradient of a flow is a flow of that array, which puts each taking after all the adding. The forward flow is always
// the last input.

// It takes the sizes and shapes that the forward array has when it is first asked for, so that must wait for `flow`.
Values GradientArray(const Call& f, const Value& flow) {
  return Ops("TensorArrayGradV3", {f.input(0), flow}, {{"source", f.source()}});
}

// `add` writes to the gradient array, given its handle and flow.
template <class Add>
GradientRules::Rule ArrayRead(Add add) {
  return [add](const Call& f) {
    const Value dy = f.gradient();
    // Any later write of the forward array that uses this read has run by the time that `dy` is there.
    const ControlDependencies after({dy});
    const Values array = GradientArray(f, f.inputs().back());
    PerInput gradients(f.inputs().size());
    gradients.back() = add(f, array[0], dy, array[1]);
    return gradients;
  };
}

// `take` reads the gradient of the input `written` from the gradient array, given its handle and flow.
template <class Take>
GradientRules::Rule ArrayWrite(int written, Take take) {
  return [written, take](const Call& f) {
    const Value flow = f.gradient();
    PerInput gradients(f.inputs().size());
    if (f.wants(written)) gradients[written] = take(f, GradientArray(f, Op("AddV2", {flow, f.output()}))[0], flow);
    gradients.back() = flow;
    return gradients;
  };
}

void AddTensorArrayRules(GradientRules& rules) {
  for (const char* op : {"TensorArrayV3", "TensorArrayGradV3", "TensorArrayGradWithShape", "TensorArraySizeV3"})
    rules.Add(op);

  const auto at_indices = [](const char* op) {
    return [op](const Call& f, const Value& array, const Value& dy, const Value& flow) {
      return Op(op, {array, f.input(1), dy, flow});
    };
  };
  rules.AddJoint("TensorArrayReadV3", ArrayRead(at_indices("TensorArrayWriteV3")));
  rules.AddJoint("TensorArrayGatherV3", ArrayRead(at_indices("TensorArrayScatterV3")));
  rules.AddJoint("TensorArrayConcatV3",
                 ArrayRead([](const Call& f, const Value& array, const Value& dy, const Value& flow) {
                   return Op("TensorArraySplitV3", {array, dy, f.output(1), flow});
                 }));

  rules.AddJoint("TensorArrayWriteV3", ArrayWrite(2, [](const Call& f, const Value& array, const Value& flow) {
                   return Op("TensorArrayReadV3", {array, f.input(1), flow}, {{"dtype", f.input(2).dtype()}});
                 }));
  rules.AddJoint("TensorArrayScatterV3", ArrayWrite(2, [](const Call& f, const Value& array, const Value& flow) {
                   return Op("TensorArrayGatherV3", {array, f.input(1), flow},
                             {{"dtype", f.input(2).dtype()}, {"element_shape", RowShape(f.input(2))}});
                 }));
  rules.AddJoint("TensorArraySplitV3", ArrayWrite(1, [](const Call& f, const Value& array, const Value& flow) {
                   return Op("TensorArrayConcatV3", {array, flow},
                             {{"dtype", f.input(1).dtype()}, {"element_shape_except0", RowShape(f.input(1))}});
                 }));
}

// The gradient of a list is a list as long, whose unset elements are zeros. Whoever reads one says what shape it has.
// Where they can, the rules only measure forward values, since a loop would have to keep each version of a list.

constexpr int kAnyShape = -1;

Attrs Holding(const Value& element) { return {{"element_dtype", element.dtype()}}; }
Value Length(const Value& list) { return Op("TensorListLength", {list}); }
Value ResizedLike(const Value& list, const Value& like) { return Op("TensorListResize", {list, Length(like)}); }

Value Sizes(const Value& x) { return x.shape().fully_known() ? Constant(x.shape()) : Op("Shape", {x}); }
Value RowSizes(const Value& x) {
  return RowShape(x).fully_known() ? Constant(RowShape(x)) : Op("Slice", {Op("Shape", {x}), {1}, {-1}});
}

// A shape does not say what the zeros of an inner list are.
Value ZeroList(const Value& list, const Value& element) {
  if (element.dtype() == DType::kVariant) return ZeroGradient(list);
  return Op("TensorListReserve", {kAnyShape, Length(list)}, Holding(element));
}

Values Pop(const Value& list, const Value& sizes, const Value& like) {
  return Ops("TensorListPopBack", {list, sizes}, Holding(like));
}

PerInput PushBackRule(const Call& f) {
  const Values popped = Pop(f.gradient(), Sizes(f.input(1)), f.input(1));
  return {popped[0], popped[1]};
}

PerInput PopBackRule(const Call& f) {
  const Value rest = f.has_gradient(0) ? f.gradient(0) : ZeroList(f.output(0), f.output(1));
  return {Op("TensorListPushBack", {rest, f.gradient(1)})};
}

PerInput PushBackBatchRule(const Call& f) {
  const int64_t count = f.input(0).dim(0);
  if (count == Shape::kUnknown)
    throw Error(Unimplemented("Cannot differentiate a push onto an unknown number of lists"));
  const Value sizes = RowSizes(f.input(1));
  Operands lists;
  Operands rows;
  for (const Value& list : Ops("Unpack", {f.gradient()}, {{"num", count}})) {
    const Values popped = Pop(list, sizes, f.input(1));
    lists.emplace_back(popped[0]);
    rows.emplace_back(popped[1]);
  }
  return {Op("Pack", lists), Op("Pack", rows)};
}

PerInput SetItemRule(const Call& f) {
  const Value item = Op("TensorListGetItem", {f.gradient(), f.input(1), Sizes(f.input(2))}, Holding(f.input(2)));
  // Zeros that come from the item put the change after the read, and so let it be made in place.
  const Value list = Op("TensorListSetItem", {f.gradient(), f.input(1), Op("ZerosLike", {item})});
  return {f.attr<bool>("resize_if_index_out_of_bounds") ? ResizedLike(list, f.input(0)) : list, {}, item};
}

// Where an index is repeated, the gradients add up.
Gradient GatherRule(const Call& f, const Value& dy) {
  const Values unique = Ops("Unique", {Op("Reshape", {f.input(1), {-1}})});
  const Value sums = Op("UnsortedSegmentSum", {dy, unique[1], Op("Size", {unique[0]})});
  return Op("TensorListScatterV2", {sums, unique[0], kAnyShape, Length(f.input(0))});
}

// Where an index is repeated, only the last row has stayed.
Value GradientOfScattered(const Value& rows, const Value& indices, const Value& dy) {
  const Value count = Op("Size", {indices});
  const Value own = Op("Range", {0, count, 1});
  const Value writers = Op("TensorListScatterV2", {own, indices, Shape(), -1});
  const Value last = Op("TensorListGather", {writers, indices, Shape()}, Holding(own));
  const Value gathered = Op("TensorListGather", {dy, indices, RowSizes(rows)}, Holding(rows));
  return Op("UnsortedSegmentSum", {gathered, Op("SelectV2", {Op("Equal", {last, own}), own, -1}), count});
}

PerInput ScatterIntoRule(const Call& f) {
  const Value rows = GradientOfScattered(f.input(1), f.input(2), f.gradient());
  const Value list = Op("TensorListScatterIntoExistingList", {f.gradient(), Op("ZerosLike", {rows}), f.input(2)});
  return {ResizedLike(list, f.input(0)), rows};
}

// No op drops the front of a list, and the elements may differ in shape, so they are moved one by one.
Gradient TailRule(const Call& f, const Value& dy) {
  const Attrs holding = {{"element_dtype", f.attr<DType>("element_dtype")}};
  const Value start = Length(f.input(0));
  const Value count = Length(f.input(1));
  const auto move = [&](const Value& i, const Value& tail) {
    const Value sizes = Op("Shape", {Op("TensorListGetItem", {f.input(1), i, kAnyShape}, holding)});
    const Value item = Op("TensorListGetItem", {dy, Op("AddV2", {start, i}), sizes}, holding);
    return std::tuple{Op("AddV2", {i, 1}), Op("TensorListPushBack", {tail, item})};
  };
  const auto has_more = [&](const Value& i, const Value&) { return Op("Less", {i, count}); };
  return std::get<1>(While(std::tuple{0, Op("EmptyTensorList", {kAnyShape, -1}, holding)}, has_more, move));
}

void AddListRules(GradientRules& rules) {
  for (const char* op : {"EmptyTensorList", "TensorListReserve", "TensorListLength", "TensorListElementShape"})
    rules.Add(op);

  rules.AddJoint("TensorListPushBack", PushBackRule);
  rules.AddJoint("TensorListPopBack", PopBackRule);
  rules.AddJoint("TensorListPushBackBatch", PushBackBatchRule);
  rules.AddJoint("TensorListSetItem", SetItemRule);
  rules.Add("TensorListGetItem", [](const Call& f, const Value& dy) {
    return Op("TensorListSetItem", {ZeroList(f.input(0), dy), f.input(1), dy});
  });

  const auto resized_back = [](const Call& f, const Value& dy) { return ResizedLike(dy, f.input(0)); };
  rules.Add("TensorListResize", resized_back);
  rules.Add("TensorListConcatLists", resized_back, TailRule);

  rules.Add("TensorListFromTensor", [](const Call& f, const Value& dy) {
    return Op("TensorListStack", {dy, RowSizes(f.input(0))}, Holding(f.input(0)));
  });
  rules.Add("TensorListStack", [](const Call&, const Value& dy) {
    return Op("TensorListFromTensor", {dy, kAnyShape});
  });

  rules.Add("TensorListGather", GatherRule);
  rules.Add("TensorListScatterV2",
            [](const Call& f, const Value& dy) { return GradientOfScattered(f.input(0), f.input(1), dy); });
  rules.AddJoint("TensorListScatterIntoExistingList", ScatterIntoRule);

  rules.Add("TensorListSplit", [](const Call& f, const Value& dy) {
    const Value sizes = Op("ConcatV2", {{-1}, RowSizes(f.input(0)), 0});
    return Op("TensorListConcatV2", {dy, sizes, f.input(2)}, Holding(f.input(0)));
  });
  rules.Add("TensorListConcatV2", [](const Call& f, const Value& dy) {
    return Op("TensorListSplit", {dy, kAnyShape, f.output(1)});
  });
}

}  // namespace

void AddContainerRules(GradientRules& rules) {
  AddTensorArrayRules(rules);
  AddListRules(rules);
}

}  // namespace graphmill
