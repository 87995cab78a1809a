//===- Cgroups.cpp - The limits that a container sets ---------------------===//

#include "Runtime/System/Cgroups.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"

#include <fstream>

using namespace treadle;
namespace fs = std::filesystem;

/// `readOwn` gives the limit that one group sets itself, which is not positive
/// if it sets none.
static std::optional<int64_t>
readTightest(const Cgroups &groups, const char *controller,
             int64_t (*readOwn)(const fs::path &)) {
  std::optional<int64_t> tightest;
  auto consider = [&](const fs::path &group) {
    if (int64_t limit = readOwn(group); limit > 0)
      tightest = std::min(limit, tightest.value_or(limit));
  };
  std::ifstream lines(groups.membership);
  for (std::string line; std::getline(lines, line);) {
    // "ID:CONTROLLERS:PATH", where v2 lists no controllers.
    std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3)
      continue;
    bool isV2 = fields[1].empty();
    if (!isV2 &&
        !absl::c_linear_search(absl::StrSplit(fields[1], ','), controller))
      continue;
    // A container may see its own group as the root, so the root counts too.
    fs::path group = isV2 ? groups.root : groups.root / controller;
    consider(group);
    for (const fs::path &part : fs::path(fields[2]).relative_path())
      consider(group /= part);
  }
  return tightest;
}

/// "No limit" is "max" in v2, and -1 in v1.
std::optional<int64_t> Cgroups::readCpuQuota() const {
  return readTightest(*this, "cpu", [](const fs::path &group) -> int64_t {
    int64_t quota = 0, period = 0;
    if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
      std::ifstream(group / "cpu.cfs_quota_us") >> quota;
      std::ifstream(group / "cpu.cfs_period_us") >> period;
    }
    return quota > 0 && period > 0 ? (quota - 1) / period + 1 : 0;
  });
}

/// "No limit" is "max" in v2, and more than any machine has in v1.
std::optional<int64_t> Cgroups::readMemoryLimit() const {
  return readTightest(*this, "memory", [](const fs::path &group) {
    int64_t bytes = 0;
    if (!(std::ifstream(group / "memory.max") >> bytes))
      std::ifstream(group / "memory.limit_in_bytes") >> bytes;
    return bytes;
  });
}
