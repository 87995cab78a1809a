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
  let summary = "Inline every call into `main`, and erase the other functions";
  let description = [{
    Unlike `--inline`, this takes time linear in its result, and reports a call
    that it cannot inline as an error.
  }];
  let statistics = [
    Statistic<"numCalls", "calls", "Calls inlined">,
  ];
}

def WidenReductionsPass : Treadle_Pass<"widen-reductions"> {
  let summary = "Accumulate reductions, windows and scans in a wider type";
  let description = [{
    A body that does arithmetic on floats narrower than `f32` runs in `f32`, and
    a cumulative sum runs in `f64`. The result is rounded once. This comes
    before partitioning, so devices combine wide partial results too.
  }];
  let statistics = [
    Statistic<"numWidened", "widened", "Ops given a wider accumulator">,
  ];
}

def WidenScattersPass : Treadle_Pass<"widen-scatters"> {
  let summary = "Accumulate the updates of a scatter in a wider type";
  let description = [{
    If several updates may land on one element, floats narrower than `f32` are
    accumulated in `f32`, and very many updates in `f64`. If the input is much
    larger than the updates, only the rows that they touch are widened, so that
    the scatter still works in place.
  }];
  let statistics = [
    Statistic<"numWidened", "widened", "Scatters given a wider accumulator">,
  ];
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
  let summary = "Hold each element of a small type in a byte";
  let description = [{
    Floats of at most 8 bits are held as their bits, computed on as `f32` and
    rounded after each op. Integers of 2 or 4 bits are extended, and wrapped
    after each op. The function's original type is kept in
    `treadle.declared_type`. Calls must have been inlined.
  }];
}

def SimplifyPass : Treadle_Pass<"simplify"> {
  let summary = "Canonicalize, run CSE, and hoist loop-invariant code";
  let description = [{
    This applies the folds and patterns that `--canonicalize` does. Unlike
    `--cse` and `--loop-invariant-code-motion`, it leaves constants, broadcasts
    and other cheap ops with large results in the loop that uses them, where
    they cost nothing once fused.
  }];
  let statistics = [
    Statistic<"numEliminated", "cse", "Common subexpressions eliminated">,
    Statistic<"numHoisted", "hoisted", "Ops hoisted out of loops">,
  ];
}

def LocalizeAccessesPass : Treadle_Pass<"localize-accesses"> {
  let summary = "Compute only on the part of a tensor that an access touches";
  let description = [{
    A `select` between updates of one tensor, as in a batched loop or branch,
    becomes those updates with masked elements. A loop that sums updates of
    zeros, as the gradient of a lookup does, applies them to its total instead.
    Both then work in place. An elementwise op on a table that only a small
    gather reads is applied to the gathered elements. Elementwise ops,
    reductions and contractions of which only a narrow slice is used compute
    just that slice.
  }];
  let statistics = [
    Statistic<"numSelects", "selects", "Selects moved into updates">,
    Statistic<"numSums", "sums", "Totals of loops that are updated in place">,
    Statistic<"numGathers", "gathers", "Gathers moved before elementwise ops">,
    Statistic<"numSlices", "slices", "Ops that compute only a slice">,
  ];
}

def PropagateLayoutsPass : Treadle_Pass<"propagate-layouts"> {
  let summary = "Keep channels last from one convolution to the next";
  let description = [{
    Elementwise ops, reductions and ops with `PermutableOpInterface`, such as
    slices, pads and pooling, take the layout of the convolutions around them,
    wherever that leaves fewer elements to transpose.
  }];
  let statistics = [
    Statistic<"numTensors", "tensors", "Tensors given a new layout">,
  ];
}

def ExpandWindowsPass : Treadle_Pass<"expand-windows"> {
  let summary = "Express convolutions and pooling through `treadle.windows`";
  let statistics = [
    Statistic<"numExpanded", "expanded",
              "Convolutions and pooling ops expanded">,
  ];
}

def ExtractSortKeysPass : Treadle_Pass<"extract-sort-keys"> {
  let summary = "Compute the sort key of each element once";
  let description = [{
    A sort whose comparator is `f(a) < f(b)` gets `f` of its inputs as a new
    first input, and compares that alone. Floats that are compared in total
    order become integer keys. A lexicographic sort by many keys becomes a loop of
    stable sorts by one key, so that its code does not grow with their number.
  }];
  let statistics = [
    Statistic<"numKeyed", "sorts", "Sorts given a key">,
  ];
}

def ChooseLayoutsPass : Treadle_Pass<"choose-layouts"> {
  let summary = "Give each contraction the form that vectorises best";
  let description = [{
    Tensors are always row-major, so a layout is an order of dimensions. After
    this pass the last result dimension of a contraction comes from its right
    operand alone. A contraction that is too small or too thin for a matmul
    kernel becomes a multiplication and a reduction. A right operand that is
    constant or loop-invariant is packed into panels once, ahead of its uses.
    The ops that unpack quantised weights are moved next to their contraction.
    A sum over the batch of a contraction becomes part of it.
  }];
  let options = [
    Option<"panelBytes", "panel-bytes", "int64_t", "256",
           "Width of the matmul microkernel's register block, or 0 not to pack">,
    Option<"pairsBf16", "pairs-bf16", "bool", "false",
           "Whether the microkernel takes bf16 in pairs along K">,
    Option<"groupsBytes", "groups-bytes", "bool", "false",
           "Whether it takes unsigned by signed bytes in fours along K">,
  ];
  let statistics = [
    Statistic<"numMatmuls", "matmuls", "Contractions left to a matmul kernel">,
    Statistic<"numReductions", "reductions", "Contractions made reductions">,
  ];
}

def AosToSoaPass : Treadle_Pass<"aos-to-soa"> {
  let summary = "Store points as a structure of arrays for all-pairs reductions";
  let description = [{
    A reduction over `x[i, c] - y[j, c]`, with few coordinates `c`, is
    vectorised along `j`. To make those reads contiguous, `y` is first copied
    from an array of structures to a structure of arrays, `y[c, j]`.
  }];
  let statistics = [
    Statistic<"numTransposed", "transposed", "Tensors stored by coordinate">,
  ];
}

def SplitReductionsPass : Treadle_Pass<"split-reductions"> {
  let summary = "Do long reductions with few results in two steps";
  let description = [{
    The first step reduces blocks, of which the last may be shorter, and has
    enough results to keep all threads busy. The second combines the blocks.
    For a contraction this is split-K. The split depends on shapes alone, so
    results do not depend on the number of threads.
  }];
  let options = [
    Option<"enoughRows", "enough-rows", "int64_t", "8",
           "A reduction with this many independent rows is left whole">,
    Option<"wantedBlocks", "blocks", "int64_t", "64",
           "Number of blocks to aim for, over all rows">,
    Option<"minSteps", "min-steps", "int64_t", "64",
           "Least number of elements that a block adds to each result">,
    Option<"minRowSteps", "min-row-steps", "int64_t", "16384",
           "`min-steps` for a reduction of the innermost dimension">,
    Option<"wantedSums", "sums", "int64_t", "32768",
           "Number of partial sums to aim for in a contraction">,
    Option<"minProducts", "min-products", "int64_t", "4096",
           "Least number of products in each partial sum of a contraction">,
    Option<"wantedShortSums", "short-sums", "int64_t", "0",
           "Number of partial sums to aim for even if they must be shorter">,
    Option<"minShortProducts", "min-short-products", "int64_t", "512",
           "Least number of products in each of those">,
  ];
  let statistics = [
    Statistic<"numSplit", "split", "Reductions, contractions and sorts split">,
  ];
}

def FuseMultiplyAddPass : Treadle_Pass<"fuse-multiply-add"> {
  let summary = "Combine a `mul` and the `add` or `sub` that is its only use";
  let description = [{
    This is decided before fusion, which may compute a value in several kernels.
    Every copy then rounds alike. Otherwise `x - max(x)` might be zero for no
    element, if the two kernels that compute `x` had rounded differently.
  }];
  let statistics = [
    Statistic<"numFmas", "fmas", "Fused multiply-adds formed">,
  ];
}

def FusePass : Treadle_Pass<"fuse"> {
  let summary = "Group ops into `treadle.fusion` regions, one for each kernel";
  let description = [{
    Producers are fused greedily into their consumers, and then fusions that
    read the same large tensors are merged.
  }];
  let statistics = [
    Statistic<"numFusions", "fusions", "Fusions formed, before merging">,
    Statistic<"numMerged", "merged", "Fusions merged into a sibling">,
  ];
}

def SkipPaddingPass : Pass<"treadle-skip-padding", "::mlir::func::FuncOp"> {
  let summary = "Tell each kernel how much of it a run needs";
  let description = [{
    In a program with dynamic sizes, a backward analysis finds how far along each
    dimension every tensor is needed, from the sizes of the results and from masks
    such as `select(iota < n, x, 0)`. Loops, reductions and contractions get those
    extents as scalar inputs, which `treadle.extents` on the fusion's terminator
    names. These attributes hold only together, so the pass first drops any that
    the program has.
  }];
  let options = [
    Option<"endsSums", "ends-sums", "bool", "true",
           "Whether matmuls stop their sums where both operands are masked">,
  ];
  let statistics = [Statistic<"numLimited", "limited", "Fusions given extents">];
}

def SchedulePass : Treadle_Pass<"schedule"> {
  let summary = "Order ops for short lifetimes and in-place updates";
}

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_PASSES_TD
