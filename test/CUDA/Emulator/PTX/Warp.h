//===- Warp.h - The state of a running kernel -----------------------------===//

#ifndef TREADLE_TEST_CUDA_EMULATOR_PTX_WARP_H
#define TREADLE_TEST_CUDA_EMULATOR_PTX_WARP_H

#include "PTX/Program.h"
#include "PTX/Races.h"

#include <bit>
#include <cuda.h>

namespace treadle::emulator {

inline constexpr Mask kAllLanes = ~Mask{0};

/// What an instruction throws.
struct Fault {
  CUresult result;
  std::string reason;
};

/// One launch of a kernel, which runs a block at a time.
struct Grid {
  /// Runs the block's warps in a shuffled order, each as far as it can go
  /// alone. A fault is reported to the engine.
  void runBlock(unsigned block);

  const Kernel &kernel;
  int device;
  unsigned threads;
  std::vector<Lanes> uniforms;
  std::vector<std::byte> shared;

  Clock clock = {};
  Shadow sharedUses{kernel.sharedGranule, /*isSharedByBlocks=*/false};
  Shadow globalUses{kernel.globalGranule, /*isSharedByBlocks=*/true};
  /// These are added to the engine's counts after each block.
  int64_t bankConflicts = 0, sectors = 0;
};

/// A `cp.async` that its thread has not yet waited for.
struct PendingCopy {
  Address target;
  size_t bytes;
  std::array<std::byte, 16> data;
  /// How many groups the thread has committed since.
  unsigned age;
};

struct Warp {
  const Lanes &operator[](Slot slot) const {
    return slot < 0 ? grid->uniforms[~slot] : registers[slot];
  }
  /// Sets the active lanes of a register.
  void write(Slot slot, const Lanes &values) {
    Lanes &target = registers[slot];
    if (active == kAllLanes)
      target = values;
    else
      forEachLane([&](unsigned lane) { target[lane] = values[lane]; });
  }
  void forEachLane(auto visit) const {
    for (Mask rest = active; rest != 0; rest &= rest - 1)
      visit(static_cast<unsigned>(std::countr_zero(rest)));
  }

  /// Lanes that are at the same instruction.
  struct Path {
    size_t next;
    Mask lanes;
    bool isWaiting;
  };

  Grid *grid;
  unsigned firstThread;
  /// The lanes that exist, and those that run the current instruction.
  Mask present, active;
  unsigned line;
  std::vector<Path> paths;
  Lanes *registers;
  std::vector<std::byte> local;
  std::array<std::vector<PendingCopy>, kWarpSize> copies;
};

} // namespace treadle::emulator

#endif // TREADLE_TEST_CUDA_EMULATOR_PTX_WARP_H
