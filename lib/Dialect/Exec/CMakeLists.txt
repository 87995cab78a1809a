include_directories(SYSTEM ${MLIR_INCLUDE_DIRS})
set(LLVM_TARGET_DEFINITIONS IR/Ops.td)
mlir_tablegen(Dialect.h.inc -gen-dialect-decls -dialect exec)
mlir_tablegen(Dialect.cpp.inc -gen-dialect-defs -dialect exec)
mlir_tablegen(Types.h.inc -gen-typedef-decls -typedefs-dialect exec)
mlir_tablegen(Types.cpp.inc -gen-typedef-defs -typedefs-dialect exec)
mlir_tablegen(Attributes.h.inc -gen-attrdef-decls -attrdefs-dialect exec)
mlir_tablegen(Attributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect exec)
mlir_tablegen(Ops.h.inc -gen-op-decls)
mlir_tablegen(Ops.cpp.inc -gen-op-defs)
add_public_tablegen_target(TreadleExecIncGen)

target_sources(TreadleDialect PRIVATE
  IR/Dialect.cpp
  IR/Liveness.cpp
  IR/Ops.cpp
  IR/ProgramOp.cpp)
add_dependencies(TreadleDialect TreadleExecIncGen)
