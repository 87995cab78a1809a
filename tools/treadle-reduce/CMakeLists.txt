add_executable(treadle-reduce treadle-reduce.cpp)
target_link_libraries(treadle-reduce PRIVATE TreadleToolRegistration)
