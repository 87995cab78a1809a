//===- Nccl.h - Collectives between GPUs, by NCCL if it loads -------------===//

#ifndef TREADLE_RUNTIME_CUDA_NCCL_H
#define TREADLE_RUNTIME_CUDA_NCCL_H

#include "treadle/Runtime/ExternalCall.h"

namespace treadle::cuda {

/// A collective that NCCL cannot do is copied through host memory.
absl::StatusOr<CallHandler> bindGpuCollective(const CallSite &site);

} // namespace treadle::cuda

#endif // TREADLE_RUNTIME_CUDA_NCCL_H
