//===- ShardingRule.td - How ops divide their work ---------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_IR_SHARDINGRULE_TD
#define TREADLE_DIALECT_TREADLE_IR_SHARDINGRULE_TD

include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Treadle_Combiner : I32EnumAttr<"Combiner", "way to combine elements", [
    I32EnumAttrCase<"Add", 1, "add">, I32EnumAttrCase<"Mul", 2, "mul">,
    I32EnumAttrCase<"Min", 3, "min">, I32EnumAttrCase<"Max", 4, "max">,
    I32EnumAttrCase<"And", 5, "and">, I32EnumAttrCase<"Or", 6, "or">,
    I32EnumAttrCase<"Xor", 7, "xor">]> {
  let cppNamespace = "::treadle";
}

def ShardingRuleOpInterface : OpInterface<"ShardingRuleOpInterface"> {
  let cppNamespace = "::treadle";
  let description = [{
    Says how an op's dimensions map onto factors. Propagation and partitioning
    work from this interface, so an op of any dialect that implements it is
    sharded. One that has `ElementwiseOpInterface` needs no rule.
  }];
  let methods = [
    InterfaceMethod<"Describes how the op's work can be divided.",
      "::treadle::ShardingRule", "getShardingRule">,
    InterfaceMethod<[{
        Builds one partition's shard of each result. The default clones the op
        onto the operands' shards, which is enough unless its attributes or its
        values depend on sizes or positions.
      }],
      "::llvm::SmallVector<::mlir::Value>", "buildShards",
      (ins "::treadle::ShardBuilder &":$builder), "",
      [{ return builder.cloneOp()->getResults(); }]>,
  ];
}

#endif // TREADLE_DIALECT_TREADLE_IR_SHARDINGRULE_TD
