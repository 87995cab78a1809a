//===- Program.h - The kernels of a module, decoded from its PTX ----------===//
//
// The interpreter follows NVIDIA's "Parallel Thread Execution ISA", and shares
// no code with the compiler. It runs each instruction for a whole warp at a
// time. An instruction or a modifier that it does not know is refused.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_TEST_CUDA_EMULATOR_PTX_PROGRAM_H
#define TREADLE_TEST_CUDA_EMULATOR_PTX_PROGRAM_H

#include "../Memory.h"

#include "llvm/Support/Error.h"

#include <array>
#include <functional>
#include <map>
#include <memory>

namespace treadle::emulator {

struct Warp;

inline constexpr unsigned kWarpSize = 32;
/// The address of the first byte of shared memory.
inline constexpr Address kSharedBase = 1024;
/// A kernel's parameter has this address, plus 8 times its number among the
/// uniform values.
inline constexpr Address kParameterBase = 1 << 30;

/// A register of each thread of a warp. Bits above its width have no meaning.
using Lanes = std::array<uint64_t, kWarpSize>;
/// A bit for each lane.
using Mask = uint32_t;
/// The number of a register or, if it is negative, the complement of the number
/// of a value that all threads of a block have in common.
using Slot = int32_t;

inline constexpr Slot kThreadSlot = 0, kCarrySlot = 1, kSinkSlot = 2;
inline constexpr Slot kBlockSlot = ~0;

using Action = std::function<void(Warp &)>;

struct Instruction {
  enum class Flow : uint8_t {
    Next,
    /// The lanes wait for each other, and then the action is the whole warp's.
    Converge,
    Barrier,
    Branch,
    Exit
  };

  Flow flow = Flow::Next;
  Action action = nullptr;
  std::optional<Slot> guard = {};
  bool isGuardNegated = false;
  size_t target = 0;
  unsigned line = 0;
};

struct Kernel {
  struct Parameter {
    Slot slot;
    size_t bytes;
  };

  std::string name;
  std::vector<Instruction> code;
  std::vector<Parameter> parameters;
  /// The block's number and the parameters are filled in by a launch.
  std::vector<uint64_t> uniforms = {0};
  Slot numRegisters = kSinkSlot + 1;
  size_t localBytes = 0;
  unsigned maxThreads = 1024;
  bool hasBarrier = false;
  /// The narrowest accesses, which is how finely races have to be tracked.
  size_t sharedGranule = 16, globalGranule = 16;
};

struct Program {
  /// Its global variables are on the GPU `device`.
  static llvm::Expected<std::shared_ptr<Program>> parse(llvm::StringRef ptx,
                                                        int device);
  ~Program();

  std::map<std::string, Kernel> kernels;
  std::vector<Address> globals;
};

} // namespace treadle::emulator

#endif // TREADLE_TEST_CUDA_EMULATOR_PTX_PROGRAM_H
