treadle_mlir_library(TreadleCodegen
  Accumulator.cpp
  Buffer.cpp
  ElementEmitter.cpp
  FusionEmitter.cpp
  HostProgram.cpp
  IndexArithmetic.cpp
  KernelSummary.cpp
  LLVMLowering.cpp
  LoopBuilder.cpp
  ProgramInterface.cpp
  MainOps.cpp
  RowFusion.cpp
  SumTree.cpp
  TileLocality.cpp

  LINK TreadleDialect)

add_subdirectory(CPU)
add_subdirectory(CUDA)
