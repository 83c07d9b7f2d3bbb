#include "kernels/state/accumulator.h"

#include "kernels/array/indexed_copy.h"
#include "kernels/math/arithmetic.h"
#include "kernels/math/elementwise.h"

namespace graphmill::kernels {
namespace {

// What a take carries out of the lock.
enum Part { kSum, kCounts, kIndices };

Tensor LongVector(std::span<const int64_t> values) { return *FromInts(DType::kInt64, {std::ssize(values)}, values); }

std::vector<Tensor> Outputs(const Accumulator::Options& options, WaitingResource::Element& taken) {
  Tensor values = std::move(taken[kSum]);
  if (options.mean) {
    values = std::move(values).Writable();
    Shape one_for_each_row(Ints(values.rank(), 1));
    if (options.sparse) one_for_each_row[0] = values.dim(0);
    CombineInto<formula::Div>(values, taken[kCounts].Reshaped(one_for_each_row));
  }
  if (!options.sparse) return {values};
  Shape dense = values.shape();
  dense[0] = options.shape.rank() > 0 ? options.shape[0] : Shape::kUnknown;
  return {taken[kIndices], values, LongVector(dense.dims())};
}

Status Mismatch(const Shape& expected, const Shape& given) {
  return InvalidArgument("Shape mismatch: expected ", expected, ", got ", given);
}

}  // namespace

int64_t Accumulator::count() const {
  const std::lock_guard lock(mutex_);
  return count_;
}

void Accumulator::SetStep(int64_t step) {
  const std::lock_guard lock(mutex_);
  step_ = step;
}

Status Accumulator::Apply(int64_t step, Gradient gradient) {
  Status status;
  Update([&] {
    if (step < step_) return;
    status = options_.sparse ? CheckSparse(gradient) : CheckDense(gradient);
    if (!status.ok()) return;
    if (count_ == 0) {
      if (options_.sparse) row_counts_ = LongVector(Ints(gradient.indices.size(), 1));
      indices_ = std::move(gradient.indices);
      sum_ = std::move(gradient.values).Frozen();
    } else if (options_.sparse) {
      AddRows(gradient);
    } else {
      sum_ = std::move(sum_).Writable();
      AddInto(sum_, gradient.values);
    }
    ++count_;
  });
  return status;
}

void Accumulator::Take(int64_t count, Cancellation& cancellation, Completion& done) {
  // The accumulator makes this call itself, so it is still there.
  Done finish = Completing(done, [this](Elements& taken) { return Outputs(options_, taken.front()); });
  Update([&] { Admit(takes_, {&cancellation, std::move(finish), {}, count}); });
}

void Accumulator::Clear() {
  Update([&] {
    FinishAll(takes_, Cancelled("The accumulator '", name().name, "' was reset"));
    step_ = count_ = 0;
    sum_ = indices_ = row_counts_ = Tensor();
  });
}

bool Accumulator::Serve() {
  if (takes_.empty() || count_ < takes_.front().least) return false;
  takes_.front().elements.push_back({sum_, options_.sparse ? row_counts_ : Tensor::Scalar(count_), indices_});
  sum_ = indices_ = row_counts_ = Tensor();
  count_ = 0;
  step_ += step_ < std::numeric_limits<int64_t>::max() ? 1 : 0;
  Finish(takes_, takes_.begin(), OkStatus());
  return true;
}

Status Accumulator::CheckDense(const Gradient& gradient) const {
  const Shape& expected = count_ > 0 ? sum_.shape() : options_.shape;
  return expected.CompatibleWith(gradient.values.shape()) ? OkStatus() : Mismatch(expected, gradient.values.shape());
}

// The declared shape speaks only of the leading axes, so a scalar one allows any.
Status Accumulator::CheckSparse(const Gradient& gradient) const {
  const Shape& values = gradient.values.shape();
  if (gradient.indices.rank() != 1 || values.rank() == 0 || values[0] != gradient.indices.size()) {
    return InvalidArgument("Expected a vector of indices with a row of values for each, but got shapes ",
                           gradient.indices.shape(), " and ", values);
  }
  const Shape& declared = options_.shape;
  const auto starts_as_declared = [&](const Shape& shape) {
    return shape.rank() >= declared.rank() && declared.CompatibleWith(shape.Slice(0, declared.rank()));
  };
  if (gradient.dense_shape.defined()) {
    const Shape dense(gradient.dense_shape.elements<int64_t>());
    if (!starts_as_declared(dense)) return Mismatch(declared, dense);
  }
  if (declared.rank() > 0 && declared[0] != Shape::kUnknown) {
    for (const int64_t index : gradient.indices.elements<int64_t>()) {
      if (index < declared[0]) continue;
      return InvalidArgument("Shape mismatch: index ", index, " of a slice exceeded limits of shape ", declared);
    }
  }
  const Shape rows = values.From(1).Inserting(0, Shape::kUnknown);
  if (count_ > 0) return rows.CompatibleWith(sum_.shape()) ? OkStatus() : Mismatch(sum_.shape(), rows);
  return starts_as_declared(rows) ? OkStatus() : Mismatch(declared, rows);
}

// One merge of two ascending lists. Others go through it too, so that they give TensorFlow's results: every row is
// kept, but equal indices become one row only where they meet.
void Accumulator::AddRows(const Gradient& gradient) {
  const std::span<const int64_t> held = indices_.elements<int64_t>();
  const std::span<const int64_t> added = gradient.indices.elements<int64_t>();
  Rows indices;
  Rows counts;
  Rows held_places(held.size());
  Rows added_places(added.size());
  Rows met_held;  // The rows that are in both, on each side and in the result.
  Rows met_added;
  Rows met_places;
  for (int64_t i = 0, j = 0; i < held.size() || j < added.size();) {
    const bool takes_held = j == added.size() || (i < held.size() && held[i] <= added[j]);
    const bool takes_added = i == held.size() || (j < added.size() && added[j] <= held[i]);
    const int64_t place = std::ssize(indices);
    indices.push_back(takes_held ? held[i] : added[j]);
    counts.push_back((takes_held ? row_counts_.data<int64_t>()[i] : 0) + (takes_added ? 1 : 0));
    if (takes_held && takes_added) {
      met_held.push_back(i);
      met_added.push_back(j);
      met_places.push_back(place);
    }
    if (takes_held) held_places[i++] = place;
    if (takes_added) added_places[j++] = place;
  }
  const Shape row = sum_.shape().From(1);
  Tensor met = TakeRows(sum_, met_held, row);
  AddInto(met, TakeRows(gradient.values, met_added, row));
  Tensor sum(sum_.dtype(), row.Inserting(0, std::ssize(indices)));
  ScatterRows(sum_, held_places, row.num_elements(), sum);
  ScatterRows(gradient.values, added_places, row.num_elements(), sum);
  ScatterRows(met, met_places, row.num_elements(), sum);
  std::tie(sum_, indices_, row_counts_) = std::tuple(std::move(sum), LongVector(indices), LongVector(counts));
}

}  // namespace graphmill::kernels
