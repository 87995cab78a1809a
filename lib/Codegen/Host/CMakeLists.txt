# TableGen takes its search path from the directory.
include_directories(SYSTEM ${MLIR_INCLUDE_DIRS})
set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls)
add_public_tablegen_target(TreadleCodegenHostIncGen)

treadle_mlir_library(TreadleCodegenHost
  Approximations.cpp
  ApproximationsF32.cpp
  ApproximationsF64.cpp
  DataBuilder.cpp
  Descriptor.cpp
  EmitObjects.cpp
  ExpandMath.cpp
  ExpandNarrowFloats.cpp
  HostProgram.cpp
  LaneBuilder.cpp
  LowerToLLVM.cpp
  MachineCode.cpp
  MachinePasses.cpp
  SlowInstructions.cpp
  SplitModule.cpp

  LINK TreadleCodegen
  DEPENDS TreadleCodegenHostIncGen)
