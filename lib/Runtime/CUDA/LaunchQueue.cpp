//===- LaunchQueue.cpp - Launches kernels, as graphs when they repeat -----===//

#include "Runtime/CUDA/LaunchQueue.h"

#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace treadle::cuda;

/// A CUDA graph of fewer kernels is no faster than launching them one by one.
static constexpr size_t kMinGraphLaunches = 4;
static constexpr size_t kMinLoopLaunches = 32, kMaxLaunches = 256;
static constexpr size_t kMaxGraphs = 256;
/// A kernel has to ask for more shared memory than this.
static constexpr int64_t kDefaultSharedBytes = int64_t{48} * 1024;

absl::StatusOr<std::shared_ptr<Module>>
Module::load(std::shared_ptr<Context> context, CUdevice device,
             const std::string &ptx) {
  std::shared_ptr<Module> module(new Module(std::move(context), device));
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
  context->cleanUp([&] {
    absl::Status status = dropGraphs();
    functions.clear();
    if (handle)
      status.Update(TREADLE_CUDA(cuModuleUnload, handle));
    return status;
  });
}

/// This is safe while a graph is running: the driver frees it when it ends.
absl::Status Module::dropGraphs() {
  absl::Status status;
  for (const auto &[words, graph] : std::exchange(graphs, {}))
    if (graph)
      status.Update(TREADLE_CUDA(cuGraphExecDestroy, graph));
  return status;
}

absl::StatusOr<const Module::Function *>
Module::getFunction(const Kernel &kernel, size_t scratchBytes) {
  if (auto known = functions.find(&kernel); known != functions.end())
    return &known->second;
  Function function;
  if (kernel.matmul) {
    TREADLE_ASSIGN_OR_RETURN(
        function.matmul,
        LibraryMatmul::create(device, *kernel.matmul, scratchBytes));
  }
  if (!function.matmul) {
    TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(cuModuleGetFunction, &function.handle,
                                         handle, kernel.name.c_str()));
    if (kernel.sharedBytes > kDefaultSharedBytes)
      TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(
          cuFuncSetAttribute, function.handle,
          CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel.sharedBytes));
  }
  return &(functions[&kernel] = std::move(function));
}

bool LaunchQueue::isDue(const Kernel &kernel) const {
  return numLaunches >= kMaxLaunches ||
         (numLaunches >= kMinLoopLaunches && words.front() == &kernel);
}

void LaunchQueue::add(const Kernel &kernel, void *const *buffers) {
  words.push_back(const_cast<Kernel *>(&kernel));
  words.insert(words.end(), buffers, buffers + kernel.numBuffers);
  words.push_back(scratch.data());
  ++numLaunches;
}

absl::Status LaunchQueue::launchEach(CUstream stream,
                                     std::span<void *const> rest) {
  std::vector<void *> parameters;
  while (!rest.empty()) {
    const Kernel &kernel = *static_cast<const Kernel *>(rest.front());
    std::span<void *const> addresses = rest.subspan(1, kernel.numBuffers + 1);
    rest = rest.subspan(addresses.size() + 1);
    TREADLE_ASSIGN_OR_RETURN(const Module::Function *function,
                             module->getFunction(kernel, scratch.size()));
    if (function->matmul) {
      TREADLE_RETURN_IF_ERROR(
          function->matmul->launch(stream, addresses.data(), scratch));
      continue;
    }
    int32_t step = 0;
    parameters.clear();
    for (void *const &address : addresses)
      parameters.push_back(const_cast<void **>(&address));
    parameters.push_back(&step);
    for (; step < kernel.steps; ++step)
      TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(
          cuLaunchKernel, function->handle, kernel.blocks, 1, 1, kernel.threads,
          1, 1, kernel.sharedBytes, stream, parameters.data(), nullptr));
  }
  return absl::OkStatus();
}

absl::StatusOr<CUgraphExec>
LaunchQueue::capture(CUstream stream, std::span<void *const> launches) {
  // In the stricter capture modes, a CUDA call on another thread could
  // invalidate the capture.
  TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(cuStreamBeginCapture, stream,
                                       CU_STREAM_CAPTURE_MODE_RELAXED));
  absl::Status status = launchEach(stream, launches);
  CUgraph graph = nullptr;
  status.Update(TREADLE_CUDA(cuStreamEndCapture, stream, &graph));
  CUgraphExec executable = nullptr;
  if (status.ok())
    status = TREADLE_CUDA(cuGraphInstantiateWithFlags, &executable, graph, 0);
  if (graph)
    status.Update(TREADLE_CUDA(cuGraphDestroy, graph));
  if (!status.ok())
    return status;
  return executable;
}

absl::Status LaunchQueue::flush(CUstream stream) {
  size_t count = std::exchange(numLaunches, 0);
  std::vector<void *> launches = std::exchange(words, {});
  if (count == 0)
    return absl::OkStatus();
  if (!module)
    return absl::InvalidArgumentError(
        "a kernel is launched before any is loaded");
  std::lock_guard lock(module->mutex);
  if (count < kMinGraphLaunches)
    return launchEach(stream, launches);
  if (module->graphs.size() >= kMaxGraphs)
    TREADLE_RETURN_IF_ERROR(module->dropGraphs());
  auto [entry, isNew] = module->graphs.try_emplace(std::move(launches));
  auto &[known, graph] = *entry;
  if (isNew)
    return launchEach(stream, known);
  if (!graph) {
    TREADLE_ASSIGN_OR_RETURN(graph, capture(stream, known));
  }
  return TREADLE_CUDA(cuGraphLaunch, graph, stream);
}
