find_package(GTest REQUIRED)

# It links the library that embedders do, so it also checks what that exports.
add_executable(treadle-client-tests ClientTest.cpp StoredTest.cpp)
target_link_libraries(treadle-client-tests PRIVATE Treadle GTest::gtest_main)
target_compile_definitions(treadle-client-tests PRIVATE TREADLE_RUN="$<TARGET_FILE:treadle-run>"
  TREADLE_STORED="${PROJECT_SOURCE_DIR}/test/Stored")
target_compile_options(treadle-client-tests PRIVATE -O0)
add_dependencies(treadle-client-tests treadle-run)
