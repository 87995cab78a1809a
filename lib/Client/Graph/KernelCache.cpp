//===- KernelCache.cpp - Compiles each kernel once ------------------------===//

#include "Client/Graph/KernelCache.h"

#include "Client/Graph/Workspace.h"
#include "Runtime/StatusMacros.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

#include <set>

namespace treadle {

KernelCache::Result KernelCache::get(const Request &request) {
  std::map<size_t, std::string> values;
  absl::Status fetching;
  auto fetch = [&](size_t leaf) -> std::optional<absl::string_view> {
    if (!values.contains(leaf)) {
      absl::StatusOr<std::string> bytes = request.fetch(leaf);
      if (fetching.Update(bytes.status()); !bytes.ok())
        return std::nullopt;
      values[leaf] = *std::move(bytes);
    }
    return values[leaf];
  };

  std::string key = request.key;
  std::set<size_t> inKey, needed;
  std::optional<Lowered> lowered;
  auto produce = [&]() -> std::optional<Outcome> {
    if (!lowered)
      lowered = request.lower([&](size_t leaf) {
        needed.insert(leaf);
        return fetch(leaf);
      });
    // The kernel is not at fault if one of its inputs has failed, so that error
    // is not cached.
    if (!fetching.ok())
      return std::nullopt;
    Outcome outcome;
    std::ranges::set_difference(needed, inKey,
                                std::back_inserter(outcome.missing));
    if (outcome.missing.empty())
      outcome.result = lowered->ok() ? request.compile(**std::move(lowered))
                                     : Result(lowered->status());
    return outcome;
  };

  while (fetching.ok()) {
    std::promise<std::optional<Outcome>> promise;
    auto [future, isOurs] = claim(key, promise);
    if (isOurs) {
      // This also runs after an exception, so that the next request tries
      // again.
      std::optional<Outcome> produced;
      absl::Cleanup publish = [&] {
        finish(key, produced);
        promise.set_value(std::move(produced));
      };
      produced = produce();
    }
    const std::optional<Outcome> &outcome = future.get();
    if (!outcome)
      continue;
    if (outcome->missing.empty()) {
      std::lock_guard lock(mutex);
      ++(isOurs ? statistics.compilations : statistics.hits);
      return outcome->result;
    }
    for (size_t leaf : outcome->missing) {
      inKey.insert(leaf);
      absl::StrAppend(&key, " ", leaf, "=",
                      getDigest(fetch(leaf).value_or("")));
    }
  }
  return fetching;
}

std::pair<std::shared_future<std::optional<KernelCache::Outcome>>, bool>
KernelCache::claim(const std::string &key,
                   std::promise<std::optional<Outcome>> &promise) {
  std::lock_guard lock(mutex);
  auto [position, isNew] = positions.try_emplace(key);
  if (isNew)
    position->second = entries.insert(
        entries.begin(), {key, promise.get_future().share(), std::nullopt});
  else
    entries.splice(entries.begin(), entries, position->second);
  return {position->second->outcome, isNew};
}

void KernelCache::finish(const std::string &key,
                         const std::optional<Outcome> &outcome) {
  // Unloading code takes a while, so it happens after the lock is let go.
  std::list<Entry> dropped;
  std::lock_guard lock(mutex);
  auto drop = [&](std::list<Entry>::iterator entry) {
    statistics.bytes -= entry->bytes.value_or(0);
    positions.erase(entry->key);
    dropped.splice(dropped.end(), entries, entry);
  };
  auto own = positions.at(key);
  if (!outcome)
    return drop(own);
  own->bytes = key.size();
  if (outcome->result.ok()) {
    const LocalExecutable &executable = *(*outcome->result)->executable;
    *own->bytes +=
        executable.getCodeSize() + executable.getProgram().source.size();
  }
  statistics.bytes += *own->bytes;
  for (auto kept = entries.end();
       kept != entries.begin() &&
       (entries.size() > maxEntries || statistics.bytes > maxBytes);) {
    auto oldest = std::prev(kept);
    if (oldest == own || !oldest->bytes) {
      kept = oldest;
    } else {
      drop(oldest);
      ++statistics.evictions;
    }
  }
}

KernelCacheStatistics KernelCache::getStatistics() const {
  std::lock_guard lock(mutex);
  KernelCacheStatistics now = statistics;
  now.entries = entries.size();
  return now;
}

} // namespace treadle
