find_package(Protobuf REQUIRED)
protobuf_generate_cpp(schema_source schema_header ModelSchema.proto)
add_library(TreadleONNXSchema STATIC ${schema_source} ${schema_header})
target_link_libraries(TreadleONNXSchema PUBLIC protobuf::libprotobuf)

treadle_mlir_library(TreadleONNXImport
  Body.cpp
  Loops.cpp
  ONNX.cpp
  Tensors.cpp

  LINK TreadleGraphImport TreadleONNXSchema)
