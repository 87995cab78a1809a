//===- CallTargets.h - The functions that Treadle's runtime provides ------===//
//
// The target and the attributes of each external call that Treadle itself
// makes. Stored executables depend on them. The compiler and the runtime both
// include this file, which depends on neither. Integers are i64.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CALLTARGETS_H
#define TREADLE_CALLTARGETS_H

#include <string_view>

//===----------------------------------------------------------------------===//
// The host
//===----------------------------------------------------------------------===//

/// Ends the run with the string `message`, unless its first operand is true. In
/// the message, "{0}" stands for the next operand, an i64, and so on.
#define TREADLE_CHECK "treadle.check"
/// Does nothing. Its operands are computed only because it takes them.
#define TREADLE_DCE_SINK "treadle.dce_sink"
/// These use the device's feeds.
#define TREADLE_INFEED "treadle.infeed"
#define TREADLE_OUTFEED "treadle.outfeed"
/// These use the host's end of the channel with the number `channel`.
#define TREADLE_SEND "treadle.send"
#define TREADLE_RECEIVE "treadle.receive"
/// Each gives a u32.
#define TREADLE_REPLICA_ID "treadle.replica_id"
#define TREADLE_PARTITION_ID "treadle.partition_id"
/// Gives a random generator's key and the two words of its counter, as u64[3].
/// Each call advances the counter by `step`. If both of the `seeds` are zero,
/// the runtime draws others.
#define TREADLE_RANDOM_STATE "treadle.random_state"

//===----------------------------------------------------------------------===//
// Routines
//===----------------------------------------------------------------------===//

/// Each operand is a number of `rows`, and a row of the result has the bytes of
/// that row of each operand in turn.
#define TREADLE_CONCATENATE "treadle.concatenate"
/// Sorts each row of a matrix of integers, stably, in ascending order unless
/// the bool `descending` is true. Gives the sorted keys and the position, as an
/// i32, that each had in its row. Two more results of those types are its
/// workspace.
#define TREADLE_RADIX_SORT "treadle.radix_sort"
/// Gives the first columns of those keys and positions, and has no workspace.
#define TREADLE_TOP_K "treadle.top_k"

//===----------------------------------------------------------------------===//
// Collectives
//===----------------------------------------------------------------------===//
//
// Each works on flat arrays. It has any number of operands and as many results,
// and handles each pair on its own. `devices` lists the members of one group
// after another, with `group_size` in each, and all of them must reach the
// call. Devices are numbered replica * partitions + partition.

/// Combines the members' operands in the group's order, and gives each member
/// the same bits. A result may alias its operand, which no other collective
/// allows. Nor does any other allow -1 in `devices`, to pad a smaller group.
///
/// `reduction` is "add", "mul", "min", "max", "and", "or" or "xor". The
/// elements are bools, integers of 8 to 64 bits, f16, bf16, f32 or f64, and
/// complex numbers can be added. Floats of 16 bits are combined in f32. The
/// minimum and maximum keep a NaN, and put -0 below +0.
#define TREADLE_ALL_REDUCE "treadle.all_reduce"
/// Cuts that result into equal chunks, and gives member i the i-th.
#define TREADLE_REDUCE_SCATTER "treadle.reduce_scatter"
/// Gives the members' operands, one after another.
#define TREADLE_ALL_GATHER "treadle.all_gather"
/// Chunk j of member i's operand becomes chunk i of member j's result.
#define TREADLE_ALL_TO_ALL "treadle.all_to_all"
/// Each member gets the first one's operand. A device in no group gets zeros.
#define TREADLE_COLLECTIVE_BROADCAST "treadle.collective_broadcast"
/// Each group is a source and a target. A device that is no target gets zeros.
#define TREADLE_PERMUTE "treadle.permute"
/// The two halves of a permute, with only operands and only results. Messages
/// between two devices arrive in order, and a send waits for nothing.
#define TREADLE_SEND_TO "treadle.send_to"
#define TREADLE_RECEIVE_FROM "treadle.receive_from"

/// A collective with this attribute may return before it is complete. Its value
/// is a slot that is not in use, below the number of slots.
#define TREADLE_SLOT_ATTRIBUTE "slot"
#define TREADLE_COLLECTIVE_SLOTS 2
/// Completes the collective in the slot that this attribute gives, and frees
/// the slot. Until then that one's results must not be used, and its operands
/// must not change. This call's own arrays are ignored.
#define TREADLE_FINISH_COLLECTIVE "treadle.finish_collective"

//===----------------------------------------------------------------------===//
// libTreadleLibrary.so
//===----------------------------------------------------------------------===//

/// The Fourier transform and its inverse, along one `dimension`. The signal may
/// be real, and then only half of its spectrum is stored.
#define TREADLE_FFT "treadle.fft"
#define TREADLE_IFFT "treadle.ifft"

/// The target of a LAPACK routine is this prefix and the routine's name.
#define TREADLE_LAPACK_PREFIX "treadle.lapack."

namespace treadle {

struct LapackRoutine {
  std::string_view name;
  /// The name for complex numbers, if that differs.
  std::string_view complexName;
  /// The names of its attributes, which are JAX's, separated by spaces. Each is
  /// a string of one letter, as in LAPACK.
  std::string_view options;
};

inline constexpr LapackRoutine kLapackRoutines[] = {
    {"gees", "", "mode"},       {"geev", "", "compute_left compute_right"},
    {"gehrd", "", ""},          {"geqp3", "", ""},
    {"geqrf", "", ""},          {"gesdd", "", "mode"},
    {"gesvd", "", "mode"},      {"getrf", "", ""},
    {"gtsv", "", ""},           {"gttrs", "", ""},
    {"orgqr", "ungqr", ""},     {"ormqr", "unmqr", "left transpose"},
    {"potrf", "", "uplo"},      {"syevd", "heevd", "mode uplo"},
    {"sytrd", "hetrd", "uplo"}, {"trsm", "", "side uplo trans_x diag"}};

/// Takes either of a routine's names. Returns null if there is none.
constexpr const LapackRoutine *findLapackRoutine(std::string_view name) {
  for (const LapackRoutine &routine : kLapackRoutines)
    if (name == routine.name || (!name.empty() && name == routine.complexName))
      return &routine;
  return nullptr;
}

} // namespace treadle

//===----------------------------------------------------------------------===//
// CUDA
//===----------------------------------------------------------------------===//
//
// The entry point of an executable for CUDA runs on the host, but its addresses
// are the device's. It reaches the GPU through these calls.

/// Comes first, and loads the string `ptx`, which holds every kernel.
#define TREADLE_CUDA_LOAD "treadle.cuda.load"
/// Points TreadleContext::constants to a copy of the string `bytes` on the GPU.
#define TREADLE_CUDA_CONSTANTS "treadle.cuda.constants"
/// Launches `function`, `steps` times, with `blocks` of `threads` and
/// `shared_bytes`. Its parameters are the call's `num_buffers` buffers, the
/// run's scratch memory, and the number of the step in 32 bits.
///
/// With `matmul`, cuBLASLt may compute the result instead, in TF32 if
/// `allows_tf32` is not 0. `matmul` has the batch, m, n and k, the number of
/// calls, the buffer of a bias or -1, and 1 if GELU follows. Each of `lhs`,
/// `rhs` and `result` has a TreadleElementType, the strides in elements of the
/// batch, the rows, the columns and the calls, and its buffer. A list may end
/// after four numbers. There is then one call on buffers 0, 1 and 2, with no
/// epilogue.
#define TREADLE_CUDA_LAUNCH "treadle.cuda.launch"
/// Waits for its operand, and copies it to its result, which is on the host.
#define TREADLE_CUDA_READ "treadle.cuda.read"

#endif // TREADLE_CALLTARGETS_H
