#pragma once

// The ops as typed functions, which follow NumPy in their names, defaults, broadcasting and negative axes. Each runs at
// once or adds nodes, as Op() does, and throws at the caller's line if types or shapes do not fit.

#include "client/ops/array.h"
#include "client/ops/debug.h"
#include "client/ops/functions.h"
#include "client/ops/index.h"
#include "client/ops/layout.h"
#include "client/ops/math.h"
#include "client/ops/nn.h"
#include "client/ops/segments.h"
#include "client/ops/selection.h"
#include "client/ops/state.h"
