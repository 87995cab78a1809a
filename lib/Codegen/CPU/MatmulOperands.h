//===- MatmulOperands.h - How a matmul reads its operands -----------------===//
//
// An operand may be any chain of views of a buffer: a transpose, a slice, or
// the windows of a convolution. Dry runs of the emitter tell where its elements
// lie, and so whether the microkernel can read them in place or they must be
// packed.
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

/// If the shape is paired, the `k` of a point counts pairs, and an element of
/// an operand is an i32 that holds two 16-bit numbers.
class MatmulOperands : public MatmulIndexing {
public:
  using Place = ElementEmitter::Place;
  using Point = MatmulPoint;
  using Axis = Index Point::*;

  MatmulOperands(KernelBuilder &builder, ContractOp op);

  /// Where an element lies, if it is in memory in the form that the microkernel
  /// takes.
  std::optional<Place> locate(mlir::OpOperand &operand, const Point &point);
  /// Where an element lies, or the first of a pair, whatever its type.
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
  bool isRhsInMemory();

  KernelBuilder &builder;
  /// The type of the elements that the microkernel takes.
  mlir::Type packedType;
  /// The shape of the whole op, even if the kernel computes one strip of it.
  MatmulShape whole;
  int64_t lanes;

private:
  Point makeUnknownPoint();
  bool findPairs(mlir::OpOperand &operand);

  /// For each operand, whether each pair is two aligned neighbours in memory.
  std::array<bool, 2> liesInPairs{};
};

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_MATMULOPERANDS_H
