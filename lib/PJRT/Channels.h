//===- Channels.h - JAX's callbacks, as sends and receives ----------------===//

#ifndef TREADLE_PJRT_CHANNELS_H
#define TREADLE_PJRT_CHANNELS_H

#include "PJRT/ABI.h"
#include "treadle/Runtime/ExternalCall.h"

namespace treadle::pjrt {

/// Null if the launch has no callbacks.
std::shared_ptr<HostChannels>
connectChannels(const PJRT_ExecuteOptions &options, size_t deviceCount);

/// Whether a run on this thread is waiting for a callback to return.
bool isInCallback();

} // namespace treadle::pjrt

#endif // TREADLE_PJRT_CHANNELS_H
