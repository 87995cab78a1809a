//===- Ops.h - The treadle dialect and its ops ----------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_OPS_H
#define TREADLE_DIALECT_TREADLE_IR_OPS_H

#include "treadle/Dialect/Treadle/IR/Indexing.h"
#include "treadle/Dialect/Treadle/IR/Permutable.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

namespace treadle {

/// A tensor has fewer elements than this, so that sizes in bytes and sums of
/// them fit in an int64_t.
constexpr int64_t kElementLimit = int64_t(1) << 48;
/// The numbers that label a contraction's factors are less than this.
constexpr int64_t kFactorLimit = 256;

/// Whether tensors can have elements of this type.
bool isElementType(mlir::Type type);
/// Whether the elements are integers of 2 or 4 bits, or floats of at most 8.
bool isSmall(mlir::Type tensorOrElement);
bool isComplex(mlir::Type tensorOrElement);
/// Replaces a `complex<T>` element type by `T`. Other types are unchanged.
mlir::Type getPartType(mlir::Type tensorOrElement);
/// Whether ops accept the type: a tensor of such elements, whose shape is
/// static and within the limit.
bool isTensorType(mlir::Type type);
/// The tensor of `i1` that has the shape of a tensor type.
mlir::Type getBoolType(mlir::Type tensor);
/// The tensor of rank 0 that holds one element of a tensor type.
mlir::RankedTensorType getRankZeroType(mlir::Type tensorOrElement);

llvm::ArrayRef<int64_t> getShape(mlir::Value tensor);
int64_t getNumElements(mlir::Value tensor);

/// Whether the op has a `treadle.sharding` attribute. Folds and
/// canonicalization patterns leave such an op alone, so that the annotation is
/// not lost.
bool hasSharding(mlir::Operation *op);

/// The trait of an op whose regions compute on single elements.
template <typename Op>
struct ScalarRegions : mlir::OpTrait::TraitBase<Op, ScalarRegions> {};

} // namespace treadle

#include "treadle/Dialect/Treadle/IR/Dialect.h.inc"
#include "treadle/Dialect/Treadle/IR/Enums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "treadle/Dialect/Treadle/IR/Attributes.h.inc"

#define GET_OP_CLASSES
#include "treadle/Dialect/Treadle/IR/ControlOps.h.inc"
#define GET_OP_CLASSES
#include "treadle/Dialect/Treadle/IR/EffectOps.h.inc"
#define GET_OP_CLASSES
#include "treadle/Dialect/Treadle/IR/ElementwiseOps.h.inc"
#define GET_OP_CLASSES
#include "treadle/Dialect/Treadle/IR/GatherScatterOps.h.inc"
#define GET_OP_CLASSES
#include "treadle/Dialect/Treadle/IR/ReductionOps.h.inc"
#define GET_OP_CLASSES
#include "treadle/Dialect/Treadle/IR/ShapeOps.h.inc"
#define GET_OP_CLASSES
#include "treadle/Dialect/Treadle/IR/WindowOps.h.inc"

#endif // TREADLE_DIALECT_TREADLE_IR_OPS_H
