// The primitives that go along an axis, or over groups of rows.

#include <numeric>

#include "kernels/gpu/launch.h"
#include "kernels/gpu/primitives.h"
#include "kernels/math/reduction.h"

namespace graphmill::kernels::on_gpu {
namespace {

static_assert(kReplace == command::FoldRows::kReplace);

// Positions of `rows` grouped by their values, so that one thread takes all that goes to a row, in order.
class RowGroups {
 public:
  explicit RowGroups(std::span<const int64_t> rows) {
    for (int64_t i = 0; i < rows.size(); ++i) {
      if (rows[i] >= 0) members_.push_back(i);
    }
    std::ranges::stable_sort(members_, {}, [&](int64_t member) { return rows[member]; });
    for (int64_t i = 0; i < members_.size(); ++i) {
      if (!targets_.empty() && targets_.back() == rows[members_[i]]) continue;
      targets_.push_back(rows[members_[i]]);
      starts_.push_back(i);
    }
    starts_.push_back(std::ssize(members_));
  }

  int64_t size() const { return std::ssize(targets_); }

  command::Groups LendTo(Launch& launch) const {
    if (members_ == Numbers{0} && targets_ == Numbers{0}) return {};
    return {launch.Lend<int64_t>(starts_), launch.Lend<int64_t>(members_), launch.Lend<int64_t>(targets_)};
  }

 private:
  using Numbers = absl::InlinedVector<int64_t, 2>;

  Numbers starts_, members_, targets_;
};

int64_t IndexInBinary(const Reducer& reducer) {
  int64_t index = 0;
  command::Dispatch(formula::Reducers(), reducer.formula, [&]<class F>() { index = formula::Binary::kIndexOf<F>; });
  return index;
}

}  // namespace

void ScatterRows(int formula, const Tensor& from, std::span<const int64_t> rows, Tensor& to) {
  const RowGroups groups(rows);
  const int64_t width = from.size() / std::ssize(rows);
  Launch launch(to);
  launch.Add(command::FoldRows{launch.Lend(from), launch.Lend(to), {}, groups.LendTo(launch), width, formula},
             groups.size() * width);
}

void Update(int rule, bool option, std::span<const Tensor> scalars, const Tensor& gradient,
            std::span<const int64_t> rows, std::span<Tensor* const> variables) {
  const RowGroups groups(rows);
  Launch launch(*variables[0]);
  command::Update update{.rule = rule,
                         .option = option ? 1 : 0,
                         .gradient = launch.Lend(gradient),
                         .groups = groups.LendTo(launch),
                         .width = gradient.size() / std::ssize(rows)};
  for (int i = 0; i < scalars.size(); ++i) update.scalars[i] = launch.Lend(scalars[i]);
  for (int i = 0; i < variables.size(); ++i) update.variables[i] = launch.Lend(*variables[i]);
  launch.Add(update, groups.size() * update.width);
}

void ReduceSegments(const Reducer& reducer, const Tensor& x, const Segments& segments, Tensor& y) {
  Tensor if_empty(reducer.total, {});
  reducer.loops.fill_identity(if_empty.raw(), 1);
  if_empty = CastTo(DType::kDouble, if_empty);  // So that the totals are kept in double, however many rows they take.
  Launch launch(y);
  const command::Groups groups{launch.Lend(segments.starts.elements<int64_t>()),
                               segments.rows.defined() ? launch.Lend(segments.rows.elements<int64_t>()) : nullptr};
  launch.Add(command::FoldRows{launch.Lend(x), launch.Lend(y), launch.Lend(if_empty), groups,
                               y.size() / (segments.starts.size() - 1), IndexInBinary(reducer)},
             y.size());
}

Tensor ReduceLeaves(const Reducer& reducer, const Tensor& x, int64_t length, int64_t inner) {
  // No thread adds more than a hundred terms in a row, which keeps sums precise and gives every core work.
  constexpr int64_t kLeafOfATeam = 16384;
  constexpr int64_t kLeafOfAThread = 128;
  const command::Lines lines{length, inner};
  const int64_t leaves = CeilDiv(length, lines.WantTeams() ? kLeafOfATeam : kLeafOfAThread);
  Tensor y(reducer.total, {x.size() / length / inner, leaves, inner}, x.device());
  Launch launch(y);
  launch.Add(command::Reduce{launch.Lend(x),
                             launch.Lend(y),
                             {reducer.formula},
                             reducer.squares ? 1 : 0,
                             lines,
                             leaves,
                             CeilDiv(length, leaves)},
             y.size());
  return y;
}

void FindExtremes(const Tensor& x, bool greatest, int64_t length, int64_t inner, Tensor& positions) {
  Launch launch(positions);
  launch.Add(command::FindExtreme{launch.Lend(x), positions.data<int64_t>(), greatest ? 1 : -1, {length, inner}},
             positions.size());
}

void Scan(const Reducer& reducer, const Tensor& x, int64_t length, int64_t inner, bool reverse, bool exclusive,
          Tensor& y) {
  Launch launch(y);
  launch.Add(
      command::Scan{
          launch.Lend(x), launch.Lend(y), {reducer.formula}, {length, inner}, reverse ? 1 : 0, exclusive ? 1 : 0},
      x.size() / length);
}

Tensor Rank(const Tensor& x) {
  const int64_t columns = x.dim(x.rank() - 1);
  const int64_t rows = x.size() / columns;
  Tensor order(DType::kInt64, x.shape(), x.device());
  Tensor scratch(DType::kUInt8, {command::Rank::ScratchBytes(x.size(), rows)}, x.device());
  Launch launch(order);
  launch.Add(command::Rank{launch.Lend(x), order.data<int64_t>(), columns, scratch.raw()}, rows);
  return order;
}

void Bisect(const Tensor& sorted, const Tensor& values, int64_t rows, bool after_equal, Tensor& places) {
  Launch launch(places);
  launch.Add(command::Bisect{launch.Lend(sorted), launch.Lend(values), places.data<int64_t>(), sorted.size() / rows,
                             values.size() / rows, after_equal ? 1 : 0},
             values.size());
}

}  // namespace graphmill::kernels::on_gpu
