//===- BufferEntries.cpp - PJRT's buffers and transfers -------------------===//

#include "PJRT/Entries.h"
#include "treadle/Runtime/Transfer.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace treadle::pjrt;

/// Up to TreadleU4, the types are numbered alike on both sides.
static_assert(TreadleBool == 1 && TreadleU4 == 22);

/// PJRT's numbers for the rest. It has none for floats of 6 bits.
static constexpr std::pair<int, TreadleElementType> kLaterTypes[] = {
    {24, TreadleI2},     {25, TreadleU2},        {26, TreadleF8E4M3},
    {27, TreadleF8E3M4}, {28, TreadleF8E8M0FNU}, {29, TreadleF4E2M1FN}};

static absl::StatusOr<TreadleElementType> importElementType(int type) {
  if (type >= TreadleBool && type <= TreadleU4)
    return static_cast<TreadleElementType>(type);
  for (auto [theirs, ours] : kLaterTypes)
    if (theirs == type)
      return ours;
  return absl::UnimplementedError(
      absl::StrCat("Treadle does not support the element type ",
                   type == 30   ? "int1"
                   : type == 31 ? "uint1"
                                : absl::StrCat("number ", type)));
}

int pjrt::exportElementType(TreadleElementType type) {
  for (auto [theirs, ours] : kLaterTypes)
    if (ours == type)
      return theirs;
  return type <= TreadleU4 ? type : 0;
}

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
  CallStream stream(call.self->device.device.getTransferStream());
  TREADLE_ASSIGN_OR_RETURN(
      std::shared_ptr<Event> done,
      download(stream.get(), call.self->tensor, call.data, strides));
  call.done = new PJRT_Event{std::move(done)};
  return absl::OkStatus();
}

static absl::StatusOr<PJRT_Buffer *> copyToMemory(PJRT_Buffer &self,
                                                  PJRT_Memory &target) {
  auto result = std::make_shared<Tensor>(self.shape);
  CallStream stream(target.owner->device.getTransferStream());
  TREADLE_RETURN_IF_ERROR(copy(stream.get(), self.tensor, *result));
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
  api.entries[PJRT_Buffer_ElementType] = query<int>([](PJRT_Buffer &self) {
    return exportElementType(self.shape.getElementType());
  });
  for (Entry entry : {PJRT_Buffer_Dimensions, PJRT_Buffer_UnpaddedDimensions})
    api.entries[entry] = query<List<int64_t>>(
        [](PJRT_Buffer &self) { return toList(self.shape.getDimensions()); });
  api.entries[PJRT_Buffer_DynamicDimensionIndices] =
      query<List<size_t>>([](PJRT_Buffer &) { return List<size_t>{}; });
  api.entries[PJRT_Buffer_OnDeviceSizeInBytes] =
      query<size_t>([](PJRT_Buffer &self) { return self.shape.getByteSize(); });
  api.entries[PJRT_Buffer_Device] =
      query<PJRT_Device *>([](PJRT_Buffer &self) { return &self.device; });
  api.entries[PJRT_Buffer_Memory] =
      query<PJRT_Memory *>([](PJRT_Buffer &self) { return &self.memory; });
  api.entries[PJRT_Buffer_ReadyEvent] = query<PJRT_Event *>(
      [](PJRT_Buffer &self) { return getReadyEvent(self); });
}

/// These let NumPy read a result without a copy.
static void defineViews(PJRT_Api &api) {
  api.entries[PJRT_Buffer_IsOnCpu] = query<bool>(
      [](PJRT_Buffer &self) { return self.device.device.isHost(); });
  for (Entry entry :
       {PJRT_Buffer_UnsafePointer, PJRT_Buffer_OpaqueDeviceMemoryDataPointer})
    api.entries[entry] =
        query<void *>([](PJRT_Buffer &self) { return getAddress(self); });
  api.entries[PJRT_Buffer_IncreaseExternalReferenceCount] =
      command([](PJRT_Buffer &self) -> absl::Status {
        TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> memory,
                                 self.tensor->view());
        std::lock_guard lock(self.mutex);
        self.externalReferences.push_back(std::move(memory));
        return absl::OkStatus();
      });
  api.entries[PJRT_Buffer_DecreaseExternalReferenceCount] =
      command([](PJRT_Buffer &self) {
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

  api.entries[PJRT_Client_BufferFromHostBuffer] = wrap<copyFromHost>();
  api.entries[PJRT_Buffer_ToHostBuffer] = wrap<copyToHost>();
  api.entries[PJRT_Buffer_CopyToDevice] =
      lookup<PJRT_Buffer *>([](PJRT_Buffer &self, PJRT_Device *target) {
        return copyToMemory(self, target->memories[0]);
      });
  api.entries[PJRT_Buffer_CopyToMemory] =
      lookup<PJRT_Buffer *>([](PJRT_Buffer &self, PJRT_Memory *target) {
        return copyToMemory(self, *target);
      });

  api.entries[PJRT_Buffer_Destroy] = destroy<PJRT_Buffer>();
  api.entries[PJRT_Buffer_Delete] = command([](PJRT_Buffer &self) {
    self.tensor->release();
    return absl::OkStatus();
  });
  api.entries[PJRT_Buffer_IsDeleted] =
      query<bool>([](PJRT_Buffer &self) { return self.tensor->isReleased(); });
}
