// Links the same libprotobuf as graphmill does, and has its own tensorflow.GraphDef.
#include <iostream>

#include "protos/graph.pb.h"

extern "C" float FourthPower(float x);
extern "C" size_t CountDevices();

int main() {
  tensorflow::GraphDef own;
  own.set_author("me");
  std::cout << FourthPower(3) << " " << own.ShortDebugString() << " " << CountDevices() << "\n";
}
