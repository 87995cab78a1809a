# test_check.py preloads the second, which loads the first.
treadle_mlir_library(TreadleTestFaults SHARED Faults.cpp)
add_library(TreadleTestPreload SHARED Preload.cpp)
target_compile_definitions(TreadleTestPreload PRIVATE
  TREADLE_FAULTS="$<TARGET_FILE:TreadleTestFaults>")
add_dependencies(TreadleTestPreload TreadleTestFaults)
