//===- TorchHooks.cpp - What treadle.torch needs and the C API lacks ------===//
//
// These functions are private to the Python package, so they have no header.
//
//===----------------------------------------------------------------------===//

#include "CAPI/Handles.h"
#include "Client/AheadOfTime.h"
#include "Client/Compilation.h"
#include "Client/Graph/Workspace.h"
#include "Conversion/Graph/LowerGraph.h"
#include "Runtime/CPU/DeviceThreads.h"
#include "Runtime/Launcher.h"
#include "treadle/CAPI/Profile.h"

#include "absl/strings/str_cat.h"
#include "mlir/Parser/Parser.h"

using namespace treadle;

/// Gathering OpenMP's threads and letting them go takes a few microseconds.
static constexpr int64_t kMinTeamCycles = 50'000;

extern "C" {

bool treadleTorchHasOp(const char *type) {
  return graph::OpRegistry::getBuiltin().find(type) != nullptr;
}

/// Takes the text of a graph function whose arguments are declared, and gives
/// the text of the treadle dialect.
TreadleStatus *treadleTorchLower(const char *source, TreadleReport **program) {
  return capi::guard({}, [&]() -> absl::Status {
    Workspace work("PyTorch's graph");
    auto module =
        mlir::parseSourceString<mlir::ModuleOp>(source, &work.context);
    graph::LoweringOptions options;
    if (!module || failed(graph::addDeclaredArguments(*module, options)) ||
        failed(graph::lowerGraph(*module, options)))
      return work.takeError();
    *program = new TreadleReport;
    llvm::raw_string_ostream stream((*program)->text);
    module->print(stream,
                  mlir::OpPrintingFlags().enableDebugInfo().assumeVerified());
    return absl::OkStatus();
  });
}

/// The arrays must stay valid and unchanged while a program that is bound to
/// them runs.
TreadleStatus *treadleTorchBorrowWeights(size_t count, const char *const *names,
                                         const TreadleTensorType *types,
                                         const char *const *data,
                                         TreadleWeights **weights) {
  return capi::guard({}, [&]() -> absl::Status {
    std::vector<LentArray> arrays;
    for (size_t i = 0; i < count; ++i) {
      TREADLE_ASSIGN_OR_RETURN(Shape shape, Shape::array(types[i]));
      if (!data[i] && shape.getByteSize() != 0)
        return absl::InvalidArgumentError(
            absl::StrCat("the weight '", names[i], "' has no values"));
      arrays.push_back({names[i], shape, {data[i], shape.getByteSize()}, {}});
    }
    TREADLE_ASSIGN_OR_RETURN(
        WeightsFile file,
        WeightsFile::borrow("the weights", std::move(arrays)));
    *weights = new TreadleWeights{Weights(std::move(file))};
    return absl::OkStatus();
  });
}

/// Does what `treadle-compile --emit shared --write-weights` does.
TreadleStatus *treadleTorchExport(const char *source,
                                  const TreadleWeights *weights,
                                  const char *targetCpu,
                                  const char *libraryPath,
                                  const char *weightsPath) {
  return capi::guard({}, [&]() -> absl::Status {
    CompileOptions options = getCompileOptions({});
    options.partitions = 1;
    if (*targetCpu != 0)
      options.targetCpu = targetCpu;
    if (llvm::Error error =
            compileAheadOfTime({source, "PyTorch's graph"}, options,
                               {.output = libraryPath,
                                .isShared = true,
                                .name = {},
                                .header = {},
                                .weights = weights->weights,
                                .weightsOutput = weightsPath}))
      return absl::InvalidArgumentError(toString(std::move(error)));
    return absl::OkStatus();
  });
}

/// As `treadleProgramCallWithShapes`, but on the threads of PyTorch's OpenMP,
/// and straight into the results.
TreadleStatus *treadleTorchCall(const TreadleProgram *program,
                                ThreadPool::ForkJoin forkJoin, int threads,
                                const void *const *arguments,
                                const int64_t *const *argumentShapes,
                                void *const *results,
                                int64_t *const *resultShapes) {
  const Executable &executable = *program->executable;
  size_t numArguments = executable.getArgumentLeaves().size();
  size_t numResults = executable.getResultLeaves().size();
  if (executable.getDescriptor().estimatedCycles < kMinTeamCycles)
    threads = 1;
  TreadleStatus *status = nullptr;
  auto call = [&] {
    return Launcher::call(executable, {arguments, numArguments},
                          {results, numResults},
                          {argumentShapes, argumentShapes ? numArguments : 0},
                          {resultShapes, resultShapes ? numResults : 0},
                          /*isInPlace=*/true);
  };
  DeviceThreads::borrow(forkJoin, threads,
                        [&] { status = capi::guard({}, call); });
  return status;
}

} // extern "C"
