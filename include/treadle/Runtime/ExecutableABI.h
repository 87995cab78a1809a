//===- ExecutableABI.h - What code and the runtime share ----------*- C -*-===//
//
// An executable is object code that exports one TreadleExecutable under the
// name TREADLE_EXECUTABLE_SYMBOL. Every array is dense, and aligned for its
// element type.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_EXECUTABLEABI_H
#define TREADLE_RUNTIME_EXECUTABLEABI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The oldest and the newest version that the runtime loads. The compiler
/// writes the newest, and the header of a compiled model tests these.
#define TREADLE_ABI_VERSION 1
#define TREADLE_LATEST_ABI_VERSION 3

#define TREADLE_EXECUTABLE_SYMBOL "treadle_executable"

/// The arena and every scratch area start at a multiple of this.
#define TREADLE_ALIGNMENT 64

/// A bool takes one byte, which is 0 or 1. Any other type of less than 8 bits
/// takes the low bits of a byte. A complex number is its real part and then its
/// imaginary part.
typedef enum TreadleElementType {
  TreadleBool = 1,
  TreadleI8 = 2,
  TreadleI16 = 3,
  TreadleI32 = 4,
  TreadleI64 = 5,
  TreadleU8 = 6,
  TreadleU16 = 7,
  TreadleU32 = 8,
  TreadleU64 = 9,
  TreadleF16 = 10,
  TreadleF32 = 11,
  TreadleF64 = 12,
  TreadleBF16 = 13,
  TreadleC64 = 14,
  TreadleC128 = 15,
  TreadleF8E5M2 = 16,
  TreadleF8E4M3FN = 17,
  TreadleF8E4M3B11FNUZ = 18,
  TreadleF8E5M2FNUZ = 19,
  TreadleF8E4M3FNUZ = 20,
  TreadleI4 = 21,
  TreadleU4 = 22,
  TreadleI2 = 23,
  TreadleU2 = 24,
  TreadleF8E4M3 = 25,
  TreadleF8E3M4 = 26,
  TreadleF8E8M0FNU = 27,
  TreadleF4E2M1FN = 28,
  TreadleF6E2M3FN = 29,
  TreadleF6E3M2FN = 30,
} TreadleElementType;

typedef enum TreadleRunStatus {
  TreadleRunOk = 0,
  TreadleRunCancelled = 1,
} TreadleRunStatus;

typedef struct TreadleTensorType {
  int32_t elementType;
  int32_t rank;
  const int64_t *dimensions;
  /// The order of the dimensions in memory, fastest first. Null for row-major.
  const int64_t *layout;
} TreadleTensorType;

/// How an argument or a result is divided between the partitions. The whole
/// array is cut into a grid of shards, and each partition holds one. A shard
/// has ceil(dimensions[i] / grid[i]) elements along dimension i, and what lies
/// past the array's end is unspecified.
typedef struct TreadleShardLayout {
  int64_t rank;
  /// The dimensions of the whole array.
  const int64_t *dimensions;
  /// The number of shards along each dimension.
  const int64_t *grid;
  /// For each partition, the row-major number of its shard in the grid. With -1
  /// it holds nothing of the array, and its tensor has the dimensions [0].
  const int64_t *shardOfPartition;
  /// The array is the total of this many partial sums, each cut in that way.
  int64_t numPartials;
  /// Which partial sum each partition holds. Null if there is only one.
  const int64_t *partialOfPartition;
} TreadleShardLayout;

/// Says that the entry point expects one address for an argument and a result.
typedef struct TreadleAlias {
  int64_t argument;
  int64_t result;
  /// Nonzero if the argument has to be donated, and may not be copied instead.
  int64_t isRequired;
} TreadleAlias;

/// An argument of the entry point that is bound once, from a weights file.
typedef struct TreadleWeight {
  const char *name;
  /// Its place in TreadleContext::arguments.
  int64_t position;
  /// The array in the file.
  const TreadleTensorType *type;
  /// What the code reads: the same bytes, with these dimensions, rearranged
  /// into this layout.
  const TreadleTensorType *packedType;
} TreadleWeight;

typedef enum TreadleAttributeKind {
  TreadleScalarAttribute = 1,
  TreadleArrayAttribute = 2,
  /// Its elements are u8, and may be any bytes.
  TreadleStringAttribute = 3,
} TreadleAttributeKind;

/// A named constant that a call gives its target.
typedef struct TreadleCallAttribute {
  const char *name;
  int32_t kind;
  int32_t elementType;
  int64_t count;
  const void *data;
} TreadleCallAttribute;

/// A place where the program calls a function that the runtime provides.
/// CallTargets.h lists Treadle's own.
typedef struct TreadleExternalCall {
  const char *target;
  /// As in "model.py:12:8", or empty. Any second line is for profiles.
  const char *location;
  /// In version 1, these two are the size and the address of a string.
  int64_t numAttributes;
  const TreadleCallAttribute *attributes;
  int64_t numOperands;
  const TreadleTensorType *operandTypes;
  int64_t numResults;
  const TreadleTensorType *resultTypes;
} TreadleExternalCall;

/// A place where the program starts a kernel, for profiles.
typedef struct TreadleKernelSite {
  /// Where two strings start in TreadleExecutable::kernelText: what the kernel
  /// computes, and the source line or graph node that it came from.
  int64_t description, location;
  /// The cost of one start. An f64 operation counts as two `flops`.
  int64_t flops, bytes;
} TreadleKernelSite;

/// Some kernel needs `bytes` of scratch memory on each of at most `threads`
/// threads. For a parallel loop, that is its units divided by its grain.
typedef struct TreadleScratchNeed {
  int64_t bytes, threads;
} TreadleScratchNeed;

/// Does the units of work [begin, end). Results do not depend on how the units
/// are divided between calls.
///
/// `scratch` is as large as the descriptor asks for, and belongs to the calling
/// thread. Either its first eight bytes are zero, or it is unchanged since an
/// earlier call in the same parallel loop. So a kernel can record in those
/// bytes what it has already prepared there.
typedef void (*TreadleKernel)(void *const *buffers, int64_t begin, int64_t end,
                              void *scratch);

/// One run. The runtime may keep state of its own behind these fields.
typedef struct TreadleContext {
  /// The weights are at their positions, and the arguments fill the other
  /// places in order. If any argument is dynamic, one more follows them: an
  /// array of i64 with the true size of each dynamic dimension. Likewise for
  /// the results. A dynamic array is dense in its true shape, at the start of a
  /// buffer that has room for its bound.
  void *const *arguments;
  void *const *results;
  void *arena;
  /// Becomes nonzero to stop the run. Loops read it atomically on each trip.
  const int32_t *cancelled;
  /// Runs `kernel` over [0, units) and returns when all are done. Fewer than
  /// `grain` units are not worth handing to another thread.
  void (*parallelFor)(struct TreadleContext *context, TreadleKernel kernel,
                      void *const *buffers, int64_t units, int64_t grain);
  /// Makes TreadleExecutable::calls[index], on its operands and then its
  /// results. If it fails, the runtime keeps the error and sets `cancelled`.
  /// From then on both functions here do nothing, so callers need not check.
  void (*call)(struct TreadleContext *context, int64_t index,
               void *const *buffers);
  /// The address of the constants on a device other than the host.
  void *constants;
  /// The entry point sets this before each `parallelFor`, to an index into
  /// TreadleExecutable::kernelSites.
  int64_t kernelSite;
  /// The entry point may set this before a `parallelFor`, which resets it to 0.
  /// It says that the units come in blocks of this many, and that each cut
  /// within a block repeats some work. Version 1 does not have it.
  int64_t unitsPerBlock;
  /// This is set and reset likewise, to the number of the loop's buffers. The
  /// loop may then run as late as the next `parallelFor` that does not set it,
  /// and at the same time as that one and all those in between.
  int64_t deferrableBuffers;
} TreadleContext;

typedef struct TreadleExecutable {
  /// The version of this structure. This field stays first in every version.
  int64_t abiVersion;
  const char *name;
  /// Where the entry function is in the source, or empty.
  const char *location;
  /// "cpu" or "cuda".
  const char *platform;
  /// LLVM's name for the CPU, and its features as "+avx2,+fma".
  const char *targetCpu;
  const char *targetFeatures;
  int64_t numArguments;
  const TreadleTensorType *argumentTypes;
  int64_t numResults;
  const TreadleTensorType *resultTypes;
  /// How the arrays are grouped, with a dot for each and parentheses around
  /// each tuple: "(..).". Empty if there are no tuples.
  const char *argumentNesting;
  const char *resultNesting;
  int64_t numAliases;
  const TreadleAlias *aliases;
  int64_t numCalls;
  const TreadleExternalCall *calls;
  /// The program runs on replicas x partitions devices together.
  int64_t replicas;
  int64_t partitions;
  /// The one partition that this code is for, or -1 if it serves them all.
  int64_t partition;
  /// One for each argument and result, whose types above are then those of the
  /// shards. Null with one partition.
  const TreadleShardLayout *argumentShards;
  const TreadleShardLayout *resultShards;
  int64_t arenaBytes;
  /// On a GPU, what all kernels share. On a CPU, the least that every thread
  /// gets, whatever `scratchNeeds` says.
  int64_t scratchBytes;
  /// Roughly the cycles of one run on one core. INT64_MAX if it has a loop, or
  /// a call that may block.
  int64_t estimatedCycles;
  /// Returns a TreadleRunStatus. Expects denormals to be flushed to zero.
  int32_t (*entry)(TreadleContext *context);
  int64_t numKernelSites;
  const TreadleKernelSite *kernelSites;
  const char *kernelText;
  /// Null, or the id of the device that the program asks for in each partition
  /// of each replica. A caller's own assignment overrides it.
  const int64_t *deviceAssignment;

  /// A descriptor of version 1 ends here.
  int64_t numScratchNeeds;
  const TreadleScratchNeed *scratchNeeds;
  /// Null, or a string for each argument: its name, which may be empty.
  const char *const *argumentNames;
  /// Null, or a string for each result: the kind of memory that it belongs in,
  /// as PJRT names it. An empty one is the device's own.
  const char *const *resultMemoryKinds;

  /// A descriptor of version 2 ends here.
  const char *const *resultNames;
  /// Null, or the least shape of each argument. A dimension is dynamic where it
  /// is less here than in `argumentTypes`, which then has its bound.
  const TreadleTensorType *leastArgumentTypes;
  const TreadleTensorType *leastResultTypes;
  /// Null, or for each dynamic dimension of the arguments, the number of the
  /// first one that must have the same size.
  const int64_t *equalSizes;
  /// These are not among the arguments above.
  int64_t numWeights;
  const TreadleWeight *weights;
} TreadleExecutable;

#ifdef __cplusplus
}
#endif

#endif // TREADLE_RUNTIME_EXECUTABLEABI_H
