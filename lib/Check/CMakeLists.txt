treadle_mlir_library(TreadleCheck
  KernelCheck.cpp
  Narrow.cpp
  Probes.cpp
  Reproducer.cpp
  RewriteCheck.cpp
  Reference/Combining.cpp
  Reference/Interval.cpp
  Reference/Padding.cpp
  Reference/Products.cpp
  Reference/RefTensor.cpp
  Reference/Reference.cpp
  Reference/ScalarOp.cpp
  Reference/TensorOp.cpp

  LINK TreadleCompiler TreadleRuntime)
