include_directories(SYSTEM ${MLIR_INCLUDE_DIRS})
set(LLVM_TARGET_DEFINITIONS Transforms/Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls -name TreadleGraph)
add_public_tablegen_target(TreadleGraphPassesIncGen)

target_sources(TreadleDialect PRIVATE
  IR/DeviceName.cpp
  IR/Ops.cpp
  Transforms/Cut.cpp
  Transforms/Extract.cpp
  Transforms/Order.cpp
  Transforms/RebuildBranches.cpp
  Transforms/RebuildControlFlow.cpp
  Transforms/RebuildLoops.cpp)
add_dependencies(TreadleDialect TreadleGraphIncGen TreadleGraphPassesIncGen)
