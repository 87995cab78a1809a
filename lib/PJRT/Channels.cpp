//===- Channels.cpp - JAX's callbacks, as sends and receives --------------===//

#include "PJRT/Entries.h"
#include "Runtime/Run.h"

#include "absl/strings/str_cat.h"

#include <cstring>

using namespace treadle;
using namespace treadle::pjrt;

namespace {
/// The data that the host has sent so far. A run that is cancelled stops
/// waiting for it, so the stream owns it too.
struct Delivery {
  size_t expected = 0;
  std::string bytes;
  Event done;
};
} // namespace

struct pjrt::PJRT_CopyToDeviceStream {
  ~PJRT_CopyToDeviceStream() {
    delivery->done.complete(
        delivery->bytes.size() == delivery->expected
            ? absl::OkStatus()
            : absl::DataLossError(absl::StrCat("expected ", delivery->expected,
                                               " bytes from the host, but got ",
                                               delivery->bytes.size())));
  }

  std::shared_ptr<Delivery> delivery;
};

static thread_local int callbackDepth = 0;

CallbackScope::CallbackScope() { ++callbackDepth; }
CallbackScope::~CallbackScope() { --callbackDepth; }

CallStream::CallStream(Stream &usual)
    : usual(usual),
      own(callbackDepth > 0 ? usual.getDevice().createStream() : nullptr) {}

CallStream::~CallStream() {
  // A failure of the work is in its event.
  if (own)
    own->synchronize().IgnoreError();
}

namespace {
class Callbacks final : public HostChannels {
public:
  Callbacks(const PJRT_ExecuteOptions &options, size_t deviceCount) {
    for (size_t device = 0; device < deviceCount; ++device) {
      for (size_t i = 0; i < options.sendCount; ++i)
        sends[{device, options.sends[device][i].channel}] =
            options.sends[device][i];
      for (size_t i = 0; i < options.receiveCount; ++i)
        receives[{device, options.receives[device][i].channel}] =
            options.receives[device][i];
    }
  }

  absl::Status send(int64_t channel, const CallFrame &frame) override;
  absl::Status receive(int64_t channel, const CallFrame &frame) override;

private:
  /// By device and channel.
  std::map<std::pair<int, int64_t>, PJRT_SendCallbackInfo> sends;
  std::map<std::pair<int, int64_t>, PJRT_RecvCallbackInfo> receives;
};
} // namespace

static absl::Status reportNoCallback(int64_t channel) {
  return absl::FailedPreconditionError(absl::StrCat(
      "the host has no callback for one array on channel ", channel));
}

absl::Status Callbacks::send(int64_t channel, const CallFrame &frame) {
  auto found = sends.find({frame.run.getLocalIndex(), channel});
  if (found == sends.end() || frame.site.operands.size() != 1)
    return reportNoCallback(channel);
  // The callback may keep the data, so it gets a copy.
  size_t size = frame.site.operands[0].getByteSize();
  PJRT_Chunk chunk{
      new char[size], size,
      [](void *data, void *) { delete[] static_cast<char *>(data); }, nullptr};
  std::copy_n(frame.getOperand<char>(0), size, static_cast<char *>(chunk.data));
  PJRT_CallbackError makeError = [](int code, const char *message,
                                    size_t size) {
    return new PJRT_Error{
        {static_cast<absl::StatusCode>(code), {message, size}}};
  };
  CallbackScope scope;
  std::unique_ptr<PJRT_Error> error(found->second.function(
      &chunk, &makeError, size, /*isLast=*/true, found->second.state));
  return error ? error->status : absl::OkStatus();
}

absl::Status Callbacks::receive(int64_t channel, const CallFrame &frame) {
  auto found = receives.find({frame.run.getLocalIndex(), channel});
  if (found == receives.end() || frame.site.results.size() != 1)
    return reportNoCallback(channel);
  auto delivery = std::make_shared<Delivery>();
  delivery->expected = frame.site.results[0].getByteSize();
  found->second.function(new PJRT_CopyToDeviceStream{delivery},
                         found->second.state);
  while (!delivery->done.waitFor(std::chrono::milliseconds(10)))
    TREADLE_RETURN_IF_ERROR(frame.run.event.getCancellation());
  TREADLE_RETURN_IF_ERROR(delivery->done.wait());
  std::ranges::copy(delivery->bytes, frame.getResult<char>(0));
  return absl::OkStatus();
}

std::shared_ptr<HostChannels>
pjrt::connectChannels(const PJRT_ExecuteOptions &options, size_t deviceCount) {
  if (options.sendCount == 0 && options.receiveCount == 0)
    return nullptr;
  return std::make_shared<Callbacks>(options, deviceCount);
}

/// JAX aborts if this fails, so a wrong size is reported by the run.
static absl::StatusOr<PJRT_Event *> addChunk(PJRT_CopyToDeviceStream &self,
                                             PJRT_Chunk &chunk) {
  Delivery &delivery = *self.delivery;
  if (!delivery.done.isReady())
    delivery.bytes.append(static_cast<const char *>(chunk.data), chunk.size);
  if (chunk.release)
    chunk.release(chunk.data, chunk.state);
  if (delivery.bytes.size() == delivery.expected)
    delivery.done.complete(absl::OkStatus());
  return new PJRT_Event;
}

void pjrt::defineChannelEntries(PJRT_Api &api) {
  api.entries[PJRT_CopyToDeviceStream_Destroy] =
      destroy<PJRT_CopyToDeviceStream>();
  api.entries[PJRT_CopyToDeviceStream_AddChunk] = lookup<PJRT_Event *>(
      [](PJRT_CopyToDeviceStream &self, PJRT_Chunk *chunk) {
        return addChunk(self, *chunk);
      });
  api.entries[PJRT_CopyToDeviceStream_TotalBytes] = query<int64_t>(
      [](PJRT_CopyToDeviceStream &self) { return self.delivery->expected; });
  api.entries[PJRT_CopyToDeviceStream_CurrentBytes] =
      query<int64_t>([](PJRT_CopyToDeviceStream &self) {
        return self.delivery->bytes.size();
      });
  api.entries[PJRT_CopyToDeviceStream_GranuleSize] =
      query<int64_t>([](PJRT_CopyToDeviceStream &) { return 1; });
}
