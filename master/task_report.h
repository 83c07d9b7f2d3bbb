#pragma once

#include <memory>
#include <vector>

#include "master/home.h"

namespace graphmill::master {

// All of a task's report but its sessions, variables and steps.
report::Task DescribeTask(Home& home);

// Adds the variables that the task shares, and those of `sessions` alone. It waits for no kernel.
void DescribeVariables(const kernels::ResourceStore& shared,
                       const std::vector<std::shared_ptr<kernels::SessionScope>>& sessions, report::Task& task);

}  // namespace graphmill::master
