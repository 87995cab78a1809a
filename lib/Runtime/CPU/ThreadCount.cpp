//===- ThreadCount.cpp - How many threads run a kernel --------------------===//

#include "Runtime/CPU/ThreadCount.h"

#include "Runtime/StatusMacros.h"
#include "Runtime/System/Cgroups.h"
#include "Runtime/System/OS.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

using namespace treadle;

static constexpr int kMaxThreads = 1024;

static int countAllowedCpus() {
  std::vector<int> allowed = os::getAllowedCpus();
  int cpus = allowed.empty() ? kMaxThreads : allowed.size();
  return std::min<int64_t>(
      {cpus, kMaxThreads, Cgroups().readCpuQuota().value_or(cpus)});
}

/// Returns `requested` if it is set, or else the value of the environment
/// variable if that is set.
static absl::StatusOr<std::optional<int>>
readCount(std::optional<int> requested, absl::string_view what,
          const char *variable) {
  std::string text =
      requested ? absl::StrCat(*requested)
                : std::string(absl::NullSafeStringView(std::getenv(variable)));
  if (text.empty())
    return std::nullopt;
  int count = 0;
  if (absl::SimpleAtoi(text, &count) && count >= 1 && count <= kMaxThreads)
    return count;
  return absl::InvalidArgumentError(absl::StrCat(
      requested ? what : variable, " must be a whole number from 1 to ",
      kMaxThreads, ", but is '", text, "'"));
}

absl::StatusOr<int> treadle::chooseThreadCount(std::optional<int> requested) {
  TREADLE_ASSIGN_OR_RETURN(
      std::optional<int> count,
      readCount(requested, "the number of threads", "TREADLE_THREADS"));
  return count ? *count : countAllowedCpus();
}

absl::StatusOr<int> treadle::chooseDeviceCount(std::optional<int> requested) {
  TREADLE_ASSIGN_OR_RETURN(
      std::optional<int> count,
      readCount(requested, "the number of devices", "TREADLE_CPU_DEVICES"));
  return count.value_or(1);
}
