//===- Run.cpp - The state of one run of an executable --------------------===//

#include "Runtime/Run.h"

#include "Runtime/CPU/HostAllocator.h"
#include "Runtime/CallRegistry.h"
#include "Runtime/Collectives/Team.h"
#include "Runtime/StatusMacros.h"
#include "Runtime/System/ISA.h"
#include "Runtime/Trace.h"

#include "absl/strings/str_cat.h"

#include <deque>

using namespace treadle;

Run::Run(const Executable &executable, const RunOptions &options, Event &event,
         Team *team, int member)
    : TreadleContext{}, executable(executable), options(options),
      stream(*options.stream), allocator(*options.allocator), event(event),
      team(team), member(member) {
  cancelled = event.getCancellationFlag();
  call = makeCall;
}

int Run::getLocalIndex() const {
  return team ? team->getLocalIndex(member) : 0;
}

int Run::getLocalCount() const { return team ? team->getLocalCount() : 1; }

absl::Status Run::enter() {
  if (!team)
    return enterAlone();
  absl::Status begun = team->begin(member, event);
  return team->end(member, begun.ok() ? enterAlone() : begun);
}

absl::Status Run::enterAlone() {
  trace::Span span(stream.getId(), [&] {
    return trace::Activity{.kind = trace::Kind::Run,
                           .name = getDescriptor().name,
                           .source = getDescriptor().location,
                           .device = stream.getDevice().getName()};
  });
  int32_t outcome = getDescriptor().entry(this);
  // A run that stops skips its calls, but its memory is still in use.
  for (size_t slot = 0; slot < finishers.size(); ++slot)
    if (absl::Status status = finishCollective(slot); !status.ok())
      fail(status);
  if (lastExchange.valid())
    lastExchange.wait();
  if (event.isCancelled() && (hasStopped || outcome == TreadleRunCancelled))
    return event.getCancellation();
  if (outcome == TreadleRunOk)
    return absl::OkStatus();
  return absl::InternalError(absl::StrCat("'", getDescriptor().name,
                                          "' failed with status ", outcome));
}

void Run::fail(absl::Status status) {
  hasStopped = true;
  event.cancel(std::move(status));
}

absl::Status Run::finishCollective(size_t slot) {
  std::function<absl::Status()> finish =
      std::exchange(finishers[slot], nullptr);
  return finish ? finish() : absl::OkStatus();
}

absl::Status treadle::callThroughHost(const CallHandler &handler,
                                      const CallFrame &frame) {
  const CallSite &site = frame.site;
  Run &run = frame.run;
  void *const *buffers = frame.getBuffers();
  auto allocator = std::make_shared<HostAllocator>();
  std::deque<Buffer> copies;
  std::vector<void *> onHost;
  for (const auto *shapes : {&site.operands, &site.results})
    for (const Shape &shape : *shapes) {
      TREADLE_ASSIGN_OR_RETURN(
          onHost.emplace_back(),
          copies.emplace_back(allocator, shape.getByteSize()).materialize());
    }
  // A result that aliases an operand does so on the host too.
  size_t numOperands = site.operands.size();
  for (size_t result = numOperands; result < onHost.size(); ++result)
    for (size_t operand = 0; operand < numOperands; ++operand)
      if (buffers[operand] == buffers[result] &&
          copies[operand].getSize() == copies[result].getSize())
        onHost[result] = onHost[operand];

  Device &device = run.stream.getDevice();
  for (size_t i = 0; i < numOperands; ++i)
    TREADLE_RETURN_IF_ERROR(device.copy(run.stream, onHost[i], buffers[i],
                                        copies[i].getSize(),
                                        CopyDirection::ToHost));
  TREADLE_RETURN_IF_ERROR(handler({site, run, onHost.data()}));
  for (size_t i = numOperands; i < onHost.size(); ++i)
    TREADLE_RETURN_IF_ERROR(device.copy(run.stream, buffers[i], onHost[i],
                                        copies[i].getSize(),
                                        CopyDirection::ToDevice));
  return absl::OkStatus();
}

void Run::makeCall(TreadleContext *context, int64_t index,
                   void *const *buffers) {
  Run &run = *static_cast<Run *>(context);
  if (run.shouldStop())
    return;
  const BoundCall &call = run.executable.calls[index];
  trace::Span span(run.stream.getId(), [&] {
    run.lastCall = &call.site;
    run.threadsUsed = run.stream.getDevice().isHost() ? 1 : 0;
    return trace::describeCall(call.site,
                               run.getDescriptor().calls[index].location);
  });
  arch::KeepDenormals keep;
  // An exception cannot unwind through generated code.
  absl::Status status = guardHandler([&] {
    return call.isStaged
               ? callThroughHost(call.handler, {call.site, run, buffers})
               : call.handler({call.site, run, buffers});
  });
  span.setThreads(run.threadsUsed);
  if (!status.ok())
    run.fail(locate(call.site, status));
  // A handler that saw a cancellation may have left its results unfinished.
  run.shouldStop();
}

void CallFrame::parallelFor(
    int64_t units, int64_t grain,
    absl::FunctionRef<void(int64_t, int64_t)> body) const {
  if (!getStream().getDevice().isHost()) {
    if (units > 0 && !isCancelled())
      body(0, units);
    return;
  }
  // An exception must not escape a worker, so the first is rethrown here.
  std::atomic<bool> hasThrown = false;
  std::exception_ptr thrown;
  auto guarded = [&](int64_t begin, int64_t end) {
    try {
      body(begin, end);
    } catch (...) {
      if (!hasThrown.exchange(true))
        thrown = std::current_exception();
    }
  };
  void *state[] = {&guarded};
  auto kernel = [](void *const *state, int64_t begin, int64_t end, void *) {
    arch::KeepDenormals keep;
    (*static_cast<decltype(guarded) *>(state[0]))(begin, end);
  };
  run.parallelFor(&run, kernel, state, units, grain);
  if (thrown)
    std::rethrow_exception(thrown);
}

bool CallFrame::isCancelled() const { return run.event.isCancelled(); }

Stream &CallFrame::getStream() const { return run.stream; }
