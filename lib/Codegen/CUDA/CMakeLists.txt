# TableGen takes its search path from the directory.
include_directories(SYSTEM ${MLIR_INCLUDE_DIRS})
set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls)
add_public_tablegen_target(TreadleCodegenCUDAIncGen)

add_library(TreadleLibdevice STATIC Libdevice.c)
set_target_properties(TreadleLibdevice PROPERTIES C_STANDARD 23)
if(TREADLE_HAS_CUDA)
  target_compile_definitions(TreadleLibdevice PRIVATE
    TREADLE_LIBDEVICE="${TREADLE_LIBDEVICE}")
endif()

treadle_mlir_library(TreadleCodegenCUDA
  AllowTF32.cpp
  Attention.cpp
  AttentionKernel.cpp
  Backend.cpp
  DescribeExecutable.cpp
  EmbedPTX.cpp
  EmitKernels.cpp
  FuseAttention.cpp
  Kernel.cpp
  KernelBuilder.cpp
  LibraryMatmul.cpp
  LoopKernel.cpp
  LowerToNVVM.cpp
  MatmulKernel.cpp
  Microkernels.cpp
  PTX.cpp
  Panel.cpp
  PrepareMatmuls.cpp
  ReductionKernel.cpp
  ScanKernel.cpp
  SortKernel.cpp
  SortScatters.cpp
  TileAndFuse.cpp
  TileKernel.cpp
  UpdateKernel.cpp

  LINK TreadleCodegenHost TreadleLibdevice
  DEPENDS TreadleCodegenCUDAIncGen)
