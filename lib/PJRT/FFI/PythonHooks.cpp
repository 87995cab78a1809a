//===- PythonHooks.cpp - How the Python package registers targets ---------===//

#include "CAPI/Handles.h"
#include "PJRT/Entries.h"
#include "PJRT/FFI/Handlers.h"
#include "PJRT/FFI/Invocation.h"
#include "treadle/CAPI/Calls.h"

using namespace treadle;

// These are private to the package.
extern "C" {

TreadleStatus *treadleJaxRegisterHandlers(const char *target,
                                          const ffi::Bundle *bundle) {
  return capi::guard({},
                     [&] { return ffi::registerHandlers(target, *bundle); });
}

/// jaxlib must have given the type its number. `info` may be null.
void treadleJaxRegisterType(const int64_t *type, const ffi::TypeInfo *info) {
  ffi::registerType(*type, info ? info->destroy : nullptr);
}

/// Like `treadleRegisterCall`, for a function that may compute with JAX.
TreadleStatus *treadleJaxRegisterCallback(const char *target,
                                          TreadleCallFunction function) {
  auto callBack = [](void *function, const TreadleCall *call) {
    pjrt::CallbackScope scope;
    return reinterpret_cast<TreadleCallFunction>(function)(nullptr, call);
  };
  return treadleRegisterCall(target, callBack,
                             reinterpret_cast<void *>(function));
}
}
