treadle_mlir_library(TreadleCompiler
  CallerOptions.cpp
  CheckProgram.cpp
  Compiler.cpp
  Diagnostics.cpp
  JIT.cpp
  Pipeline.cpp
  ProgramCost.cpp

  LINK TreadleCodegenCPU TreadleCodegenCUDA TreadleConversion TreadleImport)

# Only generated code calls SLEEF, so the linker sees no need for it.
find_library(SLEEF_LIBRARY sleef REQUIRED)
target_link_libraries(TreadleCompiler PRIVATE
  "-Wl,--push-state,--no-as-needed,${SLEEF_LIBRARY},--pop-state")
