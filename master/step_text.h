#pragma once

#include <string>
#include <vector>

#include "protos/report.pb.h"

namespace graphmill::master {

// A step in flight, in the words of both the log and `graphmill status`. No result holds a control character.

// Which step it is, and how old.
std::string Headline(const report::Step& step);

// What each task that has not finished does or waits for, a sentence for each thing.
std::vector<std::string> Doings(const report::Step& step);

}  // namespace graphmill::master
