//===- StressTest.cpp - Random launches, copies and releases --------------===//
//
// TREADLE_STRESS_OPERATIONS and TREADLE_STRESS_SEED choose another run.
//
//===----------------------------------------------------------------------===//

#include "Fixture.h"

#include <array>
#include <random>
#include <shared_mutex>
#include <thread>

using namespace treadle;
using namespace treadle::test;
using absl::StatusCode;

namespace {

constexpr int kNumThreads = 8;
constexpr int kNumDevices = 4;
constexpr int kNumSlots = 24;

/// The model of a tensor. Every element is a whole number below the modulus.
using Model = std::array<float, length>;
constexpr int kModulus = 1021;
/// A launch that reads this in its first element fails.
constexpr float kPoison = 13;

Model combine(const float *left, const float *right) {
  Model result;
  for (int64_t i = 0; i < length; ++i)
    result[i] =
        static_cast<int>(3 * left[i] + 5 * right[(i + 1) % length] + i) %
        kModulus;
  return result;
}

int32_t combineEntry(TreadleContext *context) {
  auto *left = static_cast<const float *>(context->arguments[0]);
  if (left[0] == kPoison)
    return 7;
  Model result =
      combine(left, static_cast<const float *>(context->arguments[1]));
  std::ranges::copy(result, static_cast<float *>(context->results[0]));
  return TreadleRunOk;
}

/// A tensor that the threads share, and what it must turn out to hold: nothing
/// if its writer is to fail. The lock puts the host's calls on it in one order,
/// which is the model's, but nobody waits for the device under it.
struct Slot {
  std::shared_mutex mutex;
  std::shared_ptr<Tensor> tensor;
  int device = 0;
  std::optional<Model> model;
};

class StressTest : public DeviceTest {
protected:
  StressTest() {
    for (int64_t cycles : {int64_t{1}, INT64_MAX})
      for (TreadleExecutable descriptor :
           {describe(combineEntry, 2, 1), describeAliased(combineEntry, 2)}) {
        descriptor.estimatedCycles = cycles;
        executables.push_back(load(descriptor).value());
      }
    std::mt19937 random;
    for (Slot &slot : slots)
      refill(slot, random);
  }

  Stream &pickStream(int ordinal, std::mt19937 &random) {
    Device &owner = getDevice(ordinal);
    Stream &stream =
        random() % 2 ? owner.getComputeStream() : owner.getTransferStream();
    stream.throttle(64);
    return stream;
  }

  void refill(Slot &slot, std::mt19937 &random) {
    Floats values(length);
    std::ranges::generate(values, [&] { return random() % kModulus; });
    if (slot.tensor && random() % 2)
      slot.tensor->release();
    slot.device = random() % kNumDevices;
    slot.tensor = put(values, slot.device);
    std::ranges::copy(values, slot.model.emplace().begin());
  }

  std::shared_ptr<Tensor> move(const Slot &slot, int ordinal,
                               std::mt19937 &random) {
    auto moved = std::make_shared<Tensor>(getVectorShape());
    EXPECT_EQ(copy(pickStream(ordinal, random), slot.tensor, *moved),
              absl::OkStatus());
    return moved;
  }

  void update(Slot &target, const Slot &source, std::mt19937 &random) {
    std::shared_ptr<Tensor> right = source.device == target.device
                                        ? source.tensor
                                        : move(source, target.device, random);
    Argument left(target.tensor,
                  random() % 2 ? Ownership::Donate : Ownership::Borrow);
    RunOptions options{.deviceOrdinal = target.device};
    if (random() % 4 != 0)
      options = {&pickStream(target.device, random)};
    target.tensor = executables[random() % executables.size()]
                        ->runAsync({left, right}, options)
                        .value()
                        .results[0];
    if (target.model && source.model && target.model->front() != kPoison)
      target.model = combine(target.model->data(), source.model->data());
    else
      target.model.reset();
  }

  void check(Slot &slot, std::mt19937 &random) {
    Model actual{};
    std::shared_lock lock(slot.mutex);
    std::optional<Model> expected = slot.model;
    auto done =
        download(pickStream(slot.device, random), slot.tensor, actual.data())
            .value();
    lock.unlock();
    absl::Status status = done->wait();
    ASSERT_EQ(status.ok() ? std::optional(actual) : std::nullopt, expected)
        << status;
    ++(expected ? numValuesChecked : numFailuresChecked);
  }

  void step(std::mt19937 &random) {
    Slot &target = slots[random() % kNumSlots];
    Slot &source = slots[random() % kNumSlots];
    int choice = random() % 20;
    if (choice < 2 || &target == &source)
      return check(target, random);
    std::unique_lock writing(target.mutex, std::defer_lock);
    std::shared_lock reading(source.mutex, std::defer_lock);
    std::lock(writing, reading);
    // Failures would otherwise spread to most slots.
    if (choice < 4 || (!target.model && choice < 14)) {
      refill(target, random);
    } else if (choice < 6) {
      target.device = random() % kNumDevices;
      target.tensor = move(source, target.device, random);
      target.model = source.model;
    } else if (choice < 9) {
      EXPECT_EQ(copy(pickStream(source.device, random), source.tensor,
                     *target.tensor),
                absl::OkStatus());
      target.model = source.model;
    } else {
      update(target, source, random);
    }
  }

  std::vector<std::shared_ptr<const Executable>> executables;
  std::array<Slot, kNumSlots> slots;
  std::atomic<int> numValuesChecked = 0;
  std::atomic<int> numFailuresChecked = 0;
};

int readSetting(const char *name, int fallback) {
  const char *text = std::getenv(name);
  return text ? std::stoi(text) : fallback;
}

TEST_F(StressTest, MatchesASequentialModel) {
  int operations = readSetting("TREADLE_STRESS_OPERATIONS", 40'000);
  int seed = readSetting("TREADLE_STRESS_SEED", 1);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < kNumThreads; ++thread)
    threads.emplace_back([&, thread] {
      std::mt19937 random(seed * kNumThreads + thread);
      for (int i = 0; i < operations / kNumThreads && !HasFailure(); ++i)
        step(random);
    });
  threads.clear();

  std::mt19937 random(seed);
  for (Slot &slot : slots) {
    check(slot, random);
    slot.tensor.reset();
  }
  EXPECT_GT(numValuesChecked, operations / 20);
  EXPECT_GT(numFailuresChecked, 0);
  for (int ordinal = 0; ordinal < kNumDevices; ++ordinal)
    ASSERT_TRUE(getDevice(ordinal).synchronize().ok());
  for (int ordinal = 0; ordinal < kNumDevices; ++ordinal)
    EXPECT_EQ(getDevice(ordinal).getAllocator()->getStatistics().bytesInUse,
              0U);
}

TEST_F(StressTest, OneOfSeveralRacingDonationsWins) {
  for (int round = 0; round < 200; ++round) {
    std::shared_ptr<Tensor> tensors[] = {put({1, 2, 3, 4}), put({1, 2, 3, 4})};
    std::atomic<int> winners = 0;
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 4; ++thread)
      threads.emplace_back([&, thread] {
        // Each donates the tensor that the next one borrows.
        auto run =
            executables[1]->run({{tensors[thread % 2], Ownership::Donate},
                                 tensors[1 - thread % 2]});
        winners += run.ok();
        if (run.ok())
          EXPECT_EQ(get(run->results[0]), (Floats{13, 22, 31, 20}));
        else
          EXPECT_TRUE(fails(run.status(), StatusCode::kInvalidArgument,
                            "has been donated"));
      });
    threads.clear();
    ASSERT_EQ(winners, 1);
  }
}

} // namespace
