//===- ExecutableEntries.cpp - Compiling, storing and inspecting ----------===//

#include "Client/Inspection.h"
#include "PJRT/Entries.h"
#include "PJRT/PythonHooks.h"
#include "Runtime/Assignment.h"
#include "Runtime/CPU/CpuDevice.h"
#include "Runtime/Wire.h"

#include "absl/strings/match.h"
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
  if (executable->hasDynamicSizes() ||
      executable->getDescriptor().numWeights != 0)
    return absl::UnimplementedError(absl::StrCat(
        "'", executable->getDescriptor().name, "' has ",
        executable->hasDynamicSizes() ? "arguments or results of dynamic sizes"
                                      : "weights to bind",
        ", which the PJRT plugin does not support; run it with treadle.Client "
        "or treadle-run"));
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

// The numbers of fields in XLA's CompileOptionsProto and the messages in it.
static constexpr uint64_t kBuildOptionsField = 3;
static constexpr uint64_t kOverridesField = 7;
static constexpr uint64_t kNameField = 1;
static constexpr uint64_t kValueField = 2;
static constexpr uint64_t kIntegerField = 3;
static constexpr uint64_t kReplicasField = 4;
static constexpr uint64_t kPartitionsField = 5;
static constexpr uint64_t kAssignmentField = 9;

/// XLA's options are ignored, but any other name that is not ours is a mistake.
static absl::Status readOverride(const wire::Field &field,
                                 BuildOptions &options) {
  if (field.number != kOverridesField)
    return absl::OkStatus();
  TREADLE_ASSIGN_OR_RETURN(wire::Field name,
                           wire::findField(field.bytes, kNameField));
  if (absl::StartsWith(name.bytes, "xla_"))
    return absl::OkStatus();
  if (name.bytes != "treadle_arena_limit")
    return absl::InvalidArgumentError(
        absl::StrCat("No such compile option: '", name.bytes, "'"));
  TREADLE_ASSIGN_OR_RETURN(wire::Field value,
                           wire::findField(field.bytes, kValueField));
  TREADLE_ASSIGN_OR_RETURN(wire::Field bytes,
                           wire::findField(value.bytes, kIntegerField));
  options.arenaLimit = bytes.integer;
  return static_cast<int64_t>(bytes.integer) > 0
             ? absl::OkStatus()
             : absl::InvalidArgumentError(
                   "treadle_arena_limit must be a positive integer, in bytes");
}

/// Takes the wire form of a CompileOptionsProto.
static absl::StatusOr<BuildOptions>
readBuildOptions(absl::string_view message) {
  // PJRT passes arrays by position, so names would only cost compile time.
  BuildOptions options{.keepsNames = false};
  TREADLE_RETURN_IF_ERROR(
      wire::forEachField(message, [&](const wire::Field &field) {
        return readOverride(field, options);
      }));
  TREADLE_ASSIGN_OR_RETURN(wire::Field build,
                           wire::findField(message, kBuildOptionsField));
  auto read = [&](const wire::Field &field) -> absl::Status {
    int count = std::clamp<uint64_t>(field.integer, 1, INT_MAX);
    if (field.number == kReplicasField) {
      options.replicas = count;
    } else if (field.number == kPartitionsField) {
      options.partitions = count;
    } else if (field.number == kAssignmentField) {
      TREADLE_ASSIGN_OR_RETURN(options.deviceAssignment,
                               DeviceAssignment::deserialize(field.bytes));
    }
    return absl::OkStatus();
  };
  TREADLE_RETURN_IF_ERROR(wire::forEachField(build.bytes, read));
  return options;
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
static absl::Status
analyzeMemory(Query<PJRT_LoadedExecutable, CompiledMemoryStats> &call) {
  // Newer callers have more fields, and read them whatever our version is.
  auto *start = reinterpret_cast<char *>(&call);
  std::fill(start + std::min(sizeof(call), call.structSize),
            start + call.structSize, 0);
  const PJRT_LoadedExecutable &self = *call.self;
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
  call.result = most;
  return absl::OkStatus();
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
  api.entries[PJRT_Executable_GetCompiledMemoryStats] = wrap<analyzeMemory>();
  api.entries[PJRT_Executable_GetCostAnalysis] = query<Attributes>(
      [](PJRT_LoadedExecutable &self) { return analyzeCost(self); });
  api.entries[PJRT_Executable_Serialize] =
      query<OwnedBytes>([](PJRT_LoadedExecutable &self) {
        return toOwnedBytes(self.executable->serialize());
      });
  api.entries[PJRT_Executable_Fingerprint] =
      query<Text>([](PJRT_LoadedExecutable &self) {
        std::lock_guard lock(self.mutex);
        if (self.fingerprint.empty())
          self.fingerprint = publish(self.executable);
        return toList(self.fingerprint);
      });
}

static void defineProperties(PJRT_Api &api) {
  api.entries[PJRT_Executable_Name] =
      query<Text>([](PJRT_LoadedExecutable &self) {
        return toList(std::string_view(self.executable->getDescriptor().name));
      });
  api.entries[PJRT_Executable_NumReplicas] =
      query<size_t>([](PJRT_LoadedExecutable &self) {
        return self.executable->getBuildOptions().replicas;
      });
  api.entries[PJRT_Executable_NumPartitions] =
      query<size_t>([](PJRT_LoadedExecutable &self) {
        return self.executable->getBuildOptions().partitions;
      });
  api.entries[PJRT_Executable_SizeOfGeneratedCodeInBytes] =
      query<int64_t>([](PJRT_LoadedExecutable &self) {
        return self.executable->getCodeSize();
      });
  api.entries[PJRT_Executable_NumOutputs] = query<size_t>(
      [](PJRT_LoadedExecutable &self) { return self.outputTypes.size(); });
  api.entries[PJRT_Executable_OutputElementTypes] = query<List<int>>(
      [](PJRT_LoadedExecutable &self) { return toList(self.outputTypes); });
  api.entries[PJRT_Executable_OutputDimensions] =
      query<OutputDimensions>([](PJRT_LoadedExecutable &self) {
        return OutputDimensions{self.outputRanks.size(),
                                self.outputDimensions.data(),
                                self.outputRanks.data()};
      });
  api.entries[PJRT_Executable_OutputMemoryKinds] = query<StringList>(
      [](PJRT_LoadedExecutable &self) { return self.outputMemoryKinds.get(); });
  api.entries[PJRT_LoadedExecutable_AddressableDevices] =
      query<List<PJRT_Device *>>(
          [](PJRT_LoadedExecutable &self) { return toList(self.devices); });
  api.entries[PJRT_LoadedExecutable_GetDeviceAssignment] =
      query<OwnedBytes>([](PJRT_LoadedExecutable &self) {
        return toOwnedBytes(
            self.executable->getBuildOptions().deviceAssignment->serialize());
      });
}

void pjrt::defineExecutableEntries(PJRT_Api &api) {
  defineProperties(api);
  defineInspection(api);
  api.entries[PJRT_Client_Compile] = wrap<compileProgram>();
  api.entries[PJRT_Executable_DeserializeAndLoad] = wrap<deserialize>();
  api.entries[PJRT_LoadedExecutable_GetExecutable] =
      query<PJRT_LoadedExecutable *>([](PJRT_LoadedExecutable &self) {
        return new PJRT_LoadedExecutable(self.devices, self.executable,
                                         self.threads);
      });

  for (Entry entry : {PJRT_Executable_Destroy, PJRT_LoadedExecutable_Destroy})
    api.entries[entry] = destroy<PJRT_LoadedExecutable>();
  api.entries[PJRT_LoadedExecutable_Delete] =
      command([](PJRT_LoadedExecutable &self) {
        self.deleted = true;
        return absl::OkStatus();
      });
  api.entries[PJRT_LoadedExecutable_IsDeleted] = query<bool>(
      [](PJRT_LoadedExecutable &self) { return self.deleted.load(); });
}
