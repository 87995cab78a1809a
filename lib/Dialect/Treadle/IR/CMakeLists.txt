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
  Rules/ElementwiseRules.cpp
  Rules/IndexedRules.cpp
  Rules/ReductionRules.cpp
  Rules/ViewRules.cpp
  Rules/WindowRules.cpp
  Scalars.cpp
  ShapeOps.cpp
  ShardArithmetic.cpp
  ShardLayout.cpp
  Sharding.cpp
  ShardingOps.cpp
  ShardingRule.cpp
  Signature.cpp
  TensorBuilder.cpp
  WindowOps.cpp)
add_dependencies(TreadleDialect TreadleIndexingIncGen TreadleOpsIncGen)
