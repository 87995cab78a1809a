//===- Types.cpp - Flattens imported types into tensors -------------------===//

#include "Conversion/StableHLO/Converter.h"
#include "Conversion/StableHLO/ModuleConverter.h"

using namespace mlir;

namespace treadle::stablehlo {

static StringRef explainUnsupported(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  if (!tensor)
    return "it is not a tensor";
  if (!isElementType(tensor.getElementType()))
    return "elements must be booleans, signless or unsigned integers of 2 to "
           "64 bits, floats of 4 to 64 bits, complex<f32> or complex<f64>";
  if (!tensor.hasRank())
    return "the rank must be known";
  return "it has too many elements";
}

/// Drops the bounds of dynamic sizes, and reads `index` as `i64`. Null if no
/// sizes would make it valid.
static Type getAcceptedType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || isTensorType(tensor))
    return tensor;
  if (tensor.getElementType().isIndex())
    tensor = tensor.clone(IntegerType::get(type.getContext(), 64));
  SmallVector<int64_t> least(tensor.getShape());
  llvm::replace(least, ShapedType::kDynamic, int64_t(1));
  if (!isTensorType(RankedTensorType::get(least, tensor.getElementType())))
    return {};
  return RankedTensorType::get(tensor.getShape(), tensor.getElementType());
}

LogicalResult flatten(Type type, Location loc, SmallVectorImpl<Type> &tensors) {
  if (auto tuple = dyn_cast<TupleType>(type))
    return success(llvm::all_of(tuple, [&](Type element) {
      return succeeded(flatten(element, loc, tensors));
    }));
  if (isToken(type))
    type = getTokenTensor(type.getContext());
  Type accepted = getAcceptedType(type);
  if (!accepted)
    return emitError(loc) << "unsupported type " << type << ": "
                          << explainUnsupported(type);
  tensors.push_back(accepted);
  return success();
}

/// An argument's own location is only a name, so an error is reported at one of
/// its uses.
LogicalResult flattenArguments(Region &region, SmallVectorImpl<Type> &tensors) {
  if (!region.hasOneBlock())
    return emitError(region.getLoc())
           << "expected a region of '" << getSourceName(region.getParentOp())
           << "' to have one block, but got " << region.getBlocks().size();
  for (BlockArgument argument : region.getArguments()) {
    Location loc = argument.use_empty() ? argument.getLoc()
                                        : argument.user_begin()->getLoc();
    if (failed(flatten(argument.getType(), loc, tensors)))
      return failure();
  }
  return success();
}

} // namespace treadle::stablehlo
