# What `cmake --install` writes. Each component of the package has an export set
# of its own, so that its users need only what it depends on.
include(CMakePackageConfigHelpers)

# What a program needs to lower graph ops of its own.
add_library(TreadleGraph INTERFACE)
target_link_libraries(TreadleGraph INTERFACE Treadle TreadleDialect)
target_compile_features(TreadleDialect PUBLIC cxx_std_20)
target_compile_features(TreadleRuntime PUBLIC cxx_std_20)

foreach(name Dialect Graph Plugin Runtime)
  set_target_properties(Treadle${name} PROPERTIES EXPORT_NAME ${name})
endforeach()
set_target_properties(Treadle PROPERTIES EXPORT_NAME Client)

set(tools treadle-compile treadle-lsp-server treadle-opt treadle-reduce treadle-run)
set_target_properties(Treadle TreadleDialect TreadleLibrary TreadlePlugin TreadleRuntime ${tools}
  PROPERTIES INSTALL_RPATH $ORIGIN/../lib INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS TreadleDialect TreadlePlugin EXPORT TreadleDialect INCLUDES DESTINATION include)
install(TARGETS TreadleRuntime EXPORT TreadleRuntime INCLUDES DESTINATION include)
install(TARGETS Treadle TreadleGraph ${tools} EXPORT TreadleClient INCLUDES DESTINATION include)
install(TARGETS TreadleLibrary)
if(TARGET TreadleAbseil)
  include(lib/Package/Archives.cmake)
else()
  set(sleef " -lsleef")
endif()
treadle_install_notices(share/doc/treadle/licenses Unspecified)
foreach(row
    "treadle-runtime;Loads and runs compiled tensor programs;-lTreadleRuntime${sleef}"
    "treadle;Compiles and runs tensor programs;-lTreadle -lTreadleRuntime${sleef}")
  list(POP_FRONT row name description libraries)
  configure_file(lib/Package/treadle.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig)
endforeach()
install(DIRECTORY include/treadle ${PROJECT_BINARY_DIR}/include/treadle DESTINATION include
  FILES_MATCHING PATTERN *.h PATTERN *.h.inc PATTERN *.td PATTERN CMakeFiles EXCLUDE)

foreach(component Client Dialect Runtime)
  install(EXPORT Treadle${component} NAMESPACE Treadle:: DESTINATION lib/cmake/Treadle)
endforeach()
configure_package_config_file(lib/Package/TreadleConfig.cmake.in TreadleConfig.cmake
  INSTALL_DESTINATION lib/cmake/Treadle NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(TreadleConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/TreadleConfig.cmake ${PROJECT_BINARY_DIR}/TreadleConfigVersion.cmake
  DESTINATION lib/cmake/Treadle)
