//===- EffectOps.td - Calls out of the program -------------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_IR_EFFECTOPS_TD
#define TREADLE_DIALECT_TREADLE_IR_EFFECTOPS_TD

include "treadle/Dialect/Treadle/IR/Dialect.td"

def ExternalCallOp : Treadle_Op<"external_call",
    [AlwaysSpeculatable, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Call a function that the runtime provides";
  let description = [{
    The target is looked up when the executable is loaded, and is given
    `config`, whose bytes mean nothing to the compiler. If it fails, so does the
    run.

    Calls with `has_effects` are made as often as the program says, and in its
    order, so a token is only an empty tensor. Any other call may be moved,
    shared or dropped.

    For each result, `aliases` names the operand whose memory it takes over, or
    is -1. An operand that is needed later is copied first.

    ```mlir
    %q, %t = treadle.external_call "factorise" (%a)
        {aliases = array<i64: 0, -1>, config = "lower"}
        : (tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4xf32>)
    ```

    - (external_call_c1) `aliases` is empty, or has an entry for each result.
    - (external_call_c2) Its entries other than -1 are distinct operands.
    - (external_call_c3) Each of those has its result's type.
  }];
  let arguments = (ins StrAttr:$target, Variadic<Treadle_Tensor>:$inputs,
                       DefaultValuedStrAttr<StrAttr, "">:$config,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$aliases,
                       UnitAttr:$has_effects);
  let results = (outs Variadic<Treadle_Tensor>:$results);
  let assemblyFormat = [{
    $target ` ` `(` $inputs `)` attr-dict `:` functional-type($inputs, results)
  }];
  let hasVerifier = 1;
}

#endif // TREADLE_DIALECT_TREADLE_IR_EFFECTOPS_TD
