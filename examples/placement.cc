// A loop across three processes, and where each of its nodes ran. This is `make demo`.

#include <graphmill/graphmill.h>

#include <iostream>

namespace gm = graphmill;

int main() try {
  const gm::LocalCluster cluster({{"worker", 3}});
  const gm::Graph graph;

  // The array has no device yet: its first write decides. Task 1 counts and task 2 squares, so it lands on task 2, and
  // no element leaves that task before the loop has ended.
  const gm::TensorArray empty(gm::int32, 8);
  const gm::DeviceScope counting("/job:worker/task:1");
  const auto [count, array] = gm::While(
      std::tuple{0, empty}, [](auto i, auto) { return (i < 8).Named("go_on"); },
      [](auto i, auto so_far) {
        const gm::Value square = gm::On("/task:2", [&] { return (i * i).Named("square"); });
        return std::tuple{(i + 1).Named("count"), so_far.Write(i, square)};
      });
  const gm::Value squares = array.Stack();
  const gm::Value total = gm::On("/task:0", [&] { return gm::Sum(squares).Named("total"); });

  const gm::Session session(cluster.target(), graph);
  const gm::Results run = session.Run({squares, total}, {.trace = true});
  const gm::Trace trace = run.trace();
  std::cout << "squares = " << run[0] << "\ntotal = " << run[1] << "\nThe array lived on " << trace.TaskOf(array)
            << "\n";

  const gm::TraceSummary summary = gm::Summarize(trace);
  for (size_t device = 0; device < summary.devices.size(); ++device) {
    std::cout << "\n" << trace.devices()[device].name << "\n";
    for (const int index : summary.devices[device].nodes) {
      const gm::Trace::Node& node = trace.nodes()[index];
      const bool is_plumbing = node.op == "Const" || node.name.find("/_") != std::string_view::npos;
      if (!is_plumbing) std::cout << "  " << node.name << " (x" << summary.nodes[index].count << ")\n";
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
