//===- TensorOp.h - The reference for one op on tensors -------------------===//
//
// These follow the ops' descriptions, and use none of their interfaces, so they
// share no mistake with a kernel or with constant folding.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CHECK_REFERENCE_TENSOROP_H
#define TREADLE_CHECK_REFERENCE_TENSOROP_H

#include "Check/Reference/ScalarOp.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle::check {

/// Evaluates an op of the dialect that is neither control flow nor a call.
class TensorOp {
public:
  using LookUp = llvm::function_ref<RefTensor(mlir::Value)>;

  TensorOp(LookUp get, Rounding &rounding) : get(get), rounding(rounding) {}

  RefTensors evaluate(mlir::Operation *op);
  RefTensor contract(ContractOp op, const RefTensor &lhs, const RefTensor &rhs);

private:
  RefTensors getAll(mlir::ValueRange values) const;

  // TensorOp.cpp has the ops that make and move elements.
  RefTensor makeIota(IotaOp op);
  RefTensor broadcast(BroadcastOp op);
  RefTensor slice(SliceOp op);
  RefTensor concatenate(ConcatenateOp op);
  RefTensor sliceDynamically(DynamicSliceOp op);
  RefTensor update(DynamicUpdateSliceOp op);
  RefTensor gather(GatherOp op);
  /// The offset of a box in `input`, if the starts are certain.
  std::optional<int64_t> findStart(const RefTensor &input, IntegersRef box,
                                   mlir::ValueRange starts);

  // Combining.cpp has those with bodies.
  class Combiner;
  ScalarBody makeBody(mlir::Region &region, bool isSum);
  RefTensors reduce(mlir::Operation *op, RefTensors inputs,
                    mlir::ValueRange inits, IntegersRef dimensions);
  RefTensors reduceBlocks(PartialReduceOp op);
  RefTensors reduceWindows(ReduceWindowOp op);
  RefTensors scan(ScanOp op);
  RefTensors sort(SortOp op);
  RefTensors scatter(ScatterOp op);
  RefTensor selectAndScatter(SelectAndScatterOp op);
  /// Combines each update into the element at its position, unless that is -1.
  RefTensors combineInto(mlir::Region &region, RefTensors results,
                         RefTensors updates, IntegersRef positions);

  // Products.cpp has these, and `contract`.
  RefTensor convolve(ConvolutionOp op);
  /// Takes [batch, m, k] and [batch, k, n].
  RefTensor multiply(const RefTensor &lhs, const RefTensor &rhs,
                     const Format &format);

  LookUp get;
  Rounding &rounding;
};

RefTensor makeConstant(mlir::DenseElementsAttr value, const Rounding &rounding);

/// As `treadle.windows`.
RefTensor listWindows(const RefTensor &input, IntegersRef dimensions,
                      IntegersRef sizes, IntegersRef strides,
                      IntegersRef dilations);

/// The slices of a gather or a scatter.
struct Slices {
  static constexpr int64_t kOutside = -1, kUncertain = -2;

  /// `box` is the size of a slice in each dimension of the input.
  template <typename Op>
  Slices(Op op, const RefTensor &input, const RefTensor &indices,
         IntegersRef box)
      : Slices(input, indices, box, op.getIndexVectorDim(), op.getIndexMap(),
               op.getInputBatchingDims(), op.getIndicesBatchingDims(),
               /*clamps=*/std::is_same_v<Op, GatherOp>) {}
  Slices(const RefTensor &input, const RefTensor &indices, IntegersRef box,
         int64_t vectorDim, IntegersRef indexMap, IntegersRef inputBatching,
         IntegersRef indicesBatching, bool clamps);

  /// Where each slice starts in the input, or one of the two marks.
  std::vector<int64_t> starts;
  /// The offset of each element of a slice from its start.
  std::vector<int64_t> offsets;
};

} // namespace treadle::check

#endif // TREADLE_CHECK_REFERENCE_TENSOROP_H
