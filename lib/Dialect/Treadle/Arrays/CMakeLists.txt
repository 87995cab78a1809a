target_sources(TreadleDialect PRIVATE
  Array.cpp
  Combinations.cpp
  Elementwise.cpp
  Evaluator.cpp
  Sizes.cpp
  Views.cpp)
