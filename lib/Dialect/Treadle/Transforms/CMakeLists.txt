target_sources(TreadleDialect PRIVATE
  ArenaLayout.cpp
  ChooseLayouts.cpp
  ConvolutionPhases.cpp
  ExpandComplex.cpp
  ExpandSmallTypes.cpp
  ExpandWindows.cpp
  ExtractSortKeys.cpp
  Fuse.cpp
  FuseMultiplyAdd.cpp
  FusionAnalysis.cpp
  FusionPlan.cpp
  Inline.cpp
  PlanBuffers.cpp
  PropagateLayouts.cpp
  Schedule.cpp
  SeparateCoordinates.cpp
  SiblingFusions.cpp
  Simplify.cpp
  SimplifyArithmetic.cpp
  SimplifyControl.cpp
  SimplifyViews.cpp
  SplitReductions.cpp
  StorageTypes.cpp)
add_dependencies(TreadleDialect TreadlePassesIncGen)
