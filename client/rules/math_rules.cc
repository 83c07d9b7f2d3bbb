#include "client/rules/families.h"

namespace graphmill {

void AddMathRules(GradientRules& /*rules*/) {}

}  // namespace graphmill
