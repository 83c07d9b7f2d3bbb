#include "client/rules/families.h"

namespace graphmill {

void AddArrayRules(GradientRules& /*rules*/) {}

}  // namespace graphmill
