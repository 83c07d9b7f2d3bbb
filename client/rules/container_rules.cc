#include "client/rules/families.h"

namespace graphmill {

void AddContainerRules(GradientRules& /*rules*/) {}

}  // namespace graphmill
