//===- CallRegistry.cpp - Finds the function of an external call ----------===//

#include "Runtime/CallRegistry.h"

#include "Runtime/Collectives/Collective.h"
#include "Runtime/Feeds.h"
#include "Runtime/Routines/Routines.h"
#include "Runtime/Run.h"
#include "Runtime/StatusMacros.h"
#include "treadle/CallTargets.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

#include <dlfcn.h>
#include <exception>
#include <filesystem>
#include <map>
#include <random>

using namespace treadle;

template <absl::Status (Feeds::*Transfer)(const CallFrame &,
                                          const FeedOptions &)>
static absl::StatusOr<CallHandler> bindFeed(const CallSite &) {
  return [](const CallFrame &frame) {
    Feeds &feeds = *frame.getStream().getDevice().getFeeds();
    return (feeds.*Transfer)(frame,
                             {frame.run.options.feedTimeout, &frame.run.event});
  };
}

template <absl::Status (HostChannels::*Transfer)(int64_t, const CallFrame &)>
static absl::StatusOr<CallHandler> bindChannel(const CallSite &site) {
  TREADLE_ASSIGN_OR_RETURN(int64_t channel, site.getScalar<int64_t>("channel"));
  return [channel](const CallFrame &frame) {
    if (HostChannels *host = frame.run.options.channels.get())
      return (host->*Transfer)(channel, frame);
    return absl::FailedPreconditionError(
        absl::StrCat("the run has no host to talk to on channel ", channel));
  };
}

template <int (Run::*GetId)() const>
static absl::StatusOr<CallHandler> bindId(const CallSite &site) {
  if (site.results != std::vector{*Shape::array(TreadleU32, {})})
    return absl::InvalidArgumentError("expected one result, of type u32[]");
  return [](const CallFrame &frame) {
    *frame.getResult<uint32_t>(0) = (frame.run.*GetId)();
    return absl::OkStatus();
  };
}

static absl::StatusOr<CallHandler> bindSink(const CallSite &) {
  return [](const CallFrame &) { return absl::OkStatus(); };
}

static absl::StatusOr<CallHandler> bindCheck(const CallSite &site) {
  std::vector expected(std::max<size_t>(site.operands.size(), 1),
                       *Shape::array(TreadleI64, {}));
  expected.front() = *Shape::array(TreadleBool, {});
  if (site.operands != expected)
    return absl::InvalidArgumentError(
        "expected one operand of type bool[], and then any of type i64[]");
  TREADLE_ASSIGN_OR_RETURN(absl::string_view message,
                           site.getString("message"));
  return [message = std::string(message),
          count = expected.size() - 1](const CallFrame &frame) {
    if (*frame.getOperand<bool>(0))
      return absl::OkStatus();
    std::vector<std::pair<std::string, std::string>> fields;
    for (size_t i = 0; i < count; ++i)
      fields.emplace_back(absl::StrCat("{", i, "}"),
                          absl::StrCat(*frame.getOperand<int64_t>(i + 1)));
    return absl::InvalidArgumentError(absl::StrReplaceAll(message, fields));
  };
}

namespace {
/// Each device of a launch has a counter of its own, so that the copies of a
/// replicated value stay equal.
struct Counters {
  std::mutex mutex;
  std::map<int, uint64_t> byMember;
};
} // namespace

/// The counters of a sequence last as long as any call site that names it.
static std::shared_ptr<Counters> findCounters(const std::string &sequence) {
  static std::mutex mutex;
  static auto &all = *new std::map<std::string, std::weak_ptr<Counters>>;
  std::lock_guard lock(mutex);
  std::erase_if(all, [](const auto &entry) { return entry.second.expired(); });
  std::shared_ptr<Counters> counters = all[sequence].lock();
  if (!counters)
    all[sequence] = counters = std::make_shared<Counters>();
  return counters;
}

static absl::StatusOr<CallHandler> bindRandomState(const CallSite &site) {
  TREADLE_ASSIGN_OR_RETURN(auto seeds, site.getArray<int64_t>("seeds"));
  TREADLE_ASSIGN_OR_RETURN(uint64_t step, site.getScalar<int64_t>("step"));
  if (seeds.size() != 2 ||
      site.results != std::vector{*Shape::array(TreadleU64, {3})})
    return absl::InvalidArgumentError(
        "expected two seeds, and one result of type u64[3]");
  uint64_t key = seeds[0], high = seeds[1];
  if (key == 0 && high == 0) {
    std::random_device entropy;
    key = std::uniform_int_distribution<uint64_t>()(entropy);
    high = std::uniform_int_distribution<uint64_t>()(entropy);
  }
  absl::StatusOr<absl::string_view> sequence = site.getString("sequence");
  std::shared_ptr<Counters> counters =
      sequence.ok() ? findCounters(absl::StrCat(*sequence, " ", key, " ", high))
                    : std::make_shared<Counters>();
  return [=](const CallFrame &frame) {
    std::lock_guard lock(counters->mutex);
    uint64_t &low = counters->byMember[frame.run.member];
    std::ranges::copy(std::array{key, std::exchange(low, low + step), high},
                      frame.getResult<uint64_t>(0));
    return absl::OkStatus();
  };
}

namespace {
struct Registry {
  /// Never destroyed, as threads may outlive static objects.
  static Registry &get() {
    static auto &registry = *new Registry;
    return registry;
  }

  Registry() {
    const std::pair<const char *, CallBinder> own[] = {
        {TREADLE_CHECK, bindCheck},
        {TREADLE_CONCATENATE, bindConcatenate},
        {TREADLE_DCE_SINK, bindSink},
        {TREADLE_FINISH_COLLECTIVE, bindFinishCollective},
        {TREADLE_INFEED, bindFeed<&Feeds::infeed>},
        {TREADLE_OUTFEED, bindFeed<&Feeds::outfeed>},
        {TREADLE_PARTITION_ID, bindId<&Run::getPartition>},
        {TREADLE_RADIX_SORT, bindRadixSort},
        {TREADLE_RANDOM_STATE, bindRandomState},
        {TREADLE_RECEIVE, bindChannel<&HostChannels::receive>},
        {TREADLE_REPLICA_ID, bindId<&Run::getReplica>},
        {TREADLE_SEND, bindChannel<&HostChannels::send>},
        {TREADLE_TOP_K, bindTopK}};
    for (const auto &[target, binder] : own)
      clashes.Update(add(target, binder, "cpu"));
    for (const auto &[target, kind] : Collective::getTargets())
      clashes.Update(add(target, bindCollective, "cpu"));
  }

  absl::Status add(absl::string_view target, CallBinder binder,
                   absl::string_view platform) {
    std::lock_guard lock(mutex);
    if (binders
            .try_emplace({std::string(target), std::string(platform)},
                         std::move(binder))
            .second)
      return absl::OkStatus();
    return absl::AlreadyExistsError(absl::StrCat(
        "'", target, "' is already registered for '", platform, "'"));
  }

  absl::Status noteClashes(const absl::Status &more = absl::OkStatus()) {
    std::lock_guard lock(mutex);
    clashes.Update(more);
    return clashes;
  }

  /// Entries are never removed.
  const CallBinder *find(absl::string_view target, absl::string_view platform) {
    std::lock_guard lock(mutex);
    auto found = binders.find({std::string(target), std::string(platform)});
    return found == binders.end() ? nullptr : &found->second;
  }

  std::mutex mutex;
  std::map<std::pair<std::string, std::string>, CallBinder> binders;
  /// The error from registering a built-in target whose name was already taken.
  /// There is no caller to return it to, so every later call is refused.
  absl::Status clashes;
};
} // namespace

absl::Status treadle::registerCall(absl::string_view target, CallBinder binder,
                                   absl::string_view platform) {
  if (!binder)
    return absl::InvalidArgumentError(
        absl::StrCat("the binder of '", target, "' is null"));
  return Registry::get().add(target, std::move(binder), platform);
}

/// This is null unless the program is linked with libTreadleLibrary.a.
extern "C" [[gnu::weak]] void treadleRegisterLibrary(absl::Status *status);

/// FFT and factorisations are large, so they are in a shared library beside
/// this one that is opened on demand. Returns NotFound if it is missing.
static absl::Status loadLibrary() {
  auto *entry = treadleRegisterLibrary;
  if (!entry) {
    Dl_info self{};
    dladdr(reinterpret_cast<void *>(loadLibrary), &self);
    std::filesystem::path path = self.dli_fname ? self.dli_fname : "";
    // The shared library would register with a second copy of the runtime.
    if (!absl::StartsWith(path.filename().string(), "libTreadleRuntime"))
      return absl::NotFoundError(
          "no such function is registered (with a static runtime, FFT and "
          "factorisations need libTreadleLibrary.a)");
    void *library =
        dlopen(path.replace_filename("libTreadleLibrary.so").c_str(), RTLD_NOW);
    entry = reinterpret_cast<decltype(entry)>(
        library ? dlsym(library, "treadleRegisterLibrary") : nullptr);
  }
  if (!entry)
    return absl::NotFoundError(
        absl::StrCat("no such function is registered (", dlerror(), ")"));
  absl::Status status;
  entry(&status);
  return Registry::get().noteClashes(status);
}

absl::Status treadle::locate(const CallSite &site,
                             const absl::Status &failure) {
  return {failure.code(),
          absl::StrCat(site.location, site.location.empty() ? "" : ": ", "'",
                       site.target, "': ", failure.message())};
}

absl::Status treadle::guardHandler(absl::FunctionRef<absl::Status()> handler) {
  try {
    return handler();
  } catch (const std::bad_alloc &) {
    return absl::ResourceExhaustedError("out of host memory");
  } catch (const std::exception &error) {
    return absl::UnknownError(error.what());
  } catch (...) {
    // This is no C++ exception, but the unwinding of `pthread_exit`, by which
    // Python ends other threads as it exits. Stopping it would abort.
    if (!std::current_exception())
      throw;
    return absl::UnknownError("the handler threw an exception");
  }
}

absl::StatusOr<BoundCall> treadle::bindCall(CallSite site,
                                            absl::string_view platform) {
  TREADLE_RETURN_IF_ERROR(Registry::get().noteClashes());
  BoundCall call{std::move(site), {}};
  auto find = [&] {
    const CallBinder *own = Registry::get().find(call.site.target, platform);
    call.isStaged = !own;
    return own ? own : Registry::get().find(call.site.target, "cpu");
  };
  const CallBinder *binder = find();
  if (!binder) {
    static const auto &loaded = *new absl::Status(loadLibrary());
    if (!loaded.ok())
      return locate(call.site, loaded);
    binder = find();
    if (!binder)
      return locate(call.site,
                    absl::NotFoundError("no such function is registered"));
  }
  absl::StatusOr<CallHandler> handler = (*binder)(call.site);
  if (!handler.ok())
    return locate(call.site, handler.status());
  call.handler = *std::move(handler);
  return call;
}
