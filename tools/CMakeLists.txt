add_subdirectory(treadle-compile)
add_subdirectory(treadle-opt)
add_subdirectory(treadle-run)

# These two need all of MLIR, for which the wheel has no room.
if(NOT SKBUILD)
  add_subdirectory(treadle-lsp-server)
  add_subdirectory(treadle-reduce)
endif()
