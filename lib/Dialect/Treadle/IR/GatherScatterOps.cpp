//===- GatherScatterOps.cpp - Gather and scatter --------------------------===//

#include "Dialect/BytecodeVersion.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/IR/Constraints.h"
#include "Dialect/Treadle/IR/Syntax.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "treadle/Dialect/Treadle/IR/GatherScatterOps.cpp.inc"

namespace treadle {

void TreadleDialect::addGatherScatterOps() {
  addOperations<
#define GET_OP_LIST
#include "treadle/Dialect/Treadle/IR/GatherScatterOps.cpp.inc"
      >();
}

namespace {
/// Checks the constraints that a gather and a scatter share, and computes the
/// shape of their slices. SliceGeometry takes both for granted.
struct Slices {
  template <typename Op>
  Slices(Op op, ArrayRef<int64_t> offsetDims, ArrayRef<int64_t> collapsedDims)
      : offsetDims(offsetDims),
        lostDims(join(collapsedDims, op.getInputBatchingDims())),
        batch(without(getShape(op.getIndices()), op.getIndexVectorDim())) {}

  int64_t getRank() const { return batch.size() + offsetDims.size(); }

  /// The shape of all the slices together.
  SmallVector<int64_t> interleave(ArrayRef<int64_t> window) const {
    SmallVector<int64_t> shape = batch;
    for (auto [dimension, size] : llvm::zip(offsetDims, window))
      shape.insert(shape.begin() + dimension, size);
    return shape;
  }

  template <typename Op>
  bool verify(Op op, ArrayRef<int64_t> input) const;

  ArrayRef<int64_t> offsetDims;
  /// The dimensions of the input that a slice does not have.
  SmallVector<int64_t> lostDims;
  SmallVector<int64_t> batch;
};
} // namespace

template <typename Op>
bool Slices::verify(Op op, ArrayRef<int64_t> input) const {
  Constraint c2(op, "gather_c2"), c4(op, "gather_c4"), c5(op, "gather_c5");
  ArrayRef<int64_t> indices = getShape(op.getIndices());
  int64_t vectorDim = op.getIndexVectorDim();
  if (!Constraint(op, "gather_c1")
           .within("index_vector_dim", vectorDim, 0, indices.size()))
    return false;

  Integers started = join(op.getIndexMap(), op.getInputBatchingDims());
  ArrayRef<int64_t> batching = op.getIndicesBatchingDims();
  if (!c2.entries("index_map", op.getIndexMap(),
                  vectorDim < std::ssize(indices) ? indices[vectorDim] : 1) ||
      !c2.dimensions("index_map and the batching dimensions", started,
                     input.size()) ||
      !Constraint(op, "gather_c3")
           .dimensions("the dimensions that a slice loses", lostDims,
                       input.size()) ||
      !c4.entries("indices_batching_dims", batching,
                  op.getInputBatchingDims().size()) ||
      !c4.dimensions("indices_batching_dims", batching, indices.size()))
    return false;
  if (llvm::is_contained(batching, vectorDim))
    return c4.fail("indices_batching_dims without index_vector_dim",
                   toString(batching));
  for (auto [ofInput, ofIndices] :
       llvm::zip(op.getInputBatchingDims(), batching))
    if (!c4.equal("a batching dimension's size", indices[ofIndices],
                  input[ofInput]))
      return false;

  StringRef name = "the dimensions of a slice";
  return c5.entries(name, offsetDims, input.size() - lostDims.size()) &&
         c5.dimensions(name, offsetDims, getRank()) &&
         (llvm::is_sorted(offsetDims) ||
          c5.fail(name + " to increase", toString(offsetDims)));
}

LogicalResult GatherOp::inferReturnTypes(MLIRContext *, std::optional<Location>,
                                         Adaptor op,
                                         SmallVectorImpl<Type> &types) {
  Slices slices(op, op.getOffsetDims(), op.getCollapsedDims());
  types = withShape(op.getInput(), slices.interleave(without(op.getSliceSizes(),
                                                             slices.lostDims)));
  return success();
}

LogicalResult GatherOp::verify() {
  Slices slices(*this, getOffsetDims(), getCollapsedDims());
  SmallVector<int64_t> largest(getShape(getInput()));
  if (!slices.verify(*this, largest))
    return failure();
  for (int64_t dimension : slices.lostDims)
    largest[dimension] = std::min<int64_t>(largest[dimension], 1);
  Constraint c6(*this, "gather_c6");
  return success(
      c6.entries("slice_sizes", getSliceSizes(), largest.size(), 0) &&
      c6.fits("slice_sizes", getSliceSizes(), largest) &&
      Constraint(*this, "gather_c7").inferred());
}

LogicalResult ScatterOp::inferReturnTypes(MLIRContext *,
                                          std::optional<Location>, Adaptor op,
                                          SmallVectorImpl<Type> &types) {
  llvm::append_range(types, op.getInputs().getTypes());
  return success();
}

LogicalResult ScatterOp::verify() {
  Constraint c1(*this, "scatter_c1"), c2(*this, "scatter_c2");
  if (!c1.oneShape("input", getInputs()) ||
      !c1.oneShape("update", getUpdates()) ||
      !c1.equal("the number of operands", getNumOperands(),
                2 * getInputs().size() + 1))
    return failure();
  Slices slices(*this, getWindowDims(), getInsertedDims());
  ArrayRef<int64_t> input = getShape(getInputs()[0]);
  ArrayRef<int64_t> update = getShape(getUpdates()[0]);
  if (!slices.verify(*this, input) ||
      !c2.equal("the updates' rank", update.size(), slices.getRank()))
    return failure();
  Integers window = lookUp(update, getWindowDims());
  return success(
      c2.fits("the window", window, without(input, slices.lostDims)) &&
      c2.equal("the updates", getUpdates().getTypes(),
               withShape(getInputs(), slices.interleave(window))) &&
      Constraint(*this, "scatter_c3")
          .combines("the body", getBody(), getInputs()) &&
      Constraint(*this, "scatter_c4").inferred());
}

LogicalResult ScatterOp::readProperties(DialectBytecodeReader &reader,
                                        OperationState &state) {
  Properties &own = state.getOrAddProperties<Properties>();
  return success(succeeded(reader.readAttribute(own.index_map)) &&
                 succeeded(reader.readAttribute(own.index_vector_dim)) &&
                 succeeded(reader.readAttribute(own.indices_batching_dims)) &&
                 succeeded(reader.readAttribute(own.input_batching_dims)) &&
                 succeeded(reader.readAttribute(own.inserted_dims)) &&
                 succeeded(reader.readAttribute(own.window_dims)) &&
                 (getStoredVersion<TreadleDialect>(reader) == 1 ||
                  succeeded(reader.readOptionalAttribute(own.is_sorted))));
}

void ScatterOp::writeProperties(DialectBytecodeWriter &writer) {
  Properties &own = getProperties();
  writer.writeAttribute(own.index_map);
  writer.writeAttribute(own.index_vector_dim);
  writer.writeAttribute(own.indices_batching_dims);
  writer.writeAttribute(own.input_batching_dims);
  writer.writeAttribute(own.inserted_dims);
  writer.writeAttribute(own.window_dims);
  writer.writeOptionalAttribute(own.is_sorted);
}

} // namespace treadle
