add_library(TreadlePJRTEntries OBJECT
  BufferEntries.cpp
  Channels.cpp
  ClientEntries.cpp
  CompileOptions.cpp
  DeviceEntries.cpp
  ElementTypes.cpp
  EventEntries.cpp
  ExecutableEntries.cpp
  LaunchEntries.cpp
  LayoutEntries.cpp
  Plugin.cpp
  PythonHooks.cpp
  ShardingEntries.cpp)
target_link_libraries(TreadlePJRTEntries PRIVATE TreadleClient)
set_source_files_properties(ClientEntries.cpp PROPERTIES
  COMPILE_DEFINITIONS TREADLE_VERSION="${PROJECT_VERSION}")
