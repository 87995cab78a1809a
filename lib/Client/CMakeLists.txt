# Debian's libzip-config.cmake needs programs that libzip-dev does not install.
find_library(LIBZIP_LIBRARY zip REQUIRED)

add_library(TreadleClient STATIC
  AheadOfTime.cpp
  Arguments.cpp
  CHeader.cpp
  Client.cpp
  Dump.cpp
  HostTensors.cpp
  Inspection.cpp
  LocalExecutable.cpp
  Npz.cpp)
target_link_libraries(TreadleClient
  PUBLIC TreadleRuntime
  PRIVATE TreadleCheck TreadleCompiler TreadleMLIR absl::cleanup
          absl::str_format ${LIBZIP_LIBRARY})
add_dependencies(TreadleClient TreadleLibrary)
set_source_files_properties(LocalExecutable.cpp PROPERTIES
  COMPILE_DEFINITIONS TREADLE_VERSION="${PROJECT_VERSION}")
