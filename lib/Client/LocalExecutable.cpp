//===- LocalExecutable.cpp - An executable that can be serialised ---------===//

#include "Check/Probes.h"
#include "Client/Compilation.h"
#include "Compiler/JIT.h"
#include "Runtime/Assignment.h"
#include "Runtime/StatusMacros.h"
#include "Runtime/Wire.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "llvm/Support/xxhash.h"

using namespace treadle;

static absl::StatusOr<DeviceAssignment> assign(const BuildOptions &options,
                                               const Platform &platform) {
  if (options.deviceAssignment)
    return *options.deviceAssignment;
  if (options.replicas != 1 || options.partitions != 1)
    return askPlacer(platform, options.replicas, options.partitions);
  TREADLE_ASSIGN_OR_RETURN(auto single, DeviceAssignment::create(1, 1));
  int ordinal = options.deviceOrdinal == -1
                    ? platform.getDefaultDevice().getOrdinal()
                    : options.deviceOrdinal;
  TREADLE_RETURN_IF_ERROR(single.setDevice(
      0, 0, platform.getProcessIndex() * platform.getDeviceCount() + ordinal));
  return single;
}

absl::StatusOr<BuildOptions> treadle::place(BuildOptions options,
                                            const Platform &platform,
                                            const TreadleExecutable *code) {
  if (code && options.partitions == 0)
    options.partitions = code->partitions;
  if (code && !options.deviceAssignment) {
    TREADLE_ASSIGN_OR_RETURN(options.deviceAssignment, readAssignment(*code));
  }
  if (options.deviceOrdinal != -1)
    TREADLE_RETURN_IF_ERROR(platform.getDevice(options.deviceOrdinal).status());
  TREADLE_ASSIGN_OR_RETURN(DeviceAssignment assignment,
                           assign(options, platform));
  TREADLE_RETURN_IF_ERROR(
      checkAssignment(assignment, options.replicas, options.partitions));
  for (int ordinal : getLocalOrdinals(assignment, platform)) {
    TREADLE_RETURN_IF_ERROR(platform.getDevice(ordinal).status());
    if (options.deviceOrdinal == -1)
      options.deviceOrdinal = ordinal;
  }
  options.deviceAssignment = std::move(assignment);
  return options;
}

absl::StatusOr<std::shared_ptr<const TreadleExecutable>>
treadle::loadPartition(const ObjectCode &objects) {
  return toStatusOr(loadObjects(objects),
                    absl::StatusCode::kFailedPrecondition);
}

static absl::Status checkShapes(const Executable &executable,
                                const BuildOptions &options) {
  absl::string_view location = executable.getDescriptor().location;
  auto refuse = [&](const auto &...parts) {
    return absl::InvalidArgumentError(absl::StrCat(
        location.empty() ? options.name : location, ": ", parts...));
  };
  if (executable.getReplicaCount() != options.replicas ||
      executable.getPartitionCount() != options.partitions)
    return refuse("the program has ", executable.getReplicaCount(),
                  " replicas of ", executable.getPartitionCount(),
                  " partitions, but devices were given for ", options.replicas,
                  " of ", options.partitions);
  if (const auto &given = options.argumentShapes) {
    absl::Span<const Shape> actual = executable.getArgumentShapes();
    if (given->size() != actual.size())
      return refuse("the program takes ", actual.size(),
                    " arguments, but shapes were given for ", given->size());
    for (size_t i = 0; i < actual.size(); ++i)
      if ((*given)[i] != actual[i])
        return refuse("argument ", i, ": the program takes ",
                      actual[i].toString(), ", but the shape given is ",
                      (*given)[i].toString());
  }
  if (options.resultShape &&
      *options.resultShape != executable.getResultShape())
    return refuse(
        "the program returns ", executable.getResultShape().toString(),
        ", but the result shape given is ", options.resultShape->toString());
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const LocalExecutable>>
LocalExecutable::create(CompiledProgram program, BuildOptions options,
                        const std::shared_ptr<Platform> &platform) {
  if (!platform)
    return absl::InvalidArgumentError("the platform is null");
  std::vector<std::shared_ptr<const TreadleExecutable>> code;
  for (const ObjectCode &objects : program.objects) {
    TREADLE_ASSIGN_OR_RETURN(code.emplace_back(), loadPartition(objects));
  }
  TREADLE_ASSIGN_OR_RETURN(BuildOptions placed,
                           place(std::move(options), *platform,
                                 code.empty() ? nullptr : code[0].get()));
  return assemble(std::move(program), std::move(code), std::move(placed),
                  platform);
}

absl::StatusOr<std::shared_ptr<const LocalExecutable>>
LocalExecutable::assemble(
    CompiledProgram program,
    std::vector<std::shared_ptr<const TreadleExecutable>> code,
    BuildOptions options, const std::shared_ptr<Platform> &platform) {
  check::registerProbes();
  std::shared_ptr<LocalExecutable> executable(new LocalExecutable);
  TREADLE_RETURN_IF_ERROR(executable->initialize(std::move(code), platform,
                                                 options.deviceOrdinal,
                                                 options.deviceAssignment));
  TREADLE_RETURN_IF_ERROR(checkShapes(*executable, options));
  if (options.weights)
    TREADLE_RETURN_IF_ERROR(executable->bindWeights(*options.weights));
  executable->program = std::move(program);
  executable->options = std::move(options);
  return executable;
}

size_t LocalExecutable::getCodeSize() const {
  size_t size = 0;
  for (const ObjectCode &objects : program.objects) {
    for (const std::string &object : objects.files)
      size += object.size();
    for (const LinkedConstant &constant : objects.constants)
      size += constant.getBytes().size();
  }
  return size;
}

//===----------------------------------------------------------------------===//
// The stored form: a heading, a checksum of the rest, and a protocol buffer
//===----------------------------------------------------------------------===//

static constexpr absl::string_view kHeading =
    "Treadle executable, format 2, version " TREADLE_VERSION "\n";
static constexpr size_t kChecksumDigits = 16;

namespace {
enum StoredField : uint64_t {
  Name = 1,
  Assignment,
  Source,
  Code,
  TargetCpu,
  ArenaLimit,
  AllowsTF32
};
/// The fields of `Code`. A constant's bytes follow its symbol.
enum CodeField : uint64_t { File = 1, Symbol, Bytes };
} // namespace

static std::string getChecksum(absl::string_view bytes) {
  return absl::StrFormat(
      "%016x", llvm::xxh3_64bits(llvm::StringRef(bytes.data(), bytes.size())));
}

std::string LocalExecutable::serialize() const {
  std::string body;
  wire::appendBytes(body, Name, options.name);
  wire::appendBytes(body, Assignment, options.deviceAssignment->serialize());
  wire::appendBytes(body, Source, program.source);
  for (const ObjectCode &objects : program.objects) {
    std::string code;
    for (const std::string &object : objects.files)
      wire::appendBytes(code, File, object);
    for (const LinkedConstant &constant : objects.constants) {
      std::string_view bytes = constant.getBytes();
      wire::appendBytes(code, Symbol, constant.getSymbol());
      wire::appendBytes(code, Bytes, {bytes.data(), bytes.size()});
    }
    wire::appendBytes(body, Code, code);
  }
  if (options.targetCpu)
    wire::appendBytes(body, TargetCpu, *options.targetCpu);
  wire::appendInteger(body, ArenaLimit, options.arenaLimit);
  wire::appendInteger(body, AllowsTF32, getCompileOptions(options).allowsTF32);
  return absl::StrCat(kHeading, getChecksum(body), body);
}

absl::StatusOr<std::shared_ptr<const LocalExecutable>>
Client::deserialize(absl::string_view bytes,
                    std::optional<DeviceAssignment> assignment) const {
  if (!absl::ConsumePrefix(&bytes, kHeading))
    return absl::DataLossError("not an executable that Treadle " TREADLE_VERSION
                               " has stored");
  if (bytes.size() < kChecksumDigits ||
      !absl::ConsumePrefix(&bytes, getChecksum(bytes.substr(kChecksumDigits))))
    return absl::DataLossError("the stored executable is damaged or truncated");

  CompiledProgram program;
  BuildOptions options;
  auto read = [&](const wire::Field &field) -> absl::Status {
    if (field.number == Name) {
      options.name = std::string(field.bytes);
    } else if (field.number == Source) {
      program.source = std::string(field.bytes);
    } else if (field.number == Code) {
      ObjectCode &objects = program.objects.emplace_back();
      std::string_view symbol;
      return wire::forEachField(field.bytes, [&](const wire::Field &part) {
        std::string_view contents(part.bytes.data(), part.bytes.size());
        if (part.number == Symbol)
          symbol = contents;
        else if (part.number == Bytes)
          objects.constants.emplace_back(symbol, contents);
        else
          objects.files.emplace_back(contents);
        return absl::OkStatus();
      });
    } else if (field.number == TargetCpu) {
      options.targetCpu = std::string(field.bytes);
    } else if (field.number == ArenaLimit) {
      options.arenaLimit = field.integer;
    } else if (field.number == AllowsTF32) {
      options.allowsTF32 = field.integer != 0;
    } else if (field.number == Assignment) {
      TREADLE_ASSIGN_OR_RETURN(options.deviceAssignment,
                               DeviceAssignment::deserialize(field.bytes));
      options.replicas = options.deviceAssignment->getReplicaCount();
      options.partitions = options.deviceAssignment->getComputationCount();
    }
    return absl::OkStatus();
  };
  TREADLE_RETURN_IF_ERROR(wire::forEachField(bytes, read));
  if (assignment)
    options.deviceAssignment = std::move(assignment);
  return LocalExecutable::create(std::move(program), std::move(options),
                                 platform);
}
