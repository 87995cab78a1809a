//===- Driver.h - What the stand-in's entry points share ------------------===//

#ifndef TREADLE_TEST_CUDA_EMULATOR_DRIVER_H
#define TREADLE_TEST_CUDA_EMULATOR_DRIVER_H

#include "Engine.h"
#include "PTX/Program.h"

#include <atomic>

#define REQUIRE(condition, result)                                             \
  do {                                                                         \
    if (!(condition))                                                          \
      return CUDA_ERROR_##result;                                              \
  } while (false)
#define REQUIRE_CONTEXT()                                                      \
  REQUIRE(getCurrentContext(), INVALID_CONTEXT);                               \
  if (CUresult fault = getFault())                                             \
  return fault
#define REQUIRE_STREAM(stream)                                                 \
  REQUIRE_CONTEXT();                                                           \
  REQUIRE((stream) && (stream)->context == getCurrentContext(), INVALID_HANDLE)
#define REQUIRE_UNCAPTURED(stream)                                             \
  REQUIRE_STREAM(stream);                                                      \
  REQUIRE(!(stream)->captured, STREAM_CAPTURE_UNSUPPORTED)

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
struct CUctx_st {
  std::atomic<int> references;
};

struct CUevent_st {
  CUcontext context;
  treadle::emulator::Marker marker;
};

struct CUfunc_st {
  CUcontext context;
  std::string name;
  /// Expires when the module is unloaded.
  std::weak_ptr<treadle::emulator::Program> program;
  int maxSharedBytes = 48 * 1024;
};

struct CUmod_st {
  CUcontext context;
  std::shared_ptr<treadle::emulator::Program> program;
  std::map<std::string, CUfunc_st> functions;
};
// NOLINTEND(readability-identifier-naming)

namespace treadle::emulator {

/// The calling thread's, or null.
CUcontext getCurrentContext();
int getDevice(CUcontext context);

/// Checks a launch, and sets `command` to what runs it.
CUresult prepareLaunch(const CUDA_KERNEL_NODE_PARAMS &launch, Command &command);

template <typename T>
CUresult destroy(T *object) {
  REQUIRE(object, INVALID_HANDLE);
  delete object;
  return CUDA_SUCCESS;
}

} // namespace treadle::emulator

#endif // TREADLE_TEST_CUDA_EMULATOR_DRIVER_H
