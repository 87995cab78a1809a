//===- Passes.td - Passes on graphs ------------------------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_GRAPH_TRANSFORMS_PASSES_TD
#define TREADLE_DIALECT_GRAPH_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def ExtractPass : Pass<"graph-extract", "::mlir::ModuleOp"> {
  let summary = "Make the function `main` from a graph's feeds to its fetches";
  let description = [{
    Each feed becomes an argument, behind a `_Feed` node that keeps its name and
    what was declared about it. Variables that are not fed follow, and then
    the placeholders that have stored arrays. Nodes and functions that the
    fetches do not need are dropped. A name is first looked up among the graph's
    inputs or outputs, which are also the default feeds and fetches.
  }];
  let options = [
    ListOption<"feeds", "feed", "std::string",
               "The tensors to feed; by default, the placeholders in use">,
    ListOption<"fetches", "fetch", "std::string",
               "The tensors to return, and as ^name the nodes to run">];
}

def RebuildControlFlowPass
    : Pass<"graph-rebuild-control-flow", "::mlir::ModuleOp"> {
  let summary = "Turn Switch and Merge into While, If and Case";
  let description = [{
    Their bodies become new functions. Afterwards each function holds only the
    nodes that it needs, and each node follows those that it depends on.
  }];
}

#endif // TREADLE_DIALECT_GRAPH_TRANSFORMS_PASSES_TD
