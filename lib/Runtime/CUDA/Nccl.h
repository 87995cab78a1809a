//===- Nccl.h - Collectives between GPUs, by NCCL if it loads -------------===//

#ifndef TREADLE_RUNTIME_CUDA_NCCL_H
#define TREADLE_RUNTIME_CUDA_NCCL_H

#include "treadle/Runtime/ExternalCall.h"

namespace treadle::cuda {

/// What NCCL cannot do goes through the host.
absl::StatusOr<CallHandler> bindGpuCollective(const CallSite &site);

} // namespace treadle::cuda

#endif // TREADLE_RUNTIME_CUDA_NCCL_H
