//===- ContractionOperands.h - How a product reads its operands -----------===//

#ifndef TREADLE_CODEGEN_CPU_CONTRACTIONOPERANDS_H
#define TREADLE_CODEGEN_CPU_CONTRACTIONOPERANDS_H

#include "Codegen/CPU/ContractionTiling.h"
#include "Codegen/CPU/Kernel.h"
#include "Codegen/MainOps.h"

namespace treadle::codegen::cpu {

/// Finds the operands of a contraction in memory, and the cheapest way to read
/// them. Where the CPU multiplies pairs of 16-bit numbers, a term is such a
/// pair.
class ContractionOperands : public ProductIndexing {
public:
  using Place = ElementEmitter::Place;
  using Point = ProductPoint;
  using Axis = Index Point::*;

  ContractionOperands(KernelBuilder &builder, ContractOp op);

  /// Where a term lies, if it is in memory as the tile product takes it.
  std::optional<Place> locate(mlir::OpOperand &operand, const Point &point);
  /// Where the first element of a term lies, whatever its type.
  std::optional<Place> locateRaw(mlir::OpOperand &operand, Point point);
  mlir::Value readTerm(mlir::OpOperand &operand, const Point &point);

  /// A way to read an operand a vector at a time.
  struct Walk {
    Axis axis;
    /// For KernelBuilder::atVector.
    int64_t run;
    /// For each element.
    double cost;
  };
  Walk findWalk(mlir::OpOperand &operand, Axis axis);

  /// Whether each element lies at the address of its row plus that of its term.
  bool isLhsAddressable();
  /// Whether, moreover, the terms of each run are neighbours.
  bool hasLhsRuns();
  /// The distance between the rows of a panel of B with so many columns, if
  /// they are contiguous and evenly spaced.
  std::optional<int64_t> getRhsStride(int64_t columns);
  bool isRhsInMemory();

  KernelBuilder &builder;
  bool isPaired = false;
  mlir::Type termType;
  /// Of all tiles together.
  ProductShape whole;
  int64_t lanes;

private:
  Point makeUnknownPoint();
  bool findPairs(mlir::OpOperand &operand);

  /// For each operand, whether the halves of each term are neighbours.
  std::array<bool, 2> liesInPairs{};
};

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_CONTRACTIONOPERANDS_H
