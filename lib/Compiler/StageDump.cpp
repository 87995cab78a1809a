//===- StageDump.cpp - Leave the IR of each stage in a folder -------------===//

#include "Compiler/StageDump.h"

#include "Compiler/Pipeline.h"

#include "mlir/IR/AsmState.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <atomic>

using namespace mlir;
namespace fs = llvm::sys::fs;

namespace treadle {

/// Folders are numbered in the order of compilation. The program's name is its
/// author's text, so only letters and digits are taken from it.
static llvm::Expected<std::string> createFolder(StringRef parent,
                                                StringRef programName) {
  static std::atomic<int> next = 0;
  std::string name = llvm::sys::path::stem(programName).take_front(64).str();
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  std::error_code failure = fs::create_directories(parent);
  while (!failure) {
    std::string folder = llvm::formatv("{0}/{1,0+4}-{2}", parent, next++, name);
    failure = fs::create_directory(folder, /*IgnoreExisting=*/false);
    if (!failure)
      return folder;
    if (failure == std::errc::file_exists)
      failure.clear();
  }
  return llvm::createFileError(parent, failure);
}

static llvm::Error writeDump(ModuleOp module, const PassManager &nextStage,
                             StringRef path) {
  AsmState state(module, OpPrintingFlags().enableDebugInfo());
  if (!nextStage.empty())
    state.attachResourcePrinter("mlir_reproducer",
                                [&](Operation *, AsmResourceBuilder &builder) {
                                  std::string pipeline;
                                  llvm::raw_string_ostream stream(pipeline);
                                  nextStage.printAsTextualPipeline(stream);
                                  builder.buildString("pipeline", pipeline);
                                });
  return llvm::writeToOutput(path, [&](raw_ostream &os) {
    module->print(os, state);
    return llvm::Error::success();
  });
}

LogicalResult runAndDumpStages(ModuleOp module, StringRef programName,
                               const CompileOptions &options) {
  Location nowhere = UnknownLoc::get(module.getContext());
  auto refuse = [&](llvm::Error error) -> LogicalResult {
    return emitError(nowhere, "cannot dump: ") << toString(std::move(error));
  };
  llvm::Expected<std::string> folder =
      createFolder(options.dumpFolder, programName);
  if (!folder)
    return refuse(folder.takeError());
  StringRef name = "input";
  for (Stage next = findResumeStage(module);; next = getNextStage(next)) {
    auto passes = PassManager::on<ModuleOp>(module.getContext());
    if (next != Stage::End)
      if (llvm::Error error =
              buildPipeline(passes, next, getNextStage(next), options))
        return refuse(std::move(error));
    std::string path = llvm::formatv("{0}/{1,0+2}-{2}.mlir", *folder,
                                     static_cast<int>(next), name);
    if (llvm::Error error = writeDump(module, passes, path))
      return refuse(std::move(error));
    if (next == Stage::End)
      return success();
    if (failed(passes.run(module)))
      return emitError(nowhere, "to replay this, run treadle-opt "
                                "--run-reproducer ")
             << path;
    name = getStageName(next);
  }
}

} // namespace treadle
