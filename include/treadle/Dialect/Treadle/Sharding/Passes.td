//===- Passes.td - Passes that divide a program ------------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_SHARDING_PASSES_TD
#define TREADLE_DIALECT_TREADLE_SHARDING_PASSES_TD

include "mlir/Pass/PassBase.td"

class Treadle_ShardingPass<string name>
    : Pass<"treadle-" # name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::treadle::TreadleDialect"];
}

def PlacePass : Treadle_ShardingPass<"place"> {
  let summary = "Extract one partition's program from a program of pinned ops";
  let description = [{
    This acts on a program that pins ops or arguments to devices and shards
    nothing. An op that is not pinned runs where its largest operand is or,
    failing that, where its result is needed. Values move by `treadle.send` and
    `treadle.receive`. The module's `treadle.partition` says which program
    to keep, by default the first. Calls must have been inlined.
  }];
}

def PropagateShardingsPass : Treadle_ShardingPass<"propagate-shardings"> {
  let summary = "Choose a sharding for each tensor from the annotations";
  let description = [{
    Axes spread forwards and backwards along the factors of each op's sharding
    rule, and through calls and control flow. Ops that only move elements go
    first. If tensors disagree about the axes of a factor, the largest tensor
    decides. If two dimensions of a tensor could take one axis, the major one
    gets it. Every sharding ends up closed, and `treadle.sharding_origin` holds
    the location of the annotations that it came from.
  }];
}

def PartitionPass : Treadle_ShardingPass<"partition"> {
  let summary = "Turn `main` into the program that every partition runs";
  let description = [{
    This is an SPMD partitioner. Each op is sharded in the way that moves the
    fewest bytes, and collectives reshard its operands and results as needed. A
    tensor without a sharding is replicated. An op that has to be replicated
    gets a remark. Calls must have been inlined.
  }];
  let statistics = [
    Statistic<"numEffects", "effects",
              "Collectives and other ops with effects in the result">,
  ];
}

def LowerCollectivesPass : Treadle_ShardingPass<"lower-collectives"> {
  let summary = "Make collectives work along dimension 0, as the runtime does";
  let description = [{
    One that exchanges nothing is removed, and a reduction of a small type is
    widened. The others stay ops until buffers are planned.
  }];
  let options = [
    Option<"widensHalves", "widens-halves", "bool", "false",
           "Send sums and products of 16-bit floats as f32">,
  ];
}

#endif // TREADLE_DIALECT_TREADLE_SHARDING_PASSES_TD
