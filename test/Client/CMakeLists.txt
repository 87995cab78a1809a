find_package(GTest REQUIRED)

# It links the library that embedders do, so it also checks what that exports.
add_executable(treadle-client-tests ClientTest.cpp StoredTest.cpp KernelInterfaceTest.cpp)
target_link_libraries(treadle-client-tests PRIVATE Treadle TreadleDialect GTest::gtest_main)
target_compile_definitions(treadle-client-tests PRIVATE
  TEST_PLATFORM="cpu" TREADLE_RUN="$<TARGET_FILE:treadle-run>"
  TREADLE_STORED="${PROJECT_SOURCE_DIR}/test/Stored")
target_compile_options(treadle-client-tests PRIVATE -O0)
add_dependencies(treadle-client-tests treadle-run)
# It uses names of MLIR that clash with those of the runtime.
set_source_files_properties(KernelInterfaceTest.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
