//===- DirectMatmul.h - A few rows times narrow weights -------------------===//

#ifndef TREADLE_CODEGEN_CPU_DIRECTMATMUL_H
#define TREADLE_CODEGEN_CPU_DIRECTMATMUL_H

#include "Codegen/CPU/Kernel.h"

namespace treadle::codegen::cpu {

/// Adds "matmul-direct". Returns whether it is better than the other strategies
/// of a matmul.
bool addDirectMatmul(Strategies &strategies, ContractOp op);

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_DIRECTMATMUL_H
