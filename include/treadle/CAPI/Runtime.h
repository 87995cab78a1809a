//===- Runtime.h - Loads and runs executables from C --------------*- C -*-===//
//
// These functions are in libTreadleRuntime. One that returns a status returns
// null on success, and only then writes to its last parameters. The caller
// destroys every status and handle that it is given, in any order; destroying
// null does nothing. All of them are thread-safe. A device is an ordinal, or -1
// for the default one. Tuples are passed as their leaves.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CAPI_RUNTIME_H
#define TREADLE_CAPI_RUNTIME_H

#include "treadle/Runtime/ExecutableABI.h"

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TreadleStatus TreadleStatus;
typedef struct TreadlePlatform TreadlePlatform;
typedef struct TreadleProgram TreadleProgram;
typedef struct TreadleWeights TreadleWeights;
typedef struct TreadleTensor TreadleTensor;
typedef struct TreadleView TreadleView;
typedef struct TreadleEvent TreadleEvent;

/// Numbered as in Abseil: 3 is an invalid argument and 8 a lack of memory.
int treadleStatusGetCode(const TreadleStatus *status);
const char *treadleStatusGetMessage(const TreadleStatus *status);
void treadleStatusDestroy(TreadleStatus *status);

//===----------------------------------------------------------------------===//
// Platforms
//===----------------------------------------------------------------------===//

/// A field that is zero is left to the environment, or to its default.
typedef struct TreadlePlatformOptions {
  int threads;
  int cpuDevices;
  size_t memoryLimit;
  /// Room for later options. Leave it zero.
  uint64_t reserved[8];
} TreadlePlatformOptions;

/// `options` may be null. Pending work is cancelled once the platform and all
/// its programs and tensors have been destroyed.
TreadleStatus *treadlePlatformCreate(const char *name,
                                     const TreadlePlatformOptions *options,
                                     TreadlePlatform **platform);
int treadlePlatformGetDeviceCount(const TreadlePlatform *platform);
void treadlePlatformDestroy(TreadlePlatform *platform);

/// Queues arrays for one infeed. They are copied at once.
TreadleStatus *treadleTransferToInfeed(TreadlePlatform *platform, int device,
                                       size_t count,
                                       const TreadleTensorType *types,
                                       const void *const *data);
/// Receives the arrays of one outfeed. With a negative timeout it waits
/// indefinitely.
TreadleStatus *treadleTransferFromOutfeed(TreadlePlatform *platform, int device,
                                          size_t count,
                                          const TreadleTensorType *types,
                                          void *const *data,
                                          double timeoutSeconds);

//===----------------------------------------------------------------------===//
// Programs
//===----------------------------------------------------------------------===//

/// Loads an executable that is linked into this program. Its generated header
/// declares the descriptor.
TreadleStatus *treadleProgramLoad(TreadlePlatform *platform,
                                  const TreadleExecutable *executable,
                                  TreadleProgram **program);
/// Loads a file from `treadle-compile --emit shared`.
TreadleStatus *treadleProgramLoadFile(TreadlePlatform *platform,
                                      const char *path,
                                      TreadleProgram **program);
/// Returns the descriptor, which holds the signature. It is valid as long as
/// the program.
const TreadleExecutable *
treadleProgramGetExecutable(const TreadleProgram *program);
/// These two give the position of the array of that name, or else -1.
int64_t treadleProgramFindArgument(const TreadleProgram *program,
                                   const char *name);
int64_t treadleProgramFindResult(const TreadleProgram *program,
                                 const char *name);
void treadleProgramDestroy(TreadleProgram *program);

/// Runs on the default device, from host memory to host memory, and waits.
TreadleStatus *treadleProgramCall(const TreadleProgram *program,
                                  size_t numArguments,
                                  const void *const *arguments,
                                  size_t numResults, void *const *results);
/// The same for a program with dynamic sizes. The two further lists point to
/// the dimensions of each array, and may have null for a static one. The call
/// fills in those of the results, and writes only as many elements as they say.
TreadleStatus *treadleProgramCallWithShapes(
    const TreadleProgram *program, size_t numArguments,
    const void *const *arguments, const int64_t *const *argumentShapes,
    size_t numResults, void *const *results, int64_t *const *resultShapes);
/// Enqueues a run. `donated` has a flag for each argument, or is null. `done`
/// may be null. If a result has dynamic sizes, this waits to learn them.
TreadleStatus *treadleProgramLaunch(const TreadleProgram *program, int device,
                                    size_t numArguments,
                                    TreadleTensor *const *arguments,
                                    const bool *donated, size_t numResults,
                                    TreadleTensor **results,
                                    TreadleEvent **done);

//===----------------------------------------------------------------------===//
// Weights
//===----------------------------------------------------------------------===//

/// Maps a safetensors or npz file, which must not be changed in place while a
/// program uses it.
TreadleStatus *treadleWeightsOpen(const char *path, TreadleWeights **weights);
/// Gives a new program that reads its weights from the file, and takes only its
/// other arguments. Programs that are bound to one handle share one copy.
TreadleStatus *treadleProgramBind(const TreadleProgram *program,
                                  const TreadleWeights *weights,
                                  TreadleProgram **bound);
void treadleWeightsDestroy(TreadleWeights *weights);

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

/// Copies `data`, which has these strides in bytes or, if they are null, the
/// type's layout. A GPU also takes its own memory, in the type's layout.
TreadleStatus *treadleTensorUpload(TreadlePlatform *platform, int device,
                                   const TreadleTensorType *type,
                                   const void *data, const int64_t *strides,
                                   TreadleTensor **tensor);
/// Uses `data` in place until `released` completes. That is after the tensor is
/// destroyed and its pending readers have finished. On a GPU, it must be that
/// GPU's memory, at a multiple of TREADLE_ALIGNMENT.
TreadleStatus *treadleTensorWrap(TreadlePlatform *platform, int device,
                                 const TreadleTensorType *type, void *data,
                                 TreadleEvent **released,
                                 TreadleTensor **tensor);
/// Starts a copy to a device of the same platform.
TreadleStatus *treadleTensorCopy(TreadleTensor *tensor, int device,
                                 TreadleTensor **copy);
/// Waits for the value, and copies it in row-major order.
TreadleStatus *treadleTensorDownload(TreadleTensor *tensor, void *data,
                                     size_t bytes);
/// Waits for the value, and gives its address on the device. Until the view is
/// destroyed, the memory stays allocated and cannot be donated.
TreadleStatus *treadleTensorView(TreadleTensor *tensor, void **data,
                                 TreadleView **view);
void treadleViewDestroy(TreadleView *view);

/// The pointers in the result are valid as long as the tensor.
TreadleTensorType treadleTensorGetType(const TreadleTensor *tensor);
int treadleTensorGetDevice(const TreadleTensor *tensor);
/// A new handle to the event that completes when the value has been written.
TreadleEvent *treadleTensorGetEvent(const TreadleTensor *tensor);
/// This is safe while work is pending on the tensor.
void treadleTensorDestroy(TreadleTensor *tensor);

//===----------------------------------------------------------------------===//
// Events
//===----------------------------------------------------------------------===//

/// Returns the outcome of the work.
TreadleStatus *treadleEventWait(const TreadleEvent *event);
/// Returns whether the event completed in time.
bool treadleEventWaitFor(const TreadleEvent *event, double seconds);
void treadleEventCancel(TreadleEvent *event);
void treadleEventDestroy(TreadleEvent *event);

#ifdef __cplusplus
}
#endif

#endif // TREADLE_CAPI_RUNTIME_H
