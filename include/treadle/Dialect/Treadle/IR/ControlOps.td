//===- ControlOps.td - Loops, branches and fusions ---------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_IR_CONTROLOPS_TD
#define TREADLE_DIALECT_TREADLE_IR_CONTROLOPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/LoopLikeInterface.td"
include "treadle/Dialect/Treadle/IR/Dialect.td"

def YieldOp : Treadle_Op<"yield", [Pure, Terminator,
    DeclareOpInterfaceMethods<RegionBranchTerminatorOpInterface>]> {
  let summary = "End a region, and give its results";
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

// It is not speculatable, since it may never end.
def WhileOp : Treadle_ControlOp<"while", [InferTypeOpAdaptor,
    DeclareOpInterfaceMethods<LoopLikeOpInterface,
        ["getLoopResults", "getRegionIterArgs", "getYieldedValuesMutable"]>,
    DeclareOpInterfaceMethods<RegionBranchOpInterface,
        ["getEntrySuccessorOperands"]>]> {
  let summary = "Update a state for as long as a condition holds";
  let description = [{
    The state starts as `inits`. Unlike in `scf.while`, `cond` yields only the
    condition, and `body` and the results get the state that `cond` was given.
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
  let hasCanonicalizer = 1;
}

// An op that runs exactly one of its regions, which its one operand chooses.
class Treadle_BranchOp<string mnemonic>
    : Treadle_ControlOp<mnemonic, [RecursivelySpeculatable,
        DeclareOpInterfaceMethods<RegionBranchOpInterface,
            ["getEntrySuccessorRegions"]>]> {
  let hasCanonicalizer = 1;
}

def IfOp : Treadle_BranchOp<"if"> {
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

def CaseOp : Treadle_BranchOp<"case"> {
  let summary = "Run the region that an index selects";
  let description = [{
    An index that is out of range selects the last region.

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

// It is not speculatable, so that it and its users stay inside their loop.
def BarrierOp : Treadle_Op<"barrier", [NoMemoryEffect, InferTypeOpAdaptor]> {
  let summary = "Values that no optimisation can see through";
  let description = [{
    The results equal the operands. Every operand is computed and stored before
    any result is used, and nothing is folded, fused, eliminated as a common
    subexpression or hoisted out of a loop across the barrier. A program can
    therefore use one to recompute a value instead of keeping it in memory.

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
  let hasCanonicalizer = 1;
  let hasVerifier = 1;
}

def FusionOp
    : Treadle_ControlOp<"fusion", [IsolatedFromAbove, RecursivelySpeculatable]> {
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

    With `tiles`, this is a tile-and-fuse group, whose body is a sequence of
    inner fusions. Each of their results is split, in row-major order, into that
    many equal tiles, and tile `i` of a result depends only on tile `i` of the
    results before it. The kernel runs the whole sequence on a few tiles at a
    time, so the intermediate tensors stay in the cache. If only the terminator uses
    the result of a contraction, that contraction is split along its own rows,
    even where its epilogue stores them in another order.

    - (fusion_c1) The body maps the inputs' types to the results'.
    - (fusion_c2) It uses no value from above.
    - (fusion_c3) With `tiles`, the body holds only fusions that have no `tiles`,
      and yields only their results, each once. `tiles` is positive, and divides
      the number of elements of each of their results.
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
