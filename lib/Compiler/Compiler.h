//===- Compiler.h - From a program to object code -------------------------===//
//
// Everything here may be called from several threads at once. The text of an
// error holds every diagnostic, each with its place in the user's source.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_COMPILER_COMPILER_H
#define TREADLE_COMPILER_COMPILER_H

#include "treadle/Runtime/ObjectCode.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace mlir {
class DialectRegistry;
class Diagnostic;
class Operation;
class PassManager;
class TimingScope;
} // namespace mlir

namespace treadle {

/// An array that a program takes, and what the caller knows about it.
struct ProgramArgument {
  /// It may be empty.
  std::string name;
  /// Negative where a size is dynamic, and missing if even the rank is.
  std::optional<std::vector<int64_t>> declaredSizes;
  /// The range to compile for, which only dynamic sizes need. Both are empty
  /// until they are given.
  std::vector<int64_t> leastSizes = {}, greatestSizes = {};
  /// Whether it will be bound once, by its name.
  bool isWeight = false;
};

struct CompileOptions {
  /// The defaults, with the environment's variables applied.
  CompileOptions();

  /// "cpu" or "cuda".
  std::string platform = "cpu";
  /// An LLVM CPU name. Empty means the host.
  std::string targetCpu;
  /// A GPU's architecture, as in "sm_90". Empty means the oldest.
  std::string targetGpu;
  /// The kernel strategies to use wherever they apply, separated by commas.
  std::string strategies;
  /// Whether a GPU multiplies f32 as TF32 where the program names no precision.
  bool allowsTF32;
  /// The most bytes of the arena, or 0 for any number.
  int64_t arenaLimit = 0;
  /// How many threads may generate code. The code does not depend on it.
  unsigned threads = 1;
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
  /// The function to compile. Empty means "main".
  std::string entry;
  /// Is shown the arguments once the program has been read, to fill them in.
  std::function<llvm::Error(llvm::MutableArrayRef<ProgramArgument>)>
      describeArguments;
  /// Whether to keep the names that StableHLO gives to arguments and results.
  bool keepsNames = true;
  /// Empty, or a name for each result in place of the program's own.
  std::vector<std::string> resultNames;
  /// The program runs on replicas x partitions devices together. 0 partitions
  /// are as many as its meshes and pinned ops need.
  int replicas = 1;
  int partitions = 1;
  /// Which of them to compile, if they do not all run the same code.
  int partition = 0;
  /// Accept IR that already has generated code. That is as good as native code,
  /// so only a caller that does not run the result should set this.
  bool acceptsGeneratedCode = false;
  /// Is shown the pass manager before it runs, to add instrumentation.
  std::function<void(mlir::PassManager &)> instrument;
  /// Is given the module after each stage, and may change it.
  std::function<void(llvm::StringRef stage, mlir::Operation *)> afterStage;
  /// Where to time the compiler's steps, if anywhere.
  mlir::TimingScope *timing = nullptr;
};

/// StableHLO or the treadle dialect, as text or bytecode.
struct Program {
  llvm::StringRef contents;
  /// What messages call the program, such as the name of its file.
  llvm::StringRef name;
};

llvm::Expected<ObjectCode> compile(Program program,
                                   const CompileOptions &options);

/// Compiles to one object file, on one thread. Its descriptor also has the name
/// `symbol`, unless that is empty.
llvm::Expected<std::string> compileToObject(Program program,
                                            const CompileOptions &options,
                                            llvm::StringRef symbol = {});

/// A constant that has become a weight.
struct ExtractedConstant {
  static constexpr llvm::StringLiteral kNamePrefix = "constant_";

  /// It depends only on the type and the elements, so programs share it.
  std::string name;
  /// A TreadleElementType.
  int elementType;
  std::vector<int64_t> sizes;
  std::string bytes;
};

/// Returns a program whose large constants are weights, and lists those. It has
/// what `options` say about its interface, which are then reset.
llvm::Expected<std::string>
extractConstants(Program program, CompileOptions &options,
                 std::vector<ExtractedConstant> &constants);

/// The stages of the pipeline, in order.
std::vector<llvm::StringRef> getStageNames();

/// Shows `inspect` the module as it is after `stage`.
llvm::Error
inspectAfterStage(Program program, llvm::StringRef stage,
                  const CompileOptions &options,
                  llvm::function_ref<void(mlir::Operation *)> inspect);

/// The IR as it is after `stage`. That may also be "llvm-ir" or "asm", for the
/// host's code, or "ptx", for the code of a GPU's kernels.
llvm::Expected<std::string> printAfterStage(Program program,
                                            llvm::StringRef stage,
                                            const CompileOptions &options);

} // namespace treadle

#endif // TREADLE_COMPILER_COMPILER_H
