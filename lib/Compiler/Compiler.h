//===- Compiler.h - From a program to object code -------------------------===//
//
// Everything here may be called from several threads at once. The text of an
// error holds every diagnostic, each with its place in the user's source.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_COMPILER_COMPILER_H
#define TREADLE_COMPILER_COMPILER_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace mlir {
class DialectRegistry;
class Diagnostic;
class Operation;
} // namespace mlir

namespace treadle {

struct CompileOptions {
  /// The defaults, with the environment's variables applied.
  CompileOptions();

  /// "cpu" or "cuda".
  std::string platform = "cpu";
  /// An LLVM CPU name. Empty means the host.
  std::string targetCpu;
  /// How many threads may generate code. The code does not depend on it.
  unsigned threads = 1;
  /// Put all the code in one object file, which takes one thread.
  bool singleObject = false;
  /// While a stage is inspected, hears why passes chose as they did.
  std::function<void(const mlir::Diagnostic &)> onRemark;
  /// Verify the IR after every pass, and not only on the way in.
  bool verifyEach = false;
  /// Where to leave the IR after each stage, if anywhere.
  std::string dumpFolder;
  /// Further dialects that the program may use.
  std::shared_ptr<const mlir::DialectRegistry> dialects;
  /// For each array that the program takes or returns, the order of its
  /// dimensions in memory, fastest first. An empty or missing one is row-major.
  std::vector<std::vector<int64_t>> argumentLayouts, resultLayouts;
  /// The sizes of each array that the program takes. Only a program with
  /// dynamic sizes needs them, and it is specialised to them.
  std::vector<std::vector<int64_t>> inputShapes;
  /// The program runs on replicas x partitions devices together. 0 partitions
  /// are as many as its meshes and pinned ops need.
  int replicas = 1;
  int partitions = 1;
  /// Which of them to compile, if they do not all run the same code.
  int partition = 0;
  /// A second name for the executable's descriptor.
  std::string symbol;
};

/// StableHLO or the treadle dialect, as text or bytecode.
struct Program {
  llvm::StringRef contents;
  /// What messages call the program, such as the name of its file.
  llvm::StringRef name;
};

/// Object files that together export one TreadleExecutable.
using ObjectFiles = std::vector<std::string>;

llvm::Expected<ObjectFiles> compile(Program program,
                                    const CompileOptions &options);

/// The stages of the pipeline, in order.
std::vector<llvm::StringRef> getStageNames();

/// Shows `inspect` the module as it is after `stage`.
llvm::Error
inspectAfterStage(Program program, llvm::StringRef stage,
                  const CompileOptions &options,
                  llvm::function_ref<void(mlir::Operation *)> inspect);

/// The IR as it is after `stage` or, for "ptx", the code of a GPU's kernels.
llvm::Expected<std::string> printAfterStage(Program program,
                                            llvm::StringRef stage,
                                            const CompileOptions &options);

} // namespace treadle

#endif // TREADLE_COMPILER_COMPILER_H
