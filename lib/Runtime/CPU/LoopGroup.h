//===- LoopGroup.h - Runs narrow loops side by side -----------------------===//

#ifndef TREADLE_RUNTIME_CPU_LOOPGROUP_H
#define TREADLE_RUNTIME_CPU_LOOPGROUP_H

#include "Runtime/CPU/ThreadPool.h"

namespace treadle {

/// Collects independent loops that cannot fill the pool, and runs them as one.
class LoopGroup {
public:
  LoopGroup(ThreadPool &pool, ThreadPool::Scratch scratch)
      : pool(pool), scratch(scratch) {}

  /// `deferrableBuffers` is the field of TreadleContext. Returns the most
  /// threads that any loop has had in this call.
  int run(TreadleKernel kernel, void *const *buffers, ThreadPool::Loop loop,
          int64_t deferrableBuffers);

private:
  struct Member {
    TreadleKernel kernel;
    /// Null if they have been copied to `tables`, from `firstBuffer` on.
    void *const *buffers;
    size_t firstBuffer;
    /// The group's units from `firstUnit` on are this loop's `pieces`.
    int64_t units, firstUnit, pieces;
  };

  static void runPieces(void *const *self, int64_t begin, int64_t end,
                        void *scratch);
  int flush();

  ThreadPool &pool;
  const ThreadPool::Scratch scratch;
  std::vector<Member> members;
  std::vector<void *> tables;
  int64_t units = 0;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_LOOPGROUP_H
