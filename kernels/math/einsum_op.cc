// Einsum takes diagonals and transposes by strided copies, sums what only one operand has, and leaves the rest to one
// batched matrix product.

#include <array>

#include <absl/strings/str_split.h>

#include "kernels/array/strided_copy.h"
#include "kernels/math/elementwise.h"
#include "kernels/math/families.h"
#include "kernels/math/matrix_product.h"
#include "kernels/math/reduction.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

// A label is a character of the equation. The axes that "..." stands for have the labels from kDots up, counted from
// the back, since that is how they broadcast.
using Labels = Ints;
constexpr int64_t kDots = 256;
using Sizes = std::array<int64_t, kDots + Shape::kMaxRank>;

bool Has(const Labels& labels, int64_t label) { return std::ranges::find(labels, label) != labels.end(); }

// Those of `labels` that pass the test, once each.
Labels Those(const Labels& labels, absl::FunctionRef<bool(int64_t)> test) {
  Labels passed;
  for (const int64_t label : labels) {
    if (test(label) && !Has(passed, label)) passed.push_back(label);
  }
  return passed;
}

Labels operator+(Labels front, const Labels& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

// What an equation says of one tensor.
struct Subscripts {
  static StatusOr<Subscripts> Parse(std::string_view text) {
    const size_t dots = text.find("...");
    Subscripts parsed{.dots = dots == std::string_view::npos ? std::nullopt : std::optional(dots)};
    for (size_t i = 0; i < text.size(); ++i) {
      if (parsed.dots && i >= dots && i < dots + 3) continue;
      if (text[i] == '.') return InvalidArgument("The subscripts '", text, "' have a dot outside their one ellipsis");
      parsed.named.push_back(static_cast<uint8_t>(text[i]));
    }
    if (parsed.named.size() > Shape::kMaxRank)
      return InvalidArgument("Subscripts may have at most ", Shape::kMaxRank, " labels");
    return parsed;
  }

  Labels WithDotsFor(int64_t axes) const {
    Labels labels = named;
    for (int64_t i = 0; dots && i < axes; ++i) labels.insert(labels.begin() + *dots, kDots + i);
    return labels;
  }

  Labels named;
  std::optional<size_t> dots;  // How many labels come before them.
};

struct Equation {
  static StatusOr<Equation> Of(const Operation& op) {
    const auto& text = op.attr<std::string>("equation");
    const std::vector<std::string> sides = absl::StrSplit(text, "->");
    if (sides.size() != 2) return InvalidArgument("Expecting exactly one '->' in einsum equation: ", text);
    const std::vector<std::string> operands = absl::StrSplit(sides[0], ',');
    if (operands.size() > 2)
      return InvalidArgument("Expecting 1 or 2 input subscripts in equation '", text, "' but got: ", operands.size());
    if (operands.size() != op.inputs.size())
      return InvalidArgument("Expected ", operands.size(), " inputs but got: ", op.inputs.size());
    Equation equation;
    for (const std::string& operand : operands) {
      GM_ASSIGN_OR_RETURN(equation.inputs.emplace_back(), Subscripts::Parse(operand));
    }
    GM_ASSIGN_OR_RETURN(equation.output, Subscripts::Parse(sides[1]));
    for (const int64_t label : equation.output.named) {
      if (Has(equation.inputs.front().named, label) || Has(equation.inputs.back().named, label)) continue;
      return InvalidArgument("The output's label '", std::string(1, static_cast<char>(label)), "' is on no input of ",
                             text);
    }
    return equation;
  }

  std::vector<Subscripts> inputs;
  Subscripts output;
};

Shape ShapeOf(const Labels& labels, const Sizes& sizes) {
  Ints dims;
  for (const int64_t label : labels) dims.push_back(sizes[label]);
  return Shape(std::move(dims));
}

// Finds what size each label has, and gives the labels of the output unless its rank is unknown.
StatusOr<std::optional<Labels>> Bind(const Equation& equation, const ShapeContext& c, Sizes& sizes) {
  sizes.fill(Shape::kUnknown);
  std::array<Shape, 2> dotted;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const Subscripts& subscripts = equation.inputs[i];
    const Shape& shape = c.shape(i);
    const int spare = shape.rank() - static_cast<int>(subscripts.named.size());
    if (shape.has_rank() && (spare < 0 || (spare > 0 && !subscripts.dots))) {
      return InvalidArgument("Expected input ", i, " to have rank ", subscripts.dots ? "at least " : "",
                             subscripts.named.size(), " but got: ", shape.rank());
    }
    if (subscripts.dots) dotted[i] = shape.Slice(*subscripts.dots, *subscripts.dots + spare);
    const Labels labels = subscripts.WithDotsFor(spare);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      int64_t& size = sizes[labels[axis]];
      if (labels[axis] >= kDots || shape[axis] == Shape::kUnknown) continue;
      if (size != Shape::kUnknown && size != shape[axis]) {
        return InvalidArgument("Expected dimension ", size, " at axis ", axis, " of the input shaped ", shape,
                               " but got dimension ", shape[axis]);
      }
      size = shape[axis];
    }
  }
  const StatusOr<Shape> common = Broadcast(dotted[0], dotted[1]);
  if (!common.ok()) return InvalidArgument("Invalid broadcasting dimensions: ", c.shape(0), " vs. ", c.shape(1));
  if (common->rank() > 0 && !equation.output.dots) {
    return InvalidArgument("Output contains ", common->rank(),
                           " broadcasting dimension(s) but no ellipsis (...) was found in the output subscripts.");
  }
  if (!common->has_rank() && equation.output.dots) return std::nullopt;
  std::ranges::reverse_copy(common->dims(), sizes.begin() + kDots);
  return equation.output.WithDotsFor(common->rank());
}

StatusOr<Shape> EinsumShape(const ShapeContext& c) {
  GM_ASSIGN_OR_RETURN(const Equation equation, Equation::Of(c.op()));
  Sizes sizes;
  GM_ASSIGN_OR_RETURN(const std::optional<Labels> output, Bind(equation, c, sizes));
  return output ? ShapeOf(*output, sizes) : Shape::UnknownRank();
}

// A tensor that is not empty, with a label for each axis.
struct Term {
  // Its elements with an axis for each label of `order`, which must have all whose size is not 1. Axes that share a
  // label advance together, along their diagonal.
  Layout Along(const Labels& order, const Sizes& sizes) const {
    const Layout stored(tensor.shape());
    Layout layout(ShapeOf(order, sizes));
    for (size_t i = 0; i < order.size(); ++i) {
      layout.strides[i] = 0;
      for (size_t axis = 0; axis < labels.size(); ++axis)
        layout.strides[i] += labels[axis] == order[i] ? stored.strides[axis] : 0;
    }
    return layout;
  }

  // Axes of size 1 play no part. Without them, an axis that is broadcast simply belongs to the other operand.
  static Term Squeezed(const Tensor& tensor, const Labels& labels, const Sizes& sizes) {
    Labels kept;
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      if (tensor.dim(axis) != 1) kept.push_back(labels[axis]);
    }
    return {tensor.Reshaped(ShapeOf(kept, sizes)), kept};
  }

  Tensor tensor;
  Labels labels;
};

// Sums over the labels that are not `needed`, and keeps one axis for each of the others.
Term Keeping(const Labels& needed, const Term& term, const Sizes& sizes) {
  const Labels distinct = Those(term.labels, [](int64_t) { return true; });
  const Labels kept = Those(distinct, [&](int64_t label) { return Has(needed, label); });
  if (kept == term.labels) return term;
  const Tensor diagonal = Extract(term.tensor, term.Along(distinct, sizes));
  AxisMask summed;
  for (const int64_t label : distinct) summed.push_back(!Has(kept, label));
  const Reducer sum = Reducer::Of<formula::Add>(diagonal.dtype(), AccumulatorOf(diagonal.dtype()));
  return {ReduceAxes(sum, diagonal, summed, ShapeOf(kept, sizes)), kept};
}

struct Matrices {
  Tensor tensor;
  bool transposed;
};

// Makes no copy if the term is already such matrices, or their transposes.
Matrices AsMatrices(const Term& term, const Labels& batch, const Labels& rows, const Labels& columns,
                    const Sizes& sizes) {
  const bool transposed = term.labels != batch + rows + columns && term.labels == batch + columns + rows;
  const Labels& outer = transposed ? columns : rows;
  const Labels& inner = transposed ? rows : columns;
  const auto count = [&](const Labels& labels) { return ShapeOf(labels, sizes).num_elements(); };
  const Tensor arranged = Extract(term.tensor, term.Along(batch + outer + inner, sizes));
  return {CastTo(AccumulatorOf(arranged.dtype()), arranged).Reshaped({count(batch), count(outer), count(inner)}),
          transposed};
}

// Each label is on both terms or on the output, and on no term twice.
Term Contract(const Term& a, const Term& b, const Labels& output, const Sizes& sizes) {
  const Labels& larger = (a.tensor.size() >= b.tensor.size() ? a : b).labels;
  const auto shared = [&](int64_t label) { return Has(a.labels, label) && Has(b.labels, label); };
  const Labels batch = Those(larger, [&](int64_t label) { return shared(label) && Has(output, label); });
  const Labels depth = Those(larger, [&](int64_t label) { return !Has(output, label); });
  const Labels rows = Those(a.labels, std::not_fn(shared));
  const Labels columns = Those(b.labels, std::not_fn(shared));
  // The other way round, the product may need no transposing afterwards.
  if (!columns.empty() && !rows.empty() &&
      std::ranges::find(output, rows.back()) > std::ranges::find(output, columns.back())) {
    return Contract(b, a, output, sizes);
  }
  const Matrices left = AsMatrices(a, batch, rows, depth, sizes);
  const Matrices right = AsMatrices(b, batch, depth, columns, sizes);
  Device* const device = left.tensor.device() != nullptr ? left.tensor.device() : right.tensor.device();
  Tensor product(left.tensor.dtype(),
                 {left.tensor.dim(0), ShapeOf(rows, sizes).num_elements(), ShapeOf(columns, sizes).num_elements()},
                 device);
  if (depth.empty()) {
    Combine<formula::Mul>(left.tensor, right.tensor, product);
  } else {
    MultiplyBatches(left.tensor.On(device), left.transposed, right.tensor.On(device), right.transposed, product);
  }
  const Labels labels = batch + rows + columns;
  return {std::move(product).Reshaped(ShapeOf(labels, sizes)), labels};
}

StatusOr<Tensor> Evaluate(const Equation& equation, const KernelContext& c) {
  Sizes sizes;
  GM_ASSIGN_OR_RETURN(const std::optional<Labels> output, Bind(equation, c, sizes));
  const DType dtype = c.input(0).dtype();
  const Shape shape = ShapeOf(*output, sizes);
  GM_RETURN_IF_ERROR(shape.Check());
  absl::InlinedVector<Term, 2> terms;
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.input(i).size() == 0) return Tensor::Zeros(dtype, shape, c.device());
    const Subscripts& subscripts = equation.inputs[i];
    terms.push_back(
        Term::Squeezed(c.input(i), subscripts.WithDotsFor(c.input(i).rank() - std::ssize(subscripts.named)), sizes));
  }
  Term result = terms.size() == 1 ? Keeping(*output, terms[0], sizes)
                                  : Contract(Keeping(*output + terms[1].labels, terms[0], sizes),
                                             Keeping(*output + terms[0].labels, terms[1], sizes), *output, sizes);
  result.tensor = CastTo(dtype, std::move(result.tensor));
  if (result.tensor.size() == shape.num_elements()) return Extract(result.tensor, result.Along(*output, sizes));

  // A label that the output repeats fills a diagonal.
  Term inflated{Tensor::Zeros(dtype, shape, c.device()), *output};
  CopyStrided(result.tensor, Layout(result.tensor.shape()), inflated.tensor, inflated.Along(result.labels, sizes));
  return std::move(inflated.tensor);
}

StatusOr<KernelFunction> MakeEinsum(const KernelSetup& setup) {
  GM_ASSIGN_OR_RETURN(Equation equation, Equation::Of(setup.op));
  return [equation = std::move(equation)](KernelContext& c) {
    GM_ASSIGN_OR_RETURN(Tensor result, Evaluate(equation, c));
    c.set_output(0, std::move(result));
    return OkStatus();
  };
}

}  // namespace

void AddEinsumOp(OpRegistry& ops) {
  ops.Add("Einsum<equation: string, N: int >= 1, T: numeric>(inputs: N*T) -> (output: T)")
      .StaticShape(EinsumShape)
      .PreparedKernel(MakeEinsum)
      .OnGpu()
      .Costly();
}

}  // namespace graphmill::kernels
