//===- Indexing.td - How ops read and build elements -------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_IR_INDEXING_TD
#define TREADLE_DIALECT_TREADLE_IR_INDEXING_TD

include "mlir/IR/OpBase.td"

def IndexingOpInterface : OpInterface<"IndexingOpInterface"> {
  let cppNamespace = "::treadle";
  let description = [{
    Says which operand elements a result element reads, and builds it from
    them. Fusion and the kernel emitters work from this interface, so an op of
    any dialect that implements it is fused and compiled.
  }];
  let methods = [
    InterfaceMethod<"Describes the op's loops, cost and reads.",
      "::treadle::Indexing", "getIndexing">,
    InterfaceMethod<[{
        Builds the element at `index` of each result. Only ops whose loop kind
        is `Loop` or `Reduction` have this method.
      }],
      "::llvm::SmallVector<::mlir::Value>", "buildElements",
      (ins "::treadle::ElementBuilder &":$builder,
           "::llvm::ArrayRef<::treadle::Index>":$index), "",
      [{ llvm_unreachable("this op is only ever a fusion's anchor op"); }]>,
  ];
}

def ElementwiseOpInterface : OpInterface<"ElementwiseOpInterface"> {
  let cppNamespace = "::treadle";
  let description = [{
    An op whose result element depends only on the operand elements at the same
    index.
  }];
  let methods = [
    InterfaceMethod<[{
        Builds the result from the operands' elements in `arith` and `math`.
        These are all scalars, or all vectors of one length, and their integers
        are signless.
      }],
      "::mlir::Value", "buildScalar",
      (ins "::mlir::OpBuilder &":$builder, "::mlir::ValueRange":$operands)>,
  ];
}

// An op whose elements can be built one by one, in any loop.
def Treadle_BuildsElements
    : DeclareOpInterfaceMethods<IndexingOpInterface, ["buildElements"]>;

// An op that needs a loop nest of its own.
def Treadle_OwnsLoops : DeclareOpInterfaceMethods<IndexingOpInterface>;

#endif // TREADLE_DIALECT_TREADLE_IR_INDEXING_TD
