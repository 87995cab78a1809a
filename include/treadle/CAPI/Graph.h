//===- Graph.h - Runs graphs and saved models from C --------------*- C -*-===//
//
// This is in libTreadle, and follows the rules of Runtime.h.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CAPI_GRAPH_H
#define TREADLE_CAPI_GRAPH_H

#include "treadle/CAPI/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The part of a graph from some feeds to some fetches, with its compiled code.
typedef struct TreadleGraph TreadleGraph;
/// The fetches of one run, and then the variables that it wrote.
typedef struct TreadleGraphResults TreadleGraphResults;

typedef struct TreadleGraphOptions {
  /// What messages call the graph. It may be null.
  const char *name;
  /// If null, the model's inputs, or else the placeholders in use.
  const char *const *feeds;
  size_t numFeeds;
  /// Outputs, tensors and, as "^node", nodes that only have to run. If there
  /// are none, the model's outputs.
  const char *const *fetches;
  size_t numFetches;
  bool opByOp;
  /// How many devices the nodes' shardings divide it between. 0 is one.
  int devices;
  /// The model's file or folder. Only a model that has one reads other files.
  /// It may be null.
  const char *path;
  /// A SavedModel's signature. If null, "serving_default" or its only one.
  const char *entry;
  /// Room for later options. Leave it zero.
  uint64_t reserved[6];
} TreadleGraphOptions;

/// An input or an output of a model that has an interface of its own.
typedef struct TreadleGraphPort {
  const char *name;
  /// In the graph dialect's syntax, or empty if the model does not give it.
  const char *type;
  /// A TreadleElementType, or 0 unless it is a tensor of numbers.
  int32_t elementType;
  /// -1 if it may vary.
  int32_t rank;
  /// -1 is a size that may vary.
  const int64_t *sizes;
  /// One for each size, which is empty unless the model names it.
  const char *const *sizeNames;
  /// Whether it is an input whose feed may be null.
  bool hasDefault;
} TreadleGraphPort;

/// Takes an ONNX model, a SavedModel, a GraphDef, binary or text, or the graph
/// dialect. If the options have a path, `contents` may be null, and the model
/// is read from there.
TreadleStatus *treadleGraphImport(TreadlePlatform *platform,
                                  const char *contents, size_t bytes,
                                  const TreadleGraphOptions *options,
                                  TreadleGraph **graph);
/// These list the model's whole interface, whatever is fed and fetched, and
/// return null after the last. A port lasts as long as its graph.
const TreadleGraphPort *treadleGraphGetInput(const TreadleGraph *graph,
                                             size_t input);
const TreadleGraphPort *treadleGraphGetOutput(const TreadleGraph *graph,
                                              size_t output);
/// Lists the feeds that were asked for, followed by any other variable that the
/// graph uses. Returns null after the last.
const char *treadleGraphGetFeedName(const TreadleGraph *graph, size_t feed);
bool treadleGraphIsVariable(const TreadleGraph *graph, size_t feed);
/// Whether it runs op by op, or a run has had to cut it because a shape depends
/// on data. A result may then be a feed itself, or a constant of the graph.
bool treadleGraphRunsInSteps(const TreadleGraph *graph);
void treadleGraphDestroy(TreadleGraph *graph);

/// Compiles the graph if the feeds' shapes are new, and runs it. A feed that is
/// null, or past `numFeeds`, has the value that the model stores for it.
/// Without one, it must be a variable, which then has no value. A whole graph
/// is only enqueued. A graph that runs in steps has finished on return; another
/// thread can stop it by making `*cancelled` nonzero. That pointer may be null.
TreadleStatus *treadleGraphLaunch(const TreadleGraph *graph, size_t numFeeds,
                                  TreadleTensor *const *feeds,
                                  const int32_t *cancelled,
                                  TreadleGraphResults **results,
                                  TreadleEvent **done);
/// How many programs the launches so far have compiled for the default device.
size_t treadleGraphCountCompilations(const TreadleGraph *graph);
/// Null after the last.
const char *treadleGraphResultsGetName(const TreadleGraphResults *results,
                                       size_t result);
/// A new handle, on the default device. Null after the last.
TreadleTensor *treadleGraphResultsGetTensor(const TreadleGraphResults *results,
                                            size_t result);
/// Waits for a result, and lends its memory as a DLManagedTensor, whose deleter
/// any thread may call. Nothing may write to it. Returns null, and the result
/// must be copied, unless it has elements of a type that DLPack knows, in host
/// memory that no other library owns or views.
void *treadleGraphResultsExport(const TreadleGraphResults *results,
                                size_t result);
void treadleGraphResultsDestroy(TreadleGraphResults *results);

#ifdef __cplusplus
}
#endif

#endif // TREADLE_CAPI_GRAPH_H
