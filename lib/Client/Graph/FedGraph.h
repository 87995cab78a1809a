//===- FedGraph.h - A graph with its feeds, for the command line ----------===//

#ifndef TREADLE_CLIENT_GRAPH_FEDGRAPH_H
#define TREADLE_CLIENT_GRAPH_FEDGRAPH_H

#include "Client/Npz.h"
#include "treadle/Client/Graph.h"
#include "treadle/Runtime/Weights.h"

namespace treadle {

struct FedGraph {
  /// `fetches` is separated by commas. The arrays in `inputs` are named after
  /// the tensors that they feed. Without that file, `options` says the feeds.
  /// The placeholders and variables that `weights` has arrays for are fed too.
  static absl::StatusOr<FedGraph> load(absl::string_view contents,
                                       GraphOptions options,
                                       absl::string_view fetches,
                                       const std::optional<std::string> &inputs,
                                       const std::optional<Weights> &weights);

  /// As Graph::print.
  static absl::StatusOr<std::string>
  print(absl::string_view contents, GraphOptions options,
        absl::string_view fetches, const std::optional<std::string> &inputs);

  absl::StatusOr<std::vector<OpValue>> upload(Device &device) const;

  struct Lowered {
    /// In the treadle dialect.
    std::string program;
    /// The feeds that have become constants.
    std::vector<std::string> compiledIn;
    std::vector<std::string> resultNames;
  };
  /// Each of `shapes` is an ARG=SIZES for a feed, with no ranges.
  absl::StatusOr<Lowered> lower(absl::Span<const std::string> shapes) const;

  std::shared_ptr<const Graph> graph;
  /// An array for each of the first feeds, or null for one that has none.
  HostTensors feeds;
};

} // namespace treadle

#endif // TREADLE_CLIENT_GRAPH_FEDGRAPH_H
