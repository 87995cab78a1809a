cmake_minimum_required(VERSION 3.25)
project(Example C CXX)

find_package(Treadle REQUIRED COMPONENTS Dialect Client)

# MLIR's own package is needed only for TableGen.
find_package(MLIR REQUIRED CONFIG HINTS ${Treadle_MLIR_DIR})
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include_directories(SYSTEM ${Treadle_INCLUDE_DIR} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR})
set(LLVM_TARGET_DEFINITIONS Example.td)
mlir_tablegen(dialect-decls.inc -gen-dialect-decls)
mlir_tablegen(dialect-defs.inc -gen-dialect-defs)
mlir_tablegen(op-decls.inc -gen-op-decls)
mlir_tablegen(op-defs.inc -gen-op-defs)
add_public_tablegen_target(ExampleIncGen)

add_library(Example STATIC Example.cpp)
target_link_libraries(Example PUBLIC Treadle::Dialect)
add_dependencies(Example ExampleIncGen)

add_executable(example-opt example-opt.cpp)
target_link_libraries(example-opt PRIVATE Example)
add_executable(example-run example-run.cpp)
target_link_libraries(example-run PRIVATE Example Treadle::Client)

find_program(LIT lit)
add_custom_target(check
  COMMAND ${LIT} -sv ${PROJECT_SOURCE_DIR}/test
    -Dbuild=${PROJECT_BINARY_DIR} -Dllvm_tools=${LLVM_TOOLS_BINARY_DIR}
  DEPENDS example-opt example-run)
