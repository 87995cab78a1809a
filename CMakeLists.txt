cmake_minimum_required(VERSION 3.25)
project(Treadle VERSION 0.2.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_compile_options(-Wall -Wextra -Wno-unused-parameter -Werror)
# CMake would also name the precompiled header's source, by a path in the build
# folder. Without it, ccache gives the wheel the objects of the checkout's build.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -include-pch <PCH_FILE>)
endif()

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
find_package(absl REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

# Only headers and libdevice are taken from the toolkit. The driver and NVIDIA's
# libraries are loaded at run time.
option(TREADLE_USE_CUDA "Build the CUDA platform if there is a toolkit" ON)
set(toolkits ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} /usr/local/cuda)
find_path(TREADLE_CUDA_INCLUDE_DIR cublasLt.h HINTS ${toolkits} PATH_SUFFIXES include)
find_file(TREADLE_LIBDEVICE libdevice.10.bc HINTS ${toolkits} PATH_SUFFIXES nvvm/libdevice)
if(TREADLE_USE_CUDA AND TREADLE_CUDA_INCLUDE_DIR AND TREADLE_LIBDEVICE)
  set(TREADLE_HAS_CUDA ON)
else()
  message(STATUS "Building without the CUDA Toolkit, and so for the CPU alone")
endif()

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

include_directories(include lib)

add_subdirectory(include/treadle)
add_subdirectory(lib)
add_subdirectory(tools)
include(lib/Package/Notices.cmake)
if(SKBUILD)
  add_subdirectory(python)
else()
  include(lib/Package/Install.cmake)
  add_subdirectory(test)
endif()

include(lib/CompileInBatches.cmake)
