//===- Warp.cpp - Runs the warps of a block -------------------------------===//
//
// Lanes that a branch has parted take turns, and those that are furthest behind
// go first. So they join again at the first instruction that they share.
//
//===----------------------------------------------------------------------===//

#include "PTX/Warp.h"

#include "Engine.h"

#include "llvm/Support/FormatVariadic.h"

#include <algorithm>
#include <numeric>
#include <random>

using namespace treadle::emulator;
using Flow = Instruction::Flow;

static void addPath(Warp &warp, Warp::Path path) {
  if (path.lanes == 0)
    return;
  auto same = std::ranges::find(warp.paths, path.next, &Warp::Path::next);
  if (same == warp.paths.end())
    warp.paths.push_back(path);
  else
    *same = {path.next, same->lanes | path.lanes, /*isWaiting=*/false};
}

static Mask testGuard(const Warp &warp, const Instruction &instruction) {
  if (!instruction.guard)
    return kAllLanes;
  const Lanes &flags = warp[*instruction.guard];
  Mask holds = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    holds |= static_cast<Mask>(flags[lane] & 1) << lane;
  return instruction.isGuardNegated ? ~holds : holds;
}

/// Runs some lanes until they branch, wait, or reach another path.
static void advance(Warp &warp, Warp::Path path) {
  size_t join = SIZE_MAX;
  for (const Warp::Path &other : warp.paths)
    if (other.next > path.next)
      join = std::min(join, other.next);
  for (; path.next != join; ++path.next) {
    const Instruction &instruction = warp.grid->kernel.code[path.next];
    warp.line = instruction.line;
    warp.active = path.lanes & testGuard(warp, instruction);
    if (warp.active == 0)
      continue;
    if (instruction.flow == Flow::Branch || instruction.flow == Flow::Exit) {
      if (instruction.flow == Flow::Branch)
        addPath(warp, {instruction.target, warp.active, false});
      return addPath(warp, {path.next + 1, path.lanes & ~warp.active, false});
    }
    if (instruction.flow == Flow::Barrier ||
        (instruction.flow == Flow::Converge && warp.active != kAllLanes)) {
      addPath(warp, {path.next + 1, path.lanes & ~warp.active, false});
      return addPath(warp, {path.next, warp.active, /*isWaiting=*/true});
    }
    instruction.action(warp);
  }
  addPath(warp, path);
}

/// Runs the warp to its end, or to a barrier, and returns the barrier's place.
static std::optional<size_t> run(Warp &warp) {
  while (!warp.paths.empty()) {
    auto first = std::ranges::min_element(warp.paths, {}, [](Warp::Path path) {
      return std::pair(path.isWaiting, path.next);
    });
    Warp::Path path = *first;
    warp.paths.erase(first);
    if (!path.isWaiting) {
      advance(warp, path);
      continue;
    }
    if (path.lanes != warp.present ||
        warp.grid->kernel.code[path.next].flow != Flow::Barrier)
      throw Fault{CUDA_ERROR_LAUNCH_FAILED,
                  "not all threads reach a barrier or a warp's instruction"};
    addPath(warp, {path.next + 1, path.lanes, false});
    return path.next;
  }
  return std::nullopt;
}

void Grid::runBlock(unsigned block) {
  // Only the engine's thread runs kernels, so all can use the same memory.
  static auto &registers = *new std::vector<Lanes>;
  static auto &warps = *new std::array<Warp, 1024 / kWarpSize>;
  static std::minstd_rand random(getSetting("SEED", 0));

  std::vector<unsigned> order((threads + kWarpSize - 1) / kWarpSize);
  std::iota(order.begin(), order.end(), 0);
  // Without a barrier, each warp ends before the next begins.
  size_t stride = kernel.hasBarrier ? kernel.numRegisters : 0;
  registers.resize(
      std::max(registers.size(), stride * order.size() + kernel.numRegisters));
  uniforms[~kBlockSlot].fill(block);
  std::ranges::fill(shared, std::byte{0xFF});
  clock.beginBlock();
  auto start = [&](Warp &warp, unsigned number) {
    warp.grid = this;
    warp.firstThread = number * kWarpSize;
    warp.present =
        kAllLanes >>
        (kWarpSize - std::min(kWarpSize, threads - warp.firstThread));
    warp.paths = {{0, warp.present, false}};
    warp.registers = &registers[number * stride];
    warp.local.assign(kernel.localBytes * kWarpSize, std::byte{0xFF});
    std::ranges::for_each(warp.copies, [](auto &list) { list.clear(); });
    Lanes &ids = warp.registers[kThreadSlot];
    std::iota(ids.begin(), ids.end(), warp.firstThread);
  };

  std::optional<size_t> barrier;
  do {
    std::ranges::shuffle(order, random);
    bool isFirstRound = !barrier;
    for (unsigned number : order) {
      Warp &warp = warps[number];
      if (isFirstRound)
        start(warp, number);
      try {
        std::optional<size_t> reached = run(warp);
        if (number != order.front() && reached != barrier)
          throw Fault{CUDA_ERROR_LAUNCH_FAILED,
                      "not all warps reach the same barrier"};
        barrier = reached;
      } catch (const Fault &fault) {
        return raiseFault(
            fault.result,
            llvm::formatv("{0}, line {1}, block {2}, warp {3}: {4}",
                          kernel.name, warp.line, block, number, fault.reason));
      }
    }
    clock.passBarrier();
  } while (barrier);
  count("bank conflicts", std::exchange(bankConflicts, 0));
  count("sectors", std::exchange(sectors, 0));
}
