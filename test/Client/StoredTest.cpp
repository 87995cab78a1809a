//===- StoredTest.cpp - Stored programs that call the host ----------------===//

#include "treadle/Client/Client.h"

#include "absl/strings/match.h"

#include <array>
#include <fstream>
#include <gtest/gtest.h>
#include <sstream>

using namespace treadle;

namespace {

/// Returns what it was sent, plus ten times the first channel and the second.
struct StoredEcho final : HostChannels {
  absl::Status send(int64_t channel, const CallFrame &frame) override {
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = frame.getOperand<float>(0)[i] + 10.0f * channel;
    return absl::OkStatus();
  }
  absl::Status receive(int64_t channel, const CallFrame &frame) override {
    for (size_t i = 0; i < values.size(); ++i)
      frame.getResult<float>(0)[i] = values[i] + channel;
    return absl::OkStatus();
  }
  std::array<float, 3> values;
};

absl::StatusOr<CallHandler> bindStoredScale(const CallSite &site) {
  return [factor = std::stof(site.config)](const CallFrame &frame) {
    for (int i = 0; i < 3; ++i)
      frame.getResult<float>(0)[i] = factor * frame.getOperand<float>(0)[i];
    return absl::OkStatus();
  };
}

std::shared_ptr<const Executable> openStored(const Client &client,
                                             const std::string &path) {
  if (path.ends_with(".so"))
    return Executable::loadFile(path, client.getSharedPlatform()).value();
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return client.compile(contents.str()).value();
}

TEST(StoredTest, CallsOfVersion1KeepTheirMeaning) {
  ASSERT_TRUE(registerCall("test.stored_scale", bindStoredScale).ok());
  std::unique_ptr<Client> client = Client::create("cpu").value();
  Device &device = client->getPlatform().getDefaultDevice();
  for (std::string ending : {"mlir", "mlirbc", "so"}) {
    SCOPED_TRACE(ending);
    auto program =
        openStored(*client, TREADLE_STORED "/host-calls-1." + ending);
    auto run = [&](bool isValid) {
      const float x[] = {1, 2, 3};
      absl::Span<const Shape> shapes = program->getArgumentShapes();
      return program->run({upload(device, shapes[0], x).value(),
                           upload(device, shapes[1], &isValid).value()},
                          {.channels = std::make_shared<StoredEcho>()});
    };
    auto read = [&](const std::shared_ptr<Tensor> &tensor, void *target) {
      return download(device.getTransferStream(), tensor, target)
          .value()
          ->wait();
    };
    for (uint64_t counter : {0, 256}) {
      Launch launch = run(true).value();
      std::array<float, 3> scaled;
      std::array<uint64_t, 3> state;
      ASSERT_TRUE(read(launch.results[0], scaled.data()).ok());
      ASSERT_TRUE(read(launch.results[1], state.data()).ok());
      EXPECT_EQ(scaled, (std::array<float, 3>{142.5, 145, 147.5}));
      EXPECT_EQ(state, (std::array<uint64_t, 3>{11, counter, 13}));
    }
    EXPECT_TRUE(absl::StrContains(run(false).status().message(),
                                  "the input is not valid"));
  }
}

} // namespace
