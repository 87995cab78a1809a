# TableGen takes its search path from the directory.
include_directories(${MLIR_INCLUDE_DIRS})

add_subdirectory(Conversion/Linalg)
add_subdirectory(Dialect/Graph/IR)
add_subdirectory(Dialect/Treadle/IR)
add_subdirectory(Dialect/Treadle/Sharding)
add_subdirectory(Dialect/Treadle/Transforms)
