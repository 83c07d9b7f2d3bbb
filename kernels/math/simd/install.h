#pragma once

// The sources of this folder are compiled once for each instruction set, with GM_INSTRUCTION_SET naming it. The
// baseline build fills the whole table, and a wider one replaces the loops that gain from it. They must have no
// global that needs a constructor, which would run on any CPU.

#include "kernels/math/loops.h"

namespace graphmill::kernels {

template <InstructionSet kSet>
struct Installer {
  static void Unary(LoopTable& table);
  static void Binary(LoopTable& table);
  static void Reductions(LoopTable& table);
  static void WholeRegisters(LoopTable& table);
  static void Products(LoopTable& table);
};

// Calls `visit.operator()<T>()` for each type of a list.
template <class... Ts, class Visitor>
void ForEachType(Types<Ts...> /*list*/, const Visitor& visit) {
  (visit.template operator()<Ts>(), ...);
}

// The type as which a loop reads and writes elements of T. The compiler vectorises loops on bytes, but not on bools.
template <class T>
using Stored = std::conditional_t<std::same_as<T, bool>, uint8_t, T>;

template <class F, class T>
concept RunsOnLanes = std::derived_from<F, formula::Transcendental> && std::floating_point<T>;

// Whether the build for `kSet` has loops for T, given the types that gain from wide registers.
template <InstructionSet kSet, class T, class Gaining>
inline constexpr bool kIsBuilt =
    kSet == InstructionSet::kBaseline ? !formula::HalfPrecision<T> : Gaining::kSet.contains(kDTypeOf<T>);

}  // namespace graphmill::kernels
