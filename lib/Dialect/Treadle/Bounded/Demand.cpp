//===- Demand.cpp - Which elements of each tensor are needed --------------===//

#include "Dialect/Treadle/Bounded/Demand.h"

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/IR/ControlFlow.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "Dialect/Treadle/Transforms/ContractionFactors.h"
#include "treadle/Dialect/Treadle/IR/ShardingRule.h"

using namespace mlir;

namespace treadle {

/// Each loop around an op takes a walk or two. After this many, everything
/// counts as needed.
constexpr int kMaxWalks = 12;
/// The ops between a mask and its use are a few views.
constexpr int kMaxMaskDepth = 12;

//===----------------------------------------------------------------------===//
// Boxes
//===----------------------------------------------------------------------===//

Box DemandAnalysis::unite(const Box &lhs, const Box &rhs) {
  Box both = lhs;
  for (auto [extent, other] : llvm::zip(both.extents, rhs.extents))
    extent = algebra.max(extent, other);
  return both;
}

/// Either extent would do, so this builds no minimum.
void DemandAnalysis::intersect(Box &box, const Box &other) {
  for (auto [dim, extent] : llvm::enumerate(box.extents))
    if (other.isLimited(dim) &&
        !algebra.neverExceeds(extent, other.extents[dim]))
      extent = other.extents[dim];
}

/// A dimension passes its extent to the one that starts at the same place.
Box DemandAnalysis::reshape(const Box &box, Sizes shape) {
  Box result = Box::whole(shape);
  if (product(shape) == 0)
    return result;
  int64_t run = product(box.shape);
  for (auto [dim, size] : llvm::enumerate(box.shape)) {
    int64_t own = product(shape);
    for (auto [extent, other] : llvm::zip(result.extents, shape)) {
      if (own == run && other > 1 && size > 1 && box.isLimited(dim))
        extent = algebra.ceilDiv(box.extents[dim] * (run / size), own / other);
      own /= other;
    }
    run /= size;
  }
  return result;
}

Box DemandAnalysis::keepAvailable(Box box, Operation *before) {
  while (isa<FusionOp>(before->getParentOp()))
    before = before->getParentOp();
  for (auto [extent, size] : llvm::zip(box.extents, box.shape))
    if (!algebra.allSources(extent, [&](Value source) {
          return dominance.properlyDominates(source, before);
        }))
      extent = size;
  return box;
}

//===----------------------------------------------------------------------===//
// Masks
//===----------------------------------------------------------------------===//

/// Returns what `value` repeats, which is itself unless it is a broadcast.
static Value skipBroadcasts(Value value) {
  while (auto op = lookThroughFusions(value).getDefiningOp<BroadcastOp>())
    value = op.getInput();
  return value;
}

static Attribute findSplat(Value value) {
  auto constant =
      lookThroughFusions(skipBroadcasts(value)).getDefiningOp<ConstantOp>();
  return constant && constant.getValue().isSplat()
             ? constant.getValue().getSplatValue<Attribute>()
             : nullptr;
}

bool DemandAnalysis::isZero(Attribute element) {
  if (auto real = dyn_cast<FloatAttr>(element))
    return real.getValue().isZero();
  auto integer = dyn_cast<IntegerAttr>(element);
  return integer && integer.getValue().isZero();
}

/// The dimension whose index each element is.
static std::optional<int64_t> findIota(Value value) {
  value = lookThroughFusions(value);
  if (auto broadcast = value.getDefiningOp<BroadcastOp>()) {
    std::optional<int64_t> dim = findIota(broadcast.getInput());
    if (!dim || getShape(broadcast.getInput())[*dim] == 1)
      return std::nullopt;
    return broadcast.getDimensions()[*dim];
  }
  auto iota = value.getDefiningOp<IotaOp>();
  auto type = dyn_cast<IntegerType>(getElementTypeOrSelf(value));
  if (!iota || !type ||
      !llvm::isIntN(type.getWidth(), getShape(value)[iota.getDimension()]))
    return std::nullopt;
  return iota.getDimension();
}

Box DemandAnalysis::findTrueElements(CompareOp op) {
  Box box = Box::whole(getShape(op));
  Direction direction = op.getDirection();
  bool isSwapped = direction == Direction::GT || direction == Direction::GE;
  std::optional<int64_t> dim = findIota(op.getOperand(isSwapped));
  Value limit = skipBroadcasts(op.getOperand(!isSwapped));
  if (!dim || getNumElements(limit) != 1 || direction == Direction::EQ ||
      direction == Direction::NE ||
      getElementTypeOrSelf(limit).isUnsignedInteger(64))
    return box;
  int64_t more = direction == Direction::LE || direction == Direction::GE;
  Extent last = reader.read(limit);
  auto [least, most] = algebra.getRange(last);
  if (llvm::isInt<62>(least) && llvm::isInt<62>(most))
    box.extents[*dim] =
        algebra.min(algebra.max(last + more, 0), box.shape[*dim]);
  return box;
}

Box DemandAnalysis::findSupport(Value tensor, FillTest isFill, int depth) {
  Box box = Box::whole(getShape(tensor));
  Operation *op = lookThroughFusions(tensor).getDefiningOp();
  if (!op || depth == kMaxMaskDepth)
    return box;
  auto of = [&](unsigned operand, FillTest test) {
    return findSupport(op->getOperand(operand), test, depth + 1);
  };
  if (isa<ReshapeOp>(op))
    return reshape(of(0, isFill), box.shape);
  if (auto transpose = dyn_cast<TransposeOp>(op)) {
    Box input = of(0, isFill);
    for (auto [extent, dim] :
         llvm::zip(box.extents, transpose.getPermutation()))
      extent = input.extents[dim];
  } else if (auto broadcast = dyn_cast<BroadcastOp>(op)) {
    Box input = of(0, isFill);
    for (auto [own, dim] : llvm::enumerate(broadcast.getDimensions()))
      if (input.shape[own] == box.shape[dim])
        box.extents[dim] = input.extents[own];
  } else if (isa<SelectOp>(op)) {
    Attribute fill = findSplat(op->getOperand(2));
    if (isFill ? fill && isFill(fill) : op->hasAttr(kHidesPaddingAttrName)) {
      box = of(0, isZero);
      intersect(box, of(1, isFill));
    }
  } else if (isa<CompareOp, AndOp, ConvertOp, MulOp>(op) && isFill &&
             isFill(Builder(op).getZeroAttr(getScalarType(tensor.getType())))) {
    if (auto compare = dyn_cast<CompareOp>(op))
      return findTrueElements(compare);
    box = of(0, isZero);
    if (isa<AndOp>(op))
      intersect(box, of(1, isZero));
    if (isa<MulOp>(op) && box != Box::whole(box.shape))
      box = unite(box, of(1, isZero));
  }
  return box;
}

Box DemandAnalysis::findSupport(Value tensor, FillTest isFill,
                                Operation *user) {
  return keepAvailable(findSupport(tensor, isFill, 0), user);
}

Box DemandAnalysis::findSummedBox(ContractOp op) {
  ContractionFactors factors(op);
  Box box = Box::whole(factors.getShape(factors.k));
  // A kernel can only end the outermost loop of its sum early.
  auto *outermost =
      llvm::find_if(box.shape, [](int64_t size) { return size > 1; });
  if (!endsSums || outermost == box.shape.end())
    return box;
  size_t dim = outermost - box.shape.begin();
  auto findExtent = [&](Value operand, Sizes own) {
    return findSupport(operand, isZero, op)
        .extents[findPositions(own, factors.k[dim])[0]];
  };
  box.extents[dim] = algebra.max(findExtent(op.getLhs(), op.getLhsFactors()),
                                 findExtent(op.getRhs(), op.getRhsFactors()));
  return box;
}

//===----------------------------------------------------------------------===//
// The backward walk
//===----------------------------------------------------------------------===//

std::optional<Box> DemandAnalysis::getDemand(Value tensor) const {
  auto found = demands.find(tensor);
  return found == demands.end() ? std::nullopt : std::optional(found->second);
}

void DemandAnalysis::need(Value tensor, Box box) {
  if (Operation *producer = tensor.getDefiningOp()) {
    box = keepAvailable(std::move(box), producer);
    intersect(box, findSupport(tensor, nullptr, producer));
  }
  auto [entry, isNew] = demands.try_emplace(tensor, box);
  if (!isNew && entry->second != box)
    box = unite(entry->second, box);
  hasGrown |= isNew || entry->second != box;
  entry->second = std::move(box);
}

void DemandAnalysis::needAll(ValueRange tensors) {
  for (Value tensor : tensors)
    need(tensor, Box::whole(getShape(tensor)));
}

/// Each of `to` is needed as far as the one of `from` that it becomes.
void DemandAnalysis::forward(ValueRange from, ValueRange to,
                             Operation *before) {
  for (auto [user, source] : llvm::zip(from, to))
    if (std::optional<Box> box = getDemand(user))
      need(source, before ? keepAvailable(*box, before) : *box);
}

void DemandAnalysis::limitSum(ContractOp op, unsigned operand, Box &read) {
  constexpr int64_t kMostSteps = 4;
  Box summed = findSummedBox(op);
  for (auto [i, dim] : llvm::enumerate(
           findPositions(operand == 0 ? op.getLhsFactors() : op.getRhsFactors(),
                         ContractionFactors(op).k)))
    if (summed.isLimited(i))
      read.extents[dim] = algebra.min(
          algebra.ceilDiv(algebra.max(summed.extents[i], 1), kMostSteps) *
              kMostSteps,
          read.shape[dim]);
}

/// An op's sharding rule says which elements of the operands the first shard of
/// its results reads, whatever the size of that shard.
void DemandAnalysis::visitByRule(Operation *op) {
  ShardingRule rule = findShardingRule(op).value_or(ShardingRule(op));
  if (auto partial = dyn_cast<PartialReduceOp>(op)) {
    Integers dropped(partial.getDimensions());
    llvm::erase(dropped, partial.getBlockDimension());
    for (auto [own, dim] :
         llvm::enumerate(without(range(rule.shapes[0].size()), dropped))) {
      SmallVector<ShardingRule::Dimension> same;
      for (unsigned i : llvm::seq(rule.numOperands))
        same.append({{i, dim}, {rule.result(i), int64_t(own)}});
      if (dim != partial.getBlockDimension())
        rule.add(same);
    }
  }
  for (OpResult result : op->getResults()) {
    std::optional<Box> box = getDemand(result);
    if (!box)
      continue;
    SmallVector<std::optional<Extent>> ofFactor(rule.factors.size());
    for (auto [dim, factors] :
         llvm::enumerate(rule.factorsOf[rule.result(result.getResultNumber())]))
      if (factors.size() == 1 && box->isLimited(dim) &&
          rule.factors[factors[0]].kind == FactorKind::Parallel &&
          !rule.factors[factors[0]].mustDivide)
        ofFactor[factors[0]] = box->extents[dim];
    for (OpOperand &operand : op->getOpOperands()) {
      unsigned tensor = operand.getOperandNumber();
      Box read = Box::whole(rule.shapes[tensor]);
      for (auto [extent, factors] :
           llvm::zip(read.extents, rule.factorsOf[tensor]))
        if (factors.size() == 1)
          extent = ofFactor[factors[0]].value_or(extent);
      for (const ShardingRule::Window &window : rule.windows) {
        int64_t dim = window.of.dimension;
        if (window.of.tensor != tensor)
          continue;
        Extent &extent = read.extents[dim];
        ArrayRef<unsigned> factors = rule.factorsOf[tensor][dim];
        extent =
            window.isReversed || factors.size() != 1 || !ofFactor[factors[0]]
                ? read.shape[dim]
                : algebra.min(algebra.max((extent - 1) * window.stride +
                                              (window.span - window.low),
                                          0),
                              read.shape[dim]);
      }
      if (isa<SelectOp>(op) && tensor == 1)
        intersect(read, findSupport(op->getOperand(0), isZero, op));
      if (auto contract = dyn_cast<ContractOp>(op))
        limitSum(contract, tensor, read);
      need(operand.get(), std::move(read));
    }
  }
}

void DemandAnalysis::visit(Block &block) {
  for (Operation &op : llvm::reverse(block.without_terminator()))
    visit(&op);
}

void DemandAnalysis::visit(Operation *op) {
  auto getYielded = [](Region &region) {
    return region.front().back().getOperands();
  };
  if (auto fusion = dyn_cast<FusionOp>(op)) {
    forward(op->getResults(), getYielded(fusion.getBody()));
    visit(fusion.getBody().front());
    forward(fusion.getBody().getArguments(), op->getOperands());
  } else if (auto loop = dyn_cast<WhileOp>(op)) {
    // An extent from within the loop says nothing about another iteration.
    for (ValueRange state : {ValueRange(loop.getResults()),
                             ValueRange(loop.getCond().getArguments()),
                             ValueRange(loop.getBody().getArguments())}) {
      forward(state, getYielded(loop.getBody()), loop);
      forward(state, loop.getInits(), loop);
    }
    needAll(getYielded(loop.getCond()));
    visit(loop.getCond().front());
    visit(loop.getBody().front());
  } else if (isa<IfOp, CaseOp>(op)) {
    needAll(op->getOperands());
    for (Region &region : op->getRegions()) {
      forward(op->getResults(), getYielded(region));
      visit(region.front());
    }
  } else if (isa<BarrierOp>(op)) {
    forward(op->getResults(), op->getOperands());
  } else if (isa<ReshapeOp>(op)) {
    if (std::optional<Box> box = getDemand(op->getResult(0)))
      need(op->getOperand(0), reshape(*box, getShape(op->getOperand(0))));
  } else {
    if (isa<IndexingOpInterface>(op))
      visitByRule(op);
    else
      needAll(op->getOperands());
    for (Region &region : op->getRegions())
      region.walk([&](Operation *inner) { needAll(inner->getOperands()); });
  }
}

/// Gives the sizes of the arguments their ranges, and starts from the results,
/// whose elements are all at the start of their buffers.
void DemandAnalysis::readSignature() {
  auto forEachSize = [](Attribute least, Value tensor, auto visit) {
    if (auto sizes = dyn_cast_if_present<DenseI64ArrayAttr>(least))
      for (auto [size, bound] : llvm::zip(sizes.asArrayRef(), getShape(tensor)))
        if (size < bound)
          visit(size, bound);
  };
  Extents sizes;
  for (BlockArgument argument : function.getArguments())
    forEachSize(
        function.getArgAttr(argument.getArgNumber(), kLeastShapeAttrName),
        argument, [&](int64_t least, int64_t bound) {
          sizes.push_back(algebra.getElement(function.getArguments().back(),
                                             sizes.size(), {least, bound}));
        });
  if (auto equal =
          function->getAttrOfType<DenseI64ArrayAttr>(kEqualSizesAttrName))
    for (auto [size, first] : llvm::zip(sizes, equal.asArrayRef()))
      if (size_t(first) < sizes.size() && size != sizes[first])
        algebra.assumeEqual(size, sizes[first]);
  int64_t position = 0;
  ValueRange results = function.front().back().getOperands();
  for (auto [number, result] : llvm::enumerate(results)) {
    int64_t total = getNumElements(result), others = total;
    Extent count = 1;
    forEachSize(function.getResultAttr(number, kLeastShapeAttrName), result,
                [&](int64_t, int64_t bound) {
                  count = count * reader.read(results.back(), position++);
                  others /= bound;
                });
    Box dense = Box::whole(total);
    if (auto [least, most] = algebra.getRange(count * others);
        least >= 0 && most <= total)
      dense.extents[0] = count * others;
    need(result, reshape(dense, getShape(result)));
  }
}

DemandAnalysis::DemandAnalysis(func::FuncOp function, bool endsSums)
    : function(function), endsSums(endsSums) {
  readSignature();
  bool hasLoop = function.walk([](WhileOp) { return WalkResult::interrupt(); })
                     .wasInterrupted();
  for (int walk = 0; walk < kMaxWalks; ++walk) {
    hasGrown = false;
    visit(function.front());
    if (!hasGrown || !hasLoop)
      return;
  }
  for (auto &[tensor, box] : demands)
    box = Box::whole(box.shape);
}

} // namespace treadle
