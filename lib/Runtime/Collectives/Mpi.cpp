//===- Mpi.cpp - Open MPI, loaded at run time -----------------------------===//

#include "Runtime/Collectives/Mpi.h"

#include "absl/strings/str_cat.h"

#include <dlfcn.h>

using namespace treadle;

mpi::Library mpi::library;

absl::Status mpi::load() {
  // Its plugins look for its symbols in the global scope. The launcher of
  // version 5 says where its own library is, and works with no other.
  constexpr int kFlags = RTLD_NOW | RTLD_GLOBAL;
  constexpr const char *kName = "libmpi.so.40";
  void *file = dlopen(kName, kFlags | RTLD_NOLOAD);
  if (const char *folder = std::getenv("OMPI_LIBDIR_LOC"); folder && !file)
    file = dlopen(absl::StrCat(folder, "/", kName).c_str(), kFlags);
  if (!file)
    file = dlopen(kName, kFlags);
  if (!file)
    return absl::FailedPreconditionError(
        absl::StrCat("cannot load Open MPI: ", dlerror()));
  // Another MPI that came first would be called with Open MPI's handles. A
  // profiler replaces only the names without the P.
  if (void *first = dlsym(RTLD_DEFAULT, "PMPI_Init");
      first != dlsym(file, "PMPI_Init")) {
    Dl_info other{};
    dladdr(first, &other);
    return absl::FailedPreconditionError(
        absl::StrCat("expected only Open MPI, but this process has loaded ",
                     absl::NullSafeStringView(other.dli_fname)));
  }
  absl::Status status;
  auto find = [&]<typename T>(T &pointer, const char *name) {
    pointer = reinterpret_cast<T>(dlsym(RTLD_DEFAULT, name));
    if (!pointer)
      status.Update(absl::FailedPreconditionError(
          absl::StrCat("expected Open MPI to have ", name)));
  };
  find(library.initialized, "MPI_Initialized");
  find(library.finalized, "MPI_Finalized");
  find(library.initThread, "MPI_Init_thread");
  find(library.queryThread, "MPI_Query_thread");
  find(library.finalize, "MPI_Finalize");
  find(library.errorString, "MPI_Error_string");
  find(library.commDup, "MPI_Comm_dup");
  find(library.commRank, "MPI_Comm_rank");
  find(library.commSize, "MPI_Comm_size");
  find(library.commSetErrhandler, "MPI_Comm_set_errhandler");
  find(library.allgather, "MPI_Allgather");
  find(library.isend, "MPI_Isend");
  find(library.improbe, "MPI_Improbe");
  find(library.getCount, "MPI_Get_count");
  find(library.imrecv, "MPI_Imrecv");
  find(library.test, "MPI_Test");
  find(library.world, "ompi_mpi_comm_world");
  find(library.uint64, "ompi_mpi_uint64_t");
  find(library.errorsReturn, "ompi_mpi_errors_return");
  return status;
}

absl::Status mpi::check(int code) {
  if (code == 0)
    return absl::OkStatus();
  char text[256] = "";
  int length = 0;
  library.errorString(code, text, &length);
  return absl::UnavailableError(absl::StrCat("MPI has failed: ", text));
}
