//===- ControlOps.td - Loops, branches and fusions ---------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_IR_CONTROLOPS_TD
#define TREADLE_DIALECT_TREADLE_IR_CONTROLOPS_TD

include "treadle/Dialect/Treadle/IR/Dialect.td"

def YieldOp : Treadle_Op<"yield", [Pure, Terminator]> {
  let summary = "The values of a region";
  let description = [{
    ```mlir
    treadle.yield %x, %y : tensor<f32>, tensor<4xi32>
    ```

    - (yield_c1) It ends a region of a Treadle op.
  }];
  let arguments = (ins Variadic<Treadle_Tensor>:$values);
  let builders = [OpBuilder<(ins), [{}]>];
  let assemblyFormat = "($values^)? attr-dict (`:` type($values)^)?";
  let hasVerifier = 1;
}

class Treadle_ControlOp<string mnemonic, list<Trait> traits = []>
    : Treadle_Op<mnemonic, traits # [RecursiveMemoryEffects]> {
  let results = (outs Variadic<Treadle_Tensor>:$results);
  let hasVerifier = 1;
}

def WhileOp : Treadle_ControlOp<"while", [InferTypeOpAdaptor]> {
  let summary = "Update a state for as long as a condition holds";
  let description = [{
    Both regions may use values from above.

    ```mlir
    %r = treadle.while (%zero) : (tensor<i32>) -> tensor<i32>
        cond(%i: tensor<i32>) {
      %more = treadle.compare lt %i, %n : tensor<i32>
      treadle.yield %more : tensor<i1>
    } body(%i: tensor<i32>) {
      %next = treadle.add %i, %one : tensor<i32>
      treadle.yield %next : tensor<i32>
    }
    ```

    - (while_c1) `cond` maps the state to a boolean scalar.
    - (while_c2) `body` maps the state to the same types.
    - (while_c3) The results have those types too.
  }];
  let arguments = (ins Variadic<Treadle_Tensor>:$inits);
  let regions = (region SizedRegion<1>:$cond, SizedRegion<1>:$body);
  let assemblyFormat = [{
    ` ` `(` $inits `)` attr-dict `:` functional-type($inits, results)
    `cond` `` custom<Body>($cond) `body` `` custom<Body>($body)
  }];
}

def IfOp : Treadle_ControlOp<"if"> {
  let summary = "Run one of two regions";
  let description = [{
    ```mlir
    %r = treadle.if %p : (tensor<i1>) -> tensor<4xf32> {
      treadle.yield %x : tensor<4xf32>
    } else {
      treadle.yield %y : tensor<4xf32>
    }
    ```

    - (if_c1) The condition is a boolean scalar.
    - (if_c2) Each region has no arguments, and yields the results' types.
  }];
  let arguments = (ins Treadle_Tensor:$condition);
  let regions = (region SizedRegion<1>:$then_region,
                        SizedRegion<1>:$else_region);
  let assemblyFormat = [{
    $condition attr-dict `:` functional-type($condition, results) $then_region
    `else` $else_region
  }];
}

def CaseOp : Treadle_ControlOp<"case"> {
  let summary = "Run the region that an index names";
  let description = [{
    An index that is out of range names the last region.

    ```mlir
    %r = treadle.case %i : (tensor<i32>) -> tensor<4xf32> {
      treadle.yield %x : tensor<4xf32>
    }, {
      treadle.yield %y : tensor<4xf32>
    }
    ```

    - (case_c1) The index is an `i32` scalar.
    - (case_c2) There is at least one region.
    - (case_c3) Each has no arguments, and yields the results' types.
  }];
  let arguments = (ins Treadle_Tensor:$index);
  let regions = (region VariadicRegion<SizedRegion<1>>:$branches);
  let assemblyFormat = [{
    $index attr-dict `:` functional-type($index, results) $branches
  }];
}

def BarrierOp : Treadle_Op<"barrier", [NoMemoryEffect, InferTypeOpAdaptor]> {
  let summary = "Values that no optimisation can see through";
  let description = [{
    The results are the operands. All of those are computed, and stored, before
    any result is used. Nothing is folded, fused, shared or hoisted out of a
    loop across the barrier, so a program can use one to compute a value again
    and not keep it. Scheduling removes the op.

    ```mlir
    %a, %b = treadle.barrier (%x, %y)
        : (tensor<4xf32>, tensor<i32>) -> (tensor<4xf32>, tensor<i32>)
    ```

    - (barrier_c1) The results have the operands' types.
  }];
  let arguments = (ins Variadic<Treadle_Tensor>:$inputs);
  let results = (outs Variadic<Treadle_Tensor>:$results);
  let assemblyFormat = [{
    ` ` `(` $inputs `)` attr-dict `:` functional-type($inputs, results)
  }];
  let hasVerifier = 1;
}

def FusionOp : Treadle_ControlOp<"fusion", [IsolatedFromAbove]> {
  let summary = "Ops that become one kernel";
  let description = [{
    Only the inputs and the results are ever in memory.

    ```mlir
    %r = treadle.fusion (%x) : (tensor<4xf32>) -> tensor<4xf32>
        body(%a: tensor<4xf32>) {
      %e = treadle.exp %a : tensor<4xf32>
      %s = treadle.add %e, %a : tensor<4xf32>
      treadle.yield %s : tensor<4xf32>
    }
    ```

    With `tiles`, the body is a sequence of fusions. Each of their results is
    cut, in row-major order, into that many equal parts, and part `i` of one
    needs no other part of another. The kernel runs the whole sequence on one
    tile at a time, so what lies between the fusions never leaves the cache.
    A contraction whose result only leaves the body is cut by its own rows
    instead, wherever its epilogue puts them.

    - (fusion_c1) The body maps the inputs' types to the results'.
    - (fusion_c2) It uses no value from above.
    - (fusion_c3) With `tiles`, it holds only fusions without, it yields only
      their results, each once, and `tiles` is positive and divides each of them.
  }];
  let arguments = (ins Variadic<Treadle_Tensor>:$inputs,
                       OptionalAttr<I64Attr>:$tiles);
  let builders = [
    OpBuilder<(ins "::mlir::TypeRange":$types, "::mlir::ValueRange":$inputs), [{
      build($_builder, $_state, types, inputs, ::mlir::IntegerAttr());
    }]>];
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    ` ` `(` $inputs `)` (`tiles` $tiles^)? attr-dict
    `:` functional-type($inputs, results) `body` `` custom<Body>($body)
  }];
}

#endif // TREADLE_DIALECT_TREADLE_IR_CONTROLOPS_TD
