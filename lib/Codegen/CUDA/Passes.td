//===- Passes.td - From fusions to NVVM --------------------*- tablegen -*-===//

#ifndef TREADLE_CODEGEN_CUDA_PASSES_TD
#define TREADLE_CODEGEN_CUDA_PASSES_TD

include "mlir/Pass/PassBase.td"

class CUDA_Pass<string name, string op = "::mlir::func::FuncOp">
    : Pass<"treadle-cuda-" # name, op> {
  let dependentDialects = ["::treadle::TreadleDialect"];
}

def SortScattersPass : CUDA_Pass<"sort-scatters"> {
  let summary = "Sort the updates of large scatters by where they land";
  let description = [{
    One thread can then apply all the updates to an element, in their original
    order. With atomics the result would vary from run to run.
  }];
}

def PrepareProductsPass : CUDA_Pass<"prepare-products"> {
  let summary = "Set large products aside for cuBLASLt";
  let description = [{
    A large product of plain matrices becomes a fusion of its own, which either
    the library or our kernel can compute. One with a very long sum is first
    split into a batch of shorter ones, which keeps it accurate.
  }];
}

def FuseRowsPass : CUDA_Pass<"fuse-rows"> {
  let summary = "Join reductions of rows with the fusions that use them";
  let description = [{
    Each group becomes a fusion with a tile for each row. Softmax and layer norm
    are then one kernel each.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect",
                           "::mlir::scf::SCFDialect"];
}

def EmitKernelsPass : CUDA_Pass<"emit-kernels", "::mlir::ModuleOp"> {
  let summary = "Generate the functions of each `exec.kernel`, in a `gpu.module`";
  let description = [{
    The kernel gets an `#exec.gpu_launch` for each of its functions.
  }];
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
