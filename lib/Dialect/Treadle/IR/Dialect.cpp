//===- Dialect.cpp - The dialect, its types and attributes ----------------===//

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "Dialect/BytecodeVersion.h"
#include "Dialect/Treadle/IR/Rules/RuleModel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "treadle/Dialect/Treadle/IR/Dialect.cpp.inc"
#include "treadle/Dialect/Treadle/IR/Enums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "treadle/Dialect/Treadle/IR/Attributes.cpp.inc"

namespace treadle {

namespace {
struct ShardingAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    if (!isa<MeshAttr>(attribute))
      return AliasResult::NoAlias;
    os << "mesh";
    return AliasResult::FinalAlias;
  }
};

struct TreadleInliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  /// Every region of our ops is a single block.
  bool isLegalToInline(Region *, Region *callee, bool,
                       IRMapping &) const override {
    return callee->hasOneBlock();
  }

  /// Inlining would drop the shardings on the callee's arguments and results.
  bool isLegalToInline(Operation *op, Region *, bool,
                       IRMapping &) const override {
    auto hasAnnotation = [](ArrayAttr list) {
      return list && llvm::any_of(list.getAsRange<DictionaryAttr>(),
                                  [](DictionaryAttr attributes) {
                                    return attributes.contains(
                                        ShardingAttr::kAttributeName);
                                  });
    };
    auto callee = dyn_cast<FunctionOpInterface>(op->getParentOp());
    return !callee || (!hasAnnotation(callee.getArgAttrsAttr()) &&
                       !hasAnnotation(callee.getResAttrsAttr()));
  }
};
} // namespace

void TreadleDialect::initialize() {
  addInterfaces<VersionedBytecode>();
  addAttributes<BufferAttr, MeshAttr, ShardingAttr, SplitAttr>();
  addControlOps();
  addEffectOps();
  addElementwiseOps();
  addGatherScatterOps();
  addReductionOps();
  addShapeOps();
  addShardingOps();
  addWindowOps();
  for (auto attach : {attachElementwiseRules, attachIndexedRules,
                      attachReductionRules, attachViewRules, attachWindowRules})
    attach(*getContext());
  addInterfaces<ShardingAliases, TreadleInliner>();
}

Operation *TreadleDialect::materializeConstant(OpBuilder &builder,
                                               Attribute value, Type type,
                                               Location loc) {
  auto dense = dyn_cast<DenseElementsAttr>(value);
  if (!dense || !isTensorType(type))
    return nullptr;
  return ConstantOp::create(builder, loc, type, dense);
}

bool isElementType(Type type) {
  if (auto integer = dyn_cast<IntegerType>(type))
    return integer.isSignlessInteger(1) ||
           (!integer.isSigned() &&
            llvm::is_contained({2u, 4u, 8u, 16u, 32u, 64u},
                               integer.getWidth()));
  if (auto complex = dyn_cast<ComplexType>(type))
    return isa<Float32Type, Float64Type>(complex.getElementType());
  return isa<Float32Type, Float64Type, Float16Type, BFloat16Type>(type) ||
         isSmall(type);
}

bool isSmall(Type tensorOrElement) {
  Type element = getElementTypeOrSelf(tensorOrElement);
  if (auto real = dyn_cast<FloatType>(element))
    return real.getWidth() <= 8;
  return element.isInteger(2) || element.isInteger(4);
}

bool isComplex(Type tensorOrElement) {
  return isa<ComplexType>(getElementTypeOrSelf(tensorOrElement));
}

Type getPartType(Type tensorOrElement) {
  auto complex = dyn_cast<ComplexType>(getElementTypeOrSelf(tensorOrElement));
  if (!complex)
    return tensorOrElement;
  auto shaped = dyn_cast<ShapedType>(tensorOrElement);
  return shaped ? shaped.clone(complex.getElementType())
                : complex.getElementType();
}

bool isTensorType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getEncoding() ||
      !isElementType(tensor.getElementType()))
    return false;
  // The limit also applies to an empty tensor, with each size 0 counted as 1,
  // since a reduction can remove the empty dimension.
  int64_t elements = 1;
  for (int64_t size : tensor.getShape())
    if (size < 0 ||
        llvm::MulOverflow(elements, std::max<int64_t>(size, 1), elements))
      return false;
  return elements < kElementLimit;
}

Type getBoolType(Type tensor) {
  Type boolean = IntegerType::get(tensor.getContext(), 1);
  auto shaped = dyn_cast<RankedTensorType>(tensor);
  return shaped ? shaped.clone(boolean) : boolean;
}

RankedTensorType getRankZeroType(Type tensorOrElement) {
  return RankedTensorType::get({}, getElementTypeOrSelf(tensorOrElement));
}

ArrayRef<int64_t> getShape(Value tensor) {
  return cast<RankedTensorType>(tensor.getType()).getShape();
}

int64_t getNumElements(Value tensor) {
  return ShapedType::getNumElements(getShape(tensor));
}

bool hasSharding(Operation *op) {
  return op->getDiscardableAttr(ShardingAttr::kAttributeName) != nullptr;
}

} // namespace treadle
