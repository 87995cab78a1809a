//===- CompileOptions.cpp - What we read of XLA's compile options ---------===//

#include "PJRT/CompileOptions.h"

#include "Runtime/StatusMacros.h"
#include "Runtime/Wire.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

using namespace treadle;

static constexpr uint64_t kBuildOptionsField = 3;
static constexpr uint64_t kOverridesField = 7;
static constexpr uint64_t kNameField = 1;
static constexpr uint64_t kReplicasField = 4;
static constexpr uint64_t kPartitionsField = 5;
static constexpr uint64_t kAssignmentField = 9;

/// XLA's options are ignored, but any other name is a mistake.
static absl::Status checkOverride(const wire::Field &field) {
  if (field.number != kOverridesField)
    return absl::OkStatus();
  TREADLE_ASSIGN_OR_RETURN(wire::Field name,
                           wire::findField(field.bytes, kNameField));
  if (absl::StartsWith(name.bytes, "xla_"))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("No such compile option: '", name.bytes, "'"));
}

absl::StatusOr<BuildOptions> pjrt::readBuildOptions(absl::string_view message) {
  TREADLE_RETURN_IF_ERROR(wire::forEachField(message, checkOverride));
  TREADLE_ASSIGN_OR_RETURN(wire::Field build,
                           wire::findField(message, kBuildOptionsField));
  BuildOptions options;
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
