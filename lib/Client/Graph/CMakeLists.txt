treadle_mlir_library(TreadleGraphClient
  CompilationDevice.cpp
  DeviceContext.cpp
  FedGraph.cpp
  Graph.cpp
  GraphRunner.cpp
  Interpreter.cpp
  KernelCache.cpp
  OpDevice.cpp
  OpPlan.cpp
  Part.cpp
  ReadModel.cpp
  Values.cpp

  LINK TreadleClient TreadleCompiler TreadleGraphConversion absl::cord
    absl::flat_hash_map)
