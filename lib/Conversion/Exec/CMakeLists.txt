include_directories(SYSTEM ${MLIR_INCLUDE_DIRS})
set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls -name TreadleExec)
add_public_tablegen_target(TreadleExecPassesIncGen)

target_sources(TreadleDialect PRIVATE
  ArenaLayout.cpp
  BufferPlan.cpp
  CombineCollectives.cpp
  OverlapCollectives.cpp
  PlanBuffers.cpp
  Rematerialize.cpp
  RuntimeCalls.cpp
  TripCount.cpp
  Work.cpp)
add_dependencies(TreadleDialect TreadleExecPassesIncGen)
