//===- Mpi.h - Open MPI, loaded at run time -------------------------------===//
//
// The layouts and constants here match Open MPI's, which are the same in its
// versions 3 to 5. They are declared here so that the build does not need its
// headers.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_COLLECTIVES_MPI_H
#define TREADLE_RUNTIME_COLLECTIVES_MPI_H

#include "absl/status/status.h"

namespace treadle::mpi {

using Handle = void *;

struct Status {
  int source, tag, error, isCancelled;
  size_t bytes;
};

constexpr int kAnySource = -1;
constexpr int kThreadMultiple = 3;

/// Each pointer is the MPI_ function of that name. They return 0 on success. On
/// an error they abort the job, unless the communicator's handler is
/// `errorsReturn`.
struct Library {
  int (*initialized)(int *flag);
  int (*finalized)(int *flag);
  int (*initThread)(int *argc, char ***argv, int required, int *provided);
  int (*queryThread)(int *provided);
  int (*finalize)();
  int (*errorString)(int code, char *text, int *length);
  int (*commDup)(Handle communicator, Handle *copy);
  int (*commRank)(Handle communicator, int *rank);
  int (*commSize)(Handle communicator, int *size);
  int (*commSetErrhandler)(Handle communicator, Handle handler);
  int (*allgather)(const void *own, int count, Handle type, void *all,
                   int countOfEach, Handle typeOfEach, Handle communicator);
  int (*isend)(const void *data, int count, Handle type, int target, int tag,
               Handle communicator, Handle *request);
  int (*improbe)(int source, int tag, Handle communicator, int *isFound,
                 Handle *message, Status *status);
  int (*getCount)(const Status *status, Handle type, int *count);
  int (*imrecv)(void *data, int count, Handle type, Handle *message,
                Handle *request);
  int (*test)(Handle *request, int *isDone, Status *status);

  Handle world;
  Handle uint64;
  Handle errorsReturn;
};

/// Usable once `load` has succeeded.
extern Library library;

absl::Status load();
absl::Status check(int code);

} // namespace treadle::mpi

#endif // TREADLE_RUNTIME_COLLECTIVES_MPI_H
