//===- Memory.cpp - Device memory that the host cannot touch --------------===//

#include "Memory.h"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

using namespace treadle;
using namespace treadle::emulator;

static constexpr Address kTag = Address{0xD} << 60;
static constexpr int kOffsetBits = 35, kNumberBits = 25;

namespace {
struct Allocation {
  std::byte *data;
  size_t bytes;
  int device;
  std::atomic<bool> isUsable, isClaimed;
};
} // namespace

/// Only the pages in use are ever touched.
static auto *const allocations = static_cast<Allocation *>(
    std::calloc(size_t{1} << kNumberBits, sizeof(Allocation)));
static std::atomic<Address> numAllocations;
static std::atomic<size_t> bytesInUse;

static std::mutex pinnedMutex;
static auto &pinned = *new std::map<const std::byte *, size_t, std::greater<>>;

static Allocation &getAllocation(Address address) {
  return allocations[(address - kTag) >> kOffsetBits];
}

int64_t emulator::getSetting(const char *name, int64_t otherwise) {
  const char *text =
      std::getenv((std::string("TREADLE_EMULATOR_") + name).c_str());
  return text ? std::atoll(text) : otherwise;
}

size_t emulator::getMemoryLimit() {
  static const size_t limit = getSetting("MEMORY", int64_t{8} << 30);
  return limit;
}

bool emulator::isDeviceAddress(Address address) {
  return address >> 60 == kTag >> 60;
}

std::optional<Address> emulator::reserve(size_t bytes, int device) {
  if (bytes > getMemoryLimit() || bytesInUse + bytes > getMemoryLimit() ||
      numAllocations >> kNumberBits)
    return std::nullopt;
  bytesInUse += bytes;
  Address base = kTag + (numAllocations++ << kOffsetBits);
  Allocation &allocation = getAllocation(base);
  allocation.bytes = bytes;
  allocation.device = device;
  allocation.data = new (std::align_val_t(256)) std::byte[bytes];
  std::memset(allocation.data, 0xFF, bytes);
  return base;
}

void emulator::commit(Address base) { getAllocation(base).isUsable = true; }

bool emulator::claimForRelease(Address base) {
  return isDeviceAddress(base) && base % (Address{1} << kOffsetBits) == 0 &&
         getAllocation(base).data &&
         !getAllocation(base).isClaimed.exchange(true);
}

void emulator::release(Address base) {
  Allocation &allocation = getAllocation(base);
  allocation.isUsable = false;
  operator delete[](allocation.data, std::align_val_t(256));
  bytesInUse -= allocation.bytes;
}

int emulator::getOwner(Address address) {
  return isDeviceAddress(address) ? getAllocation(address).device : -1;
}

std::byte *emulator::translate(Address address, size_t bytes, int device) {
  if (!isDeviceAddress(address) || getOwner(address) != device)
    return nullptr;
  Allocation &allocation = getAllocation(address);
  size_t offset = address % (Address{1} << kOffsetBits);
  return allocation.isUsable && offset + bytes <= allocation.bytes
             ? allocation.data + offset
             : nullptr;
}

void *emulator::allocatePinned(size_t bytes) {
  auto *memory = new std::byte[bytes];
  std::lock_guard lock(pinnedMutex);
  pinned[memory] = bytes;
  return memory;
}

bool emulator::freePinned(void *memory) {
  std::lock_guard lock(pinnedMutex);
  if (pinned.erase(static_cast<std::byte *>(memory)) == 0)
    return false;
  delete[] static_cast<std::byte *>(memory);
  return true;
}

bool emulator::isPinned(const void *memory, size_t bytes) {
  const auto *first = static_cast<const std::byte *>(memory);
  std::lock_guard lock(pinnedMutex);
  auto block = pinned.lower_bound(first);
  return block != pinned.end() && first + bytes <= block->first + block->second;
}
