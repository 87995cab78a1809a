//===- Graph.h - Runs TensorFlow's graphs from C ------------------*- C -*-===//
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
  /// If null, the placeholders in use.
  const char *const *feeds;
  size_t numFeeds;
  /// Tensors and, as "^node", nodes that only have to run.
  const char *const *fetches;
  size_t numFetches;
  bool opByOp;
  /// How many devices the nodes' shardings divide it between. 0 is one.
  int devices;
  /// Room for later options. Leave it zero.
  uint64_t reserved[8];
} TreadleGraphOptions;

/// Takes a GraphDef, binary or text, or the graph dialect.
TreadleStatus *treadleGraphImport(TreadlePlatform *platform,
                                  const char *contents, size_t bytes,
                                  const TreadleGraphOptions *options,
                                  TreadleGraph **graph);
/// Lists the feeds that were asked for, followed by any other variable that the
/// graph uses. Returns null after the last.
const char *treadleGraphGetFeedName(const TreadleGraph *graph, size_t feed);
bool treadleGraphIsVariable(const TreadleGraph *graph, size_t feed);
void treadleGraphDestroy(TreadleGraph *graph);

/// Compiles the graph if the feeds' shapes are new, and runs it. The feed of a
/// variable without a value is null. A whole graph is only enqueued. A graph
/// that runs op by op has finished on return; another thread can stop it by
/// making `*cancelled` nonzero. That pointer may be null.
TreadleStatus *treadleGraphLaunch(const TreadleGraph *graph, size_t numFeeds,
                                  TreadleTensor *const *feeds,
                                  const int32_t *cancelled,
                                  TreadleGraphResults **results,
                                  TreadleEvent **done);
/// Null after the last.
const char *treadleGraphResultsGetName(const TreadleGraphResults *results,
                                       size_t result);
/// A new handle, on the default device. Null after the last.
TreadleTensor *treadleGraphResultsGetTensor(const TreadleGraphResults *results,
                                            size_t result);
void treadleGraphResultsDestroy(TreadleGraphResults *results);

#ifdef __cplusplus
}
#endif

#endif // TREADLE_CAPI_GRAPH_H
