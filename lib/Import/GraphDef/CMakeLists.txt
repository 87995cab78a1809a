find_package(Protobuf REQUIRED)
protobuf_generate_cpp(schema_source schema_header Schema.proto)
add_library(TreadleSchema STATIC ${schema_source} ${schema_header})
target_link_libraries(TreadleSchema PUBLIC protobuf::libprotobuf)

treadle_mlir_library(TreadleGraphImport
  Attributes.cpp
  Checkpoint.cpp
  Formats.cpp
  GraphDef.cpp
  Restore.cpp
  SavedModel.cpp
  Table.cpp

  LINK TreadleDialect TreadleImport TreadleSchema)
