treadle_mlir_library(TreadleImport
  BytecodeEntries.cpp
  BytecodeFraming.cpp
  Fields.cpp
  Limits.cpp
  ReadModule.cpp
  ShardySyntax.cpp
  StableHLO.cpp
  StableHLOAttributeSyntax.cpp
  StableHLOEncoding.cpp
  StableHLOOpSyntax.cpp
  StableHLOTable.cpp

  LINK TreadleDialect)
