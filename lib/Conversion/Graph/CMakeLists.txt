treadle_mlir_library(TreadleGraphConversion
  BoundedNodes.cpp
  Checks.cpp
  GraphLowering.cpp
  LowerGraph.cpp
  Node.cpp
  NodeSharding.cpp
  OpRegistry.cpp
  Ops/Activations.cpp
  Ops/Branches.cpp
  Ops/ControlFlow.cpp
  Ops/Convolutions.cpp
  Ops/DataDependent.cpp
  Ops/Elementwise.cpp
  Ops/Functions.cpp
  Ops/Images.cpp
  Ops/Indexing.cpp
  Ops/Layers.cpp
  Ops/Lists.cpp
  Ops/Loops.cpp
  Ops/Matrices.cpp
  Ops/Pooling.cpp
  Ops/Products.cpp
  Ops/Random.cpp
  Ops/Reductions.cpp
  Ops/Shapes.cpp
  Ops/Slices.cpp
  Ops/Structure.cpp
  Ops/Variables.cpp
  Ops/Window.cpp
  Resampling.cpp

  LINK TreadleGraphImport TreadleXLAImport
  DEPENDS TreadleConversionIncGen)
