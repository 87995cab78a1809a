//===- Graph.h - Runs graphs and saved models -----------------------------===//

#ifndef TREADLE_CLIENT_GRAPH_H
#define TREADLE_CLIENT_GRAPH_H

#include "treadle/Client/OpDevice.h"

namespace treadle {

class GraphPart;
struct OpPlan;
struct ReadModel;

struct GraphOptions {
  /// What messages call the graph, such as the name of its file.
  std::string name = "graph";
  /// Inputs of the model, or tensors as "node:0" or "node". By default, all its
  /// inputs, or else the placeholders in use.
  std::optional<std::vector<std::string>> feeds = {};
  /// Outputs or tensors to return and, as "^node", nodes that only have to run.
  /// By default, all the model's outputs.
  std::vector<std::string> fetches = {};
  bool opByOp = false;
  /// It must outlive the graph. By default, the built-in one.
  const graph::OpRegistry *registry = nullptr;
  /// The model's file or folder. Only a model that has one reads other files.
  std::string path = {};
  /// A SavedModel's signature. By default, "serving_default" or its only one.
  std::string entry = {};
};

/// The part of a graph that leads from some feeds to some fetches. Immutable.
class Graph {
public:
  /// An input or an output of a model that has an interface of its own.
  struct Port {
    std::string name;
    /// In the graph dialect's syntax, or empty if the model does not give it.
    std::string type;
    /// Missing unless it is a tensor of numbers.
    std::optional<TreadleElementType> elementType;
    /// -1 is a size that may vary. Missing if the rank may.
    std::optional<std::vector<int64_t>> sizes;
    /// One for each size, which is empty unless the model names it.
    std::vector<std::string> sizeNames;
    bool hasDefault;
  };

  struct Feed {
    /// That of an input, or else as in "node:0".
    std::string name;
    bool isVariable;
    /// The type in the graph dialect's syntax, if the graph declares it
    /// completely.
    std::string declaredType;
    /// The type of its elements, if the graph declares that.
    std::string elementType = {};
    /// The model's array that is its value unless it is fed, or null.
    std::shared_ptr<const StoredValue> stored = {};
  };

  /// Takes an ONNX model, a SavedModel, a GraphDef, binary or text, or the
  /// graph dialect. With no contents, it reads `options.path`. If there are
  /// neither fetches nor outputs, the error lists the likely ones.
  static absl::StatusOr<std::shared_ptr<const Graph>>
  import(absl::string_view contents, const GraphOptions &options);
  /// Returns whether a file or a folder should be given to `import`. That
  /// includes checkpoints, for which `import` explains what to do.
  static bool recognises(absl::string_view contents, absl::string_view path);
  /// Prints the whole graph in the graph dialect or, if there are fetches, the
  /// part that they need.
  static absl::StatusOr<std::string> print(absl::string_view contents,
                                           const GraphOptions &options);

  /// The model's whole interface, whatever is fed and fetched. A GraphDef has
  /// none.
  const std::vector<Port> &getInputs() const { return inputs; }
  const std::vector<Port> &getOutputs() const { return outputs; }
  /// Returns the feeds that were asked for, followed by any other variable that
  /// the graph uses.
  const std::vector<Feed> &getFeeds() const { return feeds; }
  /// The fetches that are tensors, and not nodes to run.
  const std::vector<std::string> &getFetches() const { return fetches; }
  /// Returns the kernel that computes the fetches from the feeds, followed by
  /// the stored arrays.
  const OpKernel &getKernel() const { return kernel; }
  /// The model's arrays that the graph uses, other than through its feeds.
  const std::vector<OpValue> &getStoredArrays() const { return storedArrays; }
  /// Whether it runs op by op, or a run has had to cut it because a shape
  /// depends on data.
  bool runsInSteps() const;
  /// The kernel of a top-level node, in a graph that is to run op by op.
  absl::StatusOr<OpKernel> findKernel(absl::string_view node) const;

private:
  friend class GraphRunner;
  friend struct FedGraph;
  Graph() = default;
  /// Uses up the model's module.
  static absl::StatusOr<std::shared_ptr<const Graph>>
  create(ReadModel &model, const GraphOptions &options);

  std::vector<Port> inputs, outputs;
  std::vector<OpValue> storedArrays;
  std::vector<Feed> feeds;
  std::vector<std::string> fetches;
  OpKernel kernel;
  /// It has one of these two.
  std::shared_ptr<const OpPlan> plan;
  std::shared_ptr<GraphPart> whole;
};

struct GraphResults {
  /// The fetches as they were named, and then each variable that was written
  /// under the name of its feed.
  std::vector<std::pair<std::string, OpValue>> tensors;
  size_t numFetches;
  std::shared_ptr<Event> done;
};

/// Runs graphs. It creates an OpDevice, with the default one's options, for
/// each device that a node names. A node whose device does not exist runs on
/// the default one. Thread-safe.
class GraphRunner {
public:
  static absl::StatusOr<std::unique_ptr<GraphRunner>>
  create(OpDeviceOptions defaultDevice = {});

  OpDevice &getDefaultDevice() const { return *defaultDevice; }
  /// The device for a node's device string.
  absl::StatusOr<OpDevice *> findDevice(absl::string_view placement);

  /// Takes a tensor for each feed, though a variable, or a feed that has a
  /// stored array, may have none. A whole graph is only enqueued. A graph that
  /// runs in steps has finished on return, and a nonzero `*cancelled` stops it
  /// between steps. The results are on the default device.
  absl::StatusOr<GraphResults> run(const Graph &graph,
                                   absl::Span<const OpValue> feeds,
                                   const int32_t *cancelled = nullptr);

private:
  struct Entry {
    std::unique_ptr<OpDevice> device;
    std::shared_ptr<const OpDevice::Registration> kernels;
  };

  explicit GraphRunner(OpDeviceOptions options) : options(std::move(options)) {}
  absl::StatusOr<OpDevice *> getDevice(const OpDeviceOptions &wanted);

  const OpDeviceOptions options;
  OpDevice *defaultDevice = nullptr;
  std::mutex mutex;
  std::map<std::pair<std::string, int>, Entry> devices;
};

} // namespace treadle

#endif // TREADLE_CLIENT_GRAPH_H
