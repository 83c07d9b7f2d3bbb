#pragma once

#include "client/gradients.h"

namespace graphmill {

// The built-in gradient rules, each family in the file of its name.
void AddArrayRules(GradientRules& rules);
void AddContainerRules(GradientRules& rules);
void AddControlFlowRules(GradientRules& rules);
void AddEinsumRule(GradientRules& rules);
void AddFunctionRules(GradientRules& rules);
void AddGatherRules(GradientRules& rules);
void AddMathRules(GradientRules& rules);
void AddNnRules(GradientRules& rules);
void AddReductionRules(GradientRules& rules);
void AddSelectionRules(GradientRules& rules);
void AddSparseRules(GradientRules& rules);

}  // namespace graphmill
