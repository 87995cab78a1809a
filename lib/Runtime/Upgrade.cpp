//===- Upgrade.cpp - Bring a stored executable up to date -----------------===//
//
// This is the only code of the runtime that knows an earlier version of the
// ABI. IR of version 1 has the same configs, and the compiler passes them on as
// they are, so they are upgraded here too.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Upgrade.h"

#include "treadle/CallTargets.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

#include <cstring>
#include <span>

using namespace treadle;

std::shared_ptr<const TreadleExecutable>
treadle::upgradeDescriptor(std::shared_ptr<const TreadleExecutable> stored) {
  if (!stored || (stored->abiVersion != 1 && stored->abiVersion != 2))
    return stored;
  struct Upgraded {
    TreadleExecutable descriptor = {};
    std::vector<TreadleExternalCall> calls;
    std::vector<TreadleCallAttribute> configs;
    std::shared_ptr<const TreadleExecutable> stored;
  };
  auto upgraded = std::make_shared<Upgraded>();
  upgraded->stored = stored;
  // The fields that later versions have added mean nothing where they are zero.
  TreadleExecutable &descriptor = upgraded->descriptor;
  std::memcpy(&descriptor, stored.get(),
              stored->abiVersion == 1
                  ? offsetof(TreadleExecutable, numScratchNeeds)
                  : offsetof(TreadleExecutable, resultNames));
  descriptor.abiVersion = TREADLE_LATEST_ABI_VERSION;
  if (stored->abiVersion == 1 && descriptor.calls && descriptor.numCalls > 0) {
    upgraded->calls.assign(descriptor.calls,
                           descriptor.calls + descriptor.numCalls);
    upgraded->configs.reserve(descriptor.numCalls);
    for (TreadleExternalCall &call : upgraded->calls) {
      call.attributes = &upgraded->configs.emplace_back(
          TreadleCallAttribute{"config", TreadleStringAttribute, TreadleU8,
                               call.numAttributes, call.attributes});
      call.numAttributes = 1;
    }
    descriptor.calls = upgraded->calls.data();
  }
  return {upgraded, &descriptor};
}

static void setString(CallSite &site, const std::string &name,
                      std::string text) {
  site.attributes[name] = {TreadleStringAttribute, TreadleU8, std::move(text)};
}

static void setArray(CallSite &site, const char *name,
                     std::span<const int64_t> values) {
  site.attributes[name] = {
      TreadleArrayAttribute, TreadleI64,
      std::string(reinterpret_cast<const char *>(values.data()),
                  values.size_bytes())};
}

static void setScalar(CallSite &site, const char *name, int64_t value) {
  setArray(site, name, {&value, 1});
  site.attributes[name].kind = TreadleScalarAttribute;
}

static std::vector<int64_t> readWords(const CallSite &site,
                                      size_t most = SIZE_MAX) {
  std::vector<int64_t> words(
      std::min(site.config.size() / sizeof(int64_t), most));
  std::copy_n(site.config.data(), words.size() * sizeof(int64_t),
              reinterpret_cast<char *>(words.data()));
  return words;
}

static void upgradeNumber(CallSite &site, const char *name) {
  if (int64_t number = 0; absl::SimpleAtoi(site.config, &number))
    setScalar(site, name, number);
}

/// Two seeds and a step, in decimal.
static void upgradeRandomState(CallSite &site) {
  std::vector<int64_t> numbers;
  for (absl::string_view text : absl::StrSplit(site.config, ' ')) {
    uint64_t large = 0;
    if (absl::SimpleAtoi(text, &large))
      numbers.push_back(static_cast<int64_t>(large));
    else if (!absl::SimpleAtoi(text, &numbers.emplace_back()))
      return;
  }
  if (numbers.size() != 3)
    return;
  setArray(site, "seeds", std::span(numbers).first(2));
  setScalar(site, "step", numbers[2]);
}

/// Words for the reduction, the number of groups, their size, and each device.
static void upgradeCollective(CallSite &site) {
  static constexpr const char *kReductions[] = {"add", "mul", "min", "max",
                                                "and", "or",  "xor"};
  std::vector<int64_t> words = readWords(site);
  int64_t numDevices = 0;
  if (words.size() < 3 || site.config.size() % sizeof(int64_t) != 0 ||
      __builtin_mul_overflow(words[1], words[2], &numDevices) ||
      numDevices != std::ssize(words) - 3)
    return;
  if (words[0] >= 1 && words[0] <= std::ssize(kReductions))
    setString(site, "reduction", kReductions[words[0] - 1]);
  setScalar(site, "group_size", words[2]);
  setArray(site, "devices", std::span(words).subspan(3));
}

/// Words for the attributes in the order below, and then the function's name.
static void upgradeLaunch(CallSite &site) {
  constexpr size_t kWords = 22;
  std::vector<int64_t> all = readWords(site, kWords);
  if (all.size() < kWords)
    return;
  const int64_t *word = all.data();
  for (const char *name :
       {"blocks", "threads", "shared_bytes", "steps", "num_buffers"})
    setScalar(site, name, *word++);
  setString(site, "function", site.config.substr(kWords * sizeof(int64_t)));
  // A batch of 0 said that there is no matmul.
  if (*word == 0)
    return;
  setArray(site, "matmul", {word, 4});
  setScalar(site, "allows_tf32", word[4]);
  setArray(site, "lhs", {word + 5, 4});
  setArray(site, "rhs", {word + 9, 4});
  setArray(site, "result", {word + 13, 4});
}

/// Returns false for a target that is not Treadle's.
static bool upgradeConfig(CallSite &site) {
  auto isAnyOf = [&](std::initializer_list<absl::string_view> targets) {
    return std::ranges::count(targets, site.target) != 0;
  };
  std::string_view name = site.target, prefix = TREADLE_LAPACK_PREFIX;
  const LapackRoutine *routine =
      name.starts_with(prefix) ? findLapackRoutine(name.substr(prefix.size()))
                               : nullptr;
  if (routine) {
    std::vector<std::string> options =
        absl::StrSplit(std::string(routine->options), ' ', absl::SkipEmpty());
    if (options.size() == site.config.size())
      for (size_t i = 0; i < options.size(); ++i)
        setString(site, options[i], site.config.substr(i, 1));
  } else if (name == TREADLE_CHECK) {
    setString(site, "message", site.config);
  } else if (isAnyOf({TREADLE_SEND, TREADLE_RECEIVE})) {
    upgradeNumber(site, "channel");
  } else if (isAnyOf({TREADLE_FFT, TREADLE_IFFT})) {
    upgradeNumber(site, "dimension");
  } else if (name == TREADLE_RANDOM_STATE) {
    upgradeRandomState(site);
  } else if (isAnyOf({TREADLE_ALL_GATHER, TREADLE_ALL_REDUCE,
                      TREADLE_ALL_TO_ALL, TREADLE_COLLECTIVE_BROADCAST,
                      TREADLE_PERMUTE, TREADLE_RECEIVE_FROM,
                      TREADLE_REDUCE_SCATTER, TREADLE_SEND_TO})) {
    upgradeCollective(site);
  } else if (name == TREADLE_CUDA_LOAD) {
    setString(site, "ptx", site.config);
  } else if (name == TREADLE_CUDA_CONSTANTS) {
    setString(site, "bytes", site.config);
  } else if (name == TREADLE_CUDA_LAUNCH) {
    upgradeLaunch(site);
  } else {
    return false;
  }
  return true;
}

void treadle::upgradeCall(CallSite &site) {
  if (site.attributes.size() != site.attributes.count("config") ||
      !upgradeConfig(site))
    return;
  site.attributes.erase("config");
  site.config = {};
}
