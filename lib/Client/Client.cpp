//===- Client.cpp - A platform together with the compiler -----------------===//

#include "treadle/Client/Client.h"

#include "Check/Probes.h"
#include "Client/Arguments.h"
#include "Client/Compilation.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/BuiltinOps.h"

using namespace treadle;

absl::StatusOr<std::unique_ptr<Client>>
Client::create(absl::string_view platformName, const PlatformOptions &options) {
  TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Platform> platform,
                           Platform::create(platformName, options));
  return std::make_unique<Client>(std::move(platform));
}

CompileOptions treadle::getCompileOptions(const BuildOptions &options) {
  CompileOptions converted;
  if (options.targetCpu)
    converted.targetCpu = *options.targetCpu;
  converted.allowsTF32 = options.allowsTF32.value_or(converted.allowsTF32);
  converted.arenaLimit =
      static_cast<int64_t>(std::min<uint64_t>(options.arenaLimit, INT64_MAX));
  converted.dialects = options.dialects;
  converted.replicas = options.replicas;
  converted.partitions = options.partitions;
  auto addLayouts = [](const Shape &shape, auto &layouts) {
    for (const Shape &leaf : shape.getLeaves())
      layouts.emplace_back(leaf.getLayout().begin(), leaf.getLayout().end());
  };
  if (options.argumentShapes)
    addLayouts(Shape::tuple(*options.argumentShapes),
               converted.argumentLayouts);
  converted.entry = options.entry;
  converted.keepsNames = options.keepsNames;
  converted.describeArguments = [options](auto arguments) -> llvm::Error {
    absl::Status status = describeArguments(options, arguments);
    return status.ok() ? llvm::Error::success()
                       : llvm::createStringError(std::string(status.message()));
  };
  if (options.resultShape)
    addLayouts(*options.resultShape, converted.resultLayouts);
  return converted;
}

absl::StatusOr<std::shared_ptr<const LocalExecutable>>
Client::compile(absl::string_view program, const BuildOptions &options) const {
  // Choose the devices first, so that an impossible placement is refused before
  // any time goes into compiling.
  BuildOptions placed;
  if (options.partitions != 0) {
    TREADLE_ASSIGN_OR_RETURN(placed, place(options, *platform, nullptr));
  }
  CompileOptions compileOptions = getCompileOptions(options);
  compileOptions.platform = platform->getName();
  // The code may run on any of the GPUs, so it is for the oldest.
  for (int ordinal = 0; ordinal < platform->getDeviceCount(); ++ordinal) {
    absl::StatusOr<Device *> device = platform->getDevice(ordinal);
    if (!device.ok() || (*device)->isHost())
      continue;
    const std::string &own = (*device)->getDescription().architecture;
    std::string &oldest = compileOptions.targetGpu;
    if (oldest.empty() ||
        std::pair(own.size(), own) < std::pair(oldest.size(), oldest))
      oldest = own;
  }
  compileOptions.threads = platform->getThreadCount();
  if (llvm::Error error = check::addProbes(compileOptions, options.name))
    return absl::InvalidArgumentError(llvm::toString(std::move(error)));

  Program source{{program.data(), program.size()}, options.name};
  CompiledProgram compiled;
  std::vector<std::shared_ptr<const TreadleExecutable>> code;
  // The descriptor of the first partition says whether its code runs on all
  // partitions.
  do {
    TREADLE_ASSIGN_OR_RETURN(
        compiled.objects.emplace_back(),
        toStatusOr(treadle::compile(source, compileOptions),
                   absl::StatusCode::kInvalidArgument));
    TREADLE_ASSIGN_OR_RETURN(code.emplace_back(),
                             loadPartition(compiled.objects.back()));
  } while (code[0]->partition != -1 &&
           ++compileOptions.partition < code[0]->partitions);

  // This comes last, when the compiler has freed its own copy of the constants.
  compiled.source = std::string(program);

  // The compiled program may ask for a number of devices, or for particular
  // ones.
  if (options.partitions == 0 || code[0]->deviceAssignment) {
    TREADLE_ASSIGN_OR_RETURN(placed, place(options, *platform, code[0].get()));
  }
  return LocalExecutable::assemble(std::move(compiled), std::move(code),
                                   std::move(placed), platform);
}

absl::StatusOr<std::shared_ptr<const LocalExecutable>>
Client::compile(mlir::ModuleOp module, const BuildOptions &options) const {
  // The compiler uses its own MLIR context, so the module is passed as
  // bytecode.
  std::string bytecode;
  llvm::raw_string_ostream stream(bytecode);
  if (!module || failed(mlir::writeBytecodeToFile(module, stream)))
    return absl::InvalidArgumentError(
        "the module cannot be written as bytecode");
  return compile(bytecode, options);
}

absl::StatusOr<GlobalHandle> Client::transferToServer(const Literal &literal,
                                                      int deviceOrdinal) {
  TREADLE_ASSIGN_OR_RETURN(Device * device, platform->getDevice(deviceOrdinal));
  TREADLE_ASSIGN_OR_RETURN(DeviceValue value, upload(*device, literal));
  std::lock_guard lock(mutex);
  GlobalHandle handle{++lastHandle};
  globals.emplace(handle, std::move(value));
  return handle;
}

absl::Status Client::reportMissing(GlobalHandle handle) const {
  auto number = static_cast<int64_t>(handle);
  if (number < 1 || number > lastHandle)
    return absl::NotFoundError(absl::StrCat("there is no handle ", number));
  return absl::InvalidArgumentError(
      absl::StrCat("the handle ", number, " has been released"));
}

absl::StatusOr<DeviceValue> Client::resolve(GlobalHandle handle,
                                            int replica) const {
  std::lock_guard lock(mutex);
  auto found = globals.find(handle);
  if (found == globals.end())
    return reportMissing(handle);
  if (replica != 0)
    return absl::InvalidArgumentError(
        absl::StrCat("the handle ", static_cast<int64_t>(handle),
                     " has only replica 0, and no replica ", replica));
  return found->second;
}

absl::Status Client::release(GlobalHandle handle) {
  std::unique_lock lock(mutex);
  auto entry = globals.extract(handle);
  if (!entry)
    return reportMissing(handle);
  lock.unlock();
  for (const std::shared_ptr<Tensor> &leaf : entry.mapped().leaves)
    leaf->release();
  return absl::OkStatus();
}

absl::StatusOr<int> Client::getReplicaOrdinal(int replica) const {
  TREADLE_ASSIGN_OR_RETURN(const Placer *placer,
                           Placer::getFor(platform->getName()));
  int count = platform->getDeviceCount();
  TREADLE_ASSIGN_OR_RETURN(DeviceAssignment assignment,
                           placer->assignDevices(count, 1, count));
  TREADLE_RETURN_IF_ERROR(assignment.check());
  TREADLE_ASSIGN_OR_RETURN(int ordinal, assignment.getDevice(replica, 0));
  TREADLE_RETURN_IF_ERROR(platform->getDevice(ordinal).status());
  return ordinal;
}
