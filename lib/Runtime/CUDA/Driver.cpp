//===- Driver.cpp - NVIDIA's driver, loaded at run time -------------------===//

#include "Runtime/CUDA/Driver.h"

#include "Runtime/Fork.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"

#include <chrono>
#include <dlfcn.h>
#include <thread>

using namespace treadle;
using namespace treadle::cuda;

/// This is the first driver that accepts PTX 8.1.
static constexpr int kMinDriverVersion = 12010;
/// A few times what it takes to sleep and to be woken.
static constexpr std::chrono::microseconds kPollingTime(200);

Driver cuda::driver;

absl::Status cuda::check(CUresult result, const char *function) {
  if (result == CUDA_SUCCESS)
    return absl::OkStatus();
  const char *name = nullptr;
  if (driver.cuGetErrorName(result, &name) != CUDA_SUCCESS)
    name = "an unknown error";
  return {result == CUDA_ERROR_OUT_OF_MEMORY
              ? absl::StatusCode::kResourceExhausted
              : absl::StatusCode::kInternal,
          absl::StrCat(function, " failed with ", name, " (", result, ")")};
}

static std::string describeVersion(int version) {
  return absl::StrCat(version / 1000, ".", version % 1000 / 10);
}

static absl::Status load() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return absl::FailedPreconditionError(
        absl::StrCat("no NVIDIA driver was found: ", dlerror()));
  const char *missing = nullptr;
#define TREADLE_LOAD(function)                                                 \
  driver.function = reinterpret_cast<decltype(driver.function)>(               \
      dlsym(library, TREADLE_SYMBOL_NAME(function)));                          \
  missing = driver.function ? missing : #function;
  TREADLE_CUDA_FUNCTIONS(TREADLE_LOAD)
#undef TREADLE_LOAD

  auto reportOld = [](const std::string &finding) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the NVIDIA driver is too old: expected one for CUDA ",
        describeVersion(kMinDriverVersion), " or later, but ", finding));
  };
  if (missing)
    return reportOld(absl::StrCat("this one lacks ", missing));
  int version = 0;
  TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(cuDriverGetVersion, &version));
  if (version < kMinDriverVersion)
    return reportOld("this one is for " + describeVersion(version));
  CUresult result = driver.cuInit(0);
  if (result == CUDA_ERROR_NO_DEVICE)
    return absl::FailedPreconditionError("the NVIDIA driver finds no GPU");
  return check(result, "cuInit");
}

absl::Status cuda::loadDriver() {
  static const auto &status = *new absl::Status(load());
  return status;
}

absl::Status cuda::createEvent(CUevent &event) {
  return TREADLE_CUDA(cuEventCreate, &event,
                      CU_EVENT_DISABLE_TIMING | CU_EVENT_BLOCKING_SYNC);
}

absl::Status cuda::waitForEvent(CUevent event) {
  auto deadline = std::chrono::steady_clock::now() + kPollingTime;
  do {
    if (CUresult result = driver.cuEventQuery(event);
        result != CUDA_ERROR_NOT_READY)
      return check(result, "cuEventQuery");
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return TREADLE_CUDA(cuEventSynchronize, event);
}

absl::StatusOr<std::shared_ptr<Context>> Context::create(CUdevice device) {
  CUcontext handle = nullptr;
  TREADLE_RETURN_IF_ERROR(
      TREADLE_CUDA(cuDevicePrimaryCtxRetain, &handle, device));
  return std::shared_ptr<Context>(new Context(device, handle));
}

// A destructor cannot report a failure, so it is ignored.
Context::~Context() {
  if (!isInherited())
    TREADLE_CUDA(cuDevicePrimaryCtxRelease, device).IgnoreError();
}

void Context::fail(const absl::Status &status) {
  if (status.ok() || isInherited())
    return;
  std::lock_guard lock(mutex);
  failure.Update(status);
}

absl::Status Context::getStatus() const {
  if (isInherited())
    return refuseAfterFork("its parent's GPU");
  std::lock_guard lock(mutex);
  return failure;
}
