//===- BoundedShapes.cpp - Extents, masks and checks ----------------------===//

#include "Dialect/Treadle/Bounded/BoundedShapes.h"

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/Bounded/Demand.h"
#include "Dialect/Treadle/IR/Constraints.h"
#include "treadle/CallTargets.h"
#include "treadle/Dialect/Treadle/IR/ShardingRule.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace treadle {

//===----------------------------------------------------------------------===//
// Extents
//===----------------------------------------------------------------------===//

Extents BoundedShapes::getExtents(Value tensor) {
  auto found = known.find(tensor);
  if (found == known.end())
    return llvm::to_vector_of<Extent, 4>(getShape(tensor));
  return llvm::map_to_vector<4>(found->second, [&](const Extent &extent) {
    return algebra.simplify(extent);
  });
}

Integers BoundedShapes::getBounds(ArrayRef<Extent> extents) {
  return llvm::map_to_vector(
      extents, [&](const Extent &extent) { return algebra.getMax(extent); });
}

void BoundedShapes::setExtents(Value tensor, ArrayRef<Extent> extents) {
  if (llvm::equal(extents, getShape(tensor)))
    known.erase(tensor);
  else
    known[tensor] = Extents(extents);
}

Array BoundedShapes::resize(Array x, Sizes shape) {
  Integers zeros(x.rank()), limits, high;
  for (auto [size, wanted] : llvm::zip(x.shape(), shape)) {
    limits.push_back(std::min(size, wanted));
    high.push_back(wanted - limits.back());
  }
  return treadle::pad(treadle::slice(x, zeros, limits), 0, zeros, high);
}

Array BoundedShapes::withExtents(Array x, ArrayRef<Extent> given) {
  auto extents = llvm::map_to_vector<4>(
      given, [&](const Extent &extent) { return algebra.simplify(extent); });
  Array resized = resize(x, getBounds(extents));
  if (Value(resized) == Value(x)) {
    if (getExtents(x) == extents && (!isDynamic(x) || known[x] == extents))
      return x;
    // Other users of `x` must keep its own extents.
    resized = x.builder().build<ReshapeOp>(x.shape(), x.element(), x);
  }
  if (!x.builder().hasFailed())
    setExtents(resized, extents);
  return resized;
}

//===----------------------------------------------------------------------===//
// Masks
//===----------------------------------------------------------------------===//

Array BoundedShapes::getPositions(ArrayBuilder &b, Sizes shape, int64_t dim) {
  // The margin leaves room for an offset that is as large as the dimension.
  return iota(
      b, shape, dim,
      b.getBuilder().getIntegerType(llvm::isInt<30>(product(shape)) ? 32 : 64));
}

Array BoundedShapes::buildLike(Array positions, const Extent &extent) {
  return convert(algebra.build(positions.builder(), extent),
                 positions.element());
}

Array BoundedShapes::mask(Array x, Sizes dims, const ArrayOrNumber &value) {
  ArrayBuilder &b = x.builder();
  Extents extents = getExtents(x);
  Array masked = x;
  for (int64_t dim : dims) {
    if (extents[dim] == x.size(dim))
      continue;
    Array positions = getPositions(b, x.size(dim), 0);
    Array isInside = positions < buildLike(positions, extents[dim]);
    masked = select(broadcastAlong(isInside, x.shape(), dim), masked, value);
  }
  setExtents(masked, extents);
  return masked;
}

Array BoundedShapes::hidePadding(Array x, Sizes dims) {
  for (int64_t dim : dims) {
    Array masked = mask(x, dim, 0);
    if (Value(masked) != Value(x))
      Value(masked).getDefiningOp()->setAttr(
          kHidesPaddingAttrName, x.builder().getBuilder().getUnitAttr());
    x = masked;
  }
  return x;
}

Array BoundedShapes::take(Array x, int64_t dim, Array indices) {
  if (x.size(dim) == 0)
    x = padAxis(x, 0, dim, 0, 1);
  return gather(hidePadding(x, dim), indices, dim);
}

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

/// Whether all runs that do not fail earlier reach the insertion point.
static bool isAlwaysReached(ArrayBuilder &b) {
  return isa_and_present<func::FuncOp>(
      b.getBuilder().getInsertionBlock()->getParentOp());
}

void BoundedShapes::require(ArrayBuilder &b, const Extent &given,
                            const Twine &message, ArrayRef<Extent> values) {
  Extent condition = algebra.simplify(given);
  if (condition == 1 || b.hasFailed())
    return;
  std::string text = message.str();
  if (condition == 0) {
    for (auto [i, value] : llvm::enumerate(values)) {
      auto [least, most] = algebra.getRange(value);
      std::string field = ("{" + Twine(i) + "}").str(),
                  shown = least == most
                              ? std::to_string(least)
                              : (Twine(least) + ".." + Twine(most)).str();
      for (size_t at; (at = text.find(field)) != std::string::npos;)
        text.replace(at, field.size(), shown);
    }
    b.fail(text);
    return;
  }
  Block *here = b.getBuilder().getInsertionBlock();
  for (Block *block = here; block;
       block = block->getParentOp() ? block->getParentOp()->getBlock()
                                    : nullptr)
    if (checked.contains({block, condition}))
      return;
  checked.emplace(here, condition);
  Values operands = {algebra.build(b, condition) != 0};
  for (const Extent &value : values)
    operands.push_back(algebra.build(b, value));
  b.make<ExternalCallOp>(
      TypeRange(), TREADLE_CHECK, operands,
      NamedAttribute("message", b.getBuilder().getStringAttr(text)), Sizes(),
      /*hasEffects=*/true);
  if (isAlwaysReached(b))
    algebra.assume(condition);
}

Extent BoundedShapes::requireEqual(ArrayBuilder &b, const Extent &first,
                                   const Extent &second, const Twine &message,
                                   ArrayRef<Extent> values) {
  Extent lhs = algebra.simplify(first), rhs = algebra.simplify(second);
  if (lhs == rhs)
    return lhs;
  Extent condition = algebra.isEqual(lhs, rhs);
  Extents both = {lhs, rhs};
  if (condition == 0 || !isAlwaysReached(b) || !recordEqualSizes(lhs, rhs))
    require(b, condition, message, values.empty() ? ArrayRef(both) : values);
  if (isAlwaysReached(b) && !b.hasFailed())
    algebra.assumeEqual(lhs, rhs);
  bool prefersRhs =
      rhs.isConstant() ||
      (!lhs.isConstant() && algebra.getMax(rhs) < algebra.getMax(lhs));
  return algebra.simplify(prefersRhs ? rhs : lhs);
}

Extent BoundedShapes::requireSize(ArrayBuilder &b, const Extent &size,
                                  const Extent &most) {
  require(b, algebra.isAtMost(0, size) * algebra.isAtMost(size, most),
          "expected a size from 0 to {1}, but got {0}", {size, most});
  return algebra.min(algebra.max(algebra.simplify(size), 0),
                     algebra.getMax(most));
}

void BoundedShapes::equate(ArrayBuilder &b, MutableArrayRef<Value> tensors,
                           ArrayRef<Dimension> dimensions) {
  Extents extents;
  for (auto [tensor, dim] : dimensions) {
    if (dim < 0 || dim >= std::ssize(getShape(tensors[tensor])))
      return;
    extents.push_back(getExtents(tensors[tensor])[dim]);
  }
  if (llvm::all_of(extents, std::mem_fn(&Extent::isConstant)))
    return;
  Extent common = extents.front();
  for (const Extent &extent : llvm::drop_begin(extents))
    common = requireEqual(b, common, extent);
  for (auto [tensor, dim] : dimensions) {
    Extents own = getExtents(tensors[tensor]);
    own[dim] = common;
    tensors[tensor] = withExtents({b, tensors[tensor]}, own);
  }
}

void BoundedShapes::equateShapes(ArrayBuilder &b,
                                 MutableArrayRef<Value> tensors,
                                 int64_t except) {
  auto getRank = [&](size_t tensor) {
    return std::ssize(getShape(tensors[tensor]));
  };
  auto shaped = llvm::filter_to_vector(llvm::seq(tensors.size()), getRank);
  if (shaped.empty() || !llvm::all_equal(llvm::map_range(shaped, getRank)))
    return;
  for (int64_t dim : llvm::seq(getRank(shaped.front())))
    if (dim != except)
      equate(b, tensors, llvm::map_to_vector(shaped, [&](size_t tensor) {
               return Dimension{tensor, dim};
             }));
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

void BoundedShapes::followRule(ArrayBuilder &b, Operation *op,
                               function_ref<bool(unsigned, int64_t)> handles) {
  ShardingRule rule = findShardingRule(op).value_or(ShardingRule(op));
  SmallVector<std::optional<Extent>> ofFactor(rule.factors.size());
  for (auto [tensor, operand] : llvm::enumerate(op->getOperands())) {
    for (auto [dim, extent] : llvm::enumerate(getExtents(operand))) {
      if (extent == rule.shapes[tensor][dim] ||
          (handles && handles(tensor, dim)))
        continue;
      ArrayRef<unsigned> factors = rule.factorsOf[tensor][dim];
      auto isWindow = [&](const ShardingRule::Window &window) {
        return window.of.tensor == tensor &&
               std::cmp_equal(window.of.dimension, dim);
      };
      if (factors.size() != 1 ||
          rule.factors[factors[0]].kind != FactorKind::Parallel ||
          rule.factors[factors[0]].size != rule.shapes[tensor][dim] ||
          llvm::any_of(rule.windows, isWindow)) {
        b.fail("does not support a dynamic size in dimension " + Twine(dim) +
               " of " + toString(operand.getType()));
        return;
      }
      std::optional<Extent> &shared = ofFactor[factors[0]];
      shared = shared ? requireEqual(b, *shared, extent) : extent;
    }
  }
  for (OpResult result : op->getResults()) {
    auto extents = llvm::to_vector_of<Extent, 4>(getShape(result));
    for (auto [extent, factors] : llvm::zip(
             extents, rule.factorsOf[rule.result(result.getResultNumber())]))
      if (factors.size() == 1)
        extent = ofFactor[factors[0]].value_or(extent);
    setExtents(result, extents);
  }
}

/// An operand that is static, such as a constant in an expansion, was built for
/// the bound. That may have changed since, with the op before.
void BoundedShapes::adaptElementwise(ArrayBuilder &b, Operation *op) {
  Value model = *llvm::find_if(op->getOperands(),
                               [&](Value value) { return isDynamic(value); });
  for (OpOperand &operand : op->getOpOperands())
    if (!isDynamic(operand.get()))
      operand.set(resize({b, operand.get()}, getShape(model)));
  for (Value result : op->getResults())
    result.setType(cast<ShapedType>(result.getType()).clone(getShape(model)));
  followRule(b, op);
}

/// A library may be slow on arbitrary values, so it gets zeros.
void BoundedShapes::adaptCall(ArrayBuilder &b, ExternalCallOp op) {
  followRule(b, op);
  for (OpOperand &operand : op->getOpOperands())
    operand.set(
        mask({b, operand.get()}, range(getShape(operand.get()).size()), 0));
}

Values BoundedShapes::adapt(ArrayBuilder &b, Operation *op) {
  WalkResult search = op->walk([&](Operation *user) {
    return llvm::any_of(user->getOperands(),
                        [&](Value value) { return isDynamic(value); })
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  if (!search.wasInterrupted())
    return op->getResults();
  OpBuilder::InsertionGuard guard(b.getBuilder());
  b.getBuilder().setInsertionPoint(op);
  Values results = op->getResults();
  llvm::TypeSwitch<Operation *>(op)
      .Case<ReshapeOp, SliceOp, ReverseOp, PadOp, ConcatenateOp, DynamicSliceOp,
            DynamicUpdateSliceOp, GatherOp, ScatterOp, ReduceOp, ScanOp, SortOp,
            ContractOp, ConvolutionOp, ReduceWindowOp, SelectAndScatterOp>(
          [&](auto typed) { results = adaptOp(b, typed); })
      .Case([&](ElementwiseOpInterface) { adaptElementwise(b, op); })
      .Case([&](ExternalCallOp call) { adaptCall(b, call); })
      .Case([&](BarrierOp) {
        for (auto [result, operand] : llvm::zip(results, op->getOperands()))
          setExtents(result, getExtents(operand));
      })
      .Case<WhileOp, IfOp, CaseOp>(
          [&](auto) { b.fail("does not support dynamic sizes"); })
      .Default([&](auto) { followRule(b, op); });
  return results;
}

void BoundedShapes::adaptAfter(ArrayBuilder &b, Operation *mark,
                               MutableArrayRef<Value> results) {
  Block *block = b.getBuilder().getInsertionBlock();
  SmallVector<Operation *> built(llvm::make_pointer_range(llvm::make_range(
      mark ? std::next(mark->getIterator()) : block->begin(), block->end())));
  for (Operation *op : built)
    if (!b.hasFailed() && failed(op->getName().verifyInvariants(op)))
      b.setFailed();
  for (Operation *op : built) {
    if (b.hasFailed())
      return;
    // The op stays, as caches may refer to it.
    for (auto [old, adapted] : llvm::zip(op->getResults(), adapt(b, op))) {
      if (old == adapted)
        continue;
      old.replaceAllUsesWith(adapted);
      llvm::replace(results, Value(old), adapted);
    }
  }
}

} // namespace treadle
