//===- Compiler.cpp - Compiles programs from C ----------------------------===//

#include "treadle/CAPI/Compiler.h"

#include "CAPI/Handles.h"
#include "Client/Compilation.h"
#include "Compiler/Explain.h"

using namespace treadle;

static BuildOptions toBuildOptions(const TreadleCompileOptions *options) {
  BuildOptions build;
  if (!options)
    return build;
  if (options->name)
    build.name = options->name;
  if (options->targetCpu)
    build.targetCpu = options->targetCpu;
  if (options->devices != 0)
    build.partitions = options->devices;
  if (options->allowsTF32 != 0)
    build.allowsTF32 = true;
  build.arenaLimit = options->arenaLimit;
  build.entry = options->entry ? options->entry : "";
  for (size_t i = 0; i < options->numShapes; ++i)
    build.shapes.emplace_back(absl::NullSafeStringView(
        options->shapes ? options->shapes[i] : nullptr));
  if (options->weights)
    build.weights = options->weights->weights;
  return build;
}

TreadleStatus *treadleCompile(TreadlePlatform *platform, const char *source,
                              size_t bytes,
                              const TreadleCompileOptions *options,
                              TreadleProgram **program) {
  return capi::guard(
      {{platform, "platform"}, {source, "source"}, {program, "program"}},
      [&]() -> absl::Status {
        TREADLE_ASSIGN_OR_RETURN(
            auto executable,
            Client(platform->platform)
                .compile({source, bytes}, toBuildOptions(options)));
        *program =
            new TreadleProgram{platform->platform, std::move(executable)};
        return absl::OkStatus();
      });
}

TreadleStatus *treadleExplain(const char *platform, const char *source,
                              size_t bytes,
                              const TreadleCompileOptions *options,
                              TreadleReport **report) {
  return capi::guard(
      {{platform, "platform"}, {source, "source"}, {report, "report"}},
      [&]() -> absl::Status {
        BuildOptions build = toBuildOptions(options);
        CompileOptions converted = getCompileOptions(build);
        converted.platform = platform;
        converted.partitions = options ? options->devices : 0;
        TREADLE_ASSIGN_OR_RETURN(
            std::string text,
            toStatusOr(explain({{source, bytes}, build.name}, converted),
                       absl::StatusCode::kInvalidArgument));
        *report = new TreadleReport{std::move(text)};
        return absl::OkStatus();
      });
}
