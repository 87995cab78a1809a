add_subdirectory(Check)
add_subdirectory(Client)
add_subdirectory(Compiler)
add_subdirectory(Fuzz)
add_subdirectory(Graph)
add_subdirectory(Runtime)
if(TREADLE_HAS_CUDA)
  add_subdirectory(CUDA)
endif()

add_custom_target(check-treadle-lit
  COMMAND ${PROJECT_SOURCE_DIR}/.venv/bin/lit -sv ${CMAKE_CURRENT_SOURCE_DIR}
    -Dbuild=${PROJECT_BINARY_DIR} -Dllvm_tools=${LLVM_TOOLS_BINARY_DIR} -Dcuda=${TREADLE_HAS_CUDA}
  USES_TERMINAL)
add_dependencies(check-treadle-lit treadle-compile treadle-lsp-server treadle-opt treadle-reduce
  treadle-run TreadlePlugin)
