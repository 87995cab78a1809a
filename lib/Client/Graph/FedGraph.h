//===- FedGraph.h - A graph with its feeds, for the command line ----------===//

#ifndef TREADLE_CLIENT_GRAPH_FEDGRAPH_H
#define TREADLE_CLIENT_GRAPH_FEDGRAPH_H

#include "Client/Npz.h"
#include "treadle/Client/Graph.h"

namespace treadle {

struct FedGraph {
  /// `fetches` is separated by commas. The arrays in `inputs` are named after
  /// the tensors that they feed. Without that file, `options` says the feeds.
  static absl::StatusOr<FedGraph>
  load(absl::string_view contents, GraphOptions options,
       absl::string_view fetches, const std::optional<std::string> &inputs);

  /// As Graph::print.
  static absl::StatusOr<std::string>
  print(absl::string_view contents, GraphOptions options,
        absl::string_view fetches, const std::optional<std::string> &inputs);

  absl::StatusOr<std::vector<OpValue>> upload(Device &device) const;
  /// Returns the graph in the treadle dialect, and lists the feeds that were
  /// compiled in as constants.
  absl::StatusOr<std::string> lower(std::vector<std::string> &compiledIn) const;

  std::shared_ptr<const Graph> graph;
  HostTensors feeds;
};

} // namespace treadle

#endif // TREADLE_CLIENT_GRAPH_FEDGRAPH_H
