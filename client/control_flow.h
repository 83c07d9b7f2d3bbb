#pragma once

#include <any>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "client/structure.h"

// Loops, branches and functions. In eager mode they are plain C++. In a graph each body is called once, to record it;
// it may use any outer value, put its ops on any task, and be differentiated. See structure.h for what they pass.

namespace graphmill {

struct LoopOptions {
  // The shapes that the loop's values keep, in order, for those that change. Otherwise it is the initial shape.
  std::vector<std::optional<Shape>> shapes;
  // How many iterations may be under way at once.
  int parallel_iterations = 10;
};

namespace internal {

using Body = std::function<Operands(const Values&)>;

Values While(const Operands& initial, const Body& condition, const Body& body, const LoopOptions& options,
             Location where);

// `done` is set to what shows that the chosen branch has run.
Values Branch(const Operand& selector, bool is_predicate, const std::vector<Body>& branches, Value& done);

template <class First, class... Others>
auto Choose(const Operand& selector, bool is_predicate, First& first, Others&... others) {
  using Result = std::invoke_result_t<First&>;
  Value done;
  if constexpr (std::is_void_v<Result>) {
    const auto as_body = [](auto& branch) -> Body { return [&branch](const Values&) { return branch(), Operands(); }; };
    Branch(selector, is_predicate, {as_body(first), as_body(others)...}, done);
    return done;
  } else {
    std::function<Rebuilt<Result>(const Values&)> rebuild;
    const auto as_body = [&](auto& branch) -> Body {
      return [&](const Values&) {
        const auto result = branch();
        rebuild = [result](const Values& values) { return Rebuild(result, values); };
        return Flatten(result, selector.where());
      };
    };
    const Values results = Branch(selector, is_predicate, {as_body(first), as_body(others)...}, done);
    return rebuild(results);
  }
}

// The recordings of one Function, by graph and by the types and shapes of its arguments. Thread-safe.
class Recordings {
 public:
  explicit Recordings(std::string name);

  // Records `body` unless that has been done. `signature` is what sets the arguments apart besides their types and
  // shapes. `like` is what `body` leaves there, now or then.
  Values Call(const Operands& arguments, std::string signature, const Body& body, std::any& like, Value& done,
              Location where) const;

 private:
  struct Table;
  std::shared_ptr<Table> table_;
};

}  // namespace internal

// Applies `body` to the state for as long as `condition` holds of it, and gives the last state.
//
//   auto [n, sum] = While(std::tuple{0, 0.0f}, [](auto i, auto) { return i < 10; },
//                         [&](auto i, auto sum) { return std::tuple{i + 1, sum + x[i]}; });
template <class State, class Condition, class Step>
auto While(const State& initial, Condition condition, Step body, const LoopOptions& options = {},
           Location where = Location()) {
  const auto on_values = [&](auto& function) -> internal::Body {
    return [&](const Values& values) {
      return internal::Flatten(internal::Spread(function, internal::Rebuild(initial, values)), where);
    };
  };
  return internal::Rebuild(initial, internal::While(internal::Flatten(initial, where), on_values(condition),
                                                    on_values(body), options, where));
}

// Runs one of the two, and gives its result. If they give nothing, the result is that the chosen one has run.
template <class IfTrue, class IfFalse>
auto Cond(const Operand& predicate, IfTrue if_true, IfFalse if_false) {
  return internal::Choose(predicate, true, if_true, if_false);
}

// Runs the branch that an int32 `index` names, or the last if it names none.
template <class... Branches>
auto Case(const Operand& index, Branches... branches) {
  return internal::Choose(index, false, branches...);
}

// A function that a graph records once for each kind of arguments, and then calls as one node.
//
//   const Function layer("layer", [&](const Value& x) { return Tanh(MatMul(x, w)); });
//   Value y = layer(layer(x));
template <class Callable>
class Function {
 public:
  Function(std::string name, Callable callable, Location where = Location())
      : recordings_(std::move(name)), callable_(std::move(callable)), where_(where) {}

  template <class... Arguments>
  auto operator()(const Arguments&... arguments) const {
    const std::tuple<std::decay_t<const Arguments&>...> given(arguments...);
    using Result = decltype(std::apply(callable_, internal::Rebuild(given, {})));
    std::any like;
    Value done;
    const auto body = [&](const Values& values) {
      if constexpr (std::is_void_v<Result>) {
        return std::apply(callable_, internal::Rebuild(given, values)), Operands();
      } else {
        return internal::Flatten(like.emplace<Result>(std::apply(callable_, internal::Rebuild(given, values))), where_);
      }
    };
    const Values results =
        recordings_.Call(internal::Flatten(given, where_), internal::Signature(given), body, like, done, where_);
    if constexpr (std::is_void_v<Result>) {
      return done;
    } else {
      return internal::Rebuild(std::any_cast<const Result&>(like), results);
    }
  }

 private:
  internal::Recordings recordings_;
  Callable callable_;
  Location where_;
};

}  // namespace graphmill
