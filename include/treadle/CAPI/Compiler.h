//===- Compiler.h - Compiles programs from C ----------------------*- C -*-===//
//
// This is in libTreadle, and follows the rules of Runtime.h.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CAPI_COMPILER_H
#define TREADLE_CAPI_COMPILER_H

#include "treadle/CAPI/Profile.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A field that is null or 0 is left to the environment, or to its default.
typedef struct TreadleCompileOptions {
  /// What messages call the program.
  const char *name;
  /// An LLVM CPU name.
  const char *targetCpu;
  /// Over how many of the platform's devices to divide the program, which still
  /// takes and returns whole arrays. By default, 1.
  int devices;
  /// 1 lets a GPU multiply f32 as TF32 where the program names no precision.
  uint64_t allowsTF32;
  /// The most bytes of temporaries on each device. Values are computed again to
  /// stay within it.
  uint64_t arenaLimit;
  /// Room for later options. Leave it zero.
  uint64_t reserved[6];
} TreadleCompileOptions;

/// Takes StableHLO or the treadle dialect, as text or bytecode. Graph.h has the
/// functions for TensorFlow's graphs. `options` may be null.
TreadleStatus *treadleCompile(TreadlePlatform *platform, const char *source,
                              size_t bytes,
                              const TreadleCompileOptions *options,
                              TreadleProgram **program);

/// Reports what a program becomes on the platform of that name, which need not
/// be present: its kernels, copies and memory, by source line. Here `devices`
/// is by default as many as the program's shardings need.
TreadleStatus *treadleExplain(const char *platform, const char *source,
                              size_t bytes,
                              const TreadleCompileOptions *options,
                              TreadleReport **report);

#ifdef __cplusplus
}
#endif

#endif // TREADLE_CAPI_COMPILER_H
