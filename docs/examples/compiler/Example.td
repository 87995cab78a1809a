// A dialect of two ops, which Treadle knows only through their interfaces.

include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "treadle/Dialect/Treadle/IR/Indexing.td"
include "treadle/Dialect/Treadle/IR/Kernels.td"
include "treadle/Dialect/Treadle/IR/ShardingRule.td"

def ExampleDialect : Dialect {
  let name = "example";
  let cppNamespace = "::example";
}

def Matrix : RankedTensorOf<[F32], [HasAnyRankOfPred<[2]>, HasStaticShapePred]>;

def DistancesOp : Op<ExampleDialect, "distances", [Pure, Treadle_BuildsElements,
    DeclareOpInterfaceMethods<ShardingRuleOpInterface>]> {
  let summary = "The squared distance from each row of `lhs` to each of `rhs`";
  let arguments = (ins Matrix:$lhs, Matrix:$rhs);
  let results = (outs Matrix:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def SolveOp : Op<ExampleDialect, "solve", [Pure, SameOperandsAndResultType,
    Treadle_OwnsLoops, DeclareOpInterfaceMethods<CpuKernelOpInterface>,
    DeclareOpInterfaceMethods<CudaKernelOpInterface>,
    DeclareOpInterfaceMethods<ShardingRuleOpInterface>]> {
  let summary = "Solves a tridiagonal system for each row";
  let description = [{
    Each row `x` of the result satisfies
    `x[i - 1] + diagonal[i] * x[i] + x[i + 1] = rhs[i]`, with zeros beyond its ends.
  }];
  let arguments = (ins Matrix:$diagonal, Matrix:$rhs);
  let results = (outs Matrix:$result);
  let assemblyFormat = "operands attr-dict `:` type($result)";
}
