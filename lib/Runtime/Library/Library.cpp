//===- Library.cpp - Functions that programs call by name -----------------===//

#include "Runtime/Library/Library.h"

#include <mutex>

using namespace treadle;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)

// OpenBLAS without threads of its own does not lock its pool of buffers, so the
// linker sends its calls through here.
static std::mutex poolMutex;

extern "C" void *__real_blas_memory_alloc(int position);
extern "C" void __real_blas_memory_free(void *buffer);

extern "C" void *__wrap_blas_memory_alloc(int position) {
  std::scoped_lock lock(poolMutex);
  return __real_blas_memory_alloc(position);
}

extern "C" void __wrap_blas_memory_free(void *buffer) {
  std::scoped_lock lock(poolMutex);
  __real_blas_memory_free(buffer);
}

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

extern "C" [[gnu::visibility("default")]] void
treadleRegisterLibrary(absl::Status *status) {
  for (bool isInverse : {false, true})
    status->Update(registerCall(isInverse ? "treadle.ifft" : "treadle.fft",
                                [isInverse](const CallSite &site) {
                                  return library::bindFft(site, isInverse);
                                }));
  status->Update(library::registerLapack());
}
