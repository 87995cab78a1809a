//===- ExpandComplex.cpp - Compute on real and imaginary parts ------------===//
//
// Ops are rebuilt from first to last. Each complex value that is still used is
// then the result of a `treadle.complex`, whose operands are its parts.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/Expansions/ComplexMath.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "Dialect/Treadle/Transforms/ExpandWindows.h"
#include "Dialect/Treadle/Transforms/StorageTypes.h"
#include "treadle/Dialect/Treadle/IR/ShardingOps.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace treadle {

#define GEN_PASS_DEF_EXPANDCOMPLEXPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"

static bool isDouble(Type type) {
  return getElementTypeOrSelf(getPartType(type)).isF64();
}

/// The type in which a tensor crosses the ABI. A complex<f32> is one 64-bit
/// word, so that kernels can load and store whole vectors of them.
static Type getInterleavedType(Type type) {
  if (!isComplex(type))
    return type;
  auto tensor = cast<RankedTensorType>(getPartType(type));
  if (!isDouble(type))
    return tensor.clone(
        IntegerType::get(type.getContext(), 64, IntegerType::Unsigned));
  return tensor.clone(join(tensor.getShape(), 2));
}

namespace {
class Expander : TensorBuilder {
public:
  Expander(OpBuilder &builder, bool interleaves)
      : TensorBuilder(builder, builder.getUnknownLoc()),
        interleaves(interleaves) {}

  void run(func::FuncOp function, ArrayRef<Operation *> ops);

private:
  Array array(Value value) { return {*this, value}; }
  Parts split(Value value);
  Value join(Parts parts);
  Values flatten(ValueRange values);
  void expandDeviceSum(Operation *op);
  void updateStored(DynamicUpdateSliceOp op);
  Value store(Value value);
  void load(Value value);

  void expand(Operation *op);
  Value expandOne(Operation *op);
  Parts expandConstant(ConstantOp op);
  Parts expandElementwise(Operation *op);
  Value convertFrom(Parts z, Type element);
  Array copyOn(Operation *op, ValueRange operands);
  Array copyOnPart(Operation *op, Array Parts::*part);
  void splitArguments(Block &block, unsigned together);
  void expandVariadic(Operation *op);

  bool interleaves;
  /// Every `treadle.complex`. They have no uses at the end, and are then
  /// erased.
  SmallVector<Operation *> joins;
  /// The interleaved form of a value, where that exists already.
  DenseMap<Value, Value> stored;
};
} // namespace

Parts Expander::split(Value value) {
  if (!isComplex(value.getType()))
    return {array(value), fullLike(array(value), 0)};
  auto op = value.getDefiningOp<ComplexOp>();
  return {array(op.getReal()), array(op.getImag())};
}

Value Expander::join(Parts parts) {
  Value joined = complex(parts.re, parts.im);
  joins.push_back(joined.getDefiningOp());
  return joined;
}

Values Expander::flatten(ValueRange values) {
  Values flat;
  for (Value value : values) {
    if (isComplex(value.getType()))
      llvm::append_range(flat, value.getDefiningOp()->getOperands());
    else
      flat.push_back(value);
  }
  return flat;
}

//===----------------------------------------------------------------------===//
// Interleaved storage
//===----------------------------------------------------------------------===//

Value Expander::store(Value value) {
  if (!isComplex(value.getType()))
    return value;
  if (Value known = stored.lookup(value))
    return known;
  auto [re, im] = split(value);
  if (!interleaves)
    return complex(re, im);
  if (!isDouble(value.getType()))
    return toUnsigned(getBits(re), 64) | toUnsigned(getBits(im), 64) << 32;
  return stack({re, im}, -1);
}

/// A sum over devices adds the real and the imaginary parts separately.
void Expander::expandDeviceSum(Operation *op) {
  auto [re, im] = split(op->getOperand(0));
  Value input = stack({re, im}, -1), result = op->getResult(0);
  Operation *sum = builder.clone(*op);
  sum->setOperand(0, input);
  sum->getResult(0).setType(
      getTypeLike(input, treadle::join(getShape(result), 2)));
  Array both = array(sum->getResult(0));
  result.replaceAllUsesWith(join({pick(both, -1, 0), pick(both, -1, 1)}));
  op->erase();
}

/// Updates a tensor that is interleaved in memory as it is. Splitting it, and
/// joining it again, would take two passes over all of it.
void Expander::updateStored(DynamicUpdateSliceOp op) {
  Arrays starts = llvm::map_to_vector(
      op.getStarts(), [&](Value start) { return array(start); });
  Value updated = dynamicUpdate(array(store(op.getInput())),
                                array(store(op.getUpdate())), starts);
  updated.setType(op.getType());
  op.replaceAllUsesWith(updated);
  op.erase();
  load(updated);
}

/// Changes the type of a value to its storage type, and makes its users read
/// the two parts from it.
void Expander::load(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type || !isComplex(type))
    return;
  auto uses = llvm::to_vector(llvm::make_pointer_range(value.getUses()));
  if (interleaves)
    value.setType(getInterleavedType(type));
  builder.setInsertionPointAfterValue(value);
  auto read = [&](int64_t part) {
    if (!interleaves)
      return array(part == 0 ? Value(make<RealOp>(value))
                             : make<ImagOp>(value));
    if (isDouble(type))
      return pick(array(value), -1, part);
    return treadle::bitcast(toUnsigned(array(value) >> 32 * part, 32),
                            builder.getF32Type());
  };
  Value joined = join({read(0), read(1)});
  stored[joined] = value;
  for (OpOperand *use : uses)
    use->set(joined);
}

//===----------------------------------------------------------------------===//
// Ops without regions
//===----------------------------------------------------------------------===//

Parts Expander::expandConstant(ConstantOp op) {
  auto type = cast<ShapedType>(getPartType(op.getType()));
  ArrayRef<char> both = op.getValue().getRawData();
  size_t bytes = getElementBytes(type);
  auto extract = [&](size_t start) {
    SmallVector<char> part;
    for (size_t at = start; at < both.size(); at += 2 * bytes)
      llvm::append_range(part, both.slice(at, bytes));
    return array(
        make<ConstantOp>(DenseElementsAttr::getFromRawBuffer(type, part)));
  };
  return {extract(0), extract(bytes)};
}

Parts Expander::expandElementwise(Operation *op) {
  Parts a = split(op->getOperand(0)), b = split(op->getOperands().back());
  // As for floats, a NaN wins.
  auto extreme = [&](Direction direction) {
    Array keep = compare(a, b, direction) & ~isNaN(b.im);
    return select(keep | isNaN(a.re) | isNaN(a.im), a, b);
  };
  return TypeSwitch<Operation *, Parts>(op)
      .Case([&](MulOp) { return a * b; })
      .Case([&](DivOp) { return a / b; })
      .Case([&](MaxOp) { return extreme(Direction::GE); })
      .Case([&](MinOp) { return extreme(Direction::LE); })
      .Case([&](PowOp) { return pow(a, b); })
      .Case([&](Atan2Op) { return atan2(a, b); })
      .Case([&](AbsOp) { return split(hypot(a.re, a.im)); })
      .Case([&](SignOp) { return sign(a); })
      .Case([&](SqrtOp) { return sqrt(a); })
      .Case([&](RsqrtOp) { return rsqrt(a); })
      .Case([&](CbrtOp) { return cbrt(a); })
      .Case([&](ExpOp) { return exp(a); })
      .Case([&](Expm1Op) { return expm1(a); })
      .Case([&](LogOp) { return log(a); })
      .Case([&](Log1pOp) { return log1p(a); })
      .Case([&](LogisticOp) { return logistic(a); })
      .Case([&](SinOp) { return sin(a); })
      .Case([&](CosOp) { return cos(a); })
      .Case([&](TanOp) { return tan(a); })
      .Case([&](TanhOp) { return tanh(a); })
      .DefaultUnreachable("this op takes no complex numbers");
}

Value Expander::convertFrom(Parts z, Type element) {
  if (element.isInteger(1))
    return (z.re != 0) | (z.im != 0);
  Array re = treadle::convert(z.re, getPartType(element));
  return isComplex(element)
             ? join({re, treadle::convert(z.im, getPartType(element))})
             : Value(re);
}

/// Clones the op onto real operands. Any body must treat both parts alike.
Array Expander::copyOn(Operation *op, ValueRange operands) {
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  copy->walk([](Operation *nested) {
    for (Region &body : nested->getRegions())
      for (Value argument : body.getArguments())
        argument.setType(getPartType(argument.getType()));
    for (Value result : nested->getResults())
      result.setType(getPartType(result.getType()));
  });
  return array(copy->getResult(0));
}

Array Expander::copyOnPart(Operation *op, Array Parts::*part) {
  return copyOn(op, llvm::map_to_vector(op->getOperands(), [&](Value operand) {
                  return isComplex(operand.getType())
                             ? Value(split(operand).*part)
                             : operand;
                }));
}

Value Expander::expandOne(Operation *op) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return join(expandConstant(constant));
  if (isa<IotaOp>(op))
    return join(split(copyOn(op, {})));
  if (isa<RealOp, ImagOp>(op))
    return flatten(op->getOperands())[isa<ImagOp>(op)];
  if (isa<ConvertOp>(op))
    return convertFrom(split(op->getOperand(0)),
                       getElementTypeOrSelf(op->getResult(0)));
  if (auto test = dyn_cast<CompareOp>(op))
    return compare(split(test.getLhs()), split(test.getRhs()),
                   test.getDirection(), test.getTotalOrder());
  if (isa<ContractOp, ConvolutionOp>(op)) {
    auto [a, b] = split(op->getOperand(0));
    auto [c, d] = split(op->getOperand(1));
    auto product = [&](Value lhs, Value rhs) { return copyOn(op, {lhs, rhs}); };
    return join({product(a, c) - product(b, d), product(a, d) + product(b, c)});
  }
  if (isa<ElementwiseOpInterface>(op) &&
      !isa<AddOp, SubOp, NegOp, SelectOp>(op))
    return join(expandElementwise(op));
  return join({copyOnPart(op, &Parts::re), copyOnPart(op, &Parts::im)});
}

//===----------------------------------------------------------------------===//
// Ops with regions
//===----------------------------------------------------------------------===//

/// Whether the op only adds, so that it can be applied to each part alone. Each
/// copy is then still recognised as a plain sum.
static bool treatsPartsAlike(Operation *op) {
  if (!isa<ReduceOp, ScanOp, ReduceWindowOp, ScatterOp>(op) ||
      op->getNumResults() != 1)
    return false;
  Block &body = op->getRegion(0).front();
  return llvm::all_of(body, [&](Operation &step) {
    return isa<AddOp, YieldOp>(step) &&
           llvm::all_of(step.getOperands(), [&](Value operand) {
             return operand.getParentBlock() == &body;
           });
  });
}

/// Splits a block's complex arguments. They come in groups of `together`: 2 in
/// a comparator, and otherwise 1. A group's real parts come first, and then its
/// imaginary parts.
void Expander::splitArguments(Block &block, unsigned together) {
  builder.setInsertionPointToStart(&block);
  unsigned count = block.getNumArguments();
  for (unsigned first = 0; first < count; first += together) {
    Values old(block.getArguments().slice(first, together)), parts;
    Type type = old[0].getType();
    for (unsigned i = 0; i < together * (isComplex(type) ? 2 : 1); ++i)
      parts.push_back(block.addArgument(getPartType(type), loc));
    for (auto [i, argument] : llvm::enumerate(old))
      argument.replaceAllUsesWith(
          isComplex(type) ? join({array(parts[i]), array(parts[together + i])})
                          : parts[i]);
  }
  block.eraseArguments(0, count);
}

/// Each complex operand, result and region argument becomes two real ones.
void Expander::expandVariadic(Operation *op) {
  OperationState state(loc, op->getName(), flatten(op->getOperands()), {},
                       op->getAttrs());
  for (Type type : op->getResultTypes())
    state.types.append(isComplex(type) ? 2 : 1, getPartType(type));
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  Operation *flat = builder.create(state);
  ValueRange rest = flat->getResults();
  for (Value result : op->getResults()) {
    bool isPair = isComplex(result.getType());
    result.replaceAllUsesWith(isPair ? join({array(rest[0]), array(rest[1])})
                                     : rest[0]);
    rest = rest.drop_front(isPair ? 2 : 1);
  }
  for (Region &region : flat->getRegions())
    splitArguments(region.front(), isa<SortOp>(op) ? 2 : 1);
}

void Expander::expand(Operation *op) {
  loc = op->getLoc();
  builder.setInsertionPoint(op);
  if (isa<ComplexOp>(op)) {
    joins.push_back(op);
  } else if (isa<YieldOp>(op)) {
    op->setOperands(flatten(op->getOperands()));
  } else if (isa<AllReduceOp, ReduceScatterOp>(op)) {
    expandDeviceSum(op);
  } else if (auto update = dyn_cast<DynamicUpdateSliceOp>(op);
             update && interleaves && !update.getStarts().empty() &&
             stored.contains(update.getInput())) {
    updateStored(update);
  } else if (isABIBoundary(op)) {
    keepDeclaredType(op);
    for (OpOperand &operand : op->getOpOperands())
      operand.set(store(operand.get()));
    for (Value result : op->getResults())
      load(result);
  } else {
    if ((op->getNumRegions() == 0 && !isa<BarrierOp>(op)) ||
        treatsPartsAlike(op))
      op->getResult(0).replaceAllUsesWith(expandOne(op));
    else
      expandVariadic(op);
    op->erase();
  }
}

void Expander::run(func::FuncOp function, ArrayRef<Operation *> ops) {
  for (Value argument : function.getArguments()) {
    loc = argument.getLoc();
    load(argument);
  }
  for (Operation *op : ops)
    expand(op);
  for (Operation *op : joins)
    op->erase();
  if (interleaves)
    storeAs(function, getInterleavedType);
}

namespace {
struct ExpandComplexPass : impl::ExpandComplexPassBase<ExpandComplexPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    // This op cannot take the two parts as separate inputs, so it is lowered
    // first.
    function.walk([](SelectAndScatterOp op) {
      if (isComplex(op.getType()))
        expandWindows(op);
    });
    SmallVector<Operation *> ops = findOpsOn(function, isComplex);
    if (failed(checkExpandable(ops, "complex numbers")))
      return signalPassFailure();
    llvm::erase_if(
        ops, [](Operation *op) { return treatsPartsAlike(op->getParentOp()); });
    OpBuilder builder(function);
    Expander(builder, interleaves).run(function, ops);
  }
};
} // namespace

} // namespace treadle
