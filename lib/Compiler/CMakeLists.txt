# TableGen takes its search path from the directory.
include_directories(SYSTEM ${MLIR_INCLUDE_DIRS})
set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls -name TreadleCompiler)
add_public_tablegen_target(TreadleCompilerIncGen)

treadle_mlir_library(TreadleCompiler
  CallerOptions.cpp
  CheckProgram.cpp
  Compiler.cpp
  Diagnostics.cpp
  Explain.cpp
  ExtractConstants.cpp
  Interface.cpp
  JIT.cpp
  PackWeights.cpp
  Pipeline.cpp
  Promises.cpp
  SetTarget.cpp
  ShardingProbe.cpp
  StageDump.cpp
  Tool.cpp

  LINK TreadleCodegenCPU TreadleCodegenCUDA TreadleConversion TreadleImport
  DEPENDS TreadleCompilerIncGen)
set_source_files_properties(Tool.cpp PROPERTIES
  COMPILE_DEFINITIONS TREADLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(TreadleCompiler PRIVATE TreadleVectorMath)
