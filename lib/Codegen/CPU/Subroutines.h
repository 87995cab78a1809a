//===- Subroutines.h - Code that kernels of any shape share ---------------===//

#ifndef TREADLE_CODEGEN_CPU_SUBROUTINES_H
#define TREADLE_CODEGEN_CPU_SUBROUTINES_H

#include "Codegen/CPU/Target.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <functional>
#include <string>

namespace treadle::codegen::cpu {

/// A function that returns nothing. Its name says all that its code depends on.
struct Subroutine {
  bool operator<(const Subroutine &other) const { return name < other.name; }

  std::string name;
  std::function<mlir::LLVM::LLVMFuncOp(mlir::Location, const Target &)> build;
};

/// Takes (tile, target, row stride of the target). The two may be the same.
Subroutine getTileTranspose(int64_t elementBytes, int64_t lanes);

/// The part of a matrix product that stays in registers.
struct RegisterTile {
  int64_t getColumns() const { return vectors * lanes; }

  int64_t rows, vectors, lanes;
};

/// The terms that one turn of an unrolled tile product takes.
constexpr int64_t kRunTerms = 4;

/// Computes C = D + A B for one tile. Takes (rows, offsets, depth, B, stride,
/// C, stride, D, stride, ahead), where A(i, k) is rows[i][offsets[2 k]]. A
/// table of offsets lets the windows of a convolution be read where they lie.
struct TileProduct {
  mlir::Type sum;
  RegisterTile tile;
  /// Whether each term is two bf16 or two i16, for two steps in one.
  bool isPaired = false;
  /// Unless it is 0, the distance between the terms of A within each run. A run
  /// then takes one offset, which leaves little to issue but the arithmetic.
  int64_t lhsStep = 0;
  /// Whether the stride of B is the width of the tile.
  bool isRhsDense = false;
  /// Unless it is 0, each step k that is a multiple of it asks for the line
  /// `offsets[2 k + 1]` bytes from `ahead`.
  int64_t prefetchInterval = 0;
};
Subroutine getTileProduct(const TileProduct &product);

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_SUBROUTINES_H
