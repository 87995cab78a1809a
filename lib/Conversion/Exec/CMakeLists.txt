include_directories(SYSTEM ${MLIR_INCLUDE_DIRS})
set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls -name TreadleExec)
add_public_tablegen_target(TreadleExecPassesIncGen)

target_sources(TreadleDialect PRIVATE
  ArenaLayout.cpp
  BufferPlan.cpp
  PlanBuffers.cpp
  RuntimeCalls.cpp
  TripCount.cpp)
add_dependencies(TreadleDialect TreadleExecPassesIncGen)
