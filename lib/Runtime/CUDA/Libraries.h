//===- Libraries.h - Finds NVIDIA's optional libraries --------------------===//

#ifndef TREADLE_RUNTIME_CUDA_LIBRARIES_H
#define TREADLE_RUNTIME_CUDA_LIBRARIES_H

#include <string>

namespace treadle::cuda {

/// Opens a library on the loader's path, or else where pip puts NVIDIA's
/// packages. Returns the first that `isUsable` accepts, or null.
void *openNvidiaLibrary(const std::string &name,
                        bool (*isUsable)(void *library) = nullptr);

/// Prints a warning, unless the process has printed it before.
void warnOnce(const std::string &message);

} // namespace treadle::cuda

#endif // TREADLE_RUNTIME_CUDA_LIBRARIES_H
