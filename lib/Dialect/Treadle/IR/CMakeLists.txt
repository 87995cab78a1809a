target_sources(TreadleDialect PRIVATE
  Constraints.cpp
  ControlOps.cpp
  Dialect.cpp
  EffectOps.cpp
  ElementwiseOps.cpp
  Folds.cpp
  GatherScatterOps.cpp
  Index.cpp
  Indexing.cpp
  IndexingOps.cpp
  ReductionOps.cpp
  Scalars.cpp
  ShapeOps.cpp
  Sharding.cpp
  Signature.cpp
  TensorBuilder.cpp
  WindowOps.cpp)
add_dependencies(TreadleDialect TreadleIndexingIncGen TreadleOpsIncGen)
