//===- Engine.h - Runs streams late, and in shuffled order ----------------===//

#ifndef TREADLE_TEST_CUDA_EMULATOR_ENGINE_H
#define TREADLE_TEST_CUDA_EMULATOR_ENGINE_H

#include <cuda.h>

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace treadle::emulator {

/// Does a little of its work on each call, and tells when all is done. Other
/// streams get their turns in between.
using Command = std::function<bool()>;

/// A place in a stream, which it has reached or not.
using Marker = std::shared_ptr<bool>;

struct Queue {
  struct Item {
    Command command;
    /// To be reached before the command starts, and set after it ends.
    Marker awaited, reached;
  };
  std::deque<Item> items;
};

/// Blocks while the queue is full, as the driver does.
void submit(const std::shared_ptr<Queue> &queue, Command command,
            Marker awaited = nullptr);
Marker mark(const std::shared_ptr<Queue> &queue);
bool isReached(const Marker &marker);
void waitUntil(const Marker &marker);

/// Prints the reason. No command runs after it, and every call fails.
void raiseFault(CUresult result, const std::string &reason);
CUresult getFault();

/// For tests to read through `treadleEmulatorCount`.
void count(const std::string &name, int64_t amount = 1);
int64_t getCount(const std::string &name);

} // namespace treadle::emulator

/// What the library of matrix products needs too.
struct CUstream_st {
  /// Submits it, or adds it to the graph that is being captured.
  void add(treadle::emulator::Command command);

  CUcontext context;
  int device;
  std::shared_ptr<treadle::emulator::Queue> queue =
      std::make_shared<treadle::emulator::Queue>();
  std::optional<std::vector<treadle::emulator::Command>> captured = {};
};

#endif // TREADLE_TEST_CUDA_EMULATOR_ENGINE_H
