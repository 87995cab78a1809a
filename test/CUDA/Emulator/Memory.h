//===- Memory.h - Device memory that the host cannot touch ----------------===//

#ifndef TREADLE_TEST_CUDA_EMULATOR_MEMORY_H
#define TREADLE_TEST_CUDA_EMULATOR_MEMORY_H

#include <cstddef>
#include <cstdint>
#include <optional>

namespace treadle::emulator {

/// A device address is no valid pointer: it holds the number of an allocation,
/// which is never used again, and an offset.
using Address = uint64_t;

bool isDeviceAddress(Address address);

/// Nothing if the memory is exhausted. Its bytes are all ones, which is a NaN.
std::optional<Address> reserve(size_t bytes, int device);
/// Memory can be used only between these two.
void commit(Address base);
void release(Address base);
/// Whether it is the start of an allocation that nobody has asked to free. From
/// now on it is not.
bool claimForRelease(Address base);

/// Null unless all of it lies in one allocation that can be used, on the GPU
/// `device`. Memory from a GPU's pool is out of its peers' reach.
std::byte *translate(Address address, size_t bytes, int device);
/// The GPU that an address was allocated on, or -1.
int getOwner(Address address);

void *allocatePinned(size_t bytes);
bool freePinned(void *memory);
bool isPinned(const void *memory, size_t bytes);

/// The value of a TREADLE_EMULATOR_* variable.
int64_t getSetting(const char *name, int64_t otherwise);
size_t getMemoryLimit();

} // namespace treadle::emulator

#endif // TREADLE_TEST_CUDA_EMULATOR_MEMORY_H
