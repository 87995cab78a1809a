# Everything that uses MLIR gets it, and one precompiled header, from here.
add_library(TreadleMLIR INTERFACE)
target_include_directories(TreadleMLIR SYSTEM INTERFACE
  ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include
  ${PROJECT_BINARY_DIR}/lib)
if(SKBUILD)
  # Debian's targets for these archives would bring in the shared LLVM too.
  file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
  target_link_libraries(TreadleMLIR INTERFACE ${archives} -l:libz.so.1 -l:libzstd.so.1)
else()
  target_link_libraries(TreadleMLIR INTERFACE MLIR LLVM)
endif()

set(TREADLE_PCH_OPTIONS
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
file(CONFIGURE OUTPUT Precompiled.cpp CONTENT "")
add_library(TreadlePrecompiled OBJECT ${CMAKE_CURRENT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(TreadlePrecompiled PRIVATE TreadleMLIR)
target_precompile_headers(TreadlePrecompiled PRIVATE Precompiled.h)
target_compile_options(TreadlePrecompiled PRIVATE ${TREADLE_PCH_OPTIONS})

# treadle_mlir_library(NAME [SHARED] SOURCES... [LINK TARGETS...] [DEPENDS TARGETS...])
# The wheel has MLIR's archives inside one library, so there none is shared.
function(treadle_mlir_library name)
  cmake_parse_arguments(ARG "SHARED" "" "LINK;DEPENDS" ${ARGN})
  if(ARG_SHARED AND NOT SKBUILD)
    add_library(${name} SHARED ${ARG_UNPARSED_ARGUMENTS})
    target_link_options(${name} PRIVATE LINKER:--no-undefined LINKER:-Bsymbolic-functions)
    # The precompiled header is built without this macro.
    set_target_properties(${name} PROPERTIES DEFINE_SYMBOL "")
  else()
    add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  endif()
  target_link_libraries(${name} PUBLIC
    $<BUILD_INTERFACE:TreadleMLIR> $<INSTALL_INTERFACE:Treadle::MLIR> ${ARG_LINK})
  target_precompile_headers(${name} REUSE_FROM TreadlePrecompiled)
  target_compile_options(${name} PRIVATE ${TREADLE_PCH_OPTIONS})
  if(ARG_DEPENDS)
    add_dependencies(${name} ${ARG_DEPENDS})
  endif()
endfunction()

# All that needs only MLIR: each such folder adds its sources. It is shared so
# that a user's compiler and ours see the same ops and interfaces.
treadle_mlir_library(TreadleDialect SHARED
  CAPI/Dialects.cpp Dialect/PassStatistics.cpp Dialect/Registration.cpp)
treadle_mlir_library(TreadlePlugin SHARED Dialect/Plugin.cpp LINK TreadleDialect)
target_compile_definitions(TreadlePlugin PRIVATE TREADLE_VERSION="${PROJECT_VERSION}")

if(NOT SKBUILD)
  # PassStatistics.cpp explains this.
  set(constructor _ZN4mlir4Pass9StatisticC1EPS0_PKcS4_)
  target_link_options(TreadleMLIR INTERFACE LINKER:--wrap=${constructor})
  set_source_files_properties(Dialect/PassStatistics.cpp PROPERTIES
    COMPILE_DEFINITIONS TREADLE_STATISTIC_CONSTRUCTOR="${constructor}")
endif()

add_subdirectory(Dialect/Exec)
add_subdirectory(Dialect/Graph)
add_subdirectory(Dialect/Treadle/IR)
add_subdirectory(Dialect/Treadle/Arrays)
add_subdirectory(Dialect/Treadle/Bounded)
add_subdirectory(Dialect/Treadle/Expansions)
add_subdirectory(Dialect/Treadle/Sharding)
add_subdirectory(Dialect/Treadle/Transforms)
add_subdirectory(Import)
add_subdirectory(Import/GraphDef)
add_subdirectory(Import/ONNX)
add_subdirectory(Import/XLA)
add_subdirectory(Conversion)
add_subdirectory(Conversion/Exec)
add_subdirectory(Conversion/Graph)
add_subdirectory(Conversion/Linalg)
add_subdirectory(Codegen)
add_subdirectory(Compiler)
add_subdirectory(Runtime/Bundled)
add_subdirectory(Runtime)
add_subdirectory(Runtime/Library)
add_subdirectory(Check)
add_subdirectory(Client)
add_subdirectory(Client/Graph)
add_subdirectory(PJRT)
add_subdirectory(PJRT/FFI)

# The client, its C API and the PJRT plugin, with one copy of the compiler.
add_library(Treadle SHARED CAPI/Compiler.cpp CAPI/DLPack.cpp CAPI/Graph.cpp
  CAPI/TorchHooks.cpp $<TARGET_OBJECTS:TreadleClient> $<TARGET_OBJECTS:TreadleGraphClient>)
target_link_libraries(Treadle PUBLIC TreadleRuntime
  PRIVATE TreadleClient TreadleFFI TreadleGraphClient TreadleGraphConversion TreadleMLIR
          TreadlePJRTEntries)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
target_link_options(Treadle PRIVATE
  LINKER:--version-script=${exports} LINKER:--as-needed LINKER:--no-undefined)
set_target_properties(Treadle PROPERTIES LINK_DEPENDS ${exports})

# In a checkout, this folder is the built part of the Python package.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/treadle)
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
  ${PROJECT_BINARY_DIR}/python/treadle/lib SYMBOLIC)
add_custom_target(TreadlePJRT DEPENDS Treadle)
