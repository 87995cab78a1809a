//===- Staging.cpp - Copies between ordinary memory and a GPU -------------===//

#include "Runtime/CUDA/Staging.h"

#include "Runtime/StatusMacros.h"

#include <cstring>

using namespace treadle;
using namespace treadle::cuda;

static constexpr size_t kSlotBytes = size_t{4} << 20;

Staging::~Staging() {
  context->cleanUp([&] {
    absl::Status status;
    for (const Slot &slot : slots) {
      if (slot.copied)
        status.Update(TREADLE_CUDA(cuEventDestroy, slot.copied));
      if (slot.memory)
        status.Update(TREADLE_CUDA(cuMemFreeHost, slot.memory));
    }
    return status;
  });
}

absl::StatusOr<Staging::Slot *> Staging::take() {
  Slot &slot = slots[turn++ % slots.size()];
  if (!slot.memory)
    TREADLE_RETURN_IF_ERROR(
        TREADLE_CUDA(cuMemHostAlloc, &slot.memory, kSlotBytes, 0));
  TREADLE_RETURN_IF_ERROR(slot.copied ? waitForEvent(slot.copied)
                                      : createEvent(slot.copied));
  return &slot;
}

static absl::Status startCopy(CUstream stream, void *target, const void *source,
                              size_t bytes, CUevent copied) {
  if (bytes != 0)
    TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(cuMemcpyAsync, toDevicePointer(target),
                                         toDevicePointer(source), bytes,
                                         stream));
  return TREADLE_CUDA(cuEventRecord, copied, stream);
}

absl::Status Staging::upload(CUstream stream, void *target, const void *source,
                             size_t bytes) {
  for (size_t done = 0; done < bytes; done += kSlotBytes) {
    size_t size = std::min(kSlotBytes, bytes - done);
    TREADLE_ASSIGN_OR_RETURN(Slot * slot, take());
    std::memcpy(slot->memory, static_cast<const std::byte *>(source) + done,
                size);
    TREADLE_RETURN_IF_ERROR(startCopy(stream,
                                      static_cast<std::byte *>(target) + done,
                                      slot->memory, size, slot->copied));
  }
  return absl::OkStatus();
}

/// Even with no bytes, this waits for the stream.
absl::Status Staging::download(CUstream stream, void *target,
                               const void *source, size_t bytes) {
  auto getSize = [&](size_t done) {
    return std::min(kSlotBytes, bytes - done);
  };
  auto start = [&](size_t done) -> absl::StatusOr<Slot *> {
    TREADLE_ASSIGN_OR_RETURN(Slot * slot, take());
    TREADLE_RETURN_IF_ERROR(startCopy(
        stream, slot->memory, static_cast<const std::byte *>(source) + done,
        getSize(done), slot->copied));
    return slot;
  };
  TREADLE_ASSIGN_OR_RETURN(Slot * next, start(0));
  for (size_t done = 0; next; done += kSlotBytes) {
    Slot *slot = std::exchange(next, nullptr);
    if (done + kSlotBytes < bytes) {
      TREADLE_ASSIGN_OR_RETURN(next, start(done + kSlotBytes));
    }
    TREADLE_RETURN_IF_ERROR(waitForEvent(slot->copied));
    if (bytes != 0)
      std::memcpy(static_cast<std::byte *>(target) + done, slot->memory,
                  getSize(done));
  }
  return absl::OkStatus();
}
