//===- EffectOps.td - Calls out of the program -------------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_IR_EFFECTOPS_TD
#define TREADLE_DIALECT_TREADLE_IR_EFFECTOPS_TD

include "treadle/Dialect/Treadle/IR/Dialect.td"

def ExternalCallOp : Treadle_Op<"external_call",
    [AlwaysSpeculatable, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Call a function that the runtime provides";
  let description = [{
    The target is looked up when the executable is loaded, and is given the
    attributes in `config`. A string there is short for `{config = "..."}`. If the
    target fails, so does the run.

    Calls with `has_effects` are made as often as the program says, and in its
    order, so a token is only an empty tensor. Any other call may be moved,
    merged with an equal one, or dropped.

    For each result, `aliases` names the operand whose memory it takes over, or
    is -1. An operand that is needed later is copied first.

    The target treats the first `batch_rank` dimensions of every operand and
    result as a batch, so the partitioner may cut them. `declared_type` is what
    the target is told about its arrays, once complex and small types have been
    replaced by those that they are stored as.

    ```mlir
    %q, %t = treadle.external_call "factorise" (%a)
        {aliases = array<i64: 0, -1>, config = {lower = true, shift = 0.5}}
        : (tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4xf32>)
    ```

    - (external_call_c1) `aliases` is empty, or has an entry for each result.
    - (external_call_c2) Its entries other than -1 are distinct operands.
    - (external_call_c3) Each of those has its result's type.
    - (external_call_c4) Each attribute in `config` is a string, a number, or an
      `array` of numbers. A number is a boolean, an integer of 8 to 64 bits, an
      `f32` or an `f64`.
    - (external_call_c5) `declared_type` has an array of the same size in bytes
      for each operand and result.
  }];
  let arguments = (ins StrAttr:$target, Variadic<Treadle_Tensor>:$inputs,
                       OptionalAttr<AnyAttrOf<[DictionaryAttr, StrAttr]>>:$config,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$aliases,
                       UnitAttr:$has_effects,
                       OptionalAttr<Treadle_IntAttr>:$batch_rank,
                       OptionalAttr<TypeAttrOf<FunctionType>>:$declared_type);
  let results = (outs Variadic<Treadle_Tensor>:$results);
  let skipDefaultBuilders = 1;
  let builders = [
    OpBuilder<(ins "::mlir::TypeRange":$types, "::llvm::StringRef":$target,
                   "::mlir::ValueRange":$inputs,
                   CArg<"::llvm::ArrayRef<::mlir::NamedAttribute>", "{}">:$config,
                   CArg<"::llvm::ArrayRef<int64_t>", "{}">:$aliases,
                   CArg<"bool", "false">:$hasEffects)>];
  // Bytecode of version 1 has fewer properties.
  let useCustomPropertiesEncoding = 1;
  let assemblyFormat = [{
    $target ` ` `(` $inputs `)` attr-dict `:` functional-type($inputs, results)
  }];
  let hasVerifier = 1;
}

#endif // TREADLE_DIALECT_TREADLE_IR_EFFECTOPS_TD
