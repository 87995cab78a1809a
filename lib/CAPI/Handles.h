//===- Handles.h - What the C API's pointers point to ---------------------===//

#ifndef TREADLE_CAPI_HANDLES_H
#define TREADLE_CAPI_HANDLES_H

#include "Runtime/StatusMacros.h"
#include "treadle/CAPI/Runtime.h"
#include "treadle/Runtime/Executable.h"
#include "treadle/Runtime/Weights.h"

struct TreadleStatus {
  int code;
  std::string message;
};

struct TreadlePlatform {
  std::shared_ptr<treadle::Platform> platform;
};

struct TreadleProgram {
  std::shared_ptr<treadle::Platform> platform;
  std::shared_ptr<const treadle::Executable> executable;
};

struct TreadleWeights {
  treadle::Weights weights;
};

struct TreadleTensor {
  std::shared_ptr<treadle::Platform> platform;
  treadle::Device &device;
  std::shared_ptr<treadle::Tensor> tensor;
};

struct TreadleReport {
  std::string text;
};

struct TreadleView {
  std::shared_ptr<std::byte> memory;
};

struct TreadleEvent {
  /// Null for something that has already succeeded.
  std::shared_ptr<treadle::Event> event;
};

namespace treadle::capi {

/// A parameter that must not be null, and its name.
using Required = std::pair<const void *, const char *>;

/// Runs the body of a function of the API, unless a parameter is missing.
/// Nothing is thrown into the caller.
TreadleStatus *guard(std::initializer_list<Required> parameters,
                     absl::FunctionRef<absl::Status()> body);

} // namespace treadle::capi

#endif // TREADLE_CAPI_HANDLES_H
