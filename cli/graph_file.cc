#include "cli/graph_file.h"

#include "cli/files.h"
#include "client/graph_def.h"

namespace graphmill::cli {

StatusOr<tensorflow::GraphDef> ReadGraph(const std::string& path) {
  GM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  GM_ASSIGN_OR_RETURN(tensorflow::GraphDef graph, client::ParseGraphDef(path, bytes));
  if (graph.node().empty()) return InvalidArgument(path, " holds no nodes");
  return graph;
}

}  // namespace graphmill::cli
