//===- Invocation.h - Calls a handler, and serves its requests ------------===//

#ifndef TREADLE_PJRT_FFI_INVOCATION_H
#define TREADLE_PJRT_FFI_INVOCATION_H

#include "PJRT/FFI/ABI.h"

#include "absl/status/status.h"

#include <array>
#include <memory>

namespace treadle {
class Run;
} // namespace treadle

namespace treadle::ffi {

/// Says how to destroy a state of the type with this number.
void registerType(int64_t type, void (*destroy)(void *));

/// What a stage of a handler leaves for the later ones.
struct StageState {
  int64_t type = 0;
  std::shared_ptr<void> object;
};

/// The context of a handler's stages. Each run of a site has a copy of the one
/// that instantiated it, so the state of that stage lasts as long as the
/// executable, and that of the others for one call.
class Invocation {
public:
  /// Calls the handler, and waits for the future that it may return.
  absl::Status call(Handler *handler, Frame frame);

  /// The minor version of the interface that the handler was built for.
  int version = 0;
  /// Null while the executable is being loaded.
  Run *run = nullptr;
  std::array<StageState, kNumStages> states;
};

} // namespace treadle::ffi

#endif // TREADLE_PJRT_FFI_INVOCATION_H
