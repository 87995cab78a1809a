//===- Compiler.cpp - Compiles programs from C ----------------------------===//

#include "treadle/CAPI/Compiler.h"

#include "CAPI/Handles.h"
#include "treadle/Client/Client.h"

using namespace treadle;

TreadleStatus *treadleCompile(TreadlePlatform *platform, const char *source,
                              size_t bytes,
                              const TreadleCompileOptions *options,
                              TreadleProgram **program) {
  return capi::guard(
      {{platform, "platform"}, {source, "source"}, {program, "program"}},
      [&]() -> absl::Status {
        BuildOptions build;
        if (options && options->name)
          build.name = options->name;
        if (options && options->targetCpu)
          build.targetCpu = options->targetCpu;
        if (options && options->devices != 0)
          build.partitions = options->devices;
        TREADLE_ASSIGN_OR_RETURN(
            auto executable,
            Client(platform->platform).compile({source, bytes}, build));
        *program =
            new TreadleProgram{platform->platform, std::move(executable)};
        return absl::OkStatus();
      });
}
