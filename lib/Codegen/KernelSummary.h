//===- KernelSummary.h - What reports say about a kernel ------------------===//

#ifndef TREADLE_CODEGEN_KERNELSUMMARY_H
#define TREADLE_CODEGEN_KERNELSUMMARY_H

#include "Conversion/Exec/Work.h"

namespace treadle::codegen {

/// As in "contract f32[8,64] f32[64,32] + add, tanh -> f32[8,32]".
std::string describeKernel(FusionOp fusion);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_KERNELSUMMARY_H
