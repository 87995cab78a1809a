add_library(TreadlePJRTEntries OBJECT
  BufferEntries.cpp
  Channels.cpp
  ClientEntries.cpp
  DeviceEntries.cpp
  EventEntries.cpp
  ExecutableEntries.cpp
  LaunchEntries.cpp
  LayoutEntries.cpp
  Plugin.cpp
  ProfilerEntries.cpp
  PythonHooks.cpp
  ShardingEntries.cpp)
target_link_libraries(TreadlePJRTEntries PRIVATE TreadleClient TreadleXLASchema)
target_include_directories(TreadlePJRTEntries SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/lib)
add_dependencies(TreadlePJRTEntries TreadleXLASchema)
set_source_files_properties(ClientEntries.cpp PROPERTIES
  COMPILE_DEFINITIONS TREADLE_VERSION="${PROJECT_VERSION}")
