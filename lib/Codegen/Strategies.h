//===- Strategies.h - Choose among the ways to build a kernel -------------===//
//
// A strategy is one loop nest for a fusion, under a stable name. Several may
// have the same name, and differ in a parameter such as the dimension that is
// vectorised.
//
// Building a kernel's IR costs about a hundredth of compiling it. So each
// candidate that the op prefers is built, its instructions are counted, and the
// cheapest is kept. No rule has to foresee what a fused reshape or transpose
// does to the strides.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_STRATEGIES_H
#define TREADLE_CODEGEN_STRATEGIES_H

#include "treadle/Dialect/Treadle/IR/Kernels.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/DebugLog.h"

#include <functional>
#include <optional>
#include <string>

namespace treadle::codegen {

/// The names of the strategies that the user forces.
using ForcedStrategies = llvm::ArrayRef<std::string>;

/// What every target records about a kernel that a strategy builds.
struct BuiltKernel {
  /// Returns failure, and records why the strategy does not apply. The reason
  /// follows the strategy's name, as in "needs too much shared memory".
  mlir::LogicalResult reject(const llvm::Twine &reason) {
    rejection = reason.str();
    return mlir::failure();
  }

  std::string strategy;
  /// An estimate of the run time, in instructions.
  double cost = 0;
  std::string rejection;
};

/// The strategies for one fusion. Each fills in a `Kernel` through a `Builder`.
template <typename Kernel, typename Builder>
class StrategyList : public KernelStrategies {
public:
  struct Strategy {
    std::string name;
    std::function<mlir::LogicalResult(Builder &)> build;
    bool isPreferred;
  };

  explicit StrategyList(FusionOp fusion) : fusion(fusion) {}

  /// `build` returns a LogicalResult, or nothing if it cannot fail. A strategy
  /// that is correct here but expected to lose is not preferred. It is built
  /// only if it is forced, or if every preferred one fails.
  template <typename Build>
  void add(llvm::StringRef name, Build build, bool isPreferred = true) {
    auto run = [build](Builder &builder) mutable {
      if constexpr (std::is_void_v<decltype(build(builder))>) {
        build(builder);
        return mlir::success();
      } else {
        return build(builder);
      }
    };
    strategies.push_back({name.str(), run, isPreferred});
  }

  /// Returns the cheapest kernel, or the first of several that cost the same.
  /// If no strategy applies, reports an error at `op` that names `target`.
  mlir::FailureOr<std::pair<Kernel, const Strategy *>>
  choose(mlir::Operation *op, llvm::StringRef target, ForcedStrategies forced,
         llvm::function_ref<mlir::LogicalResult(const Strategy &, Kernel &)>
             build) const {
    enum class Rank : uint8_t { Forced, Preferred, Other };
    auto getRank = [&](const Strategy &strategy) {
      return llvm::is_contained(forced, strategy.name) ? Rank::Forced
             : strategy.isPreferred                    ? Rank::Preferred
                                                       : Rank::Other;
    };
    LDBG(kDebugType) << op->getName() << " at " << op->getLoc();
    llvm::MapVector<llvm::StringRef, std::string> rejections;
    for (Rank rank : {Rank::Forced, Rank::Preferred, Rank::Other}) {
      std::optional<std::pair<Kernel, const Strategy *>> best;
      for (const Strategy &strategy : strategies) {
        if (getRank(strategy) != rank)
          continue;
        Kernel kernel;
        kernel.strategy = strategy.name;
        if (mlir::failed(build(strategy, kernel))) {
          LDBG(kDebugType) << "  " << strategy.name << ' ' << kernel.rejection;
          rejections[strategy.name] = kernel.rejection;
          continue;
        }
        LDBG(kDebugType) << "  " << strategy.name << " costs " << kernel.cost;
        if (!best || kernel.cost < best->first.cost)
          best.emplace(std::move(kernel), &strategy);
      }
      if (best) {
        LDBG(kDebugType) << "  chose " << best->first.strategy;
        return std::move(*best);
      }
    }
    mlir::InFlightDiagnostic error = op->emitOpError("has no kernel for ");
    error << target;
    for (const auto &[name, reason] : rejections)
      error << "; the strategy '" << name << "' " << reason;
    return error;
  }

  const FusionOp fusion;

private:
  static constexpr const char *kDebugType = "treadle-strategy";

  llvm::SmallVector<Strategy> strategies;
};

/// Reports an error unless each forced name is among `builtIn`, or is one that
/// `addStrategies` gives for some op in `root`.
mlir::LogicalResult checkStrategyNames(
    mlir::Operation *root, ForcedStrategies forced,
    llvm::ArrayRef<llvm::StringLiteral> builtIn,
    llvm::function_ref<void(mlir::Operation *, KernelStrategies &)>
        addStrategies);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_STRATEGIES_H
