//===- AheadOfTime.h - Writes an executable for C programs ----------------===//

#ifndef TREADLE_CLIENT_AHEADOFTIME_H
#define TREADLE_CLIENT_AHEADOFTIME_H

#include "Compiler/Compiler.h"
#include "treadle/Runtime/Weights.h"

namespace treadle {

struct AheadOfTimeOptions {
  /// The output's path. `-` is standard output.
  std::string output;
  /// Whether to write a shared object instead of an object file.
  bool isShared = false;
  /// The prefix of the names in the header. By default, the output's stem.
  std::string name;
  /// The header's path. By default it is beside an output that is a regular
  /// file.
  std::string header;
  /// The weights that the program is compiled with, to check against it.
  std::optional<Weights> weights;
  /// If not empty, large constants become weights in this file.
  std::string weightsOutput;
};

/// Refuses an output that is the file of the weights, which may be all that is
/// left of a training run.
llvm::Error checkSparesWeights(llvm::StringRef output,
                               const std::optional<Weights> &weights);

/// Writes the executable and its C header. A failure leaves no partial file.
llvm::Error compileAheadOfTime(Program program, CompileOptions options,
                               AheadOfTimeOptions files);

} // namespace treadle

#endif // TREADLE_CLIENT_AHEADOFTIME_H
