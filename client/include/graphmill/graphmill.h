#pragma once

// The whole of graphmill's C++ library: see docs/library.md.

#include "client/cluster.h"
#include "client/control_flow.h"
#include "client/gradients.h"
#include "client/graph.h"
#include "client/map.h"
#include "client/op.h"
#include "client/ops.h"
#include "client/optimizers.h"
#include "client/saved_model.h"
#include "client/saver.h"
#include "client/scopes.h"
#include "client/session.h"
#include "client/tensor_array.h"
#include "client/tensor_list.h"
#include "client/trace/analysis.h"
#include "client/variable.h"
