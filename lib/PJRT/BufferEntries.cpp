//===- BufferEntries.cpp - PJRT's buffers and transfers -------------------===//

#include "PJRT/ElementTypes.h"
#include "PJRT/Entries.h"
#include "treadle/Runtime/Transfer.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace treadle::pjrt;

static absl::StatusOr<Strides> readLayout(const Layout *layout,
                                          const Shape &shape) {
  if (!layout)
    return shape.getRowMajorStrides();
  if (layout->kind != Layout::byOrder || layout->tileCount != 0)
    return absl::UnimplementedError(
        "Treadle does not support tiled or strided layouts");
  return shape.getStrides({layout->values.data, layout->values.size});
}

/// Always copies, even where PJRT would let us keep the host's memory: ours is
/// aligned and on huge pages.
static absl::Status copyFromHost(FromHostCall &call) {
  TREADLE_ASSIGN_OR_RETURN(TreadleElementType type,
                           importElementType(call.elementType));
  TREADLE_ASSIGN_OR_RETURN(
      Shape shape,
      Shape::array(type, {call.dimensions.data, call.dimensions.size}));
  TREADLE_ASSIGN_OR_RETURN(Strides deviceStrides,
                           readLayout(call.deviceLayout, shape));
  if (deviceStrides != shape.getRowMajorStrides())
    return absl::UnimplementedError(
        "Treadle keeps arrays in row-major order only");
  MemoryHandle &memory = call.memory ? *call.memory : call.device->memories[0];
  TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Tensor> tensor,
                           upload(memory.owner->device, shape, call.data,
                                  {call.strides.data, call.strides.size}));
  call.doneWithHost = new EventHandle;
  call.buffer = new BufferHandle(memory, std::move(tensor));
  return absl::OkStatus();
}

static absl::Status copyToHost(ToHostCall &call) {
  const Shape &shape = call.self->shape;
  if (!call.data) {
    call.size = shape.getByteSize();
    return absl::OkStatus();
  }
  if (call.size < shape.getByteSize())
    return absl::InvalidArgumentError(
        absl::StrCat("expected room for the ", shape.getByteSize(),
                     " bytes of ", shape.toString(), ", but got ", call.size));
  TREADLE_ASSIGN_OR_RETURN(Strides strides, readLayout(call.hostLayout, shape));
  TREADLE_ASSIGN_OR_RETURN(
      std::shared_ptr<Event> done,
      download(call.self->device.device.getTransferStream(), call.self->tensor,
               call.data, strides));
  call.done = new EventHandle{std::move(done)};
  return absl::OkStatus();
}

static absl::StatusOr<BufferHandle *> copyToMemory(BufferHandle &self,
                                                   MemoryHandle &target) {
  auto result = std::make_shared<Tensor>(self.shape);
  TREADLE_RETURN_IF_ERROR(
      copy(target.owner->device.getTransferStream(), self.tensor, *result));
  return new BufferHandle(target, std::move(result));
}

static absl::StatusOr<void *> getAddress(BufferHandle &self) {
  TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Buffer> memory,
                           self.tensor->getBuffer());
  return memory->materialize();
}

/// JAX aborts if this call fails, so a failure goes into the event.
static EventHandle *getReadyEvent(BufferHandle &self) {
  std::shared_ptr<Event> event = self.tensor->getDefinitionEvent();
  if (self.tensor->isReleased()) {
    event = std::make_shared<Event>();
    event->complete(self.tensor->getStorage().status());
  }
  return new EventHandle{std::move(event)};
}

static void defineBufferProperties(Table &table) {
  defineQuery<BufferHandle, int>(
      table, Entry::BufferElementType, [](BufferHandle &self) {
        return exportElementType(self.shape.getElementType());
      });
  for (Entry entry : {Entry::BufferDimensions, Entry::BufferUnpaddedDimensions})
    defineQuery<BufferHandle, List<int64_t>>(
        table, entry,
        [](BufferHandle &self) { return toList(self.shape.getDimensions()); });
  defineQuery<BufferHandle, List<size_t>>(
      table, Entry::BufferDynamicDimensions,
      [](BufferHandle &) { return List<size_t>{}; });
  defineQuery<BufferHandle, size_t>(
      table, Entry::BufferSize,
      [](BufferHandle &self) { return self.shape.getByteSize(); });
  defineQuery<BufferHandle, DeviceHandle *>(
      table, Entry::BufferDevice,
      [](BufferHandle &self) { return &self.device; });
  defineQuery<BufferHandle, MemoryHandle *>(
      table, Entry::BufferMemory,
      [](BufferHandle &self) { return &self.memory; });
  defineQuery<BufferHandle, EventHandle *>(
      table, Entry::BufferReadyEvent,
      [](BufferHandle &self) { return getReadyEvent(self); });
}

/// These let NumPy read a result where it is.
static void defineViews(Table &table) {
  defineQuery<BufferHandle, bool>(
      table, Entry::BufferIsOnCpu,
      [](BufferHandle &self) { return self.device.device.isHost(); });
  for (Entry entry : {Entry::BufferUnsafePointer, Entry::BufferDataPointer})
    defineQuery<BufferHandle, void *>(
        table, entry, [](BufferHandle &self) { return getAddress(self); });
  defineCommand<BufferHandle>(
      table, Entry::BufferAddExternalReference,
      [](BufferHandle &self) -> absl::Status {
        TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> memory,
                                 self.tensor->view());
        std::lock_guard lock(self.mutex);
        self.externalReferences.push_back(std::move(memory));
        return absl::OkStatus();
      });
  defineCommand<BufferHandle>(table, Entry::BufferDropExternalReference,
                              [](BufferHandle &self) {
                                std::lock_guard lock(self.mutex);
                                if (self.externalReferences.empty())
                                  return absl::InvalidArgumentError(
                                      "the buffer has no external reference");
                                self.externalReferences.pop_back();
                                return absl::OkStatus();
                              });
}

void pjrt::defineBufferEntries(Table &table) {
  defineBufferProperties(table);
  defineViews(table);

  define<FromHostCall>(table, Entry::ClientBufferFromHost,
                       [](FromHostCall &call) { return copyFromHost(call); });
  define<ToHostCall>(table, Entry::BufferToHost,
                     [](ToHostCall &call) { return copyToHost(call); });
  defineLookup<BufferHandle, DeviceHandle *, BufferHandle *>(
      table, Entry::BufferCopyToDevice,
      [](BufferHandle &self, DeviceHandle *target) {
        return copyToMemory(self, target->memories[0]);
      });
  defineLookup<BufferHandle, MemoryHandle *, BufferHandle *>(
      table, Entry::BufferCopyToMemory,
      [](BufferHandle &self, MemoryHandle *target) {
        return copyToMemory(self, *target);
      });

  defineDestroy<BufferHandle>(table, Entry::BufferDestroy);
  defineCommand<BufferHandle>(table, Entry::BufferDelete,
                              [](BufferHandle &self) {
                                self.tensor->release();
                                return absl::OkStatus();
                              });
  defineQuery<BufferHandle, bool>(
      table, Entry::BufferIsDeleted,
      [](BufferHandle &self) { return self.tensor->isReleased(); });
}
