#include "client/ops/debug.h"

namespace graphmill {

Value Assert(const Operand& condition, const Operands& details) {
  Operands inputs = {condition};
  inputs.insert(inputs.end(), details.begin(), details.end());
  if (details.empty()) inputs.emplace_back(ToString(condition.where()), condition.where());
  return Op("Assert", inputs);
}

Value EnsureShape(const Operand& x, const Shape& shape) { return Op("EnsureShape", {x}, {{"shape", shape}}); }

Value CheckNumerics(const Operand& x, std::string_view message) {
  return Op("CheckNumerics", {x}, {{"message", std::string(message)}});
}

Value Format(std::string_view pattern, const Operands& items, Location where) {
  const CalledAt caller(where);
  return Op("StringFormat", items, {{"template", std::string(pattern)}, {"placeholder", "{}"}});
}

Value Print(std::string_view pattern, const Operands& items, Location where) {
  const CalledAt caller(where);
  return Op("PrintV2", {Format(pattern, items)});
}

}  // namespace graphmill
