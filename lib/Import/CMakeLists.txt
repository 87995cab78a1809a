# Only its headers are needed.
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

treadle_mlir_library(TreadleImport
  BytecodeEntries.cpp
  BytecodeFraming.cpp
  Fields.cpp
  Hlo.cpp
  JaxExport.cpp
  Limits.cpp
  PlatformIndex.cpp
  ReadModule.cpp
  ShardySyntax.cpp
  StableHLO.cpp
  StableHLOAttributeSyntax.cpp
  StableHLOEncoding.cpp
  StableHLOOpSyntax.cpp
  StableHLOTable.cpp

  LINK TreadleDialect)
target_include_directories(TreadleImport SYSTEM PUBLIC ${FLATBUFFERS_INCLUDE_DIR})
