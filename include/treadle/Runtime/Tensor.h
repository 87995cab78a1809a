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

/// What pending work keeps of an array that it reads.
struct Operand {
  /// The failure of the work that was to write the array, or else its address.
  /// For use once the stream has reached the reader.
  absl::StatusOr<std::byte *> resolve() const;

  std::shared_ptr<Buffer> buffer;
  /// Null if nothing had to be waited for.
  std::shared_ptr<Event> definition;
};

enum class HoldKind {
  /// Shared. It lasts while a reader is being enqueued.
  Usage,
  /// Exclusive. It lasts while a writer is being enqueued.
  Overwrite,
  /// Exclusive, and refused while another library owns or views the memory.
  Donation,
};

/// The definition event says when the value has been written, or why it never
/// will be; without one, the value is there for every stream. The usage events
/// say when it is no longer being read. Thread-safe.
class Tensor {
public:
  /// Keeps other threads from deleting, donating or overwriting a tensor, which
  /// must outlive it. To hold several, take them in order of address.
  class Hold {
  public:
    Hold(Hold &&other) noexcept
        : tensor(std::exchange(other.tensor, nullptr)), kind(other.kind) {}
    ~Hold();

    /// For a donation hold. Dropped without this, it leaves the tensor valid.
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
  /// FailedPrecondition if there is none yet, and InvalidArgument if it has
  /// been deleted or donated.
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
  /// Lets go of the storage once no hold is left. Pending work keeps its share.
  void release();
  /// Whether it has been deleted or donated.
  bool isReleased() const;

  std::shared_ptr<Event> getDefinitionEvent() const;
  /// Says that the value is written by `event`, of `stream`. Every other stream
  /// has to wait anew.
  void resetDefinitionEvent(std::shared_ptr<Event> event, const Stream &stream);
  /// Orders later work on `stream` after the definition, without blocking.
  void waitForDefinitionOn(Stream &stream);
  /// The failure of the definition, if there is one by now.
  absl::Status getStatus() const;
  /// Blocks the caller until the definition has an outcome, and gives that.
  absl::Status waitForDefinition() const;

  /// Prepares a read by work that is about to be enqueued on `stream`.
  absl::StatusOr<Operand> readOn(Stream &stream);
  /// Says that the value is read until `event`, of `stream`.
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
  const char *fate = nullptr;
  std::shared_ptr<Event> definition;
  absl::InlinedVector<StreamId, 2> definedOn;
  /// The latest of each stream.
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

  /// Whether it was made from a null pointer. Nothing else may then be asked.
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
