# The dialects and passes that treadle-opt, treadle-reduce and treadle-lsp-server know.
add_library(TreadleToolRegistration STATIC Registration.cpp)
target_include_directories(TreadleToolRegistration PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(TreadleToolRegistration PUBLIC TreadleCompiler TreadleGraphConversion)
if(NOT SKBUILD)
  target_compile_definitions(TreadleToolRegistration PRIVATE TREADLE_SHARED_MLIR)
endif()

add_executable(treadle-opt CheckStableHLO.cpp treadle-opt.cpp)
target_link_libraries(treadle-opt PRIVATE TreadleToolRegistration)
