//===- Tasks.h - The threads that handlers give tasks to ------------------===//
//
// A handler starts tasks one by one, and may block until they end. The device's
// fork-join pool cannot serve that, so tasks have threads of their own. These
// start on demand, and sleep while there is no task.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_PJRT_FFI_TASKS_H
#define TREADLE_PJRT_FFI_TASKS_H

namespace treadle::ffi {

/// The most tasks that run at once, which is the number of a device's threads.
int countTaskThreads();

/// Calls `task(data)` soon. Thread-safe.
void scheduleTask(void (*task)(void *), void *data);

} // namespace treadle::ffi

#endif // TREADLE_PJRT_FFI_TASKS_H
