#include "client/ops/index.h"

#include <array>

#include "client/ops/math.h"
#include "kernels/array/strided_slice.h"

namespace graphmill {
namespace {

// TensorFlow's masks have 32 bits.
constexpr size_t kMostEntries = 32;

constexpr std::array kBounds = {&Span::begin, &Span::end, &Span::step};

// What stands for a bound that is left out. Only the step's matters.
Operand DefaultOf(std::optional<Operand> Span::*bound) { return bound == &Span::step ? 1 : 0; }

bool IsLiteral(const Span& span) {
  return std::ranges::all_of(kBounds, [&](auto bound) { return !(span.*bound) || (span.*bound)->is_literal(); });
}

}  // namespace

Index::Index(Kind kind, Span span, Location where) : where_(where) {
  const CalledAt caller(where);
  for (const auto member : kBounds) {
    std::optional<Operand>& bound = span.*member;
    if (!bound) continue;
    if (!bound->is_literal()) bound = bound->As();
    const Shape shape = bound->is_literal() ? bound->AsTensor().shape() : bound->As().shape();
    if (IntegerTypes::kSet.contains(bound->dtype()) && shape.rank() == 0) continue;
    caller.Fail(InvalidArgument("An index must be an integer scalar, not ", bound->dtype(), shape,
                                ". Use Gather for several positions"));
  }
  entries_.push_back({kind, std::move(span)});
}

Index::Index(std::initializer_list<Index> axes, Location where) : where_(where) {
  for (const Index& axis : axes) entries_.insert(entries_.end(), axis.entries_.begin(), axis.entries_.end());
  if (std::ranges::count(entries_, Kind::kEllipsis, &Entry::kind) > 1)
    CalledAt(where).Fail(InvalidArgument("Multiple ellipses in slice spec not allowed"));
  if (entries_.size() > kMostEntries)
    CalledAt(where).Fail(InvalidArgument("An index may have ", kMostEntries, " entries, not ", entries_.size()));
}

Attrs Index::Masks() const {
  const auto mask = [&](auto holds) {
    int64_t bits = 0;
    for (size_t i = 0; i < entries_.size(); ++i) bits |= int64_t{holds(entries_[i])} << i;
    return bits;
  };
  return {{"begin_mask", mask([](const Entry& e) { return e.kind == Kind::kSpan && !e.span.begin; })},
          {"end_mask", mask([](const Entry& e) { return e.kind == Kind::kSpan && !e.span.end; })},
          {"ellipsis_mask", mask([](const Entry& e) { return e.kind == Kind::kEllipsis; })},
          {"new_axis_mask", mask([](const Entry& e) { return e.kind == Kind::kNewAxis; })},
          {"shrink_axis_mask", mask([](const Entry& e) { return e.kind == Kind::kPosition; })}};
}

Value Index::Apply(std::string_view op, const Value& target, const Value& value) const {
  const CalledAt caller(where_);
  std::array<Operands, kBounds.size()> lists;
  DType dtype = int32;
  for (const Entry& entry : entries_) {
    for (size_t i = 0; i < kBounds.size(); ++i) {
      lists[i].push_back((entry.span.*kBounds[i]).value_or(DefaultOf(kBounds[i])));
      if (lists[i].back().dtype() != int32) dtype = int64;
    }
  }
  Operands inputs = {target};
  for (Operands& list : lists) {
    for (Operand& bound : list) {
      if (!bound.is_literal()) bound = Cast(bound, dtype);
    }
    inputs.emplace_back(Operand(std::move(list)).As(dtype));
  }
  if (value.defined()) inputs.emplace_back(value);
  return Op(op, inputs, Masks());
}

Shape Index::ShapeWithin(Shape whole) const {
  const int spare = whole.rank() - static_cast<int>(std::ranges::count_if(entries_, [](const Entry& entry) {
                      return entry.kind == Kind::kPosition || entry.kind == Kind::kSpan;
                    }));
  if (!whole.has_rank() || spare < 0) return Shape::UnknownRank();
  // An axis whose bounds are not known is sliced as if its size were not, for which any bounds will do.
  std::array<Operands, kBounds.size()> lists;
  int axis = 0;
  for (const Entry& entry : entries_) {
    const bool known = IsLiteral(entry.span);
    if (!known) whole[axis] = Shape::kUnknown;
    for (size_t i = 0; i < kBounds.size(); ++i)
      lists[i].push_back(known ? (entry.span.*kBounds[i]).value_or(DefaultOf(kBounds[i])) : DefaultOf(kBounds[i]));
    axis += entry.kind == Kind::kEllipsis ? spare : entry.kind == Kind::kNewAxis ? 0 : 1;
  }
  const auto tensor = [&](int i) { return Operand(lists[i]).AsTensor(int64); };
  const auto slice = ResolveStridedSlice(whole, kernels::SliceMasks(Masks()), tensor(0), tensor(1), tensor(2));
  if (!slice.ok()) CalledAt(where_).Fail(slice.status());
  return slice->shape;
}

Value Value::operator[](const Index& index) const {
  const CalledAt caller(index.where());
  Value slice = index.Apply("StridedSlice", *this);
  return slice.shape().fully_known() ? slice : slice.SetShape(index.ShapeWithin(shape()));
}

}  // namespace graphmill
