# The libraries that go inside the runtime, so that it is one file. Debian has
# no archive of SLEEF, and its archives of Abseil cannot go into a shared
# library, so both are compiled here from the sources that tools/dev fetches.
# Without those, the runtime depends on the system's shared libraries.
add_library(TreadleVectorMath STATIC VectorMath.cpp)

set(TREADLE_SOURCES ${PROJECT_SOURCE_DIR}/.sources CACHE PATH "Has the sources of Abseil and SLEEF")
file(GLOB abseil CONFIGURE_DEPENDS ${TREADLE_SOURCES}/abseil-20220623*/absl)
file(GLOB sleef CONFIGURE_DEPENDS ${TREADLE_SOURCES}/sleef-3*/src)
find_library(TREADLE_ZLIB_ARCHIVE libz.a)
if(NOT (abseil AND sleef AND TREADLE_ZLIB_ARCHIVE AND absl_VERSION EQUAL 20220623))
  message(STATUS "The runtime will need the shared Abseil, SLEEF and zlib, and will have no archive")
  find_library(SLEEF_LIBRARY sleef REQUIRED)
  target_link_libraries(TreadleVectorMath PRIVATE ${SLEEF_LIBRARY})
  set(TREADLE_BUNDLED ZLIB::ZLIB PARENT_SCOPE)
  return()
endif()

# Each row is an instruction set, the lanes of f64 in its vectors, and its flags.
set(files ${sleef}/libm/rempitab.c)
foreach(row "sse2;2;-msse2" "avx2;4;-mavx2;-mfma" "avx512f;8;-mavx512f")
  list(POP_FRONT row isa lanes)
  string(TOUPPER ${isa} macro)
  foreach(type "dp;d" "sp;f;f;f##")
    list(POP_FRONT type precision letter c_letter paste)
    configure_file(Sleef.c.in Sleef-${isa}-${precision}.c @ONLY)
    list(APPEND files Sleef-${isa}-${precision}.c)
    set_source_files_properties(Sleef-${isa}-${precision}.c PROPERTIES COMPILE_OPTIONS "${row}")
    math(EXPR lanes "${lanes} * 2")
  endforeach()
endforeach()
add_library(TreadleSleef STATIC ${files})
target_include_directories(TreadleSleef PRIVATE ${sleef}/arch ${sleef}/common ${sleef}/libm)
target_compile_options(TreadleSleef PRIVATE -O2 -ffp-contract=off -fno-math-errno -fno-trapping-math)
target_link_libraries(TreadleVectorMath PRIVATE TreadleSleef)

# The files that the runtime needs, with the system's own headers, so that an
# absl::Status is the same on both sides of the C++ API.
set(files)
foreach(row
    "base/internal;cycleclock;low_level_alloc;raw_logging;spinlock;spinlock_wait;strerror;sysinfo"
    "base/internal;thread_identity;throw_delegate;unscaledcycleclock"
    "debugging;stacktrace;symbolize"
    "debugging/internal;address_is_readable;demangle;elf_mem_image;vdso_support"
    "numeric;int128"
    "profiling/internal;exponential_biased"
    "status;status;status_payload_printer;statusor"
    "strings;ascii;charconv;cord;escaping;match;numbers;str_cat;str_replace;str_split;string_view"
    "strings/internal;charconv_bigint;charconv_parse;escaping;memutil;utf8"
    "strings/internal;cord_internal;cord_rep_btree;cord_rep_btree_navigator;cord_rep_btree_reader"
    "strings/internal;cord_rep_consume;cord_rep_crc;cord_rep_ring;cordz_functions;cordz_handle;cordz_info"
    "strings/internal/str_format;arg;bind;extension;float_conversion;output;parser"
    "synchronization;mutex"
    "synchronization/internal;create_thread_identity;graphcycles;per_thread_sem;waiter"
    "time;clock;duration;time"
    "time/internal/cctz/src;time_zone_fixed;time_zone_if;time_zone_impl;time_zone_info;time_zone_libc"
    "time/internal/cctz/src;time_zone_lookup;time_zone_posix;zone_info_source")
  list(POP_FRONT row folder)
  list(TRANSFORM row REPLACE ".+" "${abseil}/${folder}/\\0.cc")
  list(APPEND files ${row})
endforeach()
add_library(TreadleAbseil STATIC ${files})
# C++14 compiles faster, and Debian's headers fix the binary interface.
set_target_properties(TreadleAbseil PROPERTIES CXX_STANDARD 14)
target_compile_options(TreadleAbseil PRIVATE -O1 -ffunction-sections -fdata-sections)

foreach(name Abseil Sleef)
  target_compile_definitions(Treadle${name} PRIVATE NDEBUG)
  target_compile_options(Treadle${name} PRIVATE -w)
  # The linter is for our own code.
  set_target_properties(Treadle${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()
# A target would put these after the shared Abseil on the command line.
set(TREADLE_BUNDLED TreadleAbseil ${TREADLE_ZLIB_ARCHIVE} PARENT_SCOPE)
