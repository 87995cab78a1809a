//===- Library.h - Functions that programs call by name -------------------===//

#ifndef TREADLE_RUNTIME_LIBRARY_LIBRARY_H
#define TREADLE_RUNTIME_LIBRARY_LIBRARY_H

#include "treadle/Runtime/ExternalCall.h"

namespace treadle::library {

/// `treadle.fft` and `treadle.ifft`: the transform along one dimension, which
/// is the config. Either side may be real, and the other then has half of the
/// spectrum.
absl::StatusOr<CallHandler> bindFft(const CallSite &site, bool isInverse);

/// `treadle.lapack.NAME`, for each routine.
absl::Status registerLapack();

} // namespace treadle::library

#endif // TREADLE_RUNTIME_LIBRARY_LIBRARY_H
