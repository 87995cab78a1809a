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

/// Belongs to a Platform, whose destruction cancels the work that is pending on
/// the device's own streams. Tensors may outlive it; streams from
/// `createStream` and `borrowStream` may not. Thread-safe.
class Device {
public:
  struct Description {
    /// As in "cpu".
    std::string platform;
    int ordinal;
    /// The model of the processor.
    std::string kind;
    /// Devices on which this is equal run the same code.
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
  /// Whether the host can touch its memory.
  bool isHost() const { return description.platform == "cpu"; }
  const std::shared_ptr<Allocator> &getAllocator() const { return allocator; }

  Stream &getComputeStream() { return *computeStream; }
  Stream &getTransferStream() { return *transferStream; }
  virtual std::unique_ptr<Stream> createStream() = 0;
  /// A healthy stream that nobody else has borrowed: the compute stream if
  /// possible, or else the one that was returned last.
  BorrowedStream borrowStream();
  /// Waits for all that is on the device's own and pooled streams by now.
  absl::Status synchronize();

  const std::shared_ptr<Feeds> &getFeeds() const { return feeds; }

  /// Refuses code that was built for instructions this device lacks.
  virtual absl::Status
  checkTarget(const TreadleExecutable &executable) const = 0;

  /// These two are for work on one of this device's streams.
  ///
  /// Completes `run` with an arena and a way to start kernels, and enters it.
  virtual absl::Status execute(Run &run) = 0;
  /// Copies in the stream's order. Host memory is done with on return.
  virtual absl::Status copy(Stream &stream, void *target, const void *source,
                            size_t bytes, CopyDirection direction) = 0;

protected:
  Device(Description description, std::shared_ptr<Allocator> allocator);

private:
  /// It opens and closes the streams, whose work needs the whole object.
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
