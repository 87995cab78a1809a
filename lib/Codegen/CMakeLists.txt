treadle_mlir_library(TreadleCodegen
  Accumulator.cpp
  AnchorOps.cpp
  Buffer.cpp
  ElementEmitter.cpp
  FusionEmitter.cpp
  IndexArithmetic.cpp
  KernelExtents.cpp
  KernelSummary.cpp
  LLVMLowering.cpp
  LoopBuilder.cpp
  LoopNest.cpp
  Outline.cpp
  SourceSummary.cpp
  Strategies.cpp
  SumTree.cpp
  Target.cpp
  TileAndFuse.cpp
  TileLocality.cpp

  LINK TreadleDialect)

add_subdirectory(CPU)
add_subdirectory(CUDA)
add_subdirectory(Host)
