//===- Graphs.cpp - The stand-in's CUDA graphs ----------------------------===//
//
// Only a graph that is one chain is modelled.
//
//===----------------------------------------------------------------------===//

#include "Driver.h"

using namespace treadle::emulator;

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
struct CUgraphNode_st {
  CUgraph graph;
  size_t position;
};

struct CUgraph_st {
  CUcontext context;
  /// A child graph may have several commands.
  std::vector<std::vector<Command>> commands = {};
  std::deque<CUgraphNode_st> nodes = {};
};

struct CUgraphExec_st {
  CUgraph source;
  CUcontext context;
  std::vector<std::vector<Command>> commands;
};
// NOLINTEND(readability-identifier-naming)

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  thread_local CUstreamCaptureMode own = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::swap(own, *mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  REQUIRE_UNCAPTURED(stream);
  stream->captured.emplace();
  return CUDA_SUCCESS;
}

/// Any thread of the process can spoil a capture, by waiting for the device.
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  REQUIRE(stream && stream->captured, ILLEGAL_STATE);
  std::vector<Command> commands =
      *std::exchange(stream->captured, std::nullopt);
  *graph = nullptr;
  REQUIRE(getSetting("CAPTURES", 1) != 0, STREAM_CAPTURE_INVALIDATED);
  *graph = new CUgraph_st{stream->context, {std::move(commands)}};
  return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
  REQUIRE_CONTEXT();
  REQUIRE(flags == 0, INVALID_VALUE);
  *graph = new CUgraph_st{getCurrentContext()};
  return CUDA_SUCCESS;
}

static CUresult addNode(CUgraphNode *node, CUgraph graph,
                        const CUgraphNode *before, size_t numBefore,
                        std::vector<Command> commands) {
  REQUIRE(graph->nodes.empty()
              ? numBefore == 0
              : numBefore == 1 && *before == &graph->nodes.back(),
          NOT_SUPPORTED);
  *node =
      &graph->nodes.emplace_back(CUgraphNode_st{graph, graph->commands.size()});
  graph->commands.push_back(std::move(commands));
  return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph,
                              const CUgraphNode *before, size_t numBefore,
                              const CUDA_KERNEL_NODE_PARAMS *launch) {
  Command command;
  CUresult result = prepareLaunch(*launch, command);
  return result ? result : addNode(node, graph, before, numBefore, {command});
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph,
                                  const CUgraphNode *before, size_t numBefore,
                                  CUgraph child) {
  REQUIRE(child && child->commands.size() == 1, NOT_SUPPORTED);
  return addNode(node, graph, before, numBefore, child->commands.front());
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
  REQUIRE_CONTEXT();
  REQUIRE(graph && flags == 0, INVALID_VALUE);
  count("graph instantiations");
  *executable = new CUgraphExec_st{graph, graph->context, graph->commands};
  return CUDA_SUCCESS;
}

/// Launches that are already in a stream keep their commands.
static CUresult setNode(CUgraphExec executable, CUgraphNode node,
                        std::vector<Command> commands) {
  REQUIRE(node->graph == executable->source &&
              executable->commands[node->position].size() == commands.size(),
          INVALID_VALUE);
  count("graph updates");
  executable->commands[node->position] = std::move(commands);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable,
                                        CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS *launch) {
  Command command;
  CUresult result = prepareLaunch(*launch, command);
  return result ? result : setNode(executable, node, {command});
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable,
                                            CUgraphNode node, CUgraph child) {
  REQUIRE(child && child->commands.size() == 1, NOT_SUPPORTED);
  return setNode(executable, node, child->commands.front());
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  REQUIRE_UNCAPTURED(stream);
  REQUIRE(executable && executable->context == stream->context, INVALID_VALUE);
  count("graph launches");
  for (const std::vector<Command> &commands : executable->commands)
    for (const Command &command : commands)
      stream->add(command);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return destroy(executable);
}
