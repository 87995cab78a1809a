//===- MatmulOperands.h - How a matmul reads its operands -----------------===//
//
// An operand may be any chain of views of a buffer: a transpose, a slice, or
// the windows of a convolution. It may also be computed, as quantised weights
// are. Dry runs of the emitter tell where its elements lie, and so whether the
// microkernel can read them in place or they must be packed.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_CPU_MATMULOPERANDS_H
#define TREADLE_CODEGEN_CPU_MATMULOPERANDS_H

#include "Codegen/AnchorOps.h"
#include "Codegen/CPU/Kernel.h"
#include "Codegen/CPU/MatmulBlocking.h"

#include <array>
#include <optional>

namespace treadle::codegen::cpu {

/// The shape of a contraction as the target's microkernel computes it.
MatmulShape getMatmulShape(const MatmulIndexing &matmul, const Target &target);

/// If the shape has a dot product, the `k` of a point counts groups, and an
/// element of an operand is an i32 that holds one.
class MatmulOperands : public MatmulIndexing {
public:
  using Place = ElementEmitter::Place;
  using Point = MatmulPoint;
  using Axis = Index Point::*;

  MatmulOperands(KernelBuilder &builder, ContractOp op);

  /// Where an element lies, if it is in memory in the form that the microkernel
  /// takes.
  std::optional<Place> locate(mlir::OpOperand &operand, const Point &point);
  /// Where an element lies, or the first of a group, whatever its type.
  std::optional<Place> locateRaw(mlir::OpOperand &operand, Point point);
  /// Reads an element as `packedType`.
  mlir::Value readPacked(mlir::OpOperand &operand, const Point &point);

  /// A way to read an operand a vector at a time, along `axis`.
  struct Traversal {
    Axis axis;
    /// As in KernelBuilder::atVector.
    int64_t run;
    /// The cost of reading one element.
    double cost;
  };
  Traversal findTraversal(mlir::OpOperand &operand, Axis axis);

  /// Whether the address of A(m, k) is a function of m plus a function of k, so
  /// that the indirection table can describe A where it lies.
  bool isLhsAddressable();
  /// Whether such an A is contiguous within each aligned group of kUnrollK.
  bool isLhsContiguousAlongK();
  /// The stride of the rows of a panel of B with so many columns, if each row
  /// is contiguous and they are evenly spaced.
  std::optional<int64_t> getRhsStride(int64_t columns);
  bool isRhsInMemory() const { return rhsBytes != 0; }
  /// The size of an element of such a B in memory.
  int64_t getRhsBytes() const { return rhsBytes; }
  /// Whether each group is 32 aligned bits in memory.
  bool liesInGroups(mlir::OpOperand &operand) const {
    return hasGroups[operand.getOperandNumber()];
  }

  KernelBuilder &builder;
  /// The type of the elements that the microkernel takes.
  mlir::Type packedType;
  /// The shape of the whole op, even if the kernel computes one strip of it.
  MatmulShape whole;
  int64_t lanes;

private:
  Point makeUnknownPoint();
  bool findGroups(mlir::OpOperand &operand);
  std::optional<Place> locateStep(mlir::OpOperand &operand, const Point &point);
  mlir::Value readStep(mlir::OpOperand &operand, const Point &point);
  mlir::Value readStepByStep(mlir::OpOperand &operand, const Point &point);
  mlir::Value readGroupsAtOnce(mlir::OpOperand &operand, Point point,
                               Axis axis);
  bool prefersGroupsAtOnce(mlir::OpOperand &operand, Axis axis);

  std::array<bool, 2> hasGroups{};
  /// The results of `prefersGroupsAtOnce`, by operand and by whether the axis
  /// is K.
  std::array<std::array<std::optional<bool>, 2>, 2> readsAtOnce;
  int64_t rhsBytes = 0;
};

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_MATMULOPERANDS_H
