//===- ExecutableEntries.cpp - Compiling, storing and inspecting ----------===//

#include "Client/Inspection.h"
#include "PJRT/CompileOptions.h"
#include "PJRT/ElementTypes.h"
#include "PJRT/Entries.h"
#include "PJRT/PythonHooks.h"
#include "Runtime/Assignment.h"
#include "Runtime/CPU/Scratch.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace treadle::pjrt;

ExecutableHandle::ExecutableHandle(
    std::vector<DeviceHandle *> devices,
    std::shared_ptr<const LocalExecutable> executable, int threads)
    : devices(std::move(devices)), executable(std::move(executable)),
      threads(threads) {
  const DeviceAssignment &assignment =
      *this->executable->getBuildOptions().deviceAssignment;
  for (DeviceHandle *device : this->devices)
    parts.push_back(this->executable->getPartition(
        assignment.find(device->id)->computation));
  for (const Shape &shape :
       this->executable->getPartition(0)->getResultLeaves()) {
    absl::Span<const int64_t> dimensions = shape.getDimensions();
    outputTypes.push_back(exportElementType(shape.getElementType()));
    outputDimensions.insert(outputDimensions.end(), dimensions.begin(),
                            dimensions.end());
    outputRanks.push_back(dimensions.size());
  }
  const char *const *kinds =
      this->executable->getDescriptor().resultMemoryKinds;
  for (size_t i = 0; i < outputRanks.size(); ++i) {
    std::string_view kind = kinds && *kinds[i] ? kinds[i] : memoryKinds[0];
    outputMemories.push_back(std::ranges::find(memoryKinds, kind) -
                             memoryKinds);
    outputMemoryKinds.add(std::string(kind));
  }
}

static absl::StatusOr<ExecutableHandle *>
makeHandle(ClientHandle &client,
           std::shared_ptr<const LocalExecutable> executable) {
  std::vector<DeviceHandle *> devices;
  for (int ordinal :
       getLocalOrdinals(*executable->getBuildOptions().deviceAssignment,
                        client.client->getPlatform()))
    devices.push_back(client.localDevices[ordinal]);
  auto handle = std::make_unique<ExecutableHandle>(
      std::move(devices), std::move(executable),
      client.client->getPlatform().getThreadCount());
  for (size_t i = 0; i < handle->outputMemories.size(); ++i)
    if (handle->outputMemories[i] >= std::ssize(client.devices[0]->memories))
      return absl::UnimplementedError(absl::StrCat(
          "result ", i, " is to be in the memory kind '",
          handle->outputMemoryKinds.texts[i], "', which the platform ",
          client.name, " does not support"));
  return handle.release();
}

static absl::Status compileProgram(CompileCall &call) {
  if (absl::string_view format = toView(call.program->format); format != "mlir")
    return absl::UnimplementedError(absl::StrCat(
        "expected a program in the format 'mlir', but got '", format, "'"));
  TREADLE_ASSIGN_OR_RETURN(BuildOptions options,
                           readBuildOptions(toView(call.options)));
  TREADLE_ASSIGN_OR_RETURN(
      std::shared_ptr<const LocalExecutable> executable,
      call.self->client->compile(toView(call.program->code), options));
  TREADLE_ASSIGN_OR_RETURN(call.executable,
                           makeHandle(*call.self, std::move(executable)));
  return absl::OkStatus();
}

static absl::Status deserialize(DeserializeCall &call) {
  BuildOptions options;
  if (call.structSize >= sizeof(call)) {
    TREADLE_ASSIGN_OR_RETURN(options, readBuildOptions(toView(call.options)));
  }
  TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<const LocalExecutable> executable,
                           call.self->client->deserialize(
                               toView(call.bytes), options.deviceAssignment));
  TREADLE_ASSIGN_OR_RETURN(call.executable,
                           makeHandle(*call.self, std::move(executable)));
  return absl::OkStatus();
}

static OwnedBytes giveAway(std::string bytes) {
  auto *owner = new std::string(std::move(bytes));
  return {toList(*owner), owner,
          [](void *owner) { delete static_cast<std::string *>(owner); }};
}

static CompiledMemoryStats analyzePartition(const Executable &executable,
                                            int threads) {
  const TreadleExecutable &descriptor = executable.getDescriptor();
  MemoryUse use{};
  use.temporaries =
      descriptor.arenaBytes + (std::string_view(descriptor.platform) == "cpu"
                                   ? countScratchBytes(descriptor, threads)
                                   : descriptor.scratchBytes);
  for (const Shape &shape : executable.getArgumentLeaves())
    use.arguments += shape.getByteSize();
  for (const Shape &shape : executable.getResultLeaves())
    use.results += shape.getByteSize();
  for (const TreadleAlias &alias :
       absl::MakeSpan(descriptor.aliases, descriptor.numAliases))
    use.aliased += executable.getResultLeaves()[alias.result].getByteSize();
  return {use, {}, use.arguments + use.results - use.aliased + use.temporaries};
}

/// That of the device which needs the most.
static CompiledMemoryStats analyzeMemory(const ExecutableHandle &self) {
  const LocalExecutable &executable = *self.executable;
  // The devices of one launch share the threads.
  int threads =
      std::max<int>(self.threads / std::max<size_t>(self.devices.size(), 1), 1);
  CompiledMemoryStats most{};
  for (int partition = 0; partition < executable.getPartitionCount();
       ++partition)
    if (CompiledMemoryStats stats =
            analyzePartition(*executable.getPartition(partition), threads);
        stats.peak > most.peak)
      most = stats;
  most.device.code = executable.getCodeSize();
  return most;
}

static absl::StatusOr<Attributes> analyzeCost(ExecutableHandle &self) {
  std::lock_guard lock(self.mutex);
  if (self.costs.empty()) {
    TREADLE_ASSIGN_OR_RETURN(ProgramCost cost, estimateCost(*self.executable));
    auto add = [&](std::string_view name, double value) {
      Attribute attribute{
          {sizeof(Attribute), nullptr}, toList(name), Attribute::real, {}, 1};
      attribute.number = static_cast<float>(value);
      self.costs.push_back(attribute);
    };
    add("flops", cost.flops);
    add("transcendentals", cost.transcendentals);
    add("bytes accessed", cost.bytesAccessed);
  }
  return Attributes{self.costs.size(), self.costs.data()};
}

static void defineInspection(Table &table) {
  using StatsCall = Query<ExecutableHandle, CompiledMemoryStats>;
  define<StatsCall>(table, Entry::ExecutableMemoryStats, [](StatsCall &call) {
    // Newer callers have more fields, and read them whatever our version is.
    auto *start = reinterpret_cast<char *>(&call);
    std::fill(start + std::min(sizeof(call), call.structSize),
              start + call.structSize, 0);
    call.result = analyzeMemory(*call.self);
    return absl::OkStatus();
  });
  defineQuery<ExecutableHandle, Attributes>(
      table, Entry::ExecutableCostAnalysis,
      [](ExecutableHandle &self) { return analyzeCost(self); });
  defineQuery<ExecutableHandle, OwnedBytes>(
      table, Entry::ExecutableSerialize, [](ExecutableHandle &self) {
        return giveAway(self.executable->serialize());
      });
  defineQuery<ExecutableHandle, Text>(
      table, Entry::ExecutableFingerprint, [](ExecutableHandle &self) {
        std::lock_guard lock(self.mutex);
        if (self.fingerprint.empty())
          self.fingerprint = publish(self.executable);
        return toList(self.fingerprint);
      });
}

static void defineProperties(Table &table) {
  defineQuery<ExecutableHandle, Text>(
      table, Entry::ExecutableName, [](ExecutableHandle &self) {
        return toList(std::string_view(self.executable->getDescriptor().name));
      });
  defineQuery<ExecutableHandle, size_t>(
      table, Entry::ExecutableNumReplicas, [](ExecutableHandle &self) {
        return self.executable->getBuildOptions().replicas;
      });
  defineQuery<ExecutableHandle, size_t>(
      table, Entry::ExecutableNumPartitions, [](ExecutableHandle &self) {
        return self.executable->getBuildOptions().partitions;
      });
  defineQuery<ExecutableHandle, int64_t>(
      table, Entry::ExecutableCodeSize,
      [](ExecutableHandle &self) { return self.executable->getCodeSize(); });
  defineQuery<ExecutableHandle, size_t>(
      table, Entry::ExecutableNumOutputs,
      [](ExecutableHandle &self) { return self.outputTypes.size(); });
  defineQuery<ExecutableHandle, List<int>>(
      table, Entry::ExecutableOutputTypes,
      [](ExecutableHandle &self) { return toList(self.outputTypes); });
  defineQuery<ExecutableHandle, OutputDimensions>(
      table, Entry::ExecutableOutputDimensions, [](ExecutableHandle &self) {
        return OutputDimensions{self.outputRanks.size(),
                                self.outputDimensions.data(),
                                self.outputRanks.data()};
      });
  defineQuery<ExecutableHandle, StringList>(
      table, Entry::ExecutableOutputMemoryKinds, [](ExecutableHandle &self) {
        const TextList &kinds = self.outputMemoryKinds;
        return StringList{kinds.data.size(), kinds.data.data(),
                          kinds.sizes.data()};
      });
  defineQuery<ExecutableHandle, List<DeviceHandle *>>(
      table, Entry::LoadedDevices,
      [](ExecutableHandle &self) { return toList(self.devices); });
  defineQuery<ExecutableHandle, OwnedBytes>(
      table, Entry::LoadedDeviceAssignment, [](ExecutableHandle &self) {
        return giveAway(
            self.executable->getBuildOptions().deviceAssignment->serialize());
      });
}

void pjrt::defineExecutableEntries(Table &table) {
  defineProperties(table);
  defineInspection(table);
  define<CompileCall>(table, Entry::ClientCompile,
                      [](CompileCall &call) { return compileProgram(call); });
  define<DeserializeCall>(
      table, Entry::ExecutableDeserialize,
      [](DeserializeCall &call) { return deserialize(call); });
  defineQuery<ExecutableHandle, ExecutableHandle *>(
      table, Entry::LoadedGetExecutable, [](ExecutableHandle &self) {
        return new ExecutableHandle(self.devices, self.executable,
                                    self.threads);
      });

  for (Entry entry : {Entry::ExecutableDestroy, Entry::LoadedDestroy})
    defineDestroy<ExecutableHandle>(table, entry);
  defineCommand<ExecutableHandle>(table, Entry::LoadedDelete,
                                  [](ExecutableHandle &self) {
                                    self.deleted = true;
                                    return absl::OkStatus();
                                  });
  defineQuery<ExecutableHandle, bool>(
      table, Entry::LoadedIsDeleted,
      [](ExecutableHandle &self) { return self.deleted.load(); });
}
