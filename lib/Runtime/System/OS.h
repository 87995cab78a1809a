//===- OS.h - What the runtime needs beyond POSIX -------------------------===//
//
// This folder is the runtime's only dependence on the operating system and the
// instruction set. A port replaces Linux.cpp, Files.cpp and SharedObject.cpp,
// which implement this header, Cgroups.cpp and Topology.cpp; see ISA.h for the
// processor. The rest of the runtime uses standard C++ and POSIX, as
// test_sources.py checks.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_SYSTEM_OS_H
#define TREADLE_RUNTIME_SYSTEM_OS_H

#include "treadle/Runtime/ExecutableABI.h"

#include "absl/status/statusor.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace treadle::os {

// Threads.

using ThreadHandle = std::thread::native_handle_type;

ThreadHandle getThisThread();
/// Returns the positive number by which the system's tools know this thread.
int64_t getThisThreadId();
/// Names the calling thread for debuggers and profilers.
void nameThisThread(const char *name);
/// Returns the CPUs on which this thread may run, in ascending order, or none
/// if that is not known.
std::vector<int> getAllowedCpus();
/// Restricts a thread to some CPUs, and returns whether that succeeded.
bool setAffinity(ThreadHandle thread, std::span<const int> cpus);
/// Returns the CPU on which this thread is running now.
int getCurrentCpu();

/// Sleeps until `wakeAll`, unless `word` differs from `expected`. It may return
/// early.
void sleepOn(std::atomic<uint32_t> &word, uint32_t expected);
void wakeAll(std::atomic<uint32_t> &word);

// Memory.

struct MemorySize {
  size_t physicalBytes, swapBytes;
};
MemorySize getMemorySize();
/// Returns 0 if the size is not known.
size_t getLastLevelCacheBytes();
size_t getPageBytes();

/// Maps whole pages of zeros, on huge pages where they fill one. Returns null
/// if the system refuses.
std::byte *mapPages(size_t bytes);
void unmapPages(std::byte *data, size_t bytes);

// Files.

/// Maps a regular file for reading, for as long as the pointer lasts.
absl::StatusOr<std::shared_ptr<const absl::string_view>>
mapFile(const std::string &path);
/// Takes part of a mapped file out of the process's memory until it is next
/// read.
void releaseFilePages(absl::string_view bytes);
/// Writes another file and renames it, so a failure leaves `path` as it was.
absl::Status replaceFile(const std::string &path,
                         std::span<const absl::string_view> parts);

// The process.

/// Has `exit` call `handler` with its status and `argument`.
void callOnExit(void (*handler)(int status, void *argument), void *argument);

/// Loads an executable that was compiled ahead of time. Its code stays loaded
/// for as long as the pointer lasts.
absl::StatusOr<std::shared_ptr<const TreadleExecutable>>
openSharedObject(const std::string &path);

} // namespace treadle::os

#endif // TREADLE_RUNTIME_SYSTEM_OS_H
