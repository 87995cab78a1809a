target_sources(TreadleDialect PRIVATE
  Annotations.cpp
  Halo.cpp
  Layout.cpp
  LowerCollectives.cpp
  MeshBuilder.cpp
  OpPlan.cpp
  Partition.cpp
  PartitionOp.cpp
  Place.cpp
  Propagate.cpp
  Reshard.cpp
  ShardedValues.cpp
  UnifyMeshes.cpp)
add_dependencies(TreadleDialect TreadleShardingIncGen)
