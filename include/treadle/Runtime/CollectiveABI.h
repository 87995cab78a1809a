//===- CollectiveABI.h - The calls by which devices talk ----------*- C -*-===//
//
// Each of these external calls has effects, and works on flat arrays. It has
// any number of operands and as many results, and handles each pair on its own.
// All members of a group must reach it. Devices are numbered
// replica * partitions + partition.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_COLLECTIVEABI_H
#define TREADLE_RUNTIME_COLLECTIVEABI_H

#include <stdint.h>

/// Combines the members' operands in the group's order, and gives each member
/// the same bits. A result may alias its operand, which no other call allows.
#define TREADLE_ALL_REDUCE "treadle.all_reduce"
/// Member i gets the i-th of groupSize equal runs of that.
#define TREADLE_REDUCE_SCATTER "treadle.reduce_scatter"
/// The members' operands, one after another.
#define TREADLE_ALL_GATHER "treadle.all_gather"
/// Run j of member i's operand becomes run i of member j's result.
#define TREADLE_ALL_TO_ALL "treadle.all_to_all"
/// Each member gets the first one's operand. A device in no group gets zeros.
#define TREADLE_COLLECTIVE_BROADCAST "treadle.collective_broadcast"
/// Each group is a source and a target. A device that is no target gets zeros.
#define TREADLE_PERMUTE "treadle.permute"
/// The two halves of a permute, with only operands and only results. Messages
/// between two devices arrive in order, and a send waits for nothing.
#define TREADLE_SEND_TO "treadle.send_to"
#define TREADLE_RECEIVE_FROM "treadle.receive_from"
/// Has no config and no effects, and gives a u32.
#define TREADLE_PARTITION_ID "treadle.partition_id"

/// For bools, integers of 8 to 64 bits, f16, bf16, f32 and f64. Complex numbers
/// can be added. Floats of 16 bits are combined in f32. The minimum and maximum
/// keep a NaN, and put -0 below +0.
typedef enum TreadleReduction {
  TreadleReduceNone = 0,
  TreadleReduceAdd = 1,
  TreadleReduceMultiply = 2,
  TreadleReduceMinimum = 3,
  TreadleReduceMaximum = 4,
  TreadleReduceAnd = 5,
  TreadleReduceOr = 6,
  TreadleReduceXor = 7,
} TreadleReduction;

/// A call's config is this, and then an int64_t for each device of each group.
typedef struct TreadleCollective {
  int64_t reduction;
  int64_t numGroups;
  int64_t groupSize;
} TreadleCollective;

#endif // TREADLE_RUNTIME_COLLECTIVEABI_H
