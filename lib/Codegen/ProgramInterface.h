//===- ProgramInterface.h - What an executable's descriptor is made from --===//

#ifndef TREADLE_CODEGEN_PROGRAMINTERFACE_H
#define TREADLE_CODEGEN_PROGRAMINTERFACE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include <map>

namespace treadle::codegen {

/// The signature of `main`, which outlives it as attributes of the module.
inline constexpr llvm::StringLiteral kSignatureAttrName = "treadle.signature";
inline constexpr llvm::StringLiteral kLocationAttrName = "treadle.location";
/// The argument, the result and whether it is required, for each alias.
inline constexpr llvm::StringLiteral kAliasTableAttrName =
    "treadle.alias_table";
/// One for each argument and then each result. Empty means row-major.
inline constexpr llvm::StringLiteral kLayoutsAttrName = "treadle.layouts";
/// Likewise, with several partitions: the whole array's sizes, the tiles along
/// each dimension, each partition's tile, and its term unless there is one.
inline constexpr llvm::StringLiteral kShardsAttrName = "treadle.shards";
/// The target, location, config and type of each external call.
inline constexpr llvm::StringLiteral kCallsAttrName = "treadle.calls";
/// The fields of each TreadleKernelSite, and the text that they point into.
inline constexpr llvm::StringLiteral kKernelSitesAttrName =
    "treadle.kernel_sites";
inline constexpr llvm::StringLiteral kKernelTextAttrName =
    "treadle.kernel_text";
/// The fields of each TreadleScratchNeed.
inline constexpr llvm::StringLiteral kScratchNeedsAttrName =
    "treadle.scratch_needs";
/// A string for each argument, and for each result. Absent if none has one.
inline constexpr llvm::StringLiteral kArgumentNamesAttrName =
    "treadle.argument_names";
inline constexpr llvm::StringLiteral kMemoryKindsAttrName =
    "treadle.memory_kinds";
/// Absent for the CPU.
inline constexpr llvm::StringLiteral kPlatformAttrName = "treadle.platform";
/// A second name for the descriptor, by which a C program tells it from others.
inline constexpr llvm::StringLiteral kSymbolAttrName = "treadle.symbol";

/// Gathers those attributes while a host program is emitted.
class ProgramInterface {
public:
  /// Returns the index by which the host program makes the call.
  int64_t addCall(ExternalCallOp call);
  /// The same for a call that the target itself needs.
  int64_t addCall(llvm::StringRef target, mlir::Location loc,
                  llvm::StringRef config, mlir::FunctionType type = {});
  /// Returns the fusion's index among the descriptor's kernel sites.
  int64_t addKernelSite(FusionOp fusion);
  /// Notes that a kernel needs `bytes` on each of at most `threads` threads.
  void addScratchNeed(int64_t bytes, int64_t threads);
  /// Whether a run may wait for the host.
  bool hasEffects() const { return effects; }

  void attachTo(mlir::ModuleOp module, mlir::func::FuncOp main) const;

private:
  llvm::SmallVector<mlir::Attribute> calls;
  llvm::SmallVector<int64_t> kernelSites;
  std::string kernelText;
  llvm::StringMap<int64_t> textOffsets;
  /// The most bytes, by the number of threads.
  std::map<int64_t, int64_t> scratchNeeds;
  bool effects = false;
};

/// For an entry of `treadle.calls`.
llvm::StringRef getCallConfig(mlir::Attribute call);
mlir::Attribute withCallConfig(mlir::Attribute call, llvm::StringRef config);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_PROGRAMINTERFACE_H
