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
  /// The function to compile. By default, "main".
  const char *entry;
  /// The sizes of arguments, each as the tools' --shape takes it:
  /// "ids=1..32x8".
  const char *const *shapes;
  uint64_t numShapes;
  /// The program comes bound to these, and takes only its other arguments.
  const TreadleWeights *weights;
  /// Room for later options. Leave it zero.
  uint64_t reserved[2];
} TreadleCompileOptions;

/// Takes StableHLO or the treadle dialect, as text or bytecode. Graph.h has the
/// functions for TensorFlow's graphs and ONNX models. `options` may be null.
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
