//===- Passes.td - Passes on the treadle dialect -----------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_PASSES_TD
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class Treadle_Pass<string name, string op = "::mlir::func::FuncOp">
    : Pass<"treadle-" # name, op> {
  let dependentDialects = ["::treadle::TreadleDialect"];
}

def UpgradePass : Treadle_Pass<"upgrade", "::mlir::ModuleOp"> {
  let summary = "Rewrite what earlier versions of the dialect spelled differently";
}

def InlinePass : Treadle_Pass<"inline", "::mlir::ModuleOp"> {
  let summary = "Inline every call, and drop the private functions";
}

def WidenReductionsPass : Treadle_Pass<"widen-reductions"> {
  let summary = "Accumulate reductions, windows and scans in a wider type";
  let description = [{
    A body that does arithmetic on floats narrower than `f32` runs in `f32`, and
    a cumulative sum runs in `f64`. The result is rounded once. This comes
    before partitioning, so devices combine wide partial results too.
  }];
}

def WidenScattersPass : Treadle_Pass<"widen-scatters"> {
  let summary = "Accumulate the updates of a scatter in a wider type";
  let description = [{
    Updates of floats narrower than `f32` that may meet are combined in `f32`,
    and very many updates in `f64`. If the input is much larger than the
    updates, only the places that they touch get a wide accumulator, so the
    scatter stays in place.
  }];
}

def ExpandComplexPass : Treadle_Pass<"expand-complex"> {
  let summary = "Compute on the real and imaginary parts of complex tensors";
  let description = [{
    Arguments, results and the operands of calls keep their bytes, with the two
    parts interleaved: a `complex<f32>` is typed as a `ui64`, and a
    `complex<f64>` as two `f64` along a new last dimension. The function's
    original type is kept in `treadle.declared_type`. Calls must have been
    inlined.
  }];
  let options = [
    Option<"interleaves", "interleaves", "bool", "true",
           "If not, arguments, results and operands of calls stay complex">,
  ];
}

def ExpandSmallTypesPass : Treadle_Pass<"expand-small-types"> {
  let summary = "Hold each element of a type of less than 16 bits in a byte";
  let description = [{
    Floats are held as their bits, computed on as `f32` and rounded after each
    op. Integers of 2 or 4 bits are extended, and wrapped after each op. The
    function's original type is kept in `treadle.declared_type`. Calls must
    have been inlined.
  }];
}

def SimplifyPass : Treadle_Pass<"simplify"> {
  let summary = "Fold, canonicalize, share equal ops and hoist out of loops";
}

def PropagateLayoutsPass : Treadle_Pass<"propagate-layouts"> {
  let summary = "Keep channels last from one convolution to the next";
  let description = [{
    Elementwise ops, slices, pads, concatenations, pooling and reductions move
    to the layout of the convolutions around them, wherever that leaves fewer
    elements to transpose.
  }];
}

def ExpandWindowsPass : Treadle_Pass<"expand-windows"> {
  let summary = "Express convolutions and pooling through `treadle.windows`";
}

def ExtractSortKeysPass : Treadle_Pass<"extract-sort-keys"> {
  let summary = "Compute what a comparator compares once for each element";
  let description = [{
    A sort whose comparator is `f(a) < f(b)` gets `f` of its inputs as a new
    first input, and compares that alone. Floats in total order become integers.
  }];
}

def ChooseLayoutsPass : Treadle_Pass<"choose-layouts"> {
  let summary = "Give each contraction the form that vectorises best";
  let description = [{
    Tensors are always row-major, so a layout is an order of dimensions. After
    this pass the last result dimension of a contraction comes from its right
    operand alone. Contractions with no reuse to tile for become reductions,
    and a right operand that a loop does not change is laid out in panels once,
    before the loop.
  }];
  let options = [
    Option<"panelBytes", "panel-bytes", "int64_t", "256",
           "Width of the register tile of a contraction">,
  ];
}

def SeparateCoordinatesPass : Treadle_Pass<"separate-coordinates"> {
  let summary = "Store points by coordinate where all pairs are visited";
  let description = [{
    In a reduction over `x[i, c] - y[j, c]` with few coordinates `c`, the vectors
    run along `j`. So `y` is first copied with `j` innermost.
  }];
}

def SplitReductionsPass : Treadle_Pass<"split-reductions"> {
  let summary = "Do long reductions with few results in two steps";
  let description = [{
    The first step reduces blocks, of which the last may be shorter, and has
    enough results to share between threads. The second combines the blocks.
    For a contraction this is split-K. The split depends on shapes alone, so
    results do not depend on the number of threads.
  }];
  let options = [
    Option<"enoughRows", "enough-rows", "int64_t", "8",
           "A reduction with this many independent rows is left whole">,
    Option<"wantedBlocks", "blocks", "int64_t", "64",
           "Blocks, over all rows, that keep the threads busy">,
    Option<"minSteps", "min-steps", "int64_t", "64",
           "Least number of elements that a block adds to each result">,
    Option<"minRowSteps", "min-row-steps", "int64_t", "16384",
           "The same where the innermost dimension is reduced">,
    Option<"wantedSums", "sums", "int64_t", "32768",
           "Partial sums of a contraction that keep the threads busy">,
    Option<"minProducts", "min-products", "int64_t", "4096",
           "Least number of products in each of those">,
  ];
}

def FuseMultiplyAddPass : Treadle_Pass<"fuse-multiply-add"> {
  let summary = "Join a product that has one use with the sum that uses it";
  let description = [{
    This is decided before fusion, which may compute a value in several kernels.
    Every copy then rounds alike, so `x - max(x)` is exactly zero somewhere.
  }];
}

def FusePass : Treadle_Pass<"fuse"> {
  let summary = "Group ops into `treadle.fusion` regions, one for each kernel";
}

def SchedulePass : Treadle_Pass<"schedule"> {
  let summary = "Order ops for short lifetimes and in-place updates";
}

def PlanBuffersPass : Treadle_Pass<"plan-buffers"> {
  let summary = "Give each tensor a place in a result or in one arena";
  let description = [{
    Each op gets `treadle.buffers`, with a place for each result, and the
    function gets `treadle.arena_bytes`. Loop state and updates stay in place
    where lifetimes allow; elsewhere the pass inserts a copy.
  }];
  let statistics = [Statistic<"numCopies", "copies", "Copies inserted">];
}

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_PASSES_TD
