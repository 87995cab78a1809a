target_sources(TreadleDialect PRIVATE
  AosToSoa.cpp
  ChooseLayouts.cpp
  ExpandComplex.cpp
  ExpandSmallTypes.cpp
  ExpandWindows.cpp
  ExtractSortKeys.cpp
  Fuse.cpp
  FuseMultiplyAdd.cpp
  FusionAnalysis.cpp
  FusionNumbering.cpp
  FusionPlan.cpp
  Inline.cpp
  LocalizeAccesses.cpp
  Polyphase.cpp
  PropagateLayouts.cpp
  ScatterPieces.cpp
  Schedule.cpp
  SiblingFusions.cpp
  Simplify.cpp
  SplitReductions.cpp
  StorageTypes.cpp
  TransposedConvolution.cpp
  Upgrade.cpp
  WidenReductions.cpp
  WidenScatters.cpp
  Widening.cpp)
add_dependencies(TreadleDialect TreadlePassesIncGen)
