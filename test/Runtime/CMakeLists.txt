find_package(GTest REQUIRED)

add_executable(treadle-runtime-tests
  AllocatorTest.cpp
  BorrowTest.cpp
  CallTest.cpp
  CollectiveTest.cpp
  DonationTest.cpp
  ExecutableTest.cpp
  FarDevice.cpp
  Fixture.cpp
  LaunchTest.cpp
  PartitionTest.cpp
  PlacementTest.cpp
  Script.cpp
  StreamTest.cpp
  StressTest.cpp
  TensorTest.cpp
  ThreadCountTest.cpp
  ThreadGovernorTest.cpp
  ThreadPoolTest.cpp
  WeightsFileTest.cpp)
target_link_libraries(treadle-runtime-tests PRIVATE TreadleRuntime GTest::gtest_main)
# Optimising GoogleTest's macros takes longer than running them.
target_compile_options(treadle-runtime-tests PRIVATE -O0)

# The runtime and its tests of concurrency, in one program for each sanitizer.
get_target_property(sources TreadleRuntime SOURCES)
list(FILTER sources EXCLUDE REGEX CUDA/)
list(APPEND sources CUDA/NoToolkit.cpp)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/lib/Runtime/)
add_custom_target(treadle-sanitized-tests)
foreach(sanitizer address thread)
  set(tests treadle-${sanitizer}-tests)
  add_executable(${tests} EXCLUDE_FROM_ALL
    ${sources} BorrowTest.cpp CallTest.cpp CollectiveTest.cpp DonationTest.cpp Fixture.cpp
    Script.cpp StressTest.cpp)
  target_link_libraries(${tests} PRIVATE
    $<TARGET_PROPERTY:TreadleRuntime,LINK_LIBRARIES> GTest::gtest_main)
  target_compile_options(${tests} PRIVATE -O0 -gline-tables-only -fsanitize=${sanitizer})
  target_link_options(${tests} PRIVATE -fsanitize=${sanitizer})
  # The linter would check each source once more.
  set_target_properties(${tests} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(treadle-sanitized-tests ${tests})
endforeach()
