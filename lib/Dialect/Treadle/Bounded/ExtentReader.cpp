//===- ExtentReader.cpp - Reads a program's arithmetic on sizes -----------===//

#include "Dialect/Treadle/Bounded/ExtentReader.h"

#include "Dialect/Treadle/Arrays/Evaluator.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace treadle {

/// These bound the stack and the size of a polynomial. No program computes a
/// size with more.
constexpr int kMaxReadDepth = 200;
constexpr size_t kMaxTerms = 32, kMaxDegree = 16;

/// A 64-bit value counts as signed, as no size is large enough to tell.
static ExtentAlgebra::Range getTypeRange(Value tensor) {
  auto type = cast<IntegerType>(getElementTypeOrSelf(tensor));
  unsigned bits = type.getWidth();
  if (bits < 64 && (bits == 1 || type.isUnsigned()))
    return {0, int64_t(llvm::maxUIntN(bits))};
  return {llvm::minIntN(bits), llvm::maxIntN(bits)};
}

static bool isManageable(const Extent &extent) {
  return extent.getTerms().size() <= kMaxTerms &&
         llvm::all_of(extent.getTerms(), [](const auto &term) {
           return term.first.size() <= kMaxDegree;
         });
}

Extent ExtentReader::readExact(Value tensor, int64_t position, int depth) {
  Extent extent = algebra.simplify(readWrapped(tensor, position, depth));
  ExtentAlgebra::Range range = algebra.getRange(extent),
                       limits = getTypeRange(tensor);
  if (range.min >= limits.min && range.max <= limits.max)
    return extent;
  return algebra.getElement(tensor, position, limits);
}

/// The result is right only in the bits that the type has. That suffices for
/// the operands of a sum, so `start + size - start` is `size` for any `start`.
Extent ExtentReader::readWrapped(Value tensor, int64_t position, int depth) {
  if (auto found = known.find({tensor, position}); found != known.end())
    return found->second;
  std::optional<Extent> extent;
  if (depth < kMaxReadDepth)
    extent = follow(tensor, position, depth + 1);
  if (!extent || !isManageable(*extent))
    extent = algebra.getElement(tensor, position, getTypeRange(tensor));
  return known[{tensor, position}] = *extent;
}

std::optional<Extent> ExtentReader::follow(Value tensor, int64_t position,
                                           int depth) {
  auto constant = tensor.getDefiningOp<ConstantOp>();
  if (DenseElementsAttr value = constant       ? constant.getValue()
                                : findConstant ? findConstant(tensor)
                                               : nullptr) {
    APInt bits = value.getValues<APInt>()[position];
    return getTypeRange(tensor).min == 0 ? int64_t(bits.getZExtValue())
                                         : bits.getSExtValue();
  }
  if (auto argument = dyn_cast<BlockArgument>(tensor)) {
    auto fusion =
        dyn_cast_if_present<FusionOp>(argument.getOwner()->getParentOp());
    if (!fusion)
      return std::nullopt;
    return readExact(fusion->getOperand(argument.getArgNumber()), position,
                     depth);
  }
  Operation *op = tensor.getDefiningOp();
  if (auto fusion = dyn_cast<FusionOp>(op)) {
    Extent inside = readExact(fusion.getBody().front().back().getOperand(
                                  cast<OpResult>(tensor).getResultNumber()),
                              position, depth);
    if (algebra.allSources(inside, [&](Value source) {
          return !fusion.getBody().isAncestor(source.getParentRegion());
        }))
      return inside;
    return algebra.getElement(tensor, position, algebra.getRange(inside));
  }
  if (!llvm::all_of(op->getOperands(), [](Value operand) {
        return isa<IntegerType>(getElementTypeOrSelf(operand));
      }))
    return std::nullopt;
  return isa<ElementwiseOpInterface>(op) ? readArithmetic(op, position, depth)
                                         : readView(op, position, depth);
}

std::optional<Extent> ExtentReader::readView(Operation *op, int64_t position,
                                             int depth) {
  if (!isa<ReshapeOp, BroadcastOp, SliceOp, ConcatenateOp>(op))
    return std::nullopt;
  Value input = op->getOperand(0);
  if (isa<ReshapeOp>(op))
    return readWrapped(input, position, depth);
  Integers index =
      mlir::delinearize(position, computeStrides(getShape(op->getResult(0))));
  if (auto broadcast = dyn_cast<BroadcastOp>(op)) {
    Integers own;
    for (auto [dim, size] :
         llvm::zip(broadcast.getDimensions(), getShape(input)))
      own.push_back(size == 1 ? 0 : index[dim]);
    index = own;
  } else if (auto slice = dyn_cast<SliceOp>(op)) {
    for (auto [i, start, stride] :
         llvm::zip(index, slice.getStarts(), slice.getStrides()))
      i = start + i * stride;
  } else {
    int64_t dim = cast<ConcatenateOp>(op).getDimension();
    for (unsigned next = 1; index[dim] >= getShape(input)[dim];
         input = op->getOperand(next++))
      index[dim] -= getShape(input)[dim];
  }
  return readWrapped(
      input, mlir::linearize(index, computeStrides(getShape(input))), depth);
}

static Extent compareExtents(ExtentAlgebra &algebra, Direction direction,
                             const Extent &lhs, const Extent &rhs) {
  switch (direction) {
    // clang-format off
  case Direction::EQ: return algebra.isEqual(lhs, rhs);
  case Direction::NE: return 1 - algebra.isEqual(lhs, rhs);
  case Direction::LT: return algebra.isLess(lhs, rhs);
  case Direction::LE: return algebra.isAtMost(lhs, rhs);
  case Direction::GT: return algebra.isLess(rhs, lhs);
  case Direction::GE: return algebra.isAtMost(rhs, lhs);
    // clang-format on
  }
  llvm_unreachable("unknown direction");
}

std::optional<Extent>
ExtentReader::readArithmetic(Operation *op, int64_t position, int depth) {
  using Result = std::optional<Extent>;
  auto wrapped = [&](unsigned i) {
    return readWrapped(op->getOperand(i), position, depth);
  };
  auto exact = [&](unsigned i) {
    return readExact(op->getOperand(i), position, depth);
  };
  if (isa<SelectOp>(op)) {
    Extent condition = exact(0);
    return condition * wrapped(1) + (1 - condition) * wrapped(2);
  }
  bool isBoolean = getElementTypeOrSelf(op->getResult(0)).isInteger(1);
  if (isa<ConvertOp>(op))
    return isBoolean ? 1 - algebra.isEqual(exact(0), 0) : exact(0);
  if (isa<AddOp, SubOp, MulOp>(op) && !isBoolean) {
    Extent lhs = wrapped(0), rhs = wrapped(1);
    return isa<AddOp>(op) ? lhs + rhs : isa<SubOp>(op) ? lhs - rhs : lhs * rhs;
  }
  if (isa<NegOp>(op))
    return 0 - wrapped(0);

  // The algebra orders two extents by their difference, which must not wrap.
  Extents x;
  for (OpOperand &operand : op->getOpOperands()) {
    x.push_back(exact(operand.getOperandNumber()));
    auto [least, most] = algebra.getRange(x.back());
    if (!llvm::isInt<62>(least) || !llvm::isInt<62>(most) ||
        (least < 0 && getElementTypeOrSelf(operand.get()).isUnsignedInteger()))
      return std::nullopt;
  }
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case([&](CompareOp compare) {
        return compareExtents(algebra, compare.getDirection(), x[0], x[1]);
      })
      .Case([&](MinOp) { return algebra.min(x[0], x[1]); })
      .Case([&](MaxOp) { return algebra.max(x[0], x[1]); })
      .Case([&](SignOp) {
        return algebra.isLess(0, x[0]) - algebra.isLess(x[0], 0);
      })
      .Case<DivOp, RemOp>([&](auto) -> Result {
        if (algebra.getMin(x[1]) <= 0)
          return std::nullopt;
        return isa<DivOp>(op) ? algebra.divide(x[0], x[1])
                              : algebra.remainder(x[0], x[1]);
      })
      .Case<AndOp, OrOp, NotOp>([&](auto) -> Result {
        if (!isBoolean)
          return std::nullopt;
        return isa<NotOp>(op)   ? 1 - x[0]
               : isa<AndOp>(op) ? x[0] * x[1]
                                : x[0] + x[1] - x[0] * x[1];
      })
      .Default(std::nullopt);
}

} // namespace treadle
