//===- PythonHooks.h - What the Python package needs and PJRT lacks -------===//

#ifndef TREADLE_PJRT_PYTHONHOOKS_H
#define TREADLE_PJRT_PYTHONHOOKS_H

#include "treadle/CAPI/Runtime.h"
#include "treadle/Client/Client.h"

namespace treadle::pjrt {

/// Returns a fingerprint, by which treadleJaxPrint finds the executable.
std::string publish(const std::shared_ptr<const LocalExecutable> &executable);

/// Notes a launch that may never end, so that Ctrl-C can cancel it.
void makeInterruptible(const std::shared_ptr<Event> &launch);

/// Notes that this thread has asked for the address of a buffer.
void noteAddressed(const std::shared_ptr<Tensor> &tensor);

} // namespace treadle::pjrt

// These are private to the package.
extern "C" {

/// The IR from which an executable's kernels were made, or why there is none.
/// It is valid until this thread's next call.
const char *treadleJaxPrint(const char *fingerprint);

/// Takes a view of the buffer whose address this thread asked for last. jaxlib
/// has no other way to keep the memory of a plugin's GPU from being donated.
TreadleStatus *treadleJaxViewLastBuffer(TreadleView **view);

/// Returns the report of `probeShardings`, which is valid until this thread's
/// next call.
const char *treadleJaxProbeShardings(const char *program);

/// Records the current handler of SIGINT as Python's. If that handler is
/// installed at a launch, it is wrapped in one that also wakes
/// treadleJaxAwaitInterrupt.
void treadleJaxWatchInterrupts();
void treadleJaxAwaitInterrupt();
/// Cancels the launches that were pending at that interrupt, from the first one
/// that does not end within `graceSeconds`.
void treadleJaxCancelInterrupted(double graceSeconds);

/// Gives every process the first one's words. It starts MPI if need be.
TreadleStatus *treadleJaxBroadcast(uint64_t *words, int count);

/// Tells any other processes that this one will launch nothing more.
void treadleJaxLeaveProcesses();
}

#endif // TREADLE_PJRT_PYTHONHOOKS_H
