//===- Races.h - Finds accesses that nothing puts in order ----------------===//
//
// Two threads race if they use the same byte, one of them writes it, and no
// barrier lies between. No barrier lies between threads of different blocks.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_TEST_CUDA_EMULATOR_PTX_RACES_H
#define TREADLE_TEST_CUDA_EMULATOR_PTX_RACES_H

#include "Memory.h"

#include <bit>
#include <unordered_map>
#include <vector>

namespace treadle::emulator {

/// Numbers the stretches between barriers, through all blocks of a launch.
struct Clock {
  void beginBlock() { blockStart = ++phase; }
  void passBarrier() { ++phase; }

  uint32_t phase = 0, blockStart = 0;
};

enum class Use : uint8_t {
  Read,
  /// `ld.global.nc`, whose memory nobody may write during the whole kernel.
  ReadOnly,
  Write
};

/// Who last used each granule of a memory, during one launch.
class Shadow {
public:
  Shadow(size_t granule, bool isSharedByBlocks)
      : shift(std::countr_zero(granule)), isSharedByBlocks(isSharedByBlocks) {}

  /// Records an aligned access, and returns false if it is a race.
  bool record(Address address, size_t bytes, Use use, unsigned thread,
              const Clock &clock);

private:
  /// Each stamp is a phase and a thread, or 0 for nobody.
  struct Stamps {
    uint32_t writer, reader;
  };

  int shift;
  bool isSharedByBlocks;
  std::unordered_map<Address, std::vector<Stamps>> pages;
  Address lastPage = ~Address{0};
  Stamps *lastStamps = nullptr;
};

} // namespace treadle::emulator

#endif // TREADLE_TEST_CUDA_EMULATOR_PTX_RACES_H
