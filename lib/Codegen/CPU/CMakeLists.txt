# TableGen takes its search path from the directory.
include_directories(SYSTEM ${MLIR_INCLUDE_DIRS})
set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls)
add_public_tablegen_target(TreadleCodegenCPUIncGen)

treadle_mlir_library(TreadleCodegenCPU
  Backend.cpp
  CallRoutines.cpp
  DescribeExecutable.cpp
  DirectMatmul.cpp
  DispatchGroups.cpp
  DotProducts.cpp
  DoubleBuffer.cpp
  EmitKernels.cpp
  Extents.cpp
  Kernel.cpp
  KernelBuilder.cpp
  KernelLibrary.cpp
  LoopKernel.cpp
  MatmulBlocking.cpp
  MatmulKernel.cpp
  MatmulOperands.cpp
  MatmulPacking.cpp
  MatmulPrefetch.cpp
  MatmulSparsity.cpp
  Microkernels.cpp
  MultiplyBytes.cpp
  ReductionKernel.cpp
  ScanKernel.cpp
  SortKernel.cpp
  SplitScans.cpp
  SplitScatters.cpp
  Strips.cpp
  TileAndFuse.cpp
  TileKernel.cpp
  UpdateKernel.cpp

  LINK TreadleCodegenHost
  DEPENDS TreadleCodegenCPUIncGen)
