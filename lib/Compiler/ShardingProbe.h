//===- ShardingProbe.h - Tells a front end what propagation chooses -------===//
//
// Some of a front end's code depends on shardings that only the compiler knows,
// such as the body of JAX's `custom_partitioning`. The front end first writes a
// custom call "ProbeSharding" in its place, and asks how that would be sharded.
// Then it writes the program that is compiled. So the compiler never calls back
// into a front end, and a stored program is complete.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_COMPILER_SHARDINGPROBE_H
#define TREADLE_COMPILER_SHARDINGPROBE_H

#include <string>
#include <string_view>

namespace treadle {

/// The `backend_config` of a probe is a JSON object with its sharding rule.
/// "sizes" has the size of each factor, and "factors" has the factors of each
/// dimension of each operand and result.
///
/// Returns a JSON object with an "error", or else a list of "probes", in which
/// a probe comes once for each call of its function. Each has its "config", and
/// the "shardings" of its operands and results. A sharding has the "sizes" and
/// "devices" of a MeshAttr, and the positions of the "axes" of each dimension.
std::string probeShardings(std::string_view program);

} // namespace treadle

#endif // TREADLE_COMPILER_SHARDINGPROBE_H
