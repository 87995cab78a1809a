//===- OpDevice.cpp - Runs TensorFlow's ops one by one --------------------===//

#include "Client/Compilation.h"
#include "Client/Graph/KernelCache.h"
#include "Client/Graph/Values.h"
#include "Client/Graph/Workspace.h"
#include "Client/HostTensors.h"
#include "Dialect/Graph/Transforms/Cut.h"
#include "Import/GraphDef/GraphDef.h"
#include "Runtime/StatusMacros.h"
#include "treadle/Conversion/Graph/OpRegistry.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace treadle {

/// A stored array up to this size is compiled in, where it can be folded with
/// its neighbours, as the statistics of a normalisation are.
constexpr size_t kMaxCompiledInBytes = 16 << 10;

static absl::StatusOr<std::shared_ptr<Client>>
getSharedClient(const std::string &platform) {
  static std::mutex mutex;
  static auto &clients = *new std::map<std::string, std::weak_ptr<Client>>;
  std::lock_guard lock(mutex);
  std::shared_ptr<Client> client = clients[platform].lock();
  if (!client) {
    TREADLE_ASSIGN_OR_RETURN(client, Client::create(platform));
    clients[platform] = client;
  }
  return client;
}

absl::StatusOr<std::unique_ptr<OpDevice>>
OpDevice::create(OpDeviceOptions options) {
  if (!options.client) {
    TREADLE_ASSIGN_OR_RETURN(options.client, getSharedClient(options.platform));
  }
  const Platform &platform = options.client->getPlatform();
  TREADLE_ASSIGN_OR_RETURN(Device * device,
                           platform.getDevice(options.ordinal));
  options.platform = platform.getName();
  if (options.type.empty())
    options.type = device->isHost() ? "XLA_CPU" : "XLA_GPU";
  if (options.compilationDeviceType.empty())
    options.compilationDeviceType = options.type + "_JIT";
  return std::unique_ptr<OpDevice>(new OpDevice(std::move(options), *device));
}

static std::atomic<uint64_t> lastDeviceId = 0;

OpDevice::OpDevice(OpDeviceOptions given, Device &device)
    : id(++lastDeviceId), options(std::move(given)), device(device),
      name(absl::StrCat(options.namePrefix, "/device:", options.type, ":",
                        options.ordinal)),
      metadata{options.ordinal, options.platform, options.client,
               options.compilationDeviceType,
               device.getAllocator()->getStatistics().bytesLimit},
      lowering(options.compilationDeviceType, options.registry),
      context(device), cache(std::make_unique<KernelCache>(
                           options.cacheEntries, options.cacheBytes)) {}

OpDevice::~OpDevice() = default;

std::string OpDevice::Metadata::toString() const {
  return absl::StrCat("device ", ordinal, " of ", platform, ", compiled by ",
                      compilationDeviceType, ", with ", memoryLimit, " bytes");
}

std::shared_ptr<Allocator>
OpDevice::getAllocator(AllocatorAttributes attributes) const {
  return attributes.onHost ? getHostAllocator(device) : device.getAllocator();
}

std::vector<const DeviceContext *>
OpDevice::fillContextMap(size_t numNodes) const {
  return {numNodes, &context};
}

std::shared_ptr<const OpDevice::Registration> OpDevice::registerKernels() {
  std::lock_guard lock(mutex);
  if (std::shared_ptr<const Registration> existing = registration.lock())
    return existing;
  auto made = std::make_shared<Registration>();
  for (const auto &[type, entry] : lowering.getRegistry().getEntries())
    made->types.push_back(type);
  registration = made;
  return made;
}

absl::StatusOr<TensorHandle>
OpDevice::makeTensorFromProto(absl::string_view bytes,
                              AllocatorAttributes attributes) {
  Workspace work("tensor");
  TREADLE_ASSIGN_OR_RETURN(
      mlir::Attribute constant,
      toStatusOr(
          graph::importTensor({bytes.data(), bytes.size()}, work.context),
          absl::StatusCode::kInvalidArgument));
  TREADLE_ASSIGN_OR_RETURN(auto onHost,
                           toHostTensor(constant, getHostAllocator(device)));
  if (attributes.onHost)
    return TensorHandle(onHost);
  TREADLE_ASSIGN_OR_RETURN(std::byte * data, onHost->buffer->materialize());
  TREADLE_ASSIGN_OR_RETURN(auto tensor, upload(device, onHost->shape, data));
  return TensorHandle(tensor);
}

KernelCacheStatistics OpDevice::getCacheStatistics() const {
  return cache->getStatistics();
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

std::optional<OpValue> Variable::readLocked() {
  std::erase_if(values, [](const OpValue &value) {
    return !value.stored && !value.leaves[0]->getStatus().ok();
  });
  auto isWritten = [](const OpValue &value) {
    std::shared_ptr<Event> definition = value.leaves[0]->getDefinitionEvent();
    return !definition || (definition->isReady() && definition->poll().ok());
  };
  while (values.size() > 1 && isWritten(values[1]))
    values.pop_front();
  return values.empty() ? std::nullopt : std::optional(values.back());
}

std::optional<OpValue> Variable::read() {
  std::lock_guard lock(mutex);
  return readLocked();
}

absl::Status OpDevice::launch(const OpKernel &kernel, OpContext &op) {
  std::unique_lock offering(mutex);
  std::shared_ptr<const Registration> offered = registration.lock();
  offering.unlock();
  if (!offered || !(kernel.type.empty() ||
                    std::ranges::binary_search(offered->types, kernel.type)))
    return absl::UnimplementedError(absl::StrCat(
        kGraphPlaceholder, ": ", name, " has no kernel for the op ",
        kernel.type, " of node '", kNodePlaceholder, "'"));

  // Every run locks variables in the order of their addresses.
  std::vector<Variable *> variables;
  for (const OpValue &input : op.inputs)
    if (input.variable)
      variables.push_back(input.variable.get());
  std::ranges::sort(variables);
  if (kernel.mayBeCut)
    variables.erase(llvm::unique(variables), variables.end());
  if (std::ranges::adjacent_find(variables) != variables.end())
    return absl::UnimplementedError(
        absl::StrCat(kGraphPlaceholder, ": '", kNodePlaceholder,
                     "' is given one variable twice"));
  std::vector<std::unique_lock<std::mutex>> locks;
  for (Variable *variable : variables)
    locks.emplace_back(variable->mutex);

  std::vector<std::string> types;
  std::vector<OpValue> leaves;
  std::map<Variable *, size_t> positions;
  for (const OpValue &input : op.inputs) {
    // A part of a graph may get one variable by several edges.
    if (size_t first =
            positions.emplace(input.variable.get(), types.size()).first->second;
        input.variable && first != types.size()) {
      types.push_back(
          absl::StrCat("!graph.named<\"", graph::kAliasPrefix, first, "\">"));
      continue;
    }
    OpValue value = input.variable
                        ? input.variable->readLocked().value_or(OpValue())
                        : input;
    types.push_back(input.variable ? spellVariableType(value.type)
                                   : value.type);
    for (const std::shared_ptr<Tensor> &leaf : value.leaves)
      leaves.emplace_back(*value.device, leaf);
    if (value.stored)
      leaves.push_back(std::move(value));
  }

  BuildOptions build{.name = kGraphPlaceholder,
                     .deviceOrdinal = options.ordinal,
                     .targetCpu = options.targetCpu,
                     .partitions = options.partitions};
  CompileOptions compiling = getCompileOptions(build);
  // Equal nodes share their code, which binding would prevent. Weights are not
  // packed for several devices, and a program has those of only one model.
  CompilationDevice::StoredLeaves stored{{}, kMaxCompiledInBytes};
  const Weights *model = nullptr;
  std::string storedIds;
  if (kernel.type.empty() && options.partitions == 1)
    for (auto [position, leaf] : llvm::enumerate(leaves)) {
      if (!leaf.stored ||
          (model && &model->getFile() != &leaf.stored->weights.getFile()))
        continue;
      model = &leaf.stored->weights;
      stored.values[position] = leaf.stored.get();
      absl::StrAppend(&storedIds, " ", position, "@", leaf.stored->id);
    }
  TREADLE_ASSIGN_OR_RETURN(
      std::shared_ptr<const CompiledKernel> compiled,
      cache->get(
          {absl::StrCat(kernel.digest, " ", compiling.targetCpu, " ",
                        compiling.strategies,
                        compiling.allowsTF32 ? " TF32 " : " ",
                        kernel.mayBeCut ? "part " : "",
                        absl::StrJoin(types, " "), storedIds),
           [&](size_t leaf) { return fetchBytes(leaves[leaf]); },
           [&](CompilationDevice::GetConstant getConstant) {
             return lowering.lower(kernel, types, getConstant, stored, id);
           },
           [&](CompilationDevice::Lowered lowered) -> KernelCache::Result {
             if (lowered.hasWeights)
               build.weights = *model;
             TREADLE_ASSIGN_OR_RETURN(
                 auto executable,
                 options.client->compile(std::exchange(lowered.program, {}),
                                         build));
             return std::make_shared<const CompiledKernel>(
                 CompiledKernel{std::move(lowered), std::move(executable)});
           }}));

  const CompilationDevice::Lowered &signature = compiled->signature;
  std::vector<Argument> arguments;
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    if (std::ranges::binary_search(signature.constants, leaf))
      continue;
    TREADLE_ASSIGN_OR_RETURN(OpValue here, context.bring(leaves[leaf]));
    arguments.emplace_back(here.leaves[0]);
  }
  TREADLE_ASSIGN_OR_RETURN(
      Launch launch, compiled->executable->runAsync(
                         arguments, {.stream = &context.getComputeStream()}));

  auto result = launch.results.begin();
  op.outputs.clear();
  for (const auto &[type, count] : signature.outputs) {
    OpValue &output = op.outputs.emplace_back();
    // The type of a result with dynamic sizes has their bounds.
    bool isShorter =
        count == 1 &&
        (*result)->getShape() !=
            compiled->executable
                ->getResultLeaves()[result - launch.results.begin()];
    output.type = isShorter ? spellType((*result)->getShape()) : type;
    output.leaves.assign(result, result + count);
    output.device = &device;
    result += count;
  }
  for (auto [output, input] : signature.handles)
    op.outputs[output] = op.inputs[input];
  for (size_t input : signature.written)
    op.inputs[input].variable->values.emplace_back(device, *result++);
  track(op.done = launch.done);
  return absl::OkStatus();
}

absl::Status OpDevice::compute(const OpKernel &kernel, OpContext &op) {
  auto start = std::chrono::steady_clock::now();
  absl::Status status = withNames(launch(kernel, op), kernel);
  if (options.trace)
    options.trace(kernel, std::chrono::steady_clock::now() - start);
  return status;
}

void OpDevice::computeAsync(const OpKernel &kernel, OpContext &op,
                            DeviceContext::Done done) {
  if (absl::Status status = compute(kernel, op); !status.ok())
    return done(status);
  op.done->onReady(
      [kernel, done = std::move(done)](const absl::Status &status) mutable {
        done(withNames(status, kernel));
      });
}

void OpDevice::track(std::shared_ptr<Event> event) {
  std::lock_guard lock(mutex);
  pending.push_back(std::move(event));
  for (; !pending.empty() && pending.front()->isReady(); pending.pop_front())
    firstFailure.Update(pending.front()->poll());
}

absl::Status OpDevice::sync() {
  std::unique_lock lock(mutex);
  absl::Status status = std::exchange(firstFailure, absl::OkStatus());
  std::deque<std::shared_ptr<Event>> events = std::exchange(pending, {});
  lock.unlock();
  for (const std::shared_ptr<Event> &event : events)
    status.Update(event->wait());
  status.Update(device.synchronize());
  return status;
}

} // namespace treadle
