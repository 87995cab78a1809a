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

PJRT_LoadedExecutable::PJRT_LoadedExecutable(
    std::vector<PJRT_Device *> devices,
    std::shared_ptr<const LocalExecutable> executable, int threads)
    : devices(std::move(devices)), executable(std::move(executable)),
      threads(threads) {
  const DeviceAssignment &assignment =
      *this->executable->getBuildOptions().deviceAssignment;
  for (PJRT_Device *device : this->devices)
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
    std::string_view kind = kinds && *kinds[i] ? kinds[i] : kMemoryKinds[0];
    outputMemories.push_back(std::ranges::find(kMemoryKinds, kind) -
                             kMemoryKinds);
    outputMemoryKinds.add(std::string(kind));
  }
}

static absl::StatusOr<PJRT_LoadedExecutable *>
makeHandle(PJRT_Client &client,
           std::shared_ptr<const LocalExecutable> executable) {
  std::vector<PJRT_Device *> devices;
  for (int ordinal :
       getLocalOrdinals(*executable->getBuildOptions().deviceAssignment,
                        client.client->getPlatform()))
    devices.push_back(client.localDevices[ordinal]);
  auto handle = std::make_unique<PJRT_LoadedExecutable>(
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

static absl::Status compileProgram(PJRT_Client_Compile_Args &call) {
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

static absl::Status deserialize(PJRT_Executable_DeserializeAndLoad_Args &call) {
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

static OwnedBytes toOwnedBytes(std::string bytes) {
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

/// Reports the memory of the partition that needs the most.
static CompiledMemoryStats analyzeMemory(const PJRT_LoadedExecutable &self) {
  const LocalExecutable &executable = *self.executable;
  // The threads are divided between the devices of one launch.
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

static absl::StatusOr<Attributes> analyzeCost(PJRT_LoadedExecutable &self) {
  std::lock_guard lock(self.mutex);
  if (self.costs.empty()) {
    TREADLE_ASSIGN_OR_RETURN(ProgramCost cost, estimateCost(*self.executable));
    auto add = [&](std::string_view name, double value) {
      PJRT_NamedValue attribute{{sizeof(PJRT_NamedValue), nullptr},
                                toList(name),
                                PJRT_NamedValue::kFloat,
                                {},
                                1};
      attribute.number = static_cast<float>(value);
      self.costs.push_back(attribute);
    };
    add("flops", cost.flops);
    add("transcendentals", cost.transcendentals);
    add("bytes accessed", cost.bytesAccessed);
  }
  return Attributes{self.costs.size(), self.costs.data()};
}

static void defineInspection(PJRT_Api &api) {
  using StatsCall = Query<PJRT_LoadedExecutable, CompiledMemoryStats>;
  define<StatsCall>(api, Entry::PJRT_Executable_GetCompiledMemoryStats,
                    [](StatsCall &call) {
                      // Newer callers have more fields, and read them whatever
                      // our version is.
                      auto *start = reinterpret_cast<char *>(&call);
                      std::fill(start + std::min(sizeof(call), call.structSize),
                                start + call.structSize, 0);
                      call.result = analyzeMemory(*call.self);
                      return absl::OkStatus();
                    });
  defineQuery<PJRT_LoadedExecutable, Attributes>(
      api, Entry::PJRT_Executable_GetCostAnalysis,
      [](PJRT_LoadedExecutable &self) { return analyzeCost(self); });
  defineQuery<PJRT_LoadedExecutable, OwnedBytes>(
      api, Entry::PJRT_Executable_Serialize, [](PJRT_LoadedExecutable &self) {
        return toOwnedBytes(self.executable->serialize());
      });
  defineQuery<PJRT_LoadedExecutable, Text>(
      api, Entry::PJRT_Executable_Fingerprint, [](PJRT_LoadedExecutable &self) {
        std::lock_guard lock(self.mutex);
        if (self.fingerprint.empty())
          self.fingerprint = publish(self.executable);
        return toList(self.fingerprint);
      });
}

static void defineProperties(PJRT_Api &api) {
  defineQuery<PJRT_LoadedExecutable, Text>(
      api, Entry::PJRT_Executable_Name, [](PJRT_LoadedExecutable &self) {
        return toList(std::string_view(self.executable->getDescriptor().name));
      });
  defineQuery<PJRT_LoadedExecutable, size_t>(
      api, Entry::PJRT_Executable_NumReplicas, [](PJRT_LoadedExecutable &self) {
        return self.executable->getBuildOptions().replicas;
      });
  defineQuery<PJRT_LoadedExecutable, size_t>(
      api, Entry::PJRT_Executable_NumPartitions,
      [](PJRT_LoadedExecutable &self) {
        return self.executable->getBuildOptions().partitions;
      });
  defineQuery<PJRT_LoadedExecutable, int64_t>(
      api, Entry::PJRT_Executable_SizeOfGeneratedCodeInBytes,
      [](PJRT_LoadedExecutable &self) {
        return self.executable->getCodeSize();
      });
  defineQuery<PJRT_LoadedExecutable, size_t>(
      api, Entry::PJRT_Executable_NumOutputs,
      [](PJRT_LoadedExecutable &self) { return self.outputTypes.size(); });
  defineQuery<PJRT_LoadedExecutable, List<int>>(
      api, Entry::PJRT_Executable_OutputElementTypes,
      [](PJRT_LoadedExecutable &self) { return toList(self.outputTypes); });
  defineQuery<PJRT_LoadedExecutable, OutputDimensions>(
      api, Entry::PJRT_Executable_OutputDimensions,
      [](PJRT_LoadedExecutable &self) {
        return OutputDimensions{self.outputRanks.size(),
                                self.outputDimensions.data(),
                                self.outputRanks.data()};
      });
  defineQuery<PJRT_LoadedExecutable, StringList>(
      api, Entry::PJRT_Executable_OutputMemoryKinds,
      [](PJRT_LoadedExecutable &self) {
        const TextList &kinds = self.outputMemoryKinds;
        return StringList{kinds.data.size(), kinds.data.data(),
                          kinds.sizes.data()};
      });
  defineQuery<PJRT_LoadedExecutable, List<PJRT_Device *>>(
      api, Entry::PJRT_LoadedExecutable_AddressableDevices,
      [](PJRT_LoadedExecutable &self) { return toList(self.devices); });
  defineQuery<PJRT_LoadedExecutable, OwnedBytes>(
      api, Entry::PJRT_LoadedExecutable_GetDeviceAssignment,
      [](PJRT_LoadedExecutable &self) {
        return toOwnedBytes(
            self.executable->getBuildOptions().deviceAssignment->serialize());
      });
}

void pjrt::defineExecutableEntries(PJRT_Api &api) {
  defineProperties(api);
  defineInspection(api);
  define<PJRT_Client_Compile_Args>(
      api, Entry::PJRT_Client_Compile,
      [](PJRT_Client_Compile_Args &call) { return compileProgram(call); });
  define<PJRT_Executable_DeserializeAndLoad_Args>(
      api, Entry::PJRT_Executable_DeserializeAndLoad,
      [](PJRT_Executable_DeserializeAndLoad_Args &call) {
        return deserialize(call);
      });
  defineQuery<PJRT_LoadedExecutable, PJRT_LoadedExecutable *>(
      api, Entry::PJRT_LoadedExecutable_GetExecutable,
      [](PJRT_LoadedExecutable &self) {
        return new PJRT_LoadedExecutable(self.devices, self.executable,
                                         self.threads);
      });

  for (Entry entry :
       {Entry::PJRT_Executable_Destroy, Entry::PJRT_LoadedExecutable_Destroy})
    defineDestroy<PJRT_LoadedExecutable>(api, entry);
  defineCommand<PJRT_LoadedExecutable>(api, Entry::PJRT_LoadedExecutable_Delete,
                                       [](PJRT_LoadedExecutable &self) {
                                         self.deleted = true;
                                         return absl::OkStatus();
                                       });
  defineQuery<PJRT_LoadedExecutable, bool>(
      api, Entry::PJRT_LoadedExecutable_IsDeleted,
      [](PJRT_LoadedExecutable &self) { return self.deleted.load(); });
}
