//===- LaneBuilder.cpp - Arithmetic on a scalar or on each lane -----------===//

#include "Codegen/Host/LaneBuilder.h"

#include "Codegen/LoopBuilder.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace treadle::codegen::host {

Value LaneBuilder::splat(TypedAttr value) {
  if (shape)
    value =
        DenseElementsAttr::get(shape.clone(value.getType()), Attribute(value));
  return arith::ConstantOp::create(*this, value);
}

Value LaneBuilder::mapPieces(ValueRange operands, int64_t lanes,
                             function_ref<Value(ValueRange)> build) {
  auto length = [](Value vector) {
    return cast<VectorType>(vector.getType()).getNumElements();
  };
  auto slice = [&](Value vector, int64_t begin, int64_t size) -> Value {
    if (size == length(vector))
      return vector;
    SmallVector<int64_t> mask;
    for (int64_t lane = begin; lane < begin + size; ++lane)
      mask.push_back(lane % length(vector));
    return vector::ShuffleOp::create(*this, vector, vector, mask);
  };

  Elements pieces;
  for (int64_t begin = 0; begin < getNumLanes(); begin += lanes)
    pieces.push_back(build(llvm::map_to_vector(operands, [&](Value operand) {
      return slice(operand, begin, lanes);
    })));
  return slice(joinVectors(*this, getLoc(), pieces), 0, getNumLanes());
}

} // namespace treadle::codegen::host
