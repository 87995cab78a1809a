//===- Tensor.cpp - A device value and the events that order its uses -----===//

#include "treadle/Runtime/Tensor.h"

#include "Runtime/StatusMacros.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

using namespace treadle;

absl::StatusOr<std::byte *> Operand::resolve() const {
  if (definition)
    TREADLE_RETURN_IF_ERROR(definition->poll());
  return buffer->materialize();
}

absl::Status Tensor::checkStorageLocked() const {
  if (storage)
    return absl::OkStatus();
  if (releaseReason)
    return absl::InvalidArgumentError(absl::StrCat(
        "the tensor ", shape.toString(), " has been ", releaseReason));
  return absl::FailedPreconditionError(
      absl::StrCat("the tensor ", shape.toString(), " has no storage"));
}

bool Tensor::hasStorage() const {
  std::lock_guard lock(mutex);
  return storage.has_value();
}

absl::StatusOr<Storage> Tensor::getStorage() const {
  std::lock_guard lock(mutex);
  TREADLE_RETURN_IF_ERROR(checkStorageLocked());
  return *storage;
}

/// Leaves the old storage to the caller, to be freed outside the lock.
void Tensor::replaceLocked(std::optional<Storage> &replacement) {
  storage.swap(replacement);
  releaseReason = nullptr;
  definition.reset();
  definedOn.clear();
  usages.clear();
}

void Tensor::setStorage(Storage replacement) {
  std::optional<Storage> other = std::move(replacement);
  std::lock_guard lock(mutex);
  replaceLocked(other);
}

static absl::Status allocateArrays(const Device &device, const Shape &shape,
                                   Storage &storage) {
  if (!shape.isTuple()) {
    storage.buffers.push_back(
        std::make_shared<Buffer>(device.getAllocator(), shape.getByteSize()));
    return storage.buffers.back()->materialize().status();
  }
  for (const Shape &element : shape.getTupleElements())
    TREADLE_RETURN_IF_ERROR(allocateArrays(device, element, storage));
  return absl::OkStatus();
}

absl::Status Tensor::allocate(const Device &device, const Shape &deviceShape) {
  Storage fresh{deviceShape, device.getUniqueId(), device.getOrdinal(), {}};
  TREADLE_RETURN_IF_ERROR(allocateArrays(device, deviceShape, fresh));
  setStorage(std::move(fresh));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Buffer>> Tensor::getBuffer() const {
  std::lock_guard lock(mutex);
  TREADLE_RETURN_IF_ERROR(checkArrayLocked());
  return storage->buffers.front();
}

static absl::Status checkFits(const Buffer *buffer, const Shape &shape) {
  if (buffer && buffer->getSize() == shape.getByteSize())
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the tensor ", shape.toString(),
                   " is malformed: its buffer does not fit its shape"));
}

absl::Status Tensor::checkArrayLocked() const {
  TREADLE_RETURN_IF_ERROR(checkStorageLocked());
  if (shape.isTuple() || storage->shape != shape)
    return absl::InvalidArgumentError(absl::StrCat(
        "expected the tensor ", shape.toString(),
        " to be stored as one array of that shape, but it is stored as ",
        storage->shape.toString()));
  return checkFits(storage->buffers.size() == 1 ? storage->buffers[0].get()
                                                : nullptr,
                   shape);
}

absl::Status Tensor::checkIsOn(const Device &device) const {
  std::lock_guard lock(mutex);
  TREADLE_RETURN_IF_ERROR(checkArrayLocked());
  if (storage->device == device.getUniqueId())
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "expected a tensor on ", device.getName(), ", but it is on device ",
      storage->deviceOrdinal,
      storage->deviceOrdinal == device.getOrdinal() ? " of another platform"
                                                    : ""));
}

absl::StatusOr<Tensor::Hold> Tensor::hold(HoldKind kind) {
  std::unique_lock lock(mutex);
  unheld.wait(lock, [&] { return !isHeldExclusively; });
  if (releaseReason)
    return checkStorageLocked();
  if (kind == HoldKind::Usage) {
    ++usageHolds;
    return Hold(this, kind);
  }
  isHeldExclusively = true;
  unheld.wait(lock, [&] { return usageHolds == 0; });
  bool isRefused =
      kind == HoldKind::Donation && storage &&
      std::ranges::any_of(storage->buffers, &Buffer::isHeldExternally);
  lock.unlock();
  Hold exclusive(this, kind);
  if (isRefused)
    return absl::InvalidArgumentError(absl::StrCat(
        "the tensor ", shape.toString(),
        " cannot be donated while another library owns or views its memory"));
  return exclusive;
}

Tensor::Hold::~Hold() {
  if (!tensor)
    return;
  std::lock_guard lock(tensor->mutex);
  if (kind == HoldKind::Usage)
    --tensor->usageHolds;
  else
    tensor->isHeldExclusively = false;
  tensor->unheld.notify_all();
}

void Tensor::Hold::confirmDonation() { tensor->discard("donated"); }

void Tensor::discard(const char *how) {
  std::optional<Storage> old;
  std::lock_guard lock(mutex);
  replaceLocked(old);
  releaseReason = how;
}

void Tensor::release() {
  if (absl::StatusOr<Hold> exclusive = hold(HoldKind::Overwrite);
      exclusive.ok())
    discard("deleted");
}

bool Tensor::isReleased() const {
  std::lock_guard lock(mutex);
  return releaseReason != nullptr;
}

absl::StatusOr<std::shared_ptr<std::byte>> Tensor::view() {
  TREADLE_ASSIGN_OR_RETURN(Hold usage, hold(HoldKind::Usage));
  TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Buffer> buffer, getBuffer());
  TREADLE_ASSIGN_OR_RETURN(std::byte * data, buffer->materialize());
  ++buffer->views;
  return std::shared_ptr<std::byte>(data,
                                    [buffer](std::byte *) { --buffer->views; });
}

std::shared_ptr<Event> Tensor::getDefinitionEvent() const {
  std::lock_guard lock(mutex);
  return definition;
}

void Tensor::resetDefinitionEvent(std::shared_ptr<Event> event,
                                  const Stream &stream) {
  std::lock_guard lock(mutex);
  definition = std::move(event);
  definedOn = {stream.getId()};
}

void Tensor::waitForDefinitionOn(Stream &stream) {
  std::lock_guard lock(mutex);
  waitForDefinitionLocked(stream);
}

void Tensor::waitForDefinitionLocked(Stream &stream) {
  if (!definition || definition->isReady() ||
      absl::c_linear_search(definedOn, stream.getId()))
    return;
  stream.waitFor(definition);
  definedOn.push_back(stream.getId());
}

absl::Status Tensor::getStatus() const {
  std::lock_guard lock(mutex);
  return definition ? definition->poll() : absl::OkStatus();
}

absl::Status Tensor::waitForDefinition() const {
  std::shared_ptr<Event> event = getDefinitionEvent();
  return event ? event->wait() : absl::OkStatus();
}

absl::StatusOr<Operand> Tensor::readOn(Stream &stream) {
  std::lock_guard lock(mutex);
  TREADLE_RETURN_IF_ERROR(checkArrayLocked());
  waitForDefinitionLocked(stream);
  return Operand{storage->buffers.front(), definition};
}

void Tensor::recordUsage(const std::shared_ptr<Event> &event,
                         const Stream &stream) {
  if (event->isReady())
    return;
  std::lock_guard lock(mutex);
  auto isOver = [](const Usage &usage) { return usage.event->isReady(); };
  usages.erase(std::remove_if(usages.begin(), usages.end(), isOver),
               usages.end());
  auto *previous = absl::c_find_if(usages, [&](const Usage &usage) {
    return usage.stream == stream.getId();
  });
  // Threads that enqueue on one stream may get here in another order than they
  // enqueued.
  if (previous == usages.end())
    usages.push_back({stream.getId(), event});
  else if (previous->event->getPosition() < event->getPosition())
    previous->event = event;
}

void Tensor::waitForAllUsesOn(Stream &stream) {
  std::lock_guard lock(mutex);
  waitForDefinitionLocked(stream);
  for (const Usage &usage : usages)
    if (usage.stream != stream.getId())
      stream.waitFor(usage.event);
}

bool TensorHandle::isNull() const {
  return std::visit([](const auto &pointer) { return !pointer; }, tensor);
}

Tensor *TensorHandle::getDeviceTensor() const {
  const auto *onDevice = std::get_if<std::shared_ptr<Tensor>>(&tensor);
  return onDevice ? onDevice->get() : nullptr;
}

const Shape &TensorHandle::getShape() const {
  if (Tensor *onDevice = getDeviceTensor())
    return onDevice->getShape();
  return std::get<std::shared_ptr<const HostTensor>>(tensor)->shape;
}

absl::StatusOr<Operand> TensorHandle::readOn(Stream &stream) const {
  if (Tensor *onDevice = getDeviceTensor())
    return onDevice->readOn(stream);
  const HostTensor &host = *std::get<std::shared_ptr<const HostTensor>>(tensor);
  TREADLE_RETURN_IF_ERROR(checkFits(host.buffer.get(), host.shape));
  return Operand{host.buffer, nullptr};
}

void TensorHandle::recordUsage(const std::shared_ptr<Event> &event,
                               const Stream &stream) const {
  if (Tensor *onDevice = getDeviceTensor())
    onDevice->recordUsage(event, stream);
}
