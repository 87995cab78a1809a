//===- Linux.cpp - The operating system interface on Linux ----------------===//

#include "Runtime/System/OS.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

using namespace treadle;

static constexpr size_t kHugePageBytes = size_t{2} << 20;

/// One cpu_set_t holds 1,024 CPUs, and Linux can be built for 8,192. It refuses
/// a mask that is too short for its configuration, however few it has.
using CpuMask = std::array<cpu_set_t, 8>;

os::ThreadHandle os::getThisThread() { return pthread_self(); }

int64_t os::getThisThreadId() { return gettid(); }

void os::nameThisThread(const char *name) {
  pthread_setname_np(pthread_self(), name);
}

std::vector<int> os::getAllowedCpus() {
  std::vector<int> cpus;
  CpuMask allowed{};
  if (sched_getaffinity(0, sizeof(allowed), allowed.data()) != 0)
    return cpus;
  size_t count = CPU_COUNT_S(sizeof(allowed), allowed.data());
  for (int cpu = 0; cpus.size() < count; ++cpu)
    if (CPU_ISSET_S(cpu, sizeof(allowed), allowed.data()))
      cpus.push_back(cpu);
  return cpus;
}

bool os::setAffinity(ThreadHandle thread, std::span<const int> cpus) {
  CpuMask mask{};
  for (int cpu : cpus)
    CPU_SET_S(cpu, sizeof(mask), mask.data());
  return pthread_setaffinity_np(thread, sizeof(mask), mask.data()) == 0;
}

int os::getCurrentCpu() { return sched_getcpu(); }

void os::sleepOn(std::atomic<uint32_t> &word, uint32_t expected) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, expected, nullptr, nullptr, 0);
}

void os::wakeAll(std::atomic<uint32_t> &word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

os::MemorySize os::getMemorySize() {
  struct sysinfo system{};
  sysinfo(&system);
  return {system.totalram * system.mem_unit,
          system.totalswap * system.mem_unit};
}

size_t os::getLastLevelCacheBytes() {
  return std::max(sysconf(_SC_LEVEL3_CACHE_SIZE), 0L);
}

size_t os::getPageBytes() { return getpagesize(); }

std::byte *os::mapPages(size_t bytes) {
  // Huge pages need an aligned start, so more is mapped and the excess freed.
  // What follows the last whole huge page gets small pages.
  size_t slack = bytes < kHugePageBytes ? 0 : kHugePageBytes;
  void *mapped = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED)
    return nullptr;
  auto *start = static_cast<std::byte *>(mapped);
  if (slack == 0)
    return start;
  size_t skipped = -reinterpret_cast<uintptr_t>(start) % kHugePageBytes;
  std::byte *data = start + skipped;
  if (skipped != 0)
    munmap(start, skipped);
  munmap(data + bytes, slack - skipped);
  madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

void os::unmapPages(std::byte *data, size_t bytes) { munmap(data, bytes); }

void os::callOnExit(void (*handler)(int, void *), void *argument) {
  on_exit(handler, argument);
}
