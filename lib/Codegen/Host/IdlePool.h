//===- IdlePool.h - Costly objects that wait for their next user ----------===//

#ifndef TREADLE_CODEGEN_HOST_IDLEPOOL_H
#define TREADLE_CODEGEN_HOST_IDLEPOOL_H

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"

#include <memory>
#include <mutex>

namespace treadle::codegen {

/// Objects with the same key can stand in for one another. Thread-safe.
template <typename T>
class IdlePool {
public:
  /// Returns null if no such object is idle.
  std::unique_ptr<T> take(llvm::StringRef key) {
    std::scoped_lock lock(mutex);
    auto &objects = idle[key];
    return objects.empty() ? nullptr : objects.pop_back_val();
  }

  void put(llvm::StringRef key, std::unique_ptr<T> object) {
    std::scoped_lock lock(mutex);
    idle[key].push_back(std::move(object));
  }

private:
  std::mutex mutex;
  llvm::StringMap<llvm::SmallVector<std::unique_ptr<T>>> idle;
};

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_HOST_IDLEPOOL_H
