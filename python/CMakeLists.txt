# The wheel has room for one copy of MLIR and LLVM. So each tool's code goes into
# the library, and its program only calls that.
foreach(tool compile opt run)
  get_target_property(folder treadle-${tool} SOURCE_DIR)
  get_target_property(sources treadle-${tool} SOURCES)
  get_target_property(libraries treadle-${tool} LINK_LIBRARIES)
  list(TRANSFORM sources PREPEND ${folder}/)
  add_library(wheel-${tool}-code OBJECT ${sources})
  target_link_libraries(wheel-${tool}-code PRIVATE ${libraries})
  target_compile_definitions(wheel-${tool}-code PRIVATE main=treadle_${tool}_Main)
  target_link_libraries(Treadle PRIVATE wheel-${tool}-code)

  file(CONFIGURE OUTPUT ${tool}.cpp CONTENT [[
    int treadle_${tool}_Main(int, char **);
    int main(int argc, char **argv) { return treadle_${tool}_Main(argc, argv); }
  ]])
  add_executable(wheel-${tool} ${CMAKE_CURRENT_BINARY_DIR}/${tool}.cpp)
  target_link_libraries(wheel-${tool} PRIVATE Treadle)
  target_link_options(wheel-${tool} PRIVATE LINKER:--as-needed)
  set_target_properties(wheel-${tool} PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
  install(TARGETS wheel-${tool} DESTINATION treadle/bin COMPONENT Wheel)
  set_target_properties(wheel-${tool} PROPERTIES
    OUTPUT_NAME treadle-${tool} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
add_custom_target(wheel DEPENDS wheel-compile wheel-opt wheel-run)

target_link_options(Treadle PRIVATE LINKER:--gc-sections LINKER:-z,pack-relative-relocs)
target_link_options(TreadleLibrary PRIVATE LINKER:--gc-sections)
set_target_properties(Treadle TreadleLibrary TreadleRuntime PROPERTIES
  INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH OFF)
install(TARGETS Treadle TreadleLibrary TreadleRuntime DESTINATION treadle/lib COMPONENT Wheel)
install(FILES _treadle_startup.py treadle_startup.pth DESTINATION . COMPONENT Wheel)
install(DIRECTORY ../include/treadle/CAPI DESTINATION treadle/include/treadle COMPONENT Wheel
  PATTERN Dialects.h EXCLUDE)
install(FILES ../include/treadle/Runtime/ExecutableABI.h
  DESTINATION treadle/include/treadle/Runtime COMPONENT Wheel)

treadle_install_notices(treadle/licenses Wheel libbz2-1.0 libgfortran5 libllvm22 libprotobuf-dev
  libssl3 libzip-dev libzstd1)
if(TREADLE_HAS_CUDA)
  cmake_path(GET TREADLE_LIBDEVICE PARENT_PATH folder)
  file(GLOB_RECURSE notices ${folder}/../../EULA.txt ${folder}/../../dist-info/nvidia_nvvm*/License.txt)
  foreach(notice IN LISTS notices)
    install(FILES ${notice} RENAME libdevice.txt DESTINATION treadle/licenses COMPONENT Wheel)
  endforeach()
endif()
