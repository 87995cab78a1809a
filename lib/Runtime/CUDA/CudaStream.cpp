//===- CudaStream.cpp - A stream of a GPU ---------------------------------===//

#include "Runtime/CUDA/CudaStream.h"

#include "Runtime/CUDA/LaunchQueue.h"
#include "Runtime/StatusMacros.h"
#include "Runtime/System/OS.h"

using namespace treadle;
using namespace treadle::cuda;

/// This limits how far the host runs ahead of the GPU, because each pending
/// submission holds the memory of its results.
static constexpr size_t kMaxSubmissions = 4;

/// This is true on a thread that completes events. It must not submit work,
/// because submitting can wait for a completion.
static thread_local bool isCompleter = false;

class CudaStream::CudaEvent final : public Event {
public:
  CudaEvent(uint64_t position, std::shared_ptr<Context> context)
      : Event(position), context(std::move(context)) {}
  ~CudaEvent() override {
    if (handle)
      context->cleanUp([&] { return TREADLE_CUDA(cuEventDestroy, handle); });
  }

  absl::Status record(CUstream stream) {
    TREADLE_RETURN_IF_ERROR(cuda::createEvent(handle));
    return TREADLE_CUDA(cuEventRecord, handle, stream);
  }

  const std::shared_ptr<Context> context;
  CUevent handle = nullptr;
  /// The driver treats an event that has not been recorded yet as complete. So
  /// a waiter first waits for this one, which completes when `handle` has been
  /// recorded or the work has failed.
  const std::shared_ptr<Event> recorded = std::make_shared<Event>();
};

CudaStream::CudaStream(Device &device, std::shared_ptr<Context> context)
    : CpuStream(device), context(context), staging(context) {
  creation = context->run([&] {
    return TREADLE_CUDA(cuStreamCreate, &handle, CU_STREAM_NON_BLOCKING);
  });
  completer = std::thread([this] { completeSubmissions(); });
}

CudaStream::~CudaStream() {
  stop();
  {
    std::lock_guard lock(mutex);
    isStopping = true;
  }
  changed.notify_all();
  completer.join();
  auto destroy = [&](CUstream stream) {
    if (stream)
      context->cleanUp([&] { return TREADLE_CUDA(cuStreamDestroy, stream); });
  };
  destroy(handle);
  std::ranges::for_each(forks, destroy);
}

/// Makes what `later` is given from now on wait for what `earlier` has.
static absl::Status order(CUstream earlier, CUstream later) {
  CUevent event = nullptr;
  TREADLE_RETURN_IF_ERROR(cuda::createEvent(event));
  absl::Status status = TREADLE_CUDA(cuEventRecord, event, earlier);
  if (status.ok())
    status = TREADLE_CUDA(cuStreamWaitEvent, later, event, 0);
  status.Update(TREADLE_CUDA(cuEventDestroy, event));
  return status;
}

absl::StatusOr<CUstream> CudaStream::fork(size_t slot) {
  if (!forks[slot])
    TREADLE_RETURN_IF_ERROR(
        TREADLE_CUDA(cuStreamCreate, &forks[slot], CU_STREAM_NON_BLOCKING));
  TREADLE_ASSIGN_OR_RETURN(CUstream own, getHandle());
  TREADLE_RETURN_IF_ERROR(order(own, forks[slot]));
  return forks[slot];
}

absl::Status CudaStream::join(size_t slot) {
  // The launches that are queued must come before the wait, to overlap.
  absl::Status status = getHandle().status();
  status.Update(order(forks[slot], handle));
  return status;
}

absl::Status CudaStream::getStatus() const {
  return creation.ok() ? context->getStatus() : creation;
}

std::shared_ptr<Event> CudaStream::createEvent(uint64_t position) {
  return std::make_shared<CudaEvent>(position, context);
}

std::shared_ptr<Event> CudaStream::enqueue(Work work, int64_t estimatedCycles) {
  if (context->isInherited()) {
    auto refused = std::make_shared<Event>();
    refused->complete(getStatus());
    return refused;
  }
  std::unique_lock lock(mutex);
  // Behind pending commands, even small work may have to wait for the GPU.
  bool mayBlock = isCompleter || !submissions.empty();
  lock.unlock();
  return CpuStream::enqueue(std::move(work),
                            mayBlock ? INT64_MAX : estimatedCycles);
}

void CudaStream::waitFor(std::shared_ptr<Event> event) {
  auto awaited = std::dynamic_pointer_cast<CudaEvent>(event);
  if (!awaited || awaited->isReady())
    return CpuStream::waitFor(std::move(event));
  CpuStream::waitFor(awaited->recorded);
  enqueue(
      [this, awaited](Event &) {
        // Later work could not otherwise learn that the wait failed, so a
        // failure breaks the context.
        if (!awaited->isReady())
          context->fail(
              TREADLE_CUDA(cuStreamWaitEvent, handle, awaited->handle, 0));
        return absl::OkStatus();
      },
      /*estimatedCycles=*/0);
}

void CudaStream::perform(Work work, const std::shared_ptr<Event> &plain) {
  auto event = std::static_pointer_cast<CudaEvent>(plain);
  std::unique_lock lock(mutex);
  changed.wait(lock, [&] { return submissions.size() < kMaxSubmissions; });
  lock.unlock();

  absl::Status status = context->run([&] {
    TREADLE_RETURN_IF_ERROR(getStatus());
    absl::Status outcome = attempt(work, *event);
    outcome.Update(event->record(handle));
    return outcome;
  });
  lock.lock();
  submissions.push_back({event, status, std::move(work), std::move(borrowed)});
  lock.unlock();
  changed.notify_all();
  // Work that reads the results checks for a failure when it is submitted, so
  // the event must have failed by then.
  if (!status.ok())
    event->wait().IgnoreError();
  event->recorded->complete(absl::OkStatus());
}

void CudaStream::completeSubmissions() {
  os::nameThisThread("treadle-cuda");
  isCompleter = true;
  std::unique_lock lock(mutex);
  while (true) {
    changed.wait(lock, [&] { return isStopping || !submissions.empty(); });
    if (submissions.empty())
      return;
    Submission submission = std::move(submissions.front());
    lock.unlock();
    if (CUevent recorded = submission.event->handle) {
      absl::Status reached =
          context->run([&] { return waitForEvent(recorded); });
      context->fail(reached);
      submission.status.Update(reached);
    }
    submission.work = nullptr;
    submission.workspace = nullptr;
    lock.lock();
    submissions.pop_front();
    lock.unlock();
    changed.notify_all();
    submission.event->complete(submission.status);
    submission.event = nullptr;
    lock.lock();
  }
}

absl::StatusOr<CUstream> CudaStream::getHandle() {
  if (waitingLaunches)
    TREADLE_RETURN_IF_ERROR(waitingLaunches->flush(handle));
  return handle;
}

/// The context of the GPU that has this memory, which is mostly `own`.
static absl::StatusOr<std::shared_ptr<Context>>
findOwner(const void *address, const std::shared_ptr<Context> &own) {
  int ordinal = 0;
  CUdevice device = 0;
  TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(cuPointerGetAttribute, &ordinal,
                                       CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                       toDevicePointer(address)));
  TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(cuDeviceGet, &device, ordinal));
  return device == own->device ? own : Context::create(device);
}

absl::Status CudaStream::copy(void *target, const void *source, size_t bytes,
                              CopyDirection direction) {
  TREADLE_ASSIGN_OR_RETURN(CUstream stream, getHandle());
  switch (direction) {
  case CopyDirection::ToDevice:
    return staging.upload(stream, target, source, bytes);
  case CopyDirection::ToHost:
    return staging.download(stream, target, source, bytes);
  case CopyDirection::OnDevice:
    break;
  }
  if (bytes == 0 || target == source)
    return absl::OkStatus();
  // Only this call can reach the memory of another GPU's pool.
  TREADLE_ASSIGN_OR_RETURN(auto to, findOwner(target, context));
  TREADLE_ASSIGN_OR_RETURN(auto from, findOwner(source, context));
  if (to != context || from != context)
    return TREADLE_CUDA(cuMemcpyPeerAsync, toDevicePointer(target), to->handle,
                        toDevicePointer(source), from->handle, bytes, stream);
  return TREADLE_CUDA(cuMemcpyAsync, toDevicePointer(target),
                      toDevicePointer(source), bytes, stream);
}

absl::StatusOr<std::byte *>
CudaStream::borrowWorkspace(const std::shared_ptr<Allocator> &allocator,
                            size_t bytes) {
  borrowed = workspace.lock();
  if (!borrowed || borrowed->getSize() < bytes ||
      workspaceAllocator != allocator.get()) {
    workspace = borrowed = std::make_shared<Buffer>(allocator, bytes);
    workspaceAllocator = allocator.get();
  }
  absl::StatusOr<std::byte *> memory = borrowed->materialize();
  if (!memory.ok())
    borrowed = nullptr;
  return memory;
}
