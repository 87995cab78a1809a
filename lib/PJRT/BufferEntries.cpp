//===- BufferEntries.cpp - PJRT's buffers and transfers -------------------===//

#include "PJRT/ElementTypes.h"
#include "PJRT/Entries.h"
#include "treadle/Runtime/Transfer.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace treadle::pjrt;

static absl::StatusOr<Strides>
readLayout(const PJRT_Buffer_MemoryLayout *layout, const Shape &shape) {
  if (!layout)
    return shape.getRowMajorStrides();
  if (layout->kind != PJRT_Buffer_MemoryLayout::kTiled ||
      layout->tileCount != 0)
    return absl::UnimplementedError(
        "Treadle does not support tiled or strided layouts");
  return shape.getStrides({layout->values.data, layout->values.size});
}

/// This always copies, even where PJRT would let us use the host's memory in
/// place, because our own memory is aligned and on huge pages.
static absl::Status copyFromHost(PJRT_Client_BufferFromHostBuffer_Args &call) {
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
  PJRT_Memory &memory = call.memory ? *call.memory : call.device->memories[0];
  TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Tensor> tensor,
                           upload(memory.owner->device, shape, call.data,
                                  {call.strides.data, call.strides.size}));
  call.doneWithHost = new PJRT_Event;
  call.buffer = new PJRT_Buffer(memory, std::move(tensor));
  return absl::OkStatus();
}

static absl::Status copyToHost(PJRT_Buffer_ToHostBuffer_Args &call) {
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
  call.done = new PJRT_Event{std::move(done)};
  return absl::OkStatus();
}

static absl::StatusOr<PJRT_Buffer *> copyToMemory(PJRT_Buffer &self,
                                                  PJRT_Memory &target) {
  auto result = std::make_shared<Tensor>(self.shape);
  TREADLE_RETURN_IF_ERROR(
      copy(target.owner->device.getTransferStream(), self.tensor, *result));
  return new PJRT_Buffer(target, std::move(result));
}

static absl::StatusOr<void *> getAddress(PJRT_Buffer &self) {
  TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Buffer> memory,
                           self.tensor->getBuffer());
  return memory->materialize();
}

/// JAX aborts if this call fails, so a failure goes into the event.
static PJRT_Event *getReadyEvent(PJRT_Buffer &self) {
  std::shared_ptr<Event> event = self.tensor->getDefinitionEvent();
  if (self.tensor->isReleased()) {
    event = std::make_shared<Event>();
    event->complete(self.tensor->getStorage().status());
  }
  return new PJRT_Event{std::move(event)};
}

static void defineBufferProperties(PJRT_Api &api) {
  defineQuery<PJRT_Buffer, int>(
      api, Entry::PJRT_Buffer_ElementType, [](PJRT_Buffer &self) {
        return exportElementType(self.shape.getElementType());
      });
  for (Entry entry :
       {Entry::PJRT_Buffer_Dimensions, Entry::PJRT_Buffer_UnpaddedDimensions})
    defineQuery<PJRT_Buffer, List<int64_t>>(api, entry, [](PJRT_Buffer &self) {
      return toList(self.shape.getDimensions());
    });
  defineQuery<PJRT_Buffer, List<size_t>>(
      api, Entry::PJRT_Buffer_DynamicDimensionIndices,
      [](PJRT_Buffer &) { return List<size_t>{}; });
  defineQuery<PJRT_Buffer, size_t>(
      api, Entry::PJRT_Buffer_OnDeviceSizeInBytes,
      [](PJRT_Buffer &self) { return self.shape.getByteSize(); });
  defineQuery<PJRT_Buffer, PJRT_Device *>(
      api, Entry::PJRT_Buffer_Device,
      [](PJRT_Buffer &self) { return &self.device; });
  defineQuery<PJRT_Buffer, PJRT_Memory *>(
      api, Entry::PJRT_Buffer_Memory,
      [](PJRT_Buffer &self) { return &self.memory; });
  defineQuery<PJRT_Buffer, PJRT_Event *>(
      api, Entry::PJRT_Buffer_ReadyEvent,
      [](PJRT_Buffer &self) { return getReadyEvent(self); });
}

/// These let NumPy read a result without a copy.
static void defineViews(PJRT_Api &api) {
  defineQuery<PJRT_Buffer, bool>(
      api, Entry::PJRT_Buffer_IsOnCpu,
      [](PJRT_Buffer &self) { return self.device.device.isHost(); });
  for (Entry entry : {Entry::PJRT_Buffer_UnsafePointer,
                      Entry::PJRT_Buffer_OpaqueDeviceMemoryDataPointer})
    defineQuery<PJRT_Buffer, void *>(
        api, entry, [](PJRT_Buffer &self) { return getAddress(self); });
  defineCommand<PJRT_Buffer>(
      api, Entry::PJRT_Buffer_IncreaseExternalReferenceCount,
      [](PJRT_Buffer &self) -> absl::Status {
        TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> memory,
                                 self.tensor->view());
        std::lock_guard lock(self.mutex);
        self.externalReferences.push_back(std::move(memory));
        return absl::OkStatus();
      });
  defineCommand<PJRT_Buffer>(api,
                             Entry::PJRT_Buffer_DecreaseExternalReferenceCount,
                             [](PJRT_Buffer &self) {
                               std::lock_guard lock(self.mutex);
                               if (self.externalReferences.empty())
                                 return absl::InvalidArgumentError(
                                     "the buffer has no external reference");
                               self.externalReferences.pop_back();
                               return absl::OkStatus();
                             });
}

void pjrt::defineBufferEntries(PJRT_Api &api) {
  defineBufferProperties(api);
  defineViews(api);

  define<PJRT_Client_BufferFromHostBuffer_Args>(
      api, Entry::PJRT_Client_BufferFromHostBuffer,
      [](PJRT_Client_BufferFromHostBuffer_Args &call) {
        return copyFromHost(call);
      });
  define<PJRT_Buffer_ToHostBuffer_Args>(
      api, Entry::PJRT_Buffer_ToHostBuffer,
      [](PJRT_Buffer_ToHostBuffer_Args &call) { return copyToHost(call); });
  defineLookup<PJRT_Buffer, PJRT_Device *, PJRT_Buffer *>(
      api, Entry::PJRT_Buffer_CopyToDevice,
      [](PJRT_Buffer &self, PJRT_Device *target) {
        return copyToMemory(self, target->memories[0]);
      });
  defineLookup<PJRT_Buffer, PJRT_Memory *, PJRT_Buffer *>(
      api, Entry::PJRT_Buffer_CopyToMemory,
      [](PJRT_Buffer &self, PJRT_Memory *target) {
        return copyToMemory(self, *target);
      });

  defineDestroy<PJRT_Buffer>(api, Entry::PJRT_Buffer_Destroy);
  defineCommand<PJRT_Buffer>(api, Entry::PJRT_Buffer_Delete,
                             [](PJRT_Buffer &self) {
                               self.tensor->release();
                               return absl::OkStatus();
                             });
  defineQuery<PJRT_Buffer, bool>(
      api, Entry::PJRT_Buffer_IsDeleted,
      [](PJRT_Buffer &self) { return self.tensor->isReleased(); });
}
