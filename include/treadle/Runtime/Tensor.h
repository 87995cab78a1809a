//===- Tensor.h - A device value and the events that order its uses -------===//

#ifndef TREADLE_RUNTIME_TENSOR_H
#define TREADLE_RUNTIME_TENSOR_H

#include "treadle/Runtime/Buffer.h"
#include "treadle/Runtime/Device.h"
#include "treadle/Runtime/Shape.h"

#include <utility>
#include <variant>

namespace treadle {

/// A buffer for each array of a shape, in pre-order.
struct Storage {
  Shape shape;
  UniqueDeviceId device;
  int deviceOrdinal;
  absl::InlinedVector<std::shared_ptr<Buffer>, 1> buffers;
};

/// An array that pending work will read. It keeps the memory alive.
struct Operand {
  /// Returns the array's address, or the error of the work that should have
  /// written it. Call this only from the work that reads the array.
  absl::StatusOr<std::byte *> resolve() const;

  std::shared_ptr<Buffer> buffer;
  /// Null if nothing had to be waited for.
  std::shared_ptr<Event> definition;
};

enum class HoldKind {
  /// Many threads may have this hold. It lasts while a reader is being
  /// enqueued.
  Usage,
  /// This hold is exclusive. It lasts while a writer is being enqueued.
  Overwrite,
  /// This hold is exclusive, and is refused while another library owns or views
  /// the memory.
  Donation,
};

/// A value on a device. Its definition event completes when the value has been
/// written, or fails with the reason why it never will be. A tensor without
/// that event is ready on every stream. Its usage events complete when the
/// value is no longer being read. Thread-safe.
class Tensor {
public:
  /// Keeps other threads from deleting, donating or overwriting a tensor, which
  /// must outlive it. To hold several, take them in order of address.
  class Hold {
  public:
    Hold(Hold &&other) noexcept
        : tensor(std::exchange(other.tensor, nullptr)), kind(other.kind) {}
    ~Hold();

    /// Marks the tensor as donated. A donation hold that is destroyed without
    /// this call leaves the tensor valid.
    void confirmDonation();

  private:
    friend class Tensor;
    Hold(Tensor *tensor, HoldKind kind) : tensor(tensor), kind(kind) {}

    Tensor *tensor;
    HoldKind kind;
  };

  /// A tensor that has no storage yet.
  explicit Tensor(Shape shape) : shape(std::move(shape)) {}
  explicit Tensor(Storage storage)
      : shape(storage.shape), storage(std::move(storage)) {}

  const Shape &getShape() const { return shape; }

  bool hasStorage() const;
  /// Fails with FailedPrecondition if there is no storage yet, and with
  /// InvalidArgument if the tensor has been deleted or donated.
  absl::StatusOr<Storage> getStorage() const;
  /// Lets go of the old storage, and of the events that belonged to it.
  void setStorage(Storage replacement);
  /// Replaces the storage by new memory for `deviceShape`, which need not be
  /// the tensor's own shape. A failure changes nothing.
  absl::Status allocate(const Device &device, const Shape &deviceShape);
  /// The one buffer of a tensor that is stored as a plain array.
  absl::StatusOr<std::shared_ptr<Buffer>> getBuffer() const;
  /// Refuses a tensor that is not stored as a plain array on `device`.
  absl::Status checkIsOn(const Device &device) const;

  /// Waits for the holds that conflict. Refuses a deleted or donated tensor.
  absl::StatusOr<Hold> hold(HoldKind kind);
  /// An external hold: the memory stays allocated, and cannot be donated, for
  /// as long as the pointer lasts. It does not wait for the definition.
  absl::StatusOr<std::shared_ptr<std::byte>> view();
  /// Drops the storage once no hold is left. The memory stays allocated until
  /// pending work has finished with it.
  void release();
  /// Whether it has been deleted or donated.
  bool isReleased() const;

  std::shared_ptr<Event> getDefinitionEvent() const;
  /// Records that the work behind `event`, on `stream`, writes the value. Every
  /// other stream then has to wait for it again.
  void resetDefinitionEvent(std::shared_ptr<Event> event, const Stream &stream);
  /// Orders later work on `stream` after the definition, without blocking.
  void waitForDefinitionOn(Stream &stream);
  /// Returns the definition's error if it has failed by now, and otherwise OK.
  absl::Status getStatus() const;
  /// Blocks the caller until the definition has an outcome, and gives that.
  absl::Status waitForDefinition() const;

  /// Prepares a read by work that is about to be enqueued on `stream`.
  absl::StatusOr<Operand> readOn(Stream &stream);
  /// Records that `stream` reads the value until `event` completes.
  void recordUsage(const std::shared_ptr<Event> &event, const Stream &stream);
  /// Orders later work on `stream` after the writer and every reader, so that
  /// it may overwrite the value.
  void waitForAllUsesOn(Stream &stream);

private:
  struct Usage {
    StreamId stream;
    std::shared_ptr<Event> event;
  };

  absl::Status checkStorageLocked() const;
  absl::Status checkArrayLocked() const;
  void replaceLocked(std::optional<Storage> &replacement);
  void discard(const char *how);
  void waitForDefinitionLocked(Stream &stream);

  const Shape shape;
  mutable std::mutex mutex;
  std::condition_variable unheld;
  int usageHolds = 0;
  bool isHeldExclusively = false;
  std::optional<Storage> storage;
  /// "deleted" or "donated", once it has been.
  const char *releaseReason = nullptr;
  std::shared_ptr<Event> definition;
  absl::InlinedVector<StreamId, 2> definedOn;
  /// Only the latest usage of each stream is kept.
  absl::InlinedVector<Usage, 1> usages;
};

/// An ordinary array in host memory: dense and already written.
struct HostTensor {
  Shape shape;
  std::shared_ptr<Buffer> buffer;
};

/// Either kind of tensor, as launches and copies take them.
class TensorHandle {
public:
  TensorHandle(std::shared_ptr<Tensor> tensor) : tensor(std::move(tensor)) {}
  TensorHandle(std::shared_ptr<const HostTensor> tensor)
      : tensor(std::move(tensor)) {}

  /// Returns whether the handle was made from a null pointer. If so, no other
  /// method may be called.
  bool isNull() const;
  /// Null for a host tensor.
  Tensor *getDeviceTensor() const;
  const Shape &getShape() const;

  /// As in Tensor. A host tensor needs no ordering.
  absl::StatusOr<Operand> readOn(Stream &stream) const;
  void recordUsage(const std::shared_ptr<Event> &event,
                   const Stream &stream) const;

private:
  std::variant<std::shared_ptr<Tensor>, std::shared_ptr<const HostTensor>>
      tensor;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_TENSOR_H
