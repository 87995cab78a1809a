//===- BufferEntries.cpp - PJRT's buffers and transfers -------------------===//

#include "PJRT/Entries.h"
#include "PJRT/PythonHooks.h"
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

/// Returns `shape` in the given layout, or as it is if that is null.
static absl::StatusOr<Shape>
applyLayout(const Shape &shape, const PJRT_Buffer_MemoryLayout *layout) {
  if (!layout)
    return shape;
  if (layout->kind != PJRT_Buffer_MemoryLayout::kTiled ||
      layout->tileCount != 0)
    return absl::UnimplementedError(
        "Treadle does not support tiled or strided layouts");
  return shape.withLayout({layout->values.data, layout->values.size});
}

static absl::StatusOr<Shape> readShape(int elementType,
                                       List<int64_t> dimensions,
                                       const PJRT_Buffer_MemoryLayout *layout) {
  TREADLE_ASSIGN_OR_RETURN(TreadleElementType type,
                           importElementType(elementType));
  TREADLE_ASSIGN_OR_RETURN(
      Shape shape, Shape::array(type, {dimensions.data, dimensions.size}));
  return applyLayout(shape, layout);
}

/// Our kernels need only the alignment of an element. But native kernels that
/// were written for XLA may rely on this one, and so may a program that changes
/// a NumPy array after a call, as XLA copies any array that lacks it.
static bool isAlignedForSharing(const void *data) {
  return reinterpret_cast<uintptr_t>(data) % TREADLE_ALIGNMENT == 0;
}

/// XLA always copies an array of these types, because it packs their elements.
static bool isNarrowerThanByte(TreadleElementType type) {
  return type == TreadleI2 || type == TreadleU2 || type == TreadleI4 ||
         type == TreadleU4 || type == TreadleF4E2M1FN;
}

static bool canShare(const PJRT_Client_BufferFromHostBuffer_Args &call,
                     const Shape &shape) {
  if (call.hostLifetime != call.kImmutableZeroCopy ||
      !isAlignedForSharing(call.data) ||
      isNarrowerThanByte(shape.getElementType()))
    return false;
  if (call.strides.size == 0)
    return shape.getLayout().empty();
  Strides dense = shape.getStrides();
  if (call.strides.size != dense.size())
    return false;
  // The stride of a dimension with one element is never used.
  for (size_t i = 0; i < dense.size(); ++i)
    if (call.strides.data[i] != dense[i] && shape.getDimensions()[i] != 1)
      return false;
  return true;
}

static absl::Status takeFromHost(PJRT_Client_BufferFromHostBuffer_Args &call) {
  TREADLE_ASSIGN_OR_RETURN(
      Shape shape,
      readShape(call.elementType, call.dimensions, call.deviceLayout));
  PJRT_Memory &memory = call.memory ? *call.memory : call.device->memories[0];
  Device &device = memory.owner->device;
  std::shared_ptr<Tensor> tensor;
  std::shared_ptr<Event> done;
  if (device.isHost() && canShare(call, shape)) {
    done = std::make_shared<Event>();
    TREADLE_ASSIGN_OR_RETURN(
        tensor, treadle::wrap(device, shape, const_cast<void *>(call.data),
                              [done] { done->complete(absl::OkStatus()); }));
  } else {
    Strides strides = call.strides.size == 0
                          ? shape.getRowMajorStrides()
                          : Strides(call.strides.begin(), call.strides.end());
    CallStream stream(device.getTransferStream());
    TREADLE_ASSIGN_OR_RETURN(tensor, upload(device, shape, call.data, strides,
                                            nullptr, &stream.get()));
  }
  call.doneWithHost = new PJRT_Event{std::move(done)};
  call.buffer = new PJRT_Buffer(memory, std::move(tensor));
  return absl::OkStatus();
}

/// jaxlib cannot copy a DLPack array into a plugin's memory. We lend it no
/// stream, so python/treadle/_jax/dlpack.py asks for a copy in that argument.
static constexpr intptr_t kCopyIfNeeded = 1;
static constexpr intptr_t kCopyAlways = 2;

/// This is DLPack's import. JAX looks in an error for "is not aligned to".
static absl::Status
viewMemory(PJRT_Client_CreateViewOfDeviceBuffer_Args &call) {
  TREADLE_ASSIGN_OR_RETURN(
      Shape shape, readShape(call.elementType, call.dimensions, call.layout));
  PJRT_Memory &memory = call.memory ? *call.memory : call.device->memories[0];
  Device &device = memory.owner->device;
  // Left to `wrap`, these failures would release the memory.
  if (!call.data && shape.getByteSize() != 0)
    return absl::InvalidArgumentError(
        absl::StrCat("the data of ", shape.toString(), " is null"));
  if (!device.isHost() && shape.getByteSize() != 0)
    TREADLE_RETURN_IF_ERROR(checkIsOn(device, call.data));
  auto release = [release = call.release, data = call.data,
                  state = call.state] {
    if (release)
      release(data, state);
  };
  std::shared_ptr<Tensor> tensor;
  if (call.stream != kCopyAlways && isAlignedForSharing(call.data)) {
    TREADLE_ASSIGN_OR_RETURN(tensor,
                             treadle::wrap(device, shape, call.data, release));
  } else if (call.stream == kCopyAlways || call.stream == kCopyIfNeeded) {
    TREADLE_ASSIGN_OR_RETURN(
        Shape rowMajor, readShape(call.elementType, call.dimensions, nullptr));
    TREADLE_ASSIGN_OR_RETURN(tensor,
                             upload(device, device.isHost() ? rowMajor : shape,
                                    call.data, shape.getStrides()));
    release();
  } else {
    return absl::InvalidArgumentError(
        absl::StrCat("the data of ", shape.toString(), " is not aligned to ",
                     TREADLE_ALIGNMENT, " bytes."));
  }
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
  TREADLE_ASSIGN_OR_RETURN(Shape onHost, applyLayout(shape, call.hostLayout));
  CallStream stream(call.self->device.device.getTransferStream());
  TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Event> done,
                           download(stream.get(), call.self->tensor, call.data,
                                    onHost.getStrides()));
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
  noteAddressed(self.tensor);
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
        std::lock_guard lock(self.mutex);
        TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> memory,
                                 self.tensor->view());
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

  api.entries[PJRT_Client_BufferFromHostBuffer] = wrap<takeFromHost>();
  api.entries[PJRT_Client_CreateViewOfDeviceBuffer] = wrap<viewMemory>();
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
