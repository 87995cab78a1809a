target_sources(TreadleDialect PRIVATE
  BoundedShapes.cpp
  ControlFlow.cpp
  Demand.cpp
  Extent.cpp
  ExtentReader.cpp
  Indexed.cpp
  Interface.cpp
  Reductions.cpp
  Views.cpp)
