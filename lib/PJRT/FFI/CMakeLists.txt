add_library(TreadleFFI OBJECT
  Attributes.cpp
  Handlers.cpp
  Invocation.cpp
  PythonHooks.cpp
  Tasks.cpp)
target_link_libraries(TreadleFFI PRIVATE TreadleClient)
