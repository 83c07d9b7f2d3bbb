#include <absl/strings/str_split.h>

#include "client/ops.h"
#include "client/rules/families.h"
#include "client/rules/shapes.h"

namespace graphmill {
namespace {

bool Has(const std::string& subscripts, char label) { return subscripts.find(label) != std::string::npos; }
std::string DotsOf(const std::string& subscripts) { return Has(subscripts, '.') ? "..." : ""; }

// An input's gradient is the same sum with that input and the output exchanged. What remains is to repeat it along the
// labels that only the input has, and to sum it along the axes that were broadcast, for which those come first.
Value InputGradient(const Call& f, const Value& dy, int input) {
  const std::pair<std::string, std::string> sides = absl::StrSplit(f.attr<std::string>("equation"), "->");
  const std::vector<std::string> operands = absl::StrSplit(sides.first, ',');
  const std::string& own = operands[input];
  const std::string others = operands.size() == 1 ? sides.second : Cat(sides.second, ",", operands[1 - input]);
  const auto exchanged = [&](const std::string& result) {
    const std::string equation = Cat(others, "->", result);
    return operands.size() == 1 ? Einsum(equation, dy) : Einsum(equation, dy, Conj(f.input(1 - input)));
  };

  std::string labels;
  std::string shared;
  for (const char label : own) {
    if (label == '.' || Has(labels, label)) continue;
    labels += label;
    if (Has(others, label)) shared += label;
  }
  const std::string dots = DotsOf(sides.second);
  const bool broadcasts = !dots.empty() && operands.size() == 2 && Has(operands[1 - input], '.');
  if (shared == labels && !broadcasts) return exchanged(own);

  const std::string plain = DotsOf(own) + labels;
  const Value ones = Einsum(Cat(own, "->", plain), Ones(ShapeOf(f.input(input)), dy.dtype()));
  Value gradient = exchanged(dots + shared);
  if (shared != labels) gradient = Einsum(Cat(dots, shared, ",", plain, "->", dots, labels), gradient, ones);
  if (!dots.empty()) gradient = SumToShapeOf(gradient, ones, gradient.shape());
  return Einsum(Cat(plain, "->", own), gradient);
}

}  // namespace

void AddEinsumRule(GradientRules& rules) {
  rules.AddJoint("Einsum", [](const Call& f) {
    std::vector<Gradient> gradients(f.inputs().size());
    for (int i = 0; i < std::ssize(gradients); ++i) {
      if (f.wants(i)) gradients[i] = InputGradient(f, f.gradient(), i);
    }
    return gradients;
  });
}

}  // namespace graphmill
