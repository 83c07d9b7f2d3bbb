#pragma once

// The commands that go along one axis, in an order that depends only on the shape.

#include <algorithm>
#include <numeric>

#include "kernels/gpu/commands/array.h"
#include "kernels/math/ordered_key.h"

namespace graphmill::kernels::command {

// One of formula::Reducers, chosen at run time.
struct Reducer {
  template <class T>
  GM_HOST_DEVICE T operator()(T x, T y) const {
    if (formula == formula::Reducers::kIndexOf<formula::Add>) return x + y;
    Dispatch(formula::Reducers(), formula, [&]<class F>() { x = static_cast<T>(F()(x, y)); });
    return x;
  }

  template <class T>
  GM_HOST_DEVICE T identity() const {
    T value = 0;
    Dispatch(formula::Reducers(), formula, [&]<class F>() { value = formula::Identity<F, T>(); });
    return value;
  }

  int64_t formula;
};

// A tensor seen as [outer, length, inner]. It has a line along the middle axis for each place in the other two.
struct Lines {
  GM_HOST_DEVICE int64_t Start(int64_t line) const {
    const Division place = Divide(line, inner);
    return place.quotient * length * inner + place.remainder;
  }

  // Whether threads that each took a line would be reading far apart, and for long. A team then shares each line.
  bool WantTeams() const { return inner < 16 && length >= 128; }

  int64_t length, inner;
};

// The next two can share an item among a team: member m takes Part(i, m, members), the parts meet in Join(), and one
// member calls Finish().

// Cuts each line into `leaves`, and reduces each. The result is [outer, leaves, inner], and an item is one element of
// it.
struct Reduce {
  template <class T>
  GM_HOST_DEVICE T Part(int64_t i, int64_t member, int64_t members) const {
    const Division column = Divide(i, lines.inner);
    const Division leaf = Divide(column.quotient, leaves);
    const int64_t start = leaf.quotient * lines.length * lines.inner + column.remainder;
    const int64_t end = std::min(lines.length, (leaf.remainder + 1) * leaf_length);
    const T identity = reducer.identity<T>();
    const auto at = [&](int64_t row) { return row < end ? x.Load<T>(start + row * lines.inner) : identity; };
    const auto term = [&](T value) { return squares != 0 ? value * value : value; };
    T total = identity;
    // Loads that do not wait for one another hide the memory's latency.
    for (int64_t row = leaf.remainder * leaf_length + member; row < end; row += 4 * members) {
      const T values[] = {at(row), at(row + members), at(row + 2 * members), at(row + 3 * members)};
      total =
          reducer(total, reducer(reducer(term(values[0]), term(values[1])), reducer(term(values[2]), term(values[3]))));
    }
    return total;
  }
  template <class T>
  GM_HOST_DEVICE T Join(T a, T b) const {
    return reducer(a, b);
  }
  template <class T>
  GM_HOST_DEVICE void Finish(int64_t i, T total) const {
    y.Store(i, total);
  }

  Array x, y;
  Reducer reducer;
  int64_t squares;  // Whether a sum is of the elements' squares.
  Lines lines;
  int64_t leaves, leaf_length;
};

// The first row that holds the extreme of each line. NaN never wins.
struct FindExtreme {
  template <class T>
  struct Leader {
    T score;
    int64_t row;
  };

  template <class T>
  GM_HOST_DEVICE Leader<T> Part(int64_t i, int64_t member, int64_t members) const {
    const int64_t start = lines.Start(i);
    Leader<T> leader = {formula::Identity<formula::Maximum, T>(), 0};
    for (int64_t row = member; row < lines.length; row += members) {
      leader = Join(leader, {x.Load<T>(start + row * lines.inner) * static_cast<T>(sign), row});
    }
    return leader;
  }
  template <class T>
  GM_HOST_DEVICE Leader<T> Join(Leader<T> a, Leader<T> b) const {
    return b.score > a.score || (b.score == a.score && b.row < a.row) ? b : a;
  }
  template <class T>
  GM_HOST_DEVICE void Finish(int64_t i, Leader<T> leader) const {
    rows[i] = leader.row;
  }

  Array x;
  int64_t* rows;
  int64_t sign;  // 1 for the greatest, -1 for the least.
  Lines lines;
};

// Running sums or products, kept in double. An item is a line.
struct Scan {
  // Where the element that the scan meets at `position` lies.
  GM_HOST_DEVICE int64_t Offset(int64_t line, int64_t position) const {
    return lines.Start(line) + (reverse != 0 ? lines.length - 1 - position : position) * lines.inner;
  }
  // What the total takes in at `position`.
  GM_HOST_DEVICE double Term(int64_t line, int64_t position) const {
    return position < lag || position >= lines.length ? reducer.identity<double>()
                                                      : x.Load<double>(Offset(line, position - lag));
  }

  template <class T>
  GM_HOST_DEVICE void Item(int64_t line) const {
    auto total = reducer.identity<double>();
    for (int64_t i = 0; i < lines.length; ++i) y.Store(Offset(line, i), total = reducer(total, Term(line, i)));
  }

  Array x, y;
  Reducer reducer;
  Lines lines;
  int64_t reverse;
  int64_t lag;  // 1 if an element does not count towards its own total.
};

// Combines the rows of each group, in order, into its target row of `y`. An item is one column of one group.
struct FoldRows {
  static constexpr int64_t kReplace = -1;

  template <class T>
  GM_HOST_DEVICE void Item(int64_t i) const {
    const Division place = Divide(i, width);
    const int64_t to = groups.target(place.quotient) * width + place.remainder;
    const int64_t end = groups.start(place.quotient + 1);
    int64_t next = formula == kReplace ? end - 1 : groups.start(place.quotient);
    const auto member = [&](int64_t at) { return x.Load<T>(groups.member(at) * width + place.remainder); };
    T total = if_empty.data == nullptr && formula != kReplace ? y.Load<T>(to)
              : next < end                                    ? member(next++)
                                                              : if_empty.Load<T>(0);
    Dispatch(formula::Binary(), formula, [&]<class F>() {
      if constexpr (kFolds<F>) {
        for (int64_t at = next; at < end; ++at) total = static_cast<T>(F()(total, member(at)));
      }
    });
    y.Store(to, total);
  }

  template <class F, class... Fs>
  static constexpr bool kIsAnyOf = (std::same_as<F, Fs> || ...);
  template <class F>
  static constexpr bool kFolds = kIsAnyOf<F, formula::Add, formula::Sub, formula::Mul, formula::Div, formula::Minimum,
                                          formula::Maximum, formula::LogicalOr, formula::NotEqual>;

  Array x, y;
  Array if_empty;  // Without this, a row of `y` starts from what it holds.
  Groups groups;
  int64_t width;
  int64_t formula;  // An index in formula::Binary, or kReplace.
};

// Lists the columns of each row from that of its greatest element down, and equal elements in order. An item is a row.
struct Rank {
  // The room that sorting `size` elements in `rows` rows may need.
  static int64_t ScratchBytes(int64_t size, int64_t rows) { return 48 * size + 64 * rows + (1 << 20); }

  GM_HOST_DEVICE uint64_t Key(int64_t i) const { return formula::OrderedKey(x.Load<double>(i)); }

  template <class T>
  void Item(int64_t row) const {
    int64_t* const first = order + row * columns;
    std::iota(first, first + columns, 0);
    std::sort(first, first + columns, [&](int64_t a, int64_t b) {
      return std::pair(Key(row * columns + a), b) > std::pair(Key(row * columns + b), a);
    });
  }

  Array x;
  int64_t* order;
  int64_t columns;
  std::byte* scratch;
};

// Where each value would go in its row of `sorted`. An item is one value.
struct Bisect {
  template <class T>
  GM_HOST_DEVICE void Item(int64_t i) const {
    const int64_t start = Divide(i, row_values).quotient * row_size;
    int64_t place = 0;
    for (int64_t rest = row_size, step = 0; rest > 0; rest -= step) {
      step = rest > 1 ? rest / 2 : 1;
      if (formula::GoesAfter(values.Load<T>(i), sorted.Load<T>(start + place + step - 1), after_equal != 0))
        place += step;
    }
    places[i] = place;
  }

  Array sorted, values;
  int64_t* places;
  int64_t row_size, row_values;
  int64_t after_equal;
};

}  // namespace graphmill::kernels::command
