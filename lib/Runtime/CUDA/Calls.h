//===- Calls.h - What the entry point of a CUDA executable calls ----------===//

#ifndef TREADLE_RUNTIME_CUDA_CALLS_H
#define TREADLE_RUNTIME_CUDA_CALLS_H

#include "Runtime/CUDA/CudaStream.h"
#include "Runtime/CUDA/LaunchQueue.h"
#include "treadle/Runtime/ExternalCall.h"

namespace treadle::cuda {

/// The `deviceState` of a run on a GPU.
struct RunState {
  CudaStream &stream;
  CUdevice device;
  LaunchQueue launches;
  /// Whether NCCL could take the last collective.
  bool hasCommunicator = false;
  /// The stream on which NCCL is to run the current one.
  CUstream collectiveStream = nullptr;
};

RunState &getRunState(const CallFrame &frame);

/// Binds a collective to NCCL. One that NCCL cannot do is copied through host
/// memory.
absl::StatusOr<CallHandler> bindGpuCollective(const CallSite &site);

/// As in "NCCL 2.28.9", or "no NCCL".
std::string describeNccl();

/// Only the first call does anything.
absl::Status registerCalls();

} // namespace treadle::cuda

#endif // TREADLE_RUNTIME_CUDA_CALLS_H
