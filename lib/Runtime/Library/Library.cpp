//===- Library.cpp - Functions that programs call by name -----------------===//

#include "Runtime/Library/Library.h"

using namespace treadle;

extern "C" [[gnu::visibility("default")]] void
treadleRegisterLibrary(absl::Status *status) {
  for (bool isInverse : {false, true})
    status->Update(registerCall(isInverse ? "treadle.ifft" : "treadle.fft",
                                [isInverse](const CallSite &site) {
                                  return library::bindFft(site, isInverse);
                                }));
  status->Update(library::registerLapack());
}
