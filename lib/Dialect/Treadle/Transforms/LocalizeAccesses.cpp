//===- LocalizeAccesses.cpp - Compute only where a tensor is touched ------===//
//
// A program may read or change a few elements of a large tensor, and yet have
// an elementwise op on all of it. JAX writes such ops when it batches a loop or
// a branch, and when it differentiates a lookup. This pass moves each to the
// other side of the access, where it has the size of the part that is touched:
//
//   select(p, update(x, u), x)    ->  update(x, select(p[at], u, x[at]))
//   total + update(zeros, u)      ->  update(total, total[at] + u)
//   f(table)[at]                  ->  f(table[at])
//   f(rows)[a:b]                  ->  f(rows[a:b])
//
// An update is a `dynamic_update_slice` or a scatter, and works in place. In
// the last form, `f` may also reduce or contract each row, as the layers do
// that come before a model takes its first or its last token.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Arrays/Elementwise.h"
#include "Dialect/Treadle/Bounded/Demand.h"
#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/IR/SliceGeometry.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "treadle/Dialect/Treadle/IR/ShardingRule.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"

namespace treadle {
#define GEN_PASS_DEF_LOCALIZEACCESSESPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

/// An access must leave out this many times what it touches, as its elements
/// cost more than those of a plain loop.
static constexpr int64_t kMinSparsity = 8;

static bool isSparse(Value part, Value whole) {
  return getNumElements(part) != 0 &&
         getNumElements(part) <= getNumElements(whole) / kMinSparsity;
}

namespace {

/// An update of a small part of one tensor.
class Update {
public:
  /// Matches an update that has one use, and that is in `block`. It must
  /// overwrite elements, or have a known combiner.
  static std::optional<Update> match(Value value, Block *block);

  Value getBase() const { return op->getOperand(0); }
  Value getElements() const { return op->getOperand(1); }

  /// Builds the elements of `tensor` at the places that are updated.
  Array read(ArrayBuilder &b, Value tensor) const;
  /// Builds the elements that would leave `base` as it is.
  Array buildNeutral(ArrayBuilder &b, Value base) const;
  /// Moves the op to the builder's position, and gives it other operands.
  Value redo(ArrayBuilder &b, Value base, Value elements) const;

  Operation *op;
  /// Null if the op overwrites.
  Operation *combiner;
};

} // namespace

std::optional<Update> Update::match(Value value, Block *block) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_present<DynamicUpdateSliceOp, ScatterOp>(op) ||
      op->getBlock() != block || op->getNumResults() != 1 || !op->hasOneUse() ||
      !isSparse(op->getOperand(1), value))
    return std::nullopt;
  if (auto scatter = dyn_cast<ScatterOp>(op)) {
    Block &body = scatter.getBody().front();
    if (Operation *combiner = getCombiner(scatter.getBody()))
      return Update{op, combiner};
    if (!llvm::hasSingleElement(body) ||
        body.back().getOperand(0) != body.getArgument(1))
      return std::nullopt;
  }
  return Update{op, nullptr};
}

Array Update::read(ArrayBuilder &b, Value tensor) const {
  Type type = getTypeLike(tensor, getShape(getElements()));
  if (auto slice = dyn_cast<DynamicUpdateSliceOp>(op))
    return {b, b.make<DynamicSliceOp>(type, tensor, slice.getStarts())};
  // The gather clamps the windows that the scatter drops.
  auto scatter = cast<ScatterOp>(op);
  return {b, b.make<GatherOp>(
                 type, tensor, scatter.getIndices(), scatter.getWindowDims(),
                 scatter.getInsertedDims(), scatter.getInputBatchingDims(),
                 scatter.getIndicesBatchingDims(), scatter.getIndexMap(),
                 scatter.getIndexVectorDim(), SliceGeometry(scatter).extents)};
}

Array Update::buildNeutral(ArrayBuilder &b, Value base) const {
  if (!combiner)
    return read(b, base);
  auto type = cast<ShapedType>(getElements().getType());
  TypedAttr identity = getIdentity(combiner);
  if (auto integer = dyn_cast<IntegerAttr>(identity))
    return constant(b, DenseElementsAttr::get(type, integer.getValue()));
  return constant(b, DenseElementsAttr::get(type, Attribute(identity)));
}

Value Update::redo(ArrayBuilder &b, Value base, Value elements) const {
  op->remove();
  b.getBuilder().insert(op);
  op->setOperand(0, base);
  op->setOperand(1, elements);
  return op->getResult(0);
}

//===----------------------------------------------------------------------===//
// Selects
//===----------------------------------------------------------------------===//

/// Returns the updates that lead to `value`, last first, and makes `value` what
/// they start from.
static SmallVector<Update> peelUpdates(Value &value, Block *block) {
  SmallVector<Update> updates;
  while (std::optional<Update> update = Update::match(value, block)) {
    updates.push_back(*update);
    value = update->getBase();
  }
  return updates;
}

/// Replaces a choice between two series of updates of one tensor by all of
/// those updates, each of which does nothing where its side is not chosen.
static bool maskUpdates(SelectOp op) {
  Value base = op.getOnTrue(), other = op.getOnFalse();
  SmallVector<Update> ifTrue = peelUpdates(base, op->getBlock());
  SmallVector<Update> ifFalse = peelUpdates(other, op->getBlock());
  if (base != other || (ifTrue.empty() && ifFalse.empty()))
    return false;
  OpBuilder builder(op);
  ArrayBuilder b(builder, op.getLoc());
  for (bool side : {true, false}) {
    for (const Update &update : llvm::reverse(side ? ifTrue : ifFalse)) {
      Array condition = update.read(b, op.getCondition());
      Array elements(b, update.getElements());
      Array neutral = update.buildNeutral(b, base);
      base = update.redo(b, base,
                         side ? select(condition, elements, neutral)
                              : select(condition, neutral, elements));
    }
  }
  op.replaceAllUsesWith(base);
  op.erase();
  return true;
}

//===----------------------------------------------------------------------===//
// Sums in a loop's state
//===----------------------------------------------------------------------===//

static bool isPlusZero(Value value) {
  return matchPattern(value, m_PosZeroFloat()) || matchPattern(value, m_Zero());
}

/// Matches a state that starts as +0, and to which each trip only adds updates
/// of zeros. It is then never -0, so adding +0 to it changes nothing.
static bool accumulateInPlace(WhileOp loop, unsigned number) {
  Block &body = loop.getBody().front();
  Value total = body.getArgument(number);
  OpOperand &next = body.getTerminator()->getOpOperand(number);
  if (isa<FloatType>(getElementTypeOrSelf(total)) &&
      !isPlusZero(loop.getInits()[number]))
    return false;

  SmallVector<Operation *> sums;
  SmallVector<Update> updates;
  int numTotals = 0;
  for (Values terms = {next.get()}; !terms.empty();) {
    Value term = terms.pop_back_val();
    auto sum = term.getDefiningOp<AddOp>();
    std::optional<Update> update = Update::match(term, &body);
    if (term == total) {
      ++numTotals;
    } else if (sum && sum->hasOneUse() && sum->getBlock() == &body) {
      sums.push_back(sum);
      terms.append({sum.getRhs(), sum.getLhs()});
    } else if (update && isPlusZero(update->getBase()) &&
               (!update->combiner || isa<AddOp>(update->combiner))) {
      updates.push_back(*update);
    } else {
      return false;
    }
  }
  if (numTotals != 1 || updates.empty())
    return false;

  OpBuilder builder(sums.front());
  ArrayBuilder b(builder, sums.front()->getLoc());
  for (const Update &update : updates) {
    Array elements(b, update.getElements());
    total = update.redo(b, total,
                        update.combiner ? elements
                                        : update.read(b, total) + elements);
  }
  next.set(total);
  for (Operation *sum : sums)
    sum->erase();
  return true;
}

//===----------------------------------------------------------------------===//
// Gathers
//===----------------------------------------------------------------------===//

/// Applies the elementwise ops that only this gather uses to its result
/// instead. Complex numbers and small types, for example, are decoded by such
/// ops.
static bool gatherFirst(GatherOp root) {
  bool changed = false;
  for (SmallVector<GatherOp> gathers = {root}; !gathers.empty();) {
    GatherOp gather = gathers.pop_back_val();
    Operation *map = gather.getInput().getDefiningOp();
    if (!isa_and_present<ElementwiseOpInterface>(map) || !map->hasOneUse() ||
        map->getNumResults() != 1 || map->getBlock() != gather->getBlock() ||
        !isSparse(gather, gather.getInput()))
      continue;
    // Only such a select tells how much of the table is needed.
    if (map->hasAttr(kHidesPaddingAttrName))
      continue;
    OpBuilder builder(gather);
    for (OpOperand &operand : map->getOpOperands()) {
      auto copy = cast<GatherOp>(builder.clone(*gather));
      copy.getInputMutable().assign(operand.get());
      copy.getResult().setType(getTypeLike(operand.get(), getShape(gather)));
      operand.set(copy);
      gathers.push_back(copy);
    }
    map->moveBefore(gather);
    map->getResult(0).setType(gather.getType());
    gather->replaceAllUsesWith(map);
    gather.erase();
    changed = true;
  }
  return changed;
}

//===----------------------------------------------------------------------===//
// Slices
//===----------------------------------------------------------------------===//

/// If the op computes each position along a dimension of its result by itself,
/// returns the dimensions of the operands that it reads at that position.
static std::optional<SmallVector<ShardingRule::Dimension>>
findParallelDimensions(Operation *op, int64_t dimension) {
  std::optional<ShardingRule> rule = findShardingRule(op);
  if (!rule)
    return std::nullopt;
  ArrayRef<unsigned> own = rule->factorsOf[rule->result()][dimension];
  if (own.size() != 1 || rule->factors[own[0]].kind != FactorKind::Parallel)
    return std::nullopt;
  SmallVector<ShardingRule::Dimension> found;
  for (unsigned tensor : llvm::seq(rule->result() + 1))
    for (auto [other, factors] : llvm::enumerate(rule->factorsOf[tensor])) {
      if (!llvm::is_contained(factors, own[0]))
        continue;
      if (rule->shapes[tensor][other] != rule->factors[own[0]].size)
        return std::nullopt;
      found.push_back({tensor, static_cast<int64_t>(other)});
    }
  found.pop_back();
  return found;
}

/// If only slices use the op, and they lie close together along a dimension,
/// makes it compute just that range, from slices of its operands.
static bool sliceFirst(Operation *op) {
  if (!isa<ElementwiseOpInterface, BroadcastOp, ContractOp, ReduceOp, ReshapeOp,
           TransposeOp>(op) ||
      op->getNumResults() != 1 || op->use_empty() ||
      op->hasAttr(kHidesPaddingAttrName) ||
      !llvm::all_of(op->getUsers(), llvm::IsaPred<SliceOp>))
    return false;
  Value result = op->getResult(0);
  auto users = llvm::map_to_vector(op->getUsers(), llvm::CastTo<SliceOp>);
  Integers shape(getShape(result));
  bool changed = false;
  for (auto [dimension, size] : llvm::enumerate(shape)) {
    int64_t start = size, limit = 0;
    for (SliceOp user : users) {
      start = std::min(start, user.getStarts()[dimension]);
      limit = std::max(limit, user.getLimits()[dimension]);
    }
    if (limit <= start || limit - start > size / kMinSparsity)
      continue;
    auto read = findParallelDimensions(op, static_cast<int64_t>(dimension));
    if (!read)
      continue;
    OpBuilder builder(op);
    TensorBuilder b(builder, op->getLoc());
    for (auto [operand, along] : *read)
      op->setOperand(operand,
                     b.slice(op->getOperand(operand), along, start, limit));
    size = limit - start;
    result.setType(getTypeLike(result, shape));
    for (SliceOp user : users) {
      Integers starts(user.getStarts()), limits(user.getLimits());
      starts[dimension] -= start;
      limits[dimension] -= start;
      user.setStarts(starts);
      user.setLimits(limits);
    }
    changed = true;
  }
  return changed;
}

namespace {
struct LocalizeAccessesPass
    : treadle::impl::LocalizeAccessesPassBase<LocalizeAccessesPass> {
  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      if (auto choice = dyn_cast<SelectOp>(op))
        numSelects += maskUpdates(choice);
      else if (auto gather = dyn_cast<GatherOp>(op))
        numGathers += gatherFirst(gather);
      else if (auto loop = dyn_cast<WhileOp>(op))
        for (unsigned number : llvm::seq(op->getNumResults()))
          numSums += accumulateInPlace(loop, number);
    });
    getOperation().walk<WalkOrder::PostOrder, ReverseIterator>(
        [&](Operation *op) { numSlices += sliceFirst(op); });
  }
};
} // namespace
