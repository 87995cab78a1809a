add_subdirectory(Emulator)

find_package(GTest REQUIRED)
add_executable(treadle-cuda-tests StreamTest.cpp ../Client/KernelInterfaceTest.cpp)
target_link_libraries(treadle-cuda-tests PRIVATE Treadle TreadleDialect GTest::gtest_main)
target_compile_definitions(treadle-cuda-tests PRIVATE TEST_PLATFORM="cuda")
target_compile_options(treadle-cuda-tests PRIVATE -O0)
add_dependencies(treadle-cuda-tests TreadleEmulatedBlas)
# It uses names of MLIR that clash with those of the runtime.
set_source_files_properties(../Client/KernelInterfaceTest.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
