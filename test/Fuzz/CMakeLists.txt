# Only the readers are built again with instrumentation. The linker takes these
# objects in place of the plain ones.
set(sources Dialect/Graph/IR/DeviceName.cpp
  Dialect/Treadle/IR/Interpreter.cpp)
foreach(name ArrayReader NpyHeader Npz Safetensors WeightsFile)
  list(APPEND sources Runtime/Weights/${name}.cpp)
endforeach()
foreach(name Array Combinations Elementwise Evaluator Sizes Views)
  list(APPEND sources Dialect/Treadle/Arrays/${name}.cpp)
endforeach()
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/lib/)
foreach(library TreadleConversion TreadleGraphConversion TreadleGraphImport TreadleImport
    TreadleONNXImport TreadleXLAImport)
  get_target_property(folder ${library} SOURCE_DIR)
  get_target_property(own ${library} SOURCES)
  list(TRANSFORM own PREPEND ${folder}/)
  list(APPEND sources ${own})
endforeach()

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize=function,vptr)
add_library(TreadleFuzzedReaders OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(TreadleFuzzedReaders PUBLIC TreadleGraphClient)
target_precompile_headers(TreadleFuzzedReaders PRIVATE ${PROJECT_SOURCE_DIR}/lib/Precompiled.h)
target_compile_options(TreadleFuzzedReaders PRIVATE
  -O1 -gline-tables-only ${sanitizers} -fno-sanitize-recover=all)
# Readers then take any checksum, so that changed bytes reach what follows it.
target_compile_definitions(TreadleFuzzedReaders PRIVATE FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
# The linter would check each source once more, and the objects are too large to cache.
set_target_properties(TreadleFuzzedReaders PROPERTIES
  EXPORT_COMPILE_COMMANDS OFF CXX_COMPILER_LAUNCHER "")

add_executable(treadle-fuzz EXCLUDE_FROM_ALL Targets.cpp)
target_link_libraries(treadle-fuzz PRIVATE TreadleFuzzedReaders ZLIB::ZLIB)
target_link_options(treadle-fuzz PRIVATE ${sanitizers})
