//===- Library.cpp - Functions that programs call by name -----------------===//

#include "Runtime/Library/Library.h"

#include "treadle/CallTargets.h"

using namespace treadle;

extern "C" [[gnu::visibility("default")]] void
treadleRegisterLibrary(absl::Status *status) {
  for (bool isInverse : {false, true})
    status->Update(registerCall(isInverse ? TREADLE_IFFT : TREADLE_FFT,
                                [isInverse](const CallSite &site) {
                                  return library::bindFft(site, isInverse);
                                }));
  status->Update(library::registerLapack());
}
