# The static archives. Each holds one object, which is linked in advance with
# the libraries that it bundles. Their symbols are then made local, so that they
# cannot clash with a user's own Abseil, zlib or BLAS.

# treadle_archive(TARGET KEEP PATTERNS... LINK ARCHIVES_AND_FLAGS...)
function(treadle_archive target)
  cmake_parse_arguments(ARG "" "" "KEEP;LINK" ${ARGN})
  set(object ${PROJECT_BINARY_DIR}/${target}.o)
  set(archive ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/lib${target}.a)
  list(TRANSFORM ARG_KEEP PREPEND --keep-global-symbol=)
  # A user's link would discard a group that it has too, local symbols and all.
  add_custom_command(OUTPUT ${archive}
    COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o ${object} $<TARGET_OBJECTS:${target}>
      $<TARGET_FILE:TreadleAbseil> ${ARG_LINK}
    COMMAND ${CMAKE_OBJCOPY} --wildcard ${ARG_KEEP} ${object}
    COMMAND ${CMAKE_COMMAND} -E rm -f ${archive}
    COMMAND ${CMAKE_AR} rcs ${archive} ${object}
    DEPENDS ${target} COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(${target}Archive ALL DEPENDS ${archive})
  install(FILES ${archive} DESTINATION lib)
endfunction()

treadle_archive(TreadleRuntime KEEP *treadle* *Treadle* Sleef_*
  LINK $<TARGET_FILE:TreadleVectorMath> $<TARGET_FILE:TreadleSleef> ${TREADLE_ZLIB_ARCHIVE})
treadle_archive(TreadleLibrary KEEP treadleRegisterLibrary
  LINK ${OPENBLAS_LIBRARY} --wrap=blas_memory_alloc --wrap=blas_memory_free)
