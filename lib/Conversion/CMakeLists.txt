include_directories(SYSTEM ${MLIR_INCLUDE_DIRS})
set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls -name TreadleConversion)
add_public_tablegen_target(TreadleConversionIncGen)

treadle_mlir_library(TreadleConversion
  Quantized/Arithmetic.cpp
  Quantized/Ops.cpp
  StableHLO/Accuracy.cpp
  StableHLO/BoundedSizes.cpp
  StableHLO/Collectives.cpp
  StableHLO/Converter.cpp
  StableHLO/CustomCalls.cpp
  StableHLO/DynamicForms.cpp
  StableHLO/Effects.cpp
  StableHLO/Elements.cpp
  StableHLO/LinearAlgebra.cpp
  StableHLO/ModuleConverter.cpp
  StableHLO/Random.cpp
  StableHLO/Reductions.cpp
  StableHLO/RegisteredCalls.cpp
  StableHLO/ResultShapes.cpp
  StableHLO/Shapes.cpp
  StableHLO/Shardings.cpp
  StableHLO/Signature.cpp
  StableHLO/Structure.cpp
  StableHLO/Types.cpp

  LINK TreadleDialect TreadleImport TreadleXLAImport
  DEPENDS TreadleConversionIncGen)
