//===- Library.h - Functions that programs call by name -------------------===//

#ifndef TREADLE_RUNTIME_LIBRARY_LIBRARY_H
#define TREADLE_RUNTIME_LIBRARY_LIBRARY_H

#include "treadle/Runtime/ExternalCall.h"

namespace treadle::library {

/// For TREADLE_FFT and TREADLE_IFFT.
absl::StatusOr<CallHandler> bindFft(const CallSite &site, bool isInverse);

/// `treadle.lapack.NAME`, for each routine.
absl::Status registerLapack();

} // namespace treadle::library

#endif // TREADLE_RUNTIME_LIBRARY_LIBRARY_H
