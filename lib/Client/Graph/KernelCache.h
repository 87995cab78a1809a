//===- KernelCache.h - Compiles each kernel once --------------------------===//
//
// Only lowering a kernel reveals which of its inputs must be constants. So the
// first lookup uses a key without any input values. It may find an entry that
// lists the inputs whose values must be added to the key for the next lookup.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CLIENT_GRAPH_KERNELCACHE_H
#define TREADLE_CLIENT_GRAPH_KERNELCACHE_H

#include "treadle/Client/OpDevice.h"

#include "absl/container/flat_hash_map.h"

#include <future>
#include <list>

namespace treadle {

struct CompiledKernel {
  /// Its `program` is empty here, as the executable has it.
  CompilationDevice::Lowered signature;
  std::shared_ptr<const LocalExecutable> executable;
};

/// An LRU cache of compiled kernels. It caches failures too. Thread-safe.
class KernelCache {
public:
  using Result = absl::StatusOr<std::shared_ptr<const CompiledKernel>>;
  using Lowered = absl::StatusOr<CompilationDevice::Lowered>;

  struct Request {
    /// Everything that the result depends on, except the values of inputs.
    std::string key;
    absl::FunctionRef<absl::StatusOr<std::string>(size_t leaf)> fetch;
    absl::FunctionRef<Lowered(CompilationDevice::GetConstant)> lower;
    absl::FunctionRef<Result(CompilationDevice::Lowered)> compile;
  };

  KernelCache(size_t maxEntries, size_t maxBytes)
      : maxEntries(maxEntries), maxBytes(maxBytes) {}

  /// Concurrent requests for one key wait for the first of them. No lock is
  /// held while that one compiles.
  Result get(const Request &request);

  KernelCacheStatistics getStatistics() const;

private:
  struct Outcome {
    /// The leaves whose values must be added to the key. If there are none,
    /// `result` is valid.
    std::vector<size_t> missing;
    Result result;
  };
  struct Entry {
    std::string key;
    /// This holds nothing if the request that should have filled it gave up.
    std::shared_future<std::optional<Outcome>> outcome;
    /// Only a finished entry can be dropped.
    std::optional<size_t> bytes;
  };

  /// Finds the entry, or creates it with the promise's future. Returns its
  /// future, and whether it is new.
  std::pair<std::shared_future<std::optional<Outcome>>, bool>
  claim(const std::string &key, std::promise<std::optional<Outcome>> &promise);
  void finish(const std::string &key, const std::optional<Outcome> &outcome);

  const size_t maxEntries, maxBytes;
  mutable std::mutex mutex;
  /// The most recently used comes first.
  std::list<Entry> entries;
  absl::flat_hash_map<std::string, std::list<Entry>::iterator> positions;
  KernelCacheStatistics statistics;
};

} // namespace treadle

#endif // TREADLE_CLIENT_GRAPH_KERNELCACHE_H
