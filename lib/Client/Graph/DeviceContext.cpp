//===- DeviceContext.cpp - Copies for an op-by-op device ------------------===//

#include "Client/Graph/Values.h"
#include "Runtime/StatusMacros.h"

namespace treadle {

/// Calls back when `event` completes, or at once if nothing was started.
static void report(const absl::Status &started,
                   const std::shared_ptr<Event> &event,
                   DeviceContext::Done done) {
  if (started.ok() && event)
    event->onReady(std::move(done));
  else
    done(started);
}

/// The host cannot access a GPU's memory, so a copy from a GPU runs on the
/// GPU's stream.
Stream &DeviceContext::getStreamFrom(Device &from) const {
  return (device.isHost() && !from.isHost() ? from : device)
      .getTransferStream();
}

absl::Status DeviceContext::startCopy(Stream &stream,
                                      const TensorHandle &source,
                                      Tensor &target) const {
  if (source.isNull())
    return absl::InvalidArgumentError("the tensor to copy is null");
  if (!target.hasStorage())
    TREADLE_RETURN_IF_ERROR(target.allocate(device, target.getShape()));
  if (target.getShape().getByteSize() == 0 &&
      source.getShape() == target.getShape())
    return absl::OkStatus();
  return copy(stream, source, target);
}

void DeviceContext::copyToDevice(std::shared_ptr<const HostTensor> source,
                                 Tensor &target, Done done) const {
  absl::Status started =
      startCopy(getTransferStream(), std::move(source), target);
  report(started, target.getDefinitionEvent(), std::move(done));
}

void DeviceContext::copyFromDevice(Device &from, std::shared_ptr<Tensor> source,
                                   Tensor &target, Done done) const {
  absl::Status started =
      startCopy(getStreamFrom(from), std::move(source), target);
  report(started, target.getDefinitionEvent(), std::move(done));
}

void DeviceContext::copyToHost(std::shared_ptr<Tensor> source, void *data,
                               Done done) const {
  if (source && source->getShape().getByteSize() == 0)
    return done(source->getStatus());
  absl::StatusOr<std::shared_ptr<Event>> event =
      download(getTransferStream(), std::move(source), data);
  report(event.status(), event.value_or(nullptr), std::move(done));
}

absl::StatusOr<OpValue> DeviceContext::bring(OpValue value) const {
  if (value.stored) {
    TREADLE_ASSIGN_OR_RETURN(auto tensor, value.stored->uploadTo(device));
    return OpValue(device, std::move(tensor));
  }
  if (value.device == &device)
    return value;
  for (std::shared_ptr<Tensor> &leaf : value.leaves) {
    auto here = std::make_shared<Tensor>(leaf->getShape());
    TREADLE_RETURN_IF_ERROR(
        startCopy(getStreamFrom(*value.device), leaf, *here));
    leaf = std::move(here);
  }
  value.device = &device;
  return value;
}

} // namespace treadle
