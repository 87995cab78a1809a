//===- Device.cpp - A processor with its memory and streams ---------------===//

#include "treadle/Runtime/Device.h"

#include "Runtime/Feeds.h"

#include "absl/strings/str_cat.h"

using namespace treadle;

static UniqueDeviceId takeUniqueId() {
  static std::atomic<UniqueDeviceId> last = 0;
  return ++last;
}

Device::Device(Description description, std::shared_ptr<Allocator> allocator)
    : id(takeUniqueId()), description(std::move(description)),
      allocator(std::move(allocator)), feeds(std::make_shared<Feeds>()) {}

Device::~Device() = default;

std::string Device::getName() const {
  return absl::StrCat(description.platform, ":", description.ordinal);
}

void Device::openStreams() {
  computeStream = streams.emplace_back(createStream()).get();
  transferStream = streams.emplace_back(createStream()).get();
  idleStreams = {computeStream};
}

void Device::closeStreams() {
  feeds->close();
  // Destroy the streams in reverse order, as later ones may free memory on the
  // compute stream.
  while (!streams.empty())
    streams.pop_back();
}

Device::BorrowedStream Device::borrowStream() {
  // Destroying a stream waits for its work, so these outlive the lock.
  std::vector<std::shared_ptr<Stream>> discarded;
  std::lock_guard lock(mutex);
  while (!idleStreams.empty()) {
    Stream *stream = idleStreams.back();
    idleStreams.pop_back();
    if (stream->getStatus().ok())
      return BorrowedStream(stream);
    if (stream == computeStream)
      continue;
    auto owner =
        std::ranges::find(streams, stream, &std::shared_ptr<Stream>::get);
    discarded.push_back(std::move(*owner));
    streams.erase(owner);
  }
  return BorrowedStream(streams.emplace_back(createStream()).get());
}

void Device::ReturnToPool::operator()(Stream *stream) const {
  Device &device = stream->getDevice();
  std::lock_guard lock(device.mutex);
  std::vector<Stream *> &idle = device.idleStreams;
  bool isComputeNext = !idle.empty() && idle.back() == device.computeStream;
  idle.insert(idle.end() - isComputeNext, stream);
}

absl::Status Device::synchronize() {
  std::unique_lock lock(mutex);
  std::vector<std::shared_ptr<Stream>> all = streams;
  lock.unlock();
  absl::Status first;
  for (const std::shared_ptr<Stream> &stream : all)
    first.Update(stream->synchronize());
  return first;
}
