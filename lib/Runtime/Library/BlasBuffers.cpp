//===- BlasBuffers.cpp - Makes OpenBLAS's pool of buffers safe ------------===//

#include "Runtime/Library/BlasBuffers.h"

#include "Runtime/Fork.h"
#include "Runtime/System/OS.h"

#include <condition_variable>
#include <new>
#include <utility>

using namespace treadle;

/// Some builds of OpenBLAS have only 50 buffers, and a routine can hold two.
static constexpr int kMaxThreadsInBlas = 24;
/// A buffer is 128 MiB and a page on x86-64.
static constexpr size_t kMaxBufferBytes = size_t{129} << 20;

namespace {
struct Permits {
  static Permits &get() {
    static auto &permits = *new PerProcess<Permits>;
    return permits.get();
  }

  std::mutex mutex;
  std::condition_variable returned;
  int left = kMaxThreadsInBlas;
};

struct BufferPool {
  static BufferPool &get() {
    static auto &pool = *new BufferPool;
    return pool;
  }

  /// The single-threaded build of OpenBLAS does not lock its pool.
  ForkSafeMutex mutex;
  /// Counts the buffers that are mapped but not in use. OpenBLAS never unmaps
  /// one.
  int idle = 0;
};
} // namespace

// The linker's --wrap option redirects OpenBLAS's own calls of these two to the
// functions at the end of this file.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" void *__real_blas_memory_alloc(int position);
extern "C" void __real_blas_memory_free(void *buffer);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

/// The buffer that this thread has last used. It keeps that for as long as it
/// has a permit, so that it need not lock the pool for each matrix.
static thread_local void *spareBuffer = nullptr;

static void returnToPool(void *buffer) {
  if (!buffer)
    return;
  BufferPool &pool = BufferPool::get();
  std::lock_guard lock(pool.mutex);
  ++pool.idle;
  __real_blas_memory_free(buffer);
}

library::BlasPermit::BlasPermit() {
  Permits &permits = Permits::get();
  std::unique_lock lock(permits.mutex);
  permits.returned.wait(lock, [&] { return permits.left > 0; });
  --permits.left;
}

library::BlasPermit::~BlasPermit() {
  returnToPool(std::exchange(spareBuffer, nullptr));
  Permits &permits = Permits::get();
  std::lock_guard lock(permits.mutex);
  ++permits.left;
  permits.returned.notify_one();
}

/// OpenBLAS retries for ever if it cannot map a buffer, so check first that it
/// will succeed.
static void checkRoomForBuffer() {
  std::byte *room = os::mapPages(kMaxBufferBytes);
  if (!room)
    throw std::bad_alloc();
  os::unmapPages(room, kMaxBufferBytes);
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)

extern "C" void *__wrap_blas_memory_alloc(int position) {
  if (spareBuffer)
    return std::exchange(spareBuffer, nullptr);
  BufferPool &pool = BufferPool::get();
  std::lock_guard lock(pool.mutex);
  if (pool.idle == 0)
    checkRoomForBuffer();
  else
    --pool.idle;
  return __real_blas_memory_alloc(position);
}

extern "C" void __wrap_blas_memory_free(void *buffer) {
  returnToPool(std::exchange(spareBuffer, buffer));
}

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
