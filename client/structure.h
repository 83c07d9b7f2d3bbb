#pragma once

#include <span>
#include <tuple>
#include <vector>

#include "client/operand.h"

// Loops, branches and functions pass structures: a value, a TensorArray, a TensorList, or a std::tuple or std::vector
// of structures. Anything that is an Operand counts as a value.

namespace graphmill::internal {

// A class joins in by having these. They take it apart, make one like it from other values, and spell what else a
// function that is recorded for it relies on.
template <class T>
concept Composite = requires(const T& composite, Operands& parts, std::span<const Value>& rest) {
  composite.Flatten(parts);
  composite.Rebuild(rest);
  composite.Signature();
};

inline Value TakeFirst(std::span<const Value>& rest) { return std::exchange(rest, rest.subspan(1)).front(); }

template <class T>
struct Structure {
  static void Flatten(const T& leaf, Operands& parts, Location where) { parts.emplace_back(leaf, where); }
  static Value Rebuild(const T& /*like*/, std::span<const Value>& rest) { return TakeFirst(rest); }
  static std::string Signature(const T& /*leaf*/) { return ""; }
};

template <Composite T>
struct Structure<T> {
  static void Flatten(const T& composite, Operands& parts, Location /*where*/) { composite.Flatten(parts); }
  static T Rebuild(const T& like, std::span<const Value>& rest) { return like.Rebuild(rest); }
  static std::string Signature(const T& composite) { return composite.Signature() + ";"; }
};

template <class T>
using Rebuilt = decltype(Structure<T>::Rebuild(std::declval<const T&>(), std::declval<std::span<const Value>&>()));

template <class... Ts>
struct Structure<std::tuple<Ts...>> {
  static void Flatten(const std::tuple<Ts...>& tuple, Operands& parts, Location where) {
    std::apply([&](const Ts&... items) { (Structure<Ts>::Flatten(items, parts, where), ...); }, tuple);
  }
  static std::tuple<Rebuilt<Ts>...> Rebuild(const std::tuple<Ts...>& like, std::span<const Value>& rest) {
    // Braces run from left to right.
    return std::apply(
        [&](const Ts&... items) { return std::tuple<Rebuilt<Ts>...>{Structure<Ts>::Rebuild(items, rest)...}; }, like);
  }
  static std::string Signature(const std::tuple<Ts...>& tuple) {
    return std::apply([](const Ts&... items) { return (std::string() + ... + Structure<Ts>::Signature(items)); },
                      tuple);
  }
};

template <class T>
requires(!Element<T>) struct Structure<std::vector<T>> {
  static void Flatten(const std::vector<T>& items, Operands& parts, Location where) {
    for (const T& item : items) Structure<T>::Flatten(item, parts, where);
  }
  static std::vector<Rebuilt<T>> Rebuild(const std::vector<T>& like, std::span<const Value>& rest) {
    std::vector<Rebuilt<T>> items;
    items.reserve(like.size());
    for (const T& item : like) items.push_back(Structure<T>::Rebuild(item, rest));
    return items;
  }
  static std::string Signature(const std::vector<T>& items) {
    std::string signature = Cat(items.size(), ";");
    for (const T& item : items) signature += Structure<T>::Signature(item);
    return signature;
  }
};

template <class T>
Operands Flatten(const T& structure, Location where) {
  Operands parts;
  Structure<T>::Flatten(structure, parts, where);
  return parts;
}

template <class T>
Rebuilt<T> Rebuild(const T& like, std::span<const Value> values) {
  return Structure<T>::Rebuild(like, values);
}

template <class T>
std::string Signature(const T& structure) {
  return Structure<T>::Signature(structure);
}

// A tuple is spread over the function's parameters.
template <class Function, class T>
decltype(auto) Spread(Function& function, const T& argument) {
  if constexpr (requires { std::tuple_size<T>::value; }) {
    return std::apply(function, argument);
  } else {
    return function(argument);
  }
}

}  // namespace graphmill::internal
