//===- Kernels.cpp - How ops supply their own kernels ---------------------===//

#include "treadle/Dialect/Treadle/IR/Kernels.h"

#include "treadle/Dialect/Treadle/IR/Kernels.cpp.inc"
