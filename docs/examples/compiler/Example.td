// A dialect of one op, which Treadle knows only through two interfaces.

include "mlir/Interfaces/SideEffectInterfaces.td"
include "treadle/Dialect/Treadle/IR/Indexing.td"
include "treadle/Dialect/Treadle/IR/ShardingRule.td"

def ExampleDialect : Dialect {
  let name = "example";
  let cppNamespace = "::example";
}

def Points : RankedTensorOf<[F32], [HasAnyRankOfPred<[2]>, HasStaticShapePred]>;

def DistancesOp : Op<ExampleDialect, "distances", [Pure, Treadle_BuildsElements,
    DeclareOpInterfaceMethods<ShardingRuleOpInterface>]> {
  let summary = "The squared distance from each row of `lhs` to each of `rhs`";
  let arguments = (ins Points:$lhs, Points:$rhs);
  let results = (outs Points:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}
