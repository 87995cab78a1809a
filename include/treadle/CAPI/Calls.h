//===- Calls.h - Lets programs call C functions -------------------*- C -*-===//
//
// These functions are in libTreadleRuntime, and follow the rules of Runtime.h.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CAPI_CALLS_H
#define TREADLE_CAPI_CALLS_H

#include "treadle/CAPI/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// One call. Its pointers are valid until the function returns.
typedef struct TreadleCall {
  /// The target, the source line, the attributes and the types.
  const TreadleExternalCall *site;
  /// The operands and then the results, row-major in host memory. A result has
  /// memory of its own unless it aliases an operand.
  void *const *buffers;
  /// The ordinal of the device that runs the program.
  int device;
} TreadleCall;

/// Returns null, or a new status that ends the run. Several runs may call it at
/// once.
typedef TreadleStatus *(*TreadleCallFunction)(void *data,
                                              const TreadleCall *call);

/// Makes a target known to the programs that are loaded from now on, on every
/// platform. `function` and `data` must last as long as the process. A target
/// can be registered only once.
TreadleStatus *treadleRegisterCall(const char *target,
                                   TreadleCallFunction function, void *data);

/// Makes a failure, with a copy of `message`.
TreadleStatus *treadleStatusCreate(int code, const char *message);

#ifdef __cplusplus
}
#endif

#endif // TREADLE_CAPI_CALLS_H
