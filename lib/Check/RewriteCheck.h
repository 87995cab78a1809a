//===- RewriteCheck.h - Compare a program before and after its stages -----===//

#ifndef TREADLE_CHECK_REWRITECHECK_H
#define TREADLE_CHECK_REWRITECHECK_H

#include "Check/Finding.h"
#include "Check/Narrow.h"
#include "Check/Reference/Reference.h"

#include <map>

namespace treadle::check {

/// Checks the stages from `simplify` to `buffers`, on one run's arguments.
class RewriteCheck {
public:
  /// The modules are as the stages `shard` and `buffers` left them.
  RewriteCheck(mlir::ModuleOp sharded, mlir::ModuleOp planned,
               const CompileOptions &options)
      : sharded(sharded), planned(planned), options(options) {}

  /// Takes the addresses of the planned program's arguments.
  std::optional<Finding> run(void *const *buffers, const Settings &settings);

  /// Why nothing was compared, or "".
  std::string obstacle;
  bool hasEndedLoops = false;
  /// Whether the programs differed, but by no more than rounding can explain.
  bool isSensitive = false;

private:
  using Output = Reference::Output;
  using Outputs = std::vector<Output>;

  void loadArguments(void *const *buffers);
  Outputs evaluate(mlir::ModuleOp module, Reference &reference) const;
  int64_t countUnexplained(const Output &wanted, const Output &got) const;
  /// Returns the first difference, and adds up the elements that differ.
  std::optional<Finding> compare(const Outputs &got, int64_t &count) const;
  void perturb();
  std::optional<Finding> findFault(mlir::ModuleOp module);
  Finding findFirstStage(Finding last);
  bool showsFault(const Sample &sample, Stage stage) const;
  std::optional<mlir::Location> findFirstWrongOp(mlir::ModuleOp before,
                                                 mlir::ModuleOp after) const;

  mlir::ModuleOp sharded, planned;
  const CompileOptions &options;
  /// `sharded`, with the types that the reference lacks expanded.
  Sample source;
  Outputs expected;
  /// The part of the source that a finding refers to.
  Sample culprit;
  int numPerturbed = 0, numFruitless = 0;
  /// For each expected element, how far random rounding errors have moved it.
  std::map<std::pair<const void *, int>, std::vector<double>> spreads;
};

} // namespace treadle::check

#endif // TREADLE_CHECK_REWRITECHECK_H
