//===- Transfer.h - Copies to, from and between devices -------------------===//
//
// Strides are in bytes. An empty list means dense, in the shape's layout.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_TRANSFER_H
#define TREADLE_RUNTIME_TRANSFER_H

#include "treadle/Runtime/Tensor.h"

namespace treadle {

/// Copies host memory into a new tensor. `data` is not used after the call. A
/// GPU copies on `stream`, or by default on its transfer stream. It also takes
/// its own memory, in the shape's layout, once CUDA's default stream is idle.
absl::StatusOr<std::shared_ptr<Tensor>>
upload(Device &device, const Shape &shape, const void *data,
       absl::Span<const int64_t> strides = {},
       const std::shared_ptr<Allocator> &allocator = nullptr,
       Stream *stream = nullptr);

/// Fails unless `data` is in the memory of this GPU.
absl::Status checkIsOn(Device &gpu, const void *data);

/// Makes a tensor whose storage is `data` itself. On a CPU that must be aligned
/// for its elements. On a GPU it must be the GPU's memory, aligned to
/// TREADLE_ALIGNMENT, and this waits for CUDA's default stream. `release` is
/// called, from any thread, once nothing uses the memory. On failure it is
/// called at once.
absl::StatusOr<std::shared_ptr<Tensor>>
wrap(Device &device, const Shape &shape, void *data,
     absl::AnyInvocable<void()> release);

/// Copies `source` to host memory once it is defined. `data` must stay valid
/// until the event completes.
absl::StatusOr<std::shared_ptr<Event>>
download(Stream &stream, const TensorHandle &source, void *data,
         absl::Span<const int64_t> strides = {});

/// Overwrites `target` once `source` is defined and `target` is out of use.
/// They may be on any devices, but if either is not in host memory the stream
/// must be of its platform. If `target` has no storage, it gets some on the
/// stream's device.
absl::Status copy(Stream &stream, const TensorHandle &source, Tensor &target);

/// An array or a tuple on the host: the bytes of each leaf, in pre-order.
struct Literal {
  Shape shape;
  std::vector<std::vector<std::byte>> leaves;

  /// All zeros.
  static Literal create(Shape shape);
  /// Refuses leaves that do not fit the shape.
  absl::Status check() const;
  bool operator==(const Literal &) const = default;
};

/// An array or a tuple on a device: a tensor for each leaf, in pre-order.
struct DeviceValue {
  Shape shape;
  std::vector<std::shared_ptr<Tensor>> leaves;
};

/// These two block until the copy is complete.
absl::StatusOr<DeviceValue>
upload(Device &device, const Literal &literal,
       const std::shared_ptr<Allocator> &allocator = nullptr);
absl::StatusOr<Literal> download(Device &device, const DeviceValue &value);

/// When to give up waiting for the other side of a feed.
struct FeedOptions {
  /// A wait that lasts longer fails with DeadlineExceeded.
  std::optional<std::chrono::nanoseconds> timeout = {};
  /// Cancelling this event ends the wait.
  const Event *cancellation = nullptr;
};

/// Queues a value for the next infeed on the device. Does not block.
absl::Status transferToInfeed(Device &device, Literal literal);
/// Waits for the next outfeed on the device. If that has another shape, this
/// fails and the value stays for a later call.
absl::StatusOr<Literal> transferFromOutfeed(Device &device, const Shape &shape,
                                            const FeedOptions &options = {});

} // namespace treadle

#endif // TREADLE_RUNTIME_TRANSFER_H
