# `tools/dev emulate` puts this folder on the library path. It is never installed.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulator)

add_library(TreadleEmulatedDriver SHARED
  Driver.cpp Engine.cpp Graphs.cpp Memory.cpp
  PTX/Accesses.cpp PTX/Collectives.cpp PTX/Floats.cpp PTX/Integers.cpp PTX/Parser.cpp
  PTX/Races.cpp PTX/Statement.cpp PTX/Warp.cpp)
target_include_directories(TreadleEmulatedDriver PRIVATE .)
set_target_properties(TreadleEmulatedDriver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_include_directories(TreadleEmulatedDriver SYSTEM PUBLIC
  ${LLVM_INCLUDE_DIRS} ${TREADLE_CUDA_INCLUDE_DIR})
target_compile_options(TreadleEmulatedDriver PUBLIC -march=x86-64-v3 -ffp-contract=off -frounding-math)
target_link_libraries(TreadleEmulatedDriver PUBLIC LLVM Threads::Threads)
target_link_options(TreadleEmulatedDriver PRIVATE LINKER:-Bsymbolic)

add_library(TreadleEmulatedBlas SHARED BlasLt.cpp)
set_target_properties(TreadleEmulatedBlas PROPERTIES OUTPUT_NAME cublasLt SOVERSION 12)
target_link_libraries(TreadleEmulatedBlas PRIVATE TreadleEmulatedDriver)

add_library(TreadleEmulatedNccl SHARED Nccl.cpp)
set_target_properties(TreadleEmulatedNccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2)
target_link_libraries(TreadleEmulatedNccl PRIVATE TreadleEmulatedDriver)
