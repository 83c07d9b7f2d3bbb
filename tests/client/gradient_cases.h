#pragma once

#include <algorithm>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "client/operand.h"

namespace graphmill {

// A function whose first and second derivatives are checked against finite differences: on a tape, in graphs whose
// inputs have known shapes, unknown sizes and unknown ranks, and as the body of a loop.
struct GradientCase {
  std::string name;                // Letters, digits and underscores.
  std::vector<std::string> rules;  // Those that it exercises, by their names in GradientRules.
  std::vector<Tensor> inputs;      // Those of float64 and complex128 are differentiated.
  std::function<Value(const Values&)> function;
  bool twice = true;       // False if there is no second derivative to check.
  bool variables = false;  // If true, what is differentiated is put in variables, and the function gets their handles.
};

// Seeded numbers from [0.5, 1.5), different for each `seed`. A complex one has both parts from there.
inline Tensor Sample(const Shape& shape, int seed = 0, DType dtype = float64) {
  Tensor tensor(dtype, shape);
  std::mt19937 bits(seed);
  std::generate_n(reinterpret_cast<double*>(tensor.raw()), tensor.size() * (dtype == complex128 ? 2 : 1),
                  [&] { return std::uniform_real_distribution(0.5, 1.5)(bits); });
  return tensor;
}

inline std::vector<Tensor> Samples(const std::vector<Shape>& shapes, DType dtype = float64) {
  std::vector<Tensor> tensors;
  tensors.reserve(shapes.size());
  for (const Shape& shape : shapes) tensors.push_back(Sample(shape, static_cast<int>(tensors.size()), dtype));
  return tensors;
}

// Samples, and then inputs that a graph cannot know while it is built.
inline std::vector<Tensor> Samples(const std::vector<Shape>& shapes, const Operands& fed) {
  std::vector<Tensor> tensors = Samples(shapes);
  for (const Operand& operand : fed) tensors.push_back(operand.AsTensor());
  return tensors;
}

inline void AddRealAndComplex(std::vector<GradientCase>& cases, const std::string& name, const std::string& rule,
                              const std::vector<Shape>& shapes, const std::function<Value(const Values&)>& function) {
  cases.push_back({name, {rule}, Samples(shapes), function});
  cases.push_back({name + "_Complex", {rule}, Samples(shapes, complex128), function});
}

// A file adds its cases before main() runs: `const bool kAdded = AddGradientCases(Cases);`.
using GradientCases = std::vector<GradientCase> (*)();
inline std::vector<GradientCases>& GradientCaseLists() {
  static std::vector<GradientCases> lists;
  return lists;
}
inline bool AddGradientCases(GradientCases cases) { return GradientCaseLists().emplace_back(cases) != nullptr; }

}  // namespace graphmill
