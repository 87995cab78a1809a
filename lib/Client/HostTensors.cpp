//===- HostTensors.cpp - Arrays of the host, for a run on any device ------===//

#include "Client/HostTensors.h"

#include "Runtime/CPU/HostAllocator.h"
#include "Runtime/StatusMacros.h"
#include "treadle/Runtime/Transfer.h"

using namespace treadle;

std::shared_ptr<Allocator> treadle::getHostAllocator(const Device &device) {
  return device.isHost() ? device.getAllocator()
                         : std::make_shared<HostAllocator>();
}

absl::StatusOr<TensorHandle>
treadle::placeOn(Device &device, std::shared_ptr<const HostTensor> array,
                 const Shape &wanted) {
  const Shape &shape =
      wanted.isCompatible(array->shape) ? wanted : array->shape;
  if (device.isHost() && shape == array->shape)
    return TensorHandle(std::move(array));
  TREADLE_ASSIGN_OR_RETURN(std::byte * data, array->buffer->materialize());
  TREADLE_ASSIGN_OR_RETURN(
      std::shared_ptr<Tensor> tensor,
      upload(device, shape, data, array->shape.getStrides()));
  return TensorHandle(std::move(tensor));
}

absl::StatusOr<std::shared_ptr<const HostTensor>>
treadle::bringToHost(Device &device, const std::shared_ptr<Tensor> &tensor) {
  TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Buffer> buffer, tensor->getBuffer());
  const Shape &stored = tensor->getShape();
  TREADLE_ASSIGN_OR_RETURN(Shape shape, Shape::array(stored.getElementType(),
                                                     stored.getDimensions()));
  if (!buffer->isOnHost() || shape != stored) {
    buffer =
        std::make_shared<Buffer>(getHostAllocator(device), buffer->getSize());
    TREADLE_ASSIGN_OR_RETURN(std::byte * data, buffer->materialize());
    TREADLE_ASSIGN_OR_RETURN(
        std::shared_ptr<Event> copied,
        download(device.getTransferStream(), tensor, data, shape.getStrides()));
    TREADLE_RETURN_IF_ERROR(copied->wait());
  }
  return std::make_shared<HostTensor>(
      HostTensor{std::move(shape), std::move(buffer)});
}
