//===- Device.h - A processor with its memory and streams -----------------===//

#ifndef TREADLE_RUNTIME_DEVICE_H
#define TREADLE_RUNTIME_DEVICE_H

#include "treadle/Runtime/Allocator.h"
#include "treadle/Runtime/ExecutableABI.h"
#include "treadle/Runtime/Stream.h"

#include <string>

namespace treadle {

class Feeds;
class Run;

/// Identifies a device. Unlike an address, an ordinal or the id that a
/// DeviceAssignment holds, it is never reused.
using UniqueDeviceId = uint64_t;

enum class CopyDirection { ToDevice, ToHost, OnDevice };

/// A device belongs to a Platform, whose destruction cancels the work that is
/// pending on the device's own streams. Tensors may outlive the device, but
/// streams from `createStream` and `borrowStream` may not. Thread-safe.
class Device {
public:
  struct Description {
    /// As in "cpu".
    std::string platform;
    int ordinal;
    /// The model of the processor.
    std::string kind;
    /// Two devices can run the same code if this string is equal.
    std::string architecture;
  };
  struct ReturnToPool {
    void operator()(Stream *stream) const;
  };
  using BorrowedStream = std::unique_ptr<Stream, ReturnToPool>;

  virtual ~Device();

  UniqueDeviceId getUniqueId() const { return id; }
  const Description &getDescription() const { return description; }
  int getOrdinal() const { return description.ordinal; }
  /// As in "cpu:0".
  std::string getName() const;
  /// Returns whether the host can access the device's memory directly.
  bool isHost() const { return description.platform == "cpu"; }
  const std::shared_ptr<Allocator> &getAllocator() const { return allocator; }

  Stream &getComputeStream() { return *computeStream; }
  Stream &getTransferStream() { return *transferStream; }
  virtual std::unique_ptr<Stream> createStream() = 0;
  /// Returns a stream that has not failed and that nobody else has borrowed.
  /// That is the compute stream if possible, and otherwise the one that was
  /// returned last.
  BorrowedStream borrowStream();
  /// Waits for the work that has been enqueued so far, on the device's own
  /// streams and on those in its pool.
  absl::Status synchronize();

  const std::shared_ptr<Feeds> &getFeeds() const { return feeds; }

  /// Names the optional libraries that the device uses, or says that they are
  /// missing.
  virtual std::string describeLibraries() const { return ""; }

  /// Tells whether memory that is not Treadle's is on this GPU, and not on the
  /// host. If so, it first waits for the work that other libraries have put on
  /// CUDA's default stream. It fails for the memory of another GPU.
  virtual absl::StatusOr<bool> awaitForeignMemory(const void *) {
    return false;
  }

  /// Refuses code that was built for instructions this device lacks.
  virtual absl::Status
  checkTarget(const TreadleExecutable &executable) const = 0;

  /// Only work that runs on one of this device's streams may call these two.
  ///
  /// Gives `run` an arena and a way to launch kernels, and then calls the
  /// executable's entry point.
  virtual absl::Status execute(Run &run) = 0;
  /// Copies in stream order. The host memory may be reused as soon as this
  /// returns.
  virtual absl::Status copy(Stream &stream, void *target, const void *source,
                            size_t bytes, CopyDirection direction) = 0;

protected:
  Device(Description description, std::shared_ptr<Allocator> allocator);

private:
  /// The platform opens the streams after the device is fully constructed, and
  /// closes them before it is destroyed, because their work uses the device.
  friend class Platform;
  void openStreams();
  void closeStreams();

  const UniqueDeviceId id;
  const Description description;
  const std::shared_ptr<Allocator> allocator;
  const std::shared_ptr<Feeds> feeds;
  Stream *computeStream = nullptr;
  Stream *transferStream = nullptr;
  std::mutex mutex;
  std::vector<std::shared_ptr<Stream>> streams;
  std::vector<Stream *> idleStreams;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_DEVICE_H
