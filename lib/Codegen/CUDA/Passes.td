//===- Passes.td - From fusions to NVVM --------------------*- tablegen -*-===//

#ifndef TREADLE_CODEGEN_CUDA_PASSES_TD
#define TREADLE_CODEGEN_CUDA_PASSES_TD

include "mlir/Pass/PassBase.td"

class CUDA_Pass<string name, string op = "::mlir::func::FuncOp">
    : Pass<"treadle-cuda-" # name, op> {
  let dependentDialects = ["::treadle::TreadleDialect"];
}

def AllowTF32Pass : CUDA_Pass<"allow-tf32"> {
  let summary = "Give `precision high` to contractions and convolutions with none";
  let description = [{
    Those of f32 may then multiply in TF32. The pipeline has this pass only if
    the user asks for it.
  }];
}

def SortScattersPass : CUDA_Pass<"sort-scatters"> {
  let summary = "Sort the updates of large scatters by where they land";
  let description = [{
    One thread can then apply all the updates to an element, in their original
    order. With atomics the result would vary from run to run. Where there
    are many, a segmented scan first combines those that land together.
  }];
  let statistics = [Statistic<"numSorted", "sorted", "Scatters sorted">];
}

def FuseAttentionPass : CUDA_Pass<"fuse-attention"> {
  let summary = "Compute the scores of attention where they are used";
  let description = [{
    Each reduction or contraction that uses the scores becomes a fusion, which
    computes them again from the queries and keys. So they are never stored,
    in the forward pass or the backward one. The maximum, the sum and the
    weighted values of a softmax share one fusion, and so do other consumers
    that are independent and keep the same side of the scores.
  }];
  let statistics = [Statistic<"numFusions", "fusions", "Fusions formed">];
}

def PrepareMatmulsPass : CUDA_Pass<"prepare-matmuls"> {
  let summary = "Set large matmuls aside for cuBLASLt";
  let description = [{
    A large matmul of plain matrices becomes a fusion of its own, which either
    the library or our kernel can compute. A bias and a GELU that follow it go
    in too, where the library can take them. A matmul with a very long K is
    first split into a batch of shorter ones (split-K), which keeps it accurate.
  }];
  let statistics = [Statistic<"numMatmuls", "matmuls", "Matmuls set aside">];
}

def TileAndFusePass : CUDA_Pass<"tile-and-fuse"> {
  let summary = "Join reductions of rows with the fusions that use them";
  let description = [{
    Each group becomes a fusion with a tile for each row. Softmax and layer norm
    are then one kernel each.
  }];
  let statistics = [
    Statistic<"numTiled", "tiled", "Fusions with tiles formed">,
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect",
                           "::mlir::scf::SCFDialect"];
}

def EmitKernelsPass : CUDA_Pass<"emit-kernels", "::mlir::ModuleOp"> {
  let summary = "Generate the functions of each `exec.kernel`, in a `gpu.module`";
  let description = [{
    The kernel gets an `#exec.gpu_launch` for each of its functions, and the
    name of the strategy that built them. `--debug-only=treadle-strategy` shows
    each candidate's cost.
  }];
  let options = [
    ListOption<"strategies", "strategies", "std::string",
               "Kernel strategies to use wherever they apply">,
  ];
  let statistics = [
    Statistic<"numKernels", "kernels", "Kernels built">,
    Statistic<"numFunctions", "functions", "GPU functions that they have">,
  ];
  let dependentDialects = ["::mlir::gpu::GPUDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::NVVM::NVVMDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def LowerToNVVMPass : CUDA_Pass<"lower-to-nvvm", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Lower kernels to NVVM, with libdevice for math functions";
  let dependentDialects = ["::mlir::cf::ControlFlowDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::NVVM::NVVMDialect",
                           "::mlir::vector::VectorDialect"];
}

def EmbedPTXPass : CUDA_Pass<"embed-ptx", "::mlir::ModuleOp"> {
  let summary = "Compile the `gpu.module` to a `gpu.binary` of PTX";
}

def DescribeExecutablePass
    : CUDA_Pass<"describe-executable", "::mlir::ModuleOp"> {
  let summary = "Replace the program with an entry point and a descriptor";
  let description = [{
    The entry point runs on the host. It loads the PTX and launches the kernels
    through external calls, which the descriptor lists.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::scf::SCFDialect"];
}

#endif // TREADLE_CODEGEN_CUDA_PASSES_TD
