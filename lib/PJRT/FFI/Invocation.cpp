//===- Invocation.cpp - Calls a handler, and serves its requests ----------===//

#include "PJRT/FFI/Invocation.h"

#include "PJRT/Entries.h"
#include "PJRT/FFI/Tasks.h"
#include "Runtime/CPU/HostAllocator.h"
#include "Runtime/CallRegistry.h"
#include "Runtime/Collectives/Team.h"
#include "Runtime/Run.h"

#include "absl/strings/str_cat.h"

#include <bit>
#include <map>
#include <mutex>
#include <stdexcept>

using namespace treadle;
using namespace treadle::ffi;

//===----------------------------------------------------------------------===//
// Errors and futures
//===----------------------------------------------------------------------===//

struct ffi::Failure {
  absl::StatusCode code;
  std::string message;
};

/// The caller of the handler destroys this once it is complete. Whoever is
/// completing it may still be using the event then.
struct ffi::Future {
  std::shared_ptr<Event> done = std::make_shared<Event>();
};

static absl::Status takeFailure(Failure *failure) {
  std::unique_ptr<Failure> owned(failure);
  return owned ? absl::Status(owned->code, owned->message) : absl::OkStatus();
}

static Failure *refuseRequest(std::string message) {
  return new Failure{absl::StatusCode::kFailedPrecondition, std::move(message)};
}

static void describeFailure(ErrorCall &call) {
  call.message = call.error->message.c_str();
  if (call.size > sizeof(Prefix) + 2 * sizeof(void *))
    call.code = static_cast<int>(call.error->code);
}

static Failure *settleFuture(const Future &future, Failure *failure) {
  std::shared_ptr(future.done)->complete(takeFailure(failure));
  return nullptr;
}

//===----------------------------------------------------------------------===//
// State
//===----------------------------------------------------------------------===//

namespace {
struct StateTypes {
  /// Never destroyed, as threads may outlive static objects.
  static StateTypes &get() {
    static auto &types = *new StateTypes;
    return types;
  }

  std::mutex mutex;
  std::map<int64_t, void (*)(void *)> destructors;
};
} // namespace

void ffi::registerType(int64_t type, void (*destroy)(void *)) {
  std::lock_guard lock(StateTypes::get().mutex);
  StateTypes::get().destructors[type] = destroy;
}

template <Failure *(*Use)(StateCall &, StageState &)>
static Failure *withState(StateCall &call) {
  if (call.invocation->version < kOldestVersionWithState)
    return refuseRequest(absl::StrCat(
        "a handler with state must be built for version 0.",
        kOldestVersionWithState, " of XLA's FFI or later, but this is for 0.",
        call.invocation->version));
  auto stage = static_cast<size_t>(call.stage);
  return stage < kNumStages ? Use(call, call.invocation->states[stage])
                            : refuseRequest("that stage has no state");
}

static Failure *storeState(StateCall &call, StageState &state) {
  std::lock_guard lock(StateTypes::get().mutex);
  auto found = StateTypes::get().destructors.find(*call.type);
  if (found == StateTypes::get().destructors.end() || !found->second)
    return refuseRequest("the type of the state is not registered with its "
                         "type_info; see jax.ffi.register_ffi_type");
  if (state.object)
    return refuseRequest("the state is already set");
  state = {*call.type, {call.state, found->second}};
  return nullptr;
}

static Failure *loadState(StateCall &call, StageState &state) {
  if (!state.object || state.type != *call.type)
    return refuseRequest("no state of that type is set");
  call.state = state.object.get();
  return nullptr;
}

//===----------------------------------------------------------------------===//
// The run
//===----------------------------------------------------------------------===//

template <auto Serve, typename Call>
static Failure *withRun(Call &call) {
  return call.invocation->run
             ? Serve(call, *call.invocation->run)
             : refuseRequest(
                   "a handler has no device while it is instantiated");
}

namespace {
/// This lies just before a handler's memory, because a task may free that after
/// its call has ended.
struct ScratchHeader {
  std::shared_ptr<Allocator> allocator;
  MemoryBlock block;
};
} // namespace

static Failure *allocateScratch(AllocateCall &call, Run &run) {
  size_t alignment = std::max<size_t>(call.alignment, TREADLE_ALIGNMENT);
  size_t bytes = 0;
  if (__builtin_add_overflow(call.bytes, alignment, &bytes))
    return refuseRequest("the size is too large");
  std::shared_ptr<Allocator> allocator = run.options.allocator;
  if (allocator->getPlatform() != "cpu")
    allocator = std::make_shared<HostAllocator>();
  if (!std::has_single_bit(alignment))
    return refuseRequest("the alignment is not a power of two");
  absl::StatusOr<MemoryBlock> block = allocator->allocate(bytes);
  if (!block.ok())
    return new Failure{block.status().code(),
                       std::string(block.status().message())};
  // The block is aligned, so this leaves at least TREADLE_ALIGNMENT bytes.
  static_assert(sizeof(ScratchHeader) <= TREADLE_ALIGNMENT);
  call.data = block->data + alignment -
              reinterpret_cast<uintptr_t>(block->data) % alignment;
  new (static_cast<ScratchHeader *>(call.data) - 1)
      ScratchHeader{std::move(allocator), *block};
  return nullptr;
}

static Failure *freeScratch(FreeCall &call) {
  ScratchHeader *place = static_cast<ScratchHeader *>(call.data) - 1;
  ScratchHeader header = std::move(*place);
  std::destroy_at(place);
  header.allocator->deallocate(header.block);
  return nullptr;
}

/// The devices of one launch share an id. A run on its own has a place in a
/// stream, and the others get negative numbers.
static Failure *identifyRun(QueryCall<int64_t> &call, Run &run) {
  if (!run.team) {
    call.answer = static_cast<int64_t>(run.stream.getId() << 36 ^
                                       run.event.getPosition());
    return nullptr;
  }
  struct Launches {
    std::mutex mutex;
    std::map<std::weak_ptr<Team>, int64_t, std::owner_less<>> ids;
    int64_t last = 0;
  };
  static auto &launches = *new Launches;
  std::lock_guard lock(launches.mutex);
  std::erase_if(launches.ids,
                [](const auto &entry) { return entry.first.expired(); });
  call.answer =
      launches.ids.try_emplace(run.team->weak_from_this(), --launches.last)
          .first->second;
  return nullptr;
}

static Failure *findOrdinal(QueryCall<int32_t> &call, Run &run) {
  call.answer = run.stream.getDevice().getOrdinal();
  return nullptr;
}

static Failure *findCoordinates(QueryCall<Coordinates> &call, Run &run) {
  call.answer = {run.getReplica(), run.getPartition(),
                 static_cast<int32_t>(run.getDescriptor().replicas),
                 static_cast<int32_t>(run.getDescriptor().partitions)};
  return nullptr;
}

//===----------------------------------------------------------------------===//
// The table
//===----------------------------------------------------------------------===//

/// XLA's internal functions have no way to fail, and this is more entries than
/// their table has.
static constexpr auto kInternalTable = [] {
  std::array<void (*)(), 64> entries;
  entries.fill([] {
    throw std::runtime_error("the handler is built on XLA's internal "
                             "interface, and not on xla/ffi/api");
  });
  return entries;
}();

static Failure *refuseRegistration(Prefix &) {
  return refuseRequest("a handler cannot register targets or types");
}

static constexpr DictionaryValue kNoOptions;

static constexpr Table kTable = {
    .internal = &kInternalTable,
    .createError =
        [](CreateErrorCall &call) {
          return new Failure{static_cast<absl::StatusCode>(call.code),
                             call.message ? call.message : ""};
        },
    .describeError = describeFailure,
    .destroyError = [](ErrorCall &call) { delete call.error; },
    .registerHandler = refuseRegistration,
    .getStream =
        [](Prefix &) { return refuseRequest("a CPU handler has no stream"); },
    .registerType = refuseRegistration,
    .getUserData =
        [](Prefix &) { return refuseRequest("Treadle passes no user data"); },
    .setState = withState<storeState>,
    .getState = withState<loadState>,
    .allocate = withRun<allocateScratch>,
    .free = freeScratch,
    .schedule = [](ScheduleCall &call) -> Failure * {
      scheduleTask(call.task, call.data);
      return nullptr;
    },
    .countThreads = [](QueryCall<int64_t *> &call) -> Failure * {
      *call.answer = countTaskThreads();
      return nullptr;
    },
    .createFuture = [](FutureCall &call) -> Failure * {
      call.future = new Future;
      return nullptr;
    },
    .completeFuture =
        [](FutureCall &call) { return settleFuture(*call.future, nullptr); },
    .failFuture =
        [](FutureCall &call) { return settleFuture(*call.future, call.error); },
    .getRunId = withRun<identifyRun>,
    .getDeviceOrdinal = withRun<findOrdinal>,
    .findExtension =
        [](Prefix &) { return refuseRequest("Treadle has no extensions"); },
    .getOptions = [](QueryCall<const DictionaryValue *> &call) -> Failure * {
      call.answer = &kNoOptions;
      return nullptr;
    },
    .getCoordinates = withRun<findCoordinates>};

absl::Status Invocation::call(Handler *handler, Frame frame) {
  frame.table = &kTable;
  frame.invocation = this;
  // A handler may run Python, which may compute with JAX.
  pjrt::CallbackScope scope;
  TREADLE_RETURN_IF_ERROR(
      guardHandler([&] { return takeFailure(handler(&frame)); }));
  // Even a cancelled run must wait, as the handler is still using its arrays.
  std::unique_ptr<Future> future(frame.future);
  return future ? future->done->wait() : absl::OkStatus();
}
