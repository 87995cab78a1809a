//===- Transfer.cpp - Copies to, from and between devices -----------------===//

#include "treadle/Runtime/Transfer.h"

#include "Runtime/ScalarBytes.h"
#include "Runtime/StatusMacros.h"
#include "Runtime/StridedCopy.h"
#include "Runtime/Trace.h"

#include "absl/strings/str_cat.h"

using namespace treadle;

static int64_t estimateCopyCycles(const Shape &shape) {
  return shape.getByteSize() / 4;
}

static trace::Span traceTransfer(const Device &device, StreamId stream,
                                 const char *name, int64_t bytes) {
  return {stream, [&] {
            return trace::Activity{.kind = trace::Kind::Transfer,
                                   .name = name,
                                   .bytes = bytes,
                                   .device = device.getName()};
          }};
}

static absl::StatusOr<Strides>
describeHostArray(const Shape &shape, const void *data,
                  absl::Span<const int64_t> strides) {
  if (shape.isTuple())
    return absl::InvalidArgumentError(absl::StrCat(
        "expected an array to transfer, but got ", shape.toString()));
  if (!data && shape.getByteSize() != 0)
    return absl::InvalidArgumentError(
        absl::StrCat("the data of ", shape.toString(), " is null"));
  if (strides.empty())
    return shape.getStrides();
  if (strides.size() != shape.getDimensions().size())
    return absl::InvalidArgumentError(
        absl::StrCat("expected ", shape.getDimensions().size(), " strides for ",
                     shape.toString(), ", but got ", strides.size()));
  return Strides(strides.begin(), strides.end());
}

static std::shared_ptr<Tensor> makeTensor(const Device &device,
                                          const Shape &shape,
                                          std::shared_ptr<Buffer> buffer) {
  return std::make_shared<Tensor>(Storage{
      shape, device.getUniqueId(), device.getOrdinal(), {std::move(buffer)}});
}

/// Refuses memory that the stream's device cannot reach.
static absl::Status checkReach(const Stream &stream, const Buffer &buffer) {
  if (buffer.isOnHost() || !stream.getDevice().isHost())
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a stream of ", stream.getDevice().getName(),
                   " cannot copy the memory of another platform"));
}

absl::StatusOr<std::shared_ptr<Tensor>>
treadle::upload(Device &device, const Shape &shape, const void *data,
                absl::Span<const int64_t> strides,
                const std::shared_ptr<Allocator> &allocator, Stream *stream) {
  TREADLE_ASSIGN_OR_RETURN(Strides hostStrides,
                           describeHostArray(shape, data, strides));
  if (allocator && allocator->getPlatform() != device.getDescription().platform)
    return absl::InvalidArgumentError(
        absl::StrCat("expected an allocator for ", device.getName(),
                     ", but got one for '", allocator->getPlatform(), "'"));
  auto buffer = std::make_shared<Buffer>(
      allocator ? allocator : device.getAllocator(), shape.getByteSize());
  TREADLE_ASSIGN_OR_RETURN(std::byte * target, buffer->materialize());
  const auto *source = static_cast<const std::byte *>(data);
  trace::Span span = traceTransfer(device, trace::kCallingThread, "upload",
                                   shape.getByteSize());
  if (device.isHost()) {
    copyStrided(shape, source, hostStrides, target, shape.getStrides());
    return makeTensor(device, shape, std::move(buffer));
  }

  TREADLE_ASSIGN_OR_RETURN(bool isOnDevice, device.awaitForeignMemory(data));
  std::vector<std::byte> dense;
  if (hostStrides != shape.getStrides()) {
    if (isOnDevice)
      return absl::InvalidArgumentError(
          absl::StrCat("expected memory of ", device.getName(),
                       " in the layout of ", shape.toString()));
    dense.resize(shape.getByteSize());
    copyStrided(shape, source, hostStrides, dense.data(), shape.getStrides());
    source = dense.data();
  }
  if (!stream)
    stream = &device.getTransferStream();
  auto send = [&](Event &) {
    return device.copy(*stream, target, source, shape.getByteSize(),
                       isOnDevice ? CopyDirection::OnDevice
                                  : CopyDirection::ToDevice);
  };
  TREADLE_RETURN_IF_ERROR(stream->enqueue(send, /*estimatedCycles=*/0)->wait());
  return makeTensor(device, shape, std::move(buffer));
}

absl::Status treadle::checkIsOn(Device &gpu, const void *data) {
  TREADLE_ASSIGN_OR_RETURN(bool isOnDevice, gpu.awaitForeignMemory(data));
  return isOnDevice ? absl::OkStatus()
                    : absl::InvalidArgumentError(absl::StrCat(
                          gpu.getName(), " cannot use host memory in place"));
}

absl::StatusOr<std::shared_ptr<Tensor>>
treadle::wrap(Device &device, const Shape &shape, void *data,
              absl::AnyInvocable<void()> release) {
  auto buffer = std::make_shared<Buffer>(static_cast<std::byte *>(data),
                                         shape.getByteSize(),
                                         std::move(release), device.isHost());
  TREADLE_RETURN_IF_ERROR(describeHostArray(shape, data, {}).status());
  if (!device.isHost() && shape.getByteSize() != 0)
    TREADLE_RETURN_IF_ERROR(checkIsOn(device, data));
  size_t alignment = device.isHost() ? getScalarBytes(shape.getElementType())
                                     : TREADLE_ALIGNMENT;
  if (reinterpret_cast<uintptr_t>(data) % alignment != 0)
    return absl::InvalidArgumentError(
        absl::StrCat("expected the data of ", shape.toString(),
                     " at a multiple of ", alignment, " bytes"));
  return makeTensor(device, shape, std::move(buffer));
}

/// Takes a usage hold. A host tensor needs none.
static absl::StatusOr<std::optional<Tensor::Hold>>
holdForReading(const TensorHandle &source) {
  Tensor *tensor = source.getDeviceTensor();
  if (!tensor)
    return std::nullopt;
  return tensor->hold(HoldKind::Usage);
}

static absl::Status copyToHost(Stream &stream, const Shape &shape,
                               const Operand &operand, std::byte *target,
                               const Strides &strides) {
  TREADLE_ASSIGN_OR_RETURN(std::byte * source, operand.resolve());
  trace::Span span = traceTransfer(stream.getDevice(), stream.getId(),
                                   "download", shape.getByteSize());
  std::vector<std::byte> dense;
  if (!operand.buffer->isOnHost()) {
    bool isDense = strides == shape.getStrides();
    dense.resize(isDense ? 0 : shape.getByteSize());
    TREADLE_RETURN_IF_ERROR(
        stream.getDevice().copy(stream, isDense ? target : dense.data(), source,
                                shape.getByteSize(), CopyDirection::ToHost));
    if (isDense)
      return absl::OkStatus();
    source = dense.data();
  }
  copyStrided(shape, source, shape.getStrides(), target, strides);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Event>>
treadle::download(Stream &stream, const TensorHandle &source, void *data,
                  absl::Span<const int64_t> strides) {
  if (source.isNull())
    return absl::InvalidArgumentError("the tensor to download is null");
  const Shape &shape = source.getShape();
  TREADLE_ASSIGN_OR_RETURN(Strides hostStrides,
                           describeHostArray(shape, data, strides));
  TREADLE_ASSIGN_OR_RETURN(auto hold, holdForReading(source));
  TREADLE_ASSIGN_OR_RETURN(Operand operand, source.readOn(stream));
  TREADLE_RETURN_IF_ERROR(checkReach(stream, *operand.buffer));
  std::shared_ptr<Event> done = stream.enqueue(
      [&stream, shape, operand = std::move(operand), data,
       hostStrides](Event &) {
        return copyToHost(stream, shape, operand,
                          static_cast<std::byte *>(data), hostStrides);
      },
      estimateCopyCycles(shape));
  source.recordUsage(done, stream);
  return done;
}

static absl::Status copyBuffer(Stream &stream, const Operand &source,
                               Buffer &target) {
  TREADLE_ASSIGN_OR_RETURN(std::byte * from, source.resolve());
  TREADLE_ASSIGN_OR_RETURN(std::byte * to, target.materialize());
  trace::Span span = traceTransfer(stream.getDevice(), stream.getId(), "copy",
                                   target.getSize());
  CopyDirection direction = target.isOnHost() ? CopyDirection::ToHost
                            : source.buffer->isOnHost()
                                ? CopyDirection::ToDevice
                                : CopyDirection::OnDevice;
  return stream.getDevice().copy(stream, to, from, target.getSize(), direction);
}

/// The caller must hold both tensors.
static absl::Status enqueueCopy(Stream &stream, const TensorHandle &source,
                                Tensor &target) {
  TREADLE_ASSIGN_OR_RETURN(Operand operand, source.readOn(stream));
  TREADLE_RETURN_IF_ERROR(checkReach(stream, *operand.buffer));
  if (!target.hasStorage())
    TREADLE_RETURN_IF_ERROR(
        target.allocate(stream.getDevice(), target.getShape()));
  TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Buffer> buffer, target.getBuffer());
  TREADLE_RETURN_IF_ERROR(checkReach(stream, *buffer));
  target.waitForAllUsesOn(stream);
  std::shared_ptr<Event> done = stream.enqueue(
      [&stream, operand = std::move(operand), buffer = std::move(buffer)](
          Event &) { return copyBuffer(stream, operand, *buffer); },
      estimateCopyCycles(target.getShape()));
  source.recordUsage(done, stream);
  target.resetDefinitionEvent(std::move(done), stream);
  return absl::OkStatus();
}

absl::Status treadle::copy(Stream &stream, const TensorHandle &source,
                           Tensor &target) {
  if (source.isNull())
    return absl::InvalidArgumentError("the tensor to copy is null");
  if (source.getShape() != target.getShape())
    return absl::InvalidArgumentError(
        absl::StrCat("cannot copy ", source.getShape().toString(), " into ",
                     target.getShape().toString()));
  if (source.getDeviceTensor() == &target)
    return target.getBuffer().status();
  if (std::less()(source.getDeviceTensor(), &target)) {
    TREADLE_ASSIGN_OR_RETURN(auto reading, holdForReading(source));
    TREADLE_ASSIGN_OR_RETURN(auto writing, target.hold(HoldKind::Overwrite));
    return enqueueCopy(stream, source, target);
  }
  TREADLE_ASSIGN_OR_RETURN(auto writing, target.hold(HoldKind::Overwrite));
  TREADLE_ASSIGN_OR_RETURN(auto reading, holdForReading(source));
  return enqueueCopy(stream, source, target);
}
