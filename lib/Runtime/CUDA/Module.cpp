//===- Module.cpp - The code of one executable on one GPU -----------------===//
//
// A graph and a library's matmul only save time. If either fails, it is given
// up, and our own kernels are launched one by one.
//
//===----------------------------------------------------------------------===//

#include "Runtime/CUDA/Module.h"

#include "Runtime/CUDA/Libraries.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace treadle::cuda;

/// A CUDA graph of fewer kernels is no faster than launching them one by one.
static constexpr size_t kMinGraphLaunches = 4;
/// Branches can give a program any number of sequences.
static constexpr size_t kMaxGraphs = 256;
/// A kernel has to ask for more shared memory than this.
static constexpr int64_t kDefaultSharedBytes = int64_t{48} * 1024;

absl::StatusOr<std::shared_ptr<Module>>
Module::load(std::shared_ptr<Context> context, const std::string &ptx) {
  std::shared_ptr<Module> module(new Module(std::move(context)));
  char log[4096] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER,
                            CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, reinterpret_cast<void *>(sizeof(log))};
  absl::Status status = TREADLE_CUDA(cuModuleLoadDataEx, &module->handle,
                                     ptx.c_str(), 2, options, values);
  if (!status.ok())
    return absl::Status(status.code(),
                        absl::StrCat(status.message(), *log ? ": " : "", log));
  return module;
}

Module::~Module() {
  // A child of a fork must not touch the driver, even to free a graph.
  if (context->isInherited())
    for (auto &[key, graph] : graphs)
      std::ignore = graph.release();
  context->cleanUp([&] {
    graphs.clear();
    functions.clear();
    return handle ? TREADLE_CUDA(cuModuleUnload, handle) : absl::OkStatus();
  });
}

absl::StatusOr<Function *> Module::getFunction(const Kernel &kernel,
                                               size_t scratchBytes) {
  if (auto known = functions.find(&kernel); known != functions.end())
    return &known->second;
  Function function;
  TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(cuModuleGetFunction, &function.handle,
                                       handle, kernel.name.c_str()));
  if (kernel.sharedBytes > kDefaultSharedBytes)
    TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(
        cuFuncSetAttribute, function.handle,
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel.sharedBytes));
  if (kernel.matmul)
    function.matmul =
        LibraryMatmul::create(context->device, *kernel.matmul, scratchBytes);
  return &(functions[&kernel] = std::move(function));
}

static absl::Status launchAlone(CUstream stream, const KernelLaunch &launch) {
  if (launch.function.matmul) {
    absl::Status status = launch.callLibrary(stream);
    if (status.ok())
      return status;
    warnOnce(absl::StrCat(status.message(), ", so a slower kernel is used"));
    launch.function.matmul = nullptr;
  }
  return launch.forEachStep([&](const CUDA_KERNEL_NODE_PARAMS &step) {
    return TREADLE_CUDA(cuLaunchKernel, step.func, step.gridDimX, 1, 1,
                        step.blockDimX, 1, 1, step.sharedMemBytes, stream,
                        step.kernelParams, nullptr);
  });
}

static bool areGraphsOn() {
  static const char *setting = std::getenv("TREADLE_CUDA_GRAPHS");
  return !setting || absl::string_view(setting) != "0";
}

absl::Status Module::launch(CUstream stream,
                            std::vector<const Kernel *> kernels,
                            std::span<void *const> addresses,
                            size_t scratchBytes) {
  std::lock_guard lock(mutex);
  std::vector<KernelLaunch> launches;
  launches.reserve(kernels.size());
  for (const Kernel *kernel : kernels) {
    TREADLE_ASSIGN_OR_RETURN(Function * function,
                             getFunction(*kernel, scratchBytes));
    size_t count = kernel->numBuffers + 1;
    launches.push_back(
        {*kernel, *function, addresses.first(count), scratchBytes});
    addresses = addresses.subspan(count);
  }
  if (launches.size() >= kMinGraphLaunches && areGraphsOn()) {
    std::pair key(stream, std::move(kernels));
    if (graphs.size() >= kMaxGraphs && !graphs.contains(key))
      graphs.clear();
    auto [entry, isNew] = graphs.try_emplace(std::move(key));
    std::unique_ptr<Graph> &graph = entry->second;
    if (!isNew && graph) {
      absl::Status status = graph->launch(stream, launches);
      if (status.ok())
        return status;
      warnOnce(absl::StrCat(status.message(), ", so a CUDA graph is not used"));
    }
    graph = isNew ? std::make_unique<Graph>() : nullptr;
  }
  for (const KernelLaunch &launch : launches)
    TREADLE_RETURN_IF_ERROR(launchAlone(stream, launch));
  return absl::OkStatus();
}
