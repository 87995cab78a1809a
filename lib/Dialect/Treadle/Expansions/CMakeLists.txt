target_sources(TreadleDialect PRIVATE
  BatchNorm.cpp
  Bits.cpp
  ComplexMath.cpp
  ElementaryFunctions.cpp
  LinearAlgebra.cpp
  RandomBits.cpp
  SmallFloats.cpp
  SpecialFunctions.cpp)
