// What the programs that share a process with graphmill ask of it.
#include <graphmill/graphmill.h>

namespace gm = graphmill;

// Squares `x` twice: on a task in this process, and on another through gRPC.
extern "C" float FourthPower(float x) {
  gm::LocalCluster cluster({{"worker", 1}});
  gm::Graph graph;
  auto input = gm::Placeholder(gm::float32, {});
  auto square = input * input;
  for (const gm::Session& session : {gm::Session(graph), gm::Session(cluster.target(), graph)}) {
    x = session.Run(square, {.feeds = {{input, x}}}).item<float>();
  }
  return x;
}

extern "C" size_t CountDevices() { return gm::Session(gm::Graph()).ListDevices().size(); }
