//===- Finding.h - What a check is asked for, and what it finds -----------===//

#ifndef TREADLE_CHECK_FINDING_H
#define TREADLE_CHECK_FINDING_H

#include "Check/Reference/RefTensor.h"
#include "Compiler/Compiler.h"
#include "Compiler/Pipeline.h"

namespace treadle::check {

/// The words of TREADLE_CHECK.
struct Settings {
  static llvm::Expected<Settings> read();

  bool findsNaN = false, findsInfinity = false;
  /// Check every trip of every loop, and programs of any size.
  bool isExhaustive = false;
  bool writesReproducer = true;
};

struct Finding {
  mlir::Location loc;
  std::string description;
  /// The first stage that goes wrong, if the fault is the compiler's.
  std::optional<Stage> stage = {};
  /// A function, a fusion or nothing, and inputs on which it shows the fault.
  mlir::Operation *culprit = nullptr;
  RefTensors inputs = {};
};

/// Each of the two steps of shrinking stops after this, with the smallest
/// program so far.
inline constexpr int kShrinkingSeconds = 60;

/// Writes a program that shows a fault of the compiler's into a new folder, and
/// shrinks it. Returns a sentence that says where it is.
std::string writeReproducer(const Finding &finding,
                            const CompileOptions &options);

} // namespace treadle::check

#endif // TREADLE_CHECK_FINDING_H
