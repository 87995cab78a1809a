//===- Permutable.td - Ops that work in any layout ---------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_IR_PERMUTABLE_TD
#define TREADLE_DIALECT_TREADLE_IR_PERMUTABLE_TD

include "mlir/IR/OpBase.td"

def PermutableOpInterface : OpInterface<"PermutableOpInterface"> {
  let cppNamespace = "::treadle";
  let description = [{
    An op that commutes with transposition: if every operand that is not a
    scalar is transposed alike, so are the results, once the op's attributes
    have been updated. `treadle-propagate-layouts` carries a layout through such
    ops. One that has `ElementwiseOpInterface` does not need this interface.
  }];
  let methods = [
    InterfaceMethod<[{
        Updates the attributes for tensors whose dimension `i` is the old
        dimension `permutation[i]`. The caller updates operands and types.
      }],
      "void", "permuteDimensions",
      (ins "::llvm::ArrayRef<int64_t>":$permutation)>,
    InterfaceMethod<[{
        Returns whether moving this dimension leaves every result unchanged. It
        may not if the op combines elements along it, as their order changes.
      }],
      "bool", "canMoveDimension", (ins "int64_t":$dimension), "",
      [{ return true; }]>,
  ];
}

def Treadle_Permutable : DeclareOpInterfaceMethods<PermutableOpInterface>;

#endif // TREADLE_DIALECT_TREADLE_IR_PERMUTABLE_TD
