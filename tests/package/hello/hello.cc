// A user's program: a job of three tasks, with a tensor and its gradient crossing between them.
#include <graphmill/graphmill.h>

#include <iostream>

namespace gm = graphmill;

int main() {
  gm::LocalCluster cluster({{"worker", 3}});
  gm::Graph graph;
  auto x = gm::On("/job:worker/task:1", [] { return gm::Constant({1.0f, 2.0f}); });
  auto y = gm::On("/job:worker/task:2", [&] { return gm::Sum(x * x); });
  auto run = gm::Session(cluster.target(), graph).Run({y, gm::Gradients(y, {x})[0]}, {.trace = true});
  std::cout << run[0] << " " << run[1] << " " << run.trace().TaskOf(y) << "\n";
  try {
    cluster.target("ps");
  } catch (const gm::Error& error) {
    std::cout << error.what() << "\n";
  }
}
