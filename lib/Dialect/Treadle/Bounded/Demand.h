//===- Demand.h - Which elements of each tensor are needed ----------------===//
//
// A box is the elements of a tensor whose every coordinate is below an extent.
// The analysis walks a function backwards, from the dynamic sizes of its
// results and from masks such as `select(iota < n, x, 0)`, and finds for each
// tensor a box outside which no element reaches a result or a side effect.
//
// A kernel is free to compute more than its box. But a contraction must stop
// where `findSummedBox` says, or soon after.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_BOUNDED_DEMAND_H
#define TREADLE_DIALECT_TREADLE_BOUNDED_DEMAND_H

#include "Dialect/Treadle/Bounded/ExtentReader.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Dominance.h"

namespace treadle {

/// On a `select`: no element for which the condition is false is ever used.
/// A gather's operand has this, as its demand does not follow from the indices.
inline constexpr llvm::StringLiteral kHidesPaddingAttrName =
    "treadle.hides_padding";

/// On a fusion's terminator: what Codegen/KernelExtents.h describes.
inline constexpr llvm::StringLiteral kExtentsAttrName = "treadle.extents";

struct Box {
  static Box whole(Sizes shape) {
    return {Integers(shape), llvm::to_vector_of<Extent, 4>(shape)};
  }
  bool isLimited(size_t dim) const { return extents[dim] != shape[dim]; }
  bool operator==(const Box &) const = default;

  Integers shape;
  Extents extents;
};

class DemandAnalysis {
public:
  /// Without `endsSums`, a contraction reads its operands all along its sums.
  DemandAnalysis(mlir::func::FuncOp function, bool endsSums);

  /// Its extents can be computed before the kernel that makes the tensor. There
  /// is no box if nothing is needed.
  std::optional<Box> getDemand(mlir::Value tensor) const;
  /// A box outside which `isFill` accepts every element. Its extents can be
  /// computed before the kernel of `user`.
  using FillTest = llvm::function_ref<bool(mlir::Attribute)>;
  Box findSupport(mlir::Value tensor, FillTest isFill, mlir::Operation *user);
  /// A box of the summed factors, outside which both operands are zero. The
  /// operands are needed up to the next multiple of 4, as an instruction may
  /// take that many steps at once.
  Box findSummedBox(ContractOp op);
  static bool isZero(mlir::Attribute element);

  /// A box that holds both.
  Box unite(const Box &lhs, const Box &rhs);
  /// A box of another shape that holds the same row-major positions.
  Box reshape(const Box &box, Sizes shape);

  ExtentAlgebra algebra;

private:
  void readSignature();
  void need(mlir::Value tensor, Box box);
  void needAll(mlir::ValueRange tensors);
  void forward(mlir::ValueRange from, mlir::ValueRange to,
               mlir::Operation *before = nullptr);
  void visit(mlir::Block &block);
  void visit(mlir::Operation *op);
  void visitByRule(mlir::Operation *op);
  void limitSum(ContractOp op, unsigned operand, Box &read);
  Box keepAvailable(Box box, mlir::Operation *before);
  /// Without `isFill`, this looks for elements that are marked as unused.
  Box findSupport(mlir::Value tensor, FillTest isFill, int depth);
  void intersect(Box &box, const Box &other);
  Box findTrueElements(CompareOp op);

  mlir::func::FuncOp function;
  bool endsSums;
  ExtentReader reader{algebra};
  mlir::DominanceInfo dominance;
  llvm::DenseMap<mlir::Value, Box> demands;
  bool hasGrown = false;
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_BOUNDED_DEMAND_H
