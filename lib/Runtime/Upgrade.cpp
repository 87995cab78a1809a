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
  if (!stored || stored->abiVersion != 1)
    return stored;
  struct Upgraded {
    TreadleExecutable descriptor = {};
    std::vector<TreadleExternalCall> calls;
    std::vector<TreadleCallAttribute> configs;
    std::shared_ptr<const TreadleExecutable> stored;
  };
  auto upgraded = std::make_shared<Upgraded>();
  upgraded->stored = stored;
  // The fields that version 2 has added mean nothing where they are zero.
  TreadleExecutable &descriptor = upgraded->descriptor;
  std::memcpy(&descriptor, stored.get(),
              offsetof(TreadleExecutable, numScratchNeeds));
  descriptor.abiVersion = TREADLE_LATEST_ABI_VERSION;
  if (descriptor.calls && descriptor.numCalls > 0) {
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

namespace {

class CallUpgrader {
public:
  explicit CallUpgrader(CallSite &site) : site(site) {}

  /// Returns false for a target that is not Treadle's.
  bool upgrade();

private:
  void setString(absl::string_view name, absl::string_view text) {
    site.attributes[std::string(name)] = {TreadleStringAttribute, TreadleU8,
                                          std::string(text)};
  }
  void setArray(const char *name, std::span<const int64_t> values) {
    site.attributes[name] = {
        TreadleArrayAttribute, TreadleI64,
        std::string(reinterpret_cast<const char *>(values.data()),
                    values.size_bytes())};
  }
  void setScalar(const char *name, int64_t value) {
    setArray(name, {&value, 1});
    site.attributes[name].kind = TreadleScalarAttribute;
  }

  std::vector<int64_t> readWords(size_t most = SIZE_MAX) const;
  void upgradeNumber(const char *name);
  void upgradeRandomState();
  void upgradeCollective();
  void upgradeLaunch();

  CallSite &site;
};

} // namespace

std::vector<int64_t> CallUpgrader::readWords(size_t most) const {
  std::vector<int64_t> words(
      std::min(site.config.size() / sizeof(int64_t), most));
  std::copy_n(site.config.data(), words.size() * sizeof(int64_t),
              reinterpret_cast<char *>(words.data()));
  return words;
}

void CallUpgrader::upgradeNumber(const char *name) {
  if (int64_t number = 0; absl::SimpleAtoi(site.config, &number))
    setScalar(name, number);
}

/// Two seeds and a step, in decimal.
void CallUpgrader::upgradeRandomState() {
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
  setArray("seeds", std::span(numbers).first(2));
  setScalar("step", numbers[2]);
}

/// Words for the reduction, the number of groups, their size, and each device.
void CallUpgrader::upgradeCollective() {
  static constexpr const char *kReductions[] = {"add", "mul", "min", "max",
                                                "and", "or",  "xor"};
  std::vector<int64_t> words = readWords();
  if (words.size() < 3)
    return;
  if (words[0] >= 1 && words[0] <= std::ssize(kReductions))
    setString("reduction", kReductions[words[0] - 1]);
  setScalar("group_size", words[2]);
  setArray("devices", std::span(words).subspan(3));
}

/// Words for the attributes in the order below, and then the function's name.
void CallUpgrader::upgradeLaunch() {
  constexpr size_t kWords = 22;
  std::vector<int64_t> all = readWords(kWords);
  if (all.size() < kWords)
    return;
  const int64_t *word = all.data();
  for (const char *name :
       {"blocks", "threads", "shared_bytes", "steps", "num_buffers"})
    setScalar(name, *word++);
  setString("function", site.config.substr(kWords * sizeof(int64_t)));
  // A batch of 0 said that there is no matmul.
  if (*word == 0)
    return;
  setArray("matmul", {word, 4});
  setScalar("allows_tf32", word[4]);
  setArray("lhs", {word + 5, 4});
  setArray("rhs", {word + 9, 4});
  setArray("result", {word + 13, 4});
}

bool CallUpgrader::upgrade() {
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
        setString(options[i], site.config.substr(i, 1));
  } else if (isAnyOf({TREADLE_CHECK})) {
    setString("message", site.config);
  } else if (isAnyOf({TREADLE_SEND, TREADLE_RECEIVE})) {
    upgradeNumber("channel");
  } else if (isAnyOf({TREADLE_FFT, TREADLE_IFFT})) {
    upgradeNumber("dimension");
  } else if (isAnyOf({TREADLE_RANDOM_STATE})) {
    upgradeRandomState();
  } else if (isAnyOf({TREADLE_ALL_GATHER, TREADLE_ALL_REDUCE,
                      TREADLE_ALL_TO_ALL, TREADLE_COLLECTIVE_BROADCAST,
                      TREADLE_PERMUTE, TREADLE_RECEIVE_FROM,
                      TREADLE_REDUCE_SCATTER, TREADLE_SEND_TO})) {
    upgradeCollective();
  } else if (isAnyOf({TREADLE_CUDA_LOAD})) {
    setString("ptx", site.config);
  } else if (isAnyOf({TREADLE_CUDA_CONSTANTS})) {
    setString("bytes", site.config);
  } else if (isAnyOf({TREADLE_CUDA_LAUNCH})) {
    upgradeLaunch();
  } else {
    return false;
  }
  return true;
}

void treadle::upgradeCall(CallSite &site) {
  if (site.attributes.size() != site.attributes.count("config") ||
      !CallUpgrader(site).upgrade())
    return;
  site.attributes.erase("config");
  site.config = {};
}
