//===- Passes.td - The CPU's kernels -----------------------*- tablegen -*-===//

#ifndef TREADLE_CODEGEN_CPU_PASSES_TD
#define TREADLE_CODEGEN_CPU_PASSES_TD

include "mlir/Pass/PassBase.td"

class CPU_TargetPass<string name, list<Option> moreOptions = []>
    : Pass<"treadle-cpu-" # name, "::mlir::ModuleOp"> {
  let options = [
    Option<"targetCpu", "target-cpu", "std::string", "",
           "LLVM's name for a CPU, in place of the module's target">,
  ] # moreOptions;
}

def CallRoutinesPass : Pass<"treadle-cpu-call-routines", "::mlir::func::FuncOp"> {
  let summary = "Leave long sorts and wide concatenations to the runtime";
  let description = [{
    A sort of long rows by one integer key becomes a call of the runtime's radix
    sort, or of its selection if few elements are kept. The other inputs are then
    gathered. A concatenation of many stored pieces becomes a call that copies
    them one by one.
  }];
  let statistics = [Statistic<"numCalls", "calls", "Ops replaced by calls">];
}

def MultiplyBytesPass
    : Pass<"treadle-cpu-multiply-bytes", "::mlir::func::FuncOp"> {
  let summary = "Give quantised contractions unsigned and signed bytes";
  let description = [{
    It runs for a CPU that multiplies such bytes exactly, four steps at a time.
    Zero points are taken out of the operands, and if both have one sign, the
    smaller is shifted by 128. The result is corrected with the sums of the rows
    and of the columns, so it does not change.
  }];
  let statistics = [
    Statistic<"numRewritten", "rewritten", "Contractions rewritten">,
  ];
}

def SplitScansPass : Pass<"treadle-cpu-split-scans", "::mlir::func::FuncOp"> {
  let summary = "Cut a long scan with few rows into blocks";
  let description = [{
    One kernel totals the blocks, a second scans the totals, and a third scans
    each block and adds what came before it. The blocks depend on shapes alone,
    so results do not depend on the number of threads.
  }];
  let statistics = [Statistic<"numSplit", "split", "Scans split">];
}

def SplitScattersPass
    : Pass<"treadle-cpu-split-scatters", "::mlir::func::FuncOp"> {
  let summary = "Give each block of a long scatter its own copy of the result";
  let description = [{
    This applies to a sum, a maximum or the like, of windows that are too small
    for threads to share. The blocks run in parallel, and a reduction combines
    their copies, which together are no larger than the updates. The blocks
    depend on shapes alone, so results do not depend on the number of threads.
  }];
  let statistics = [Statistic<"numSplit", "split", "Scatters split">];
}

def TileAndFusePass : Pass<"treadle-cpu-tile-and-fuse", "::mlir::func::FuncOp"> {
  let summary = "Join reductions of rows with the fusions around them";
  let description = [{
    Each group becomes one fusion with `tiles`, one for each row. Softmax and
    layer norm are then one kernel each. So is attention with more than a few
    hundred queries, if its heads are at most 128 wide or narrow beside its
    length. It then never stores all of its scores. Nor does a sum over all
    pairs of points store the pairs.
    Tensors that fit in half of L2 are left alone.
  }];
  let options = [
    Option<"cacheBytes", "cache-bytes", "int64_t", "1048576",
           "Size of the second-level cache of a core">,
  ];
  let statistics = [
    Statistic<"numTiled", "tiled", "Fusions with tiles formed">,
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect",
                           "::mlir::scf::SCFDialect"];
}

def DoubleBufferPass
    : Pass<"treadle-cpu-double-buffer", "::mlir::func::FuncOp"> {
  let summary = "Unroll a loop if its state cannot be updated in place";
  let description = [{
    A stencil's step cannot write where it reads, so its result would be copied
    back in each iteration. A second step is added to the body, guarded by the
    loop's own condition. The two steps write to each other's input, so the state
    is copied at most once, and they share their kernels. If values of the state
    change places, up to four steps bring each back to its own buffer.
  }];
  let statistics = [Statistic<"numUnrolled", "unrolled", "Loops unrolled">];
}

def EmitKernelsPass : CPU_TargetPass<"emit-kernels", [
    ListOption<"strategies", "strategies", "std::string",
               "Kernel strategies to use wherever they apply">]> {
  let summary = "Generate a function for each `exec.kernel`";
  let description = [{
    The function has loops of `scf` and `vector`. The kernel gets an
    `#exec.cpu_launch`, which says how to call it, and the name of the strategy
    that built it. `--debug-only=treadle-strategy` shows each candidate's cost.
  }];
  let statistics = [
    Statistic<"numKernels", "kernels", "Kernels built">,
    Statistic<"numParallel", "parallel", "Kernels with several work units">,
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def DescribeExecutablePass : CPU_TargetPass<"describe-executable"> {
  let summary = "Replace the program with an entry point and a descriptor";
  let description = [{
    The entry point calls the kernels' functions, in the program's loops and
    branches. The descriptor is the `TreadleExecutable` that the runtime reads,
    and the only exported symbol.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::scf::SCFDialect"];
}

#endif // TREADLE_CODEGEN_CPU_PASSES_TD
