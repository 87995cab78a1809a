find_package(Protobuf REQUIRED)
protobuf_generate_cpp(schema_source schema_header OpSharding.proto)
add_library(TreadleXLASchema STATIC ${schema_source} ${schema_header})
target_link_libraries(TreadleXLASchema PUBLIC protobuf::libprotobuf)

treadle_mlir_library(TreadleXLAImport OpSharding.cpp LINK TreadleDialect TreadleXLASchema)
