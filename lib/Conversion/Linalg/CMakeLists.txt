target_sources(TreadleDialect PRIVATE
  ConvertToLinalg.cpp
  ScalarBuilder.cpp
  SequentialOps.cpp
  StructuredOps.cpp
  TensorOps.cpp)
add_dependencies(TreadleDialect TreadleLinalgIncGen)
