//===- SkipPadding.cpp - Tell each kernel how much of it is needed --------===//

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Bounded/Demand.h"
#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "Dialect/Treadle/Transforms/ContractionFactors.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

namespace treadle {
#define GEN_PASS_DEF_SKIPPADDINGPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

/// What is needed of the results that have as many elements as `shape`, which a
/// kernel stores together.
static std::optional<Box> findStored(DemandAnalysis &analysis, FusionOp fusion,
                                     Sizes shape) {
  std::optional<Box> all;
  for (Value result : fusion.getResults()) {
    std::optional<Box> own = analysis.getDemand(result);
    if (!own || getNumElements(result) != product(shape))
      continue;
    Box box = analysis.reshape(*own, shape);
    all = all ? analysis.unite(*all, box) : box;
  }
  return all;
}

static Box findStoredOrAll(DemandAnalysis &analysis, FusionOp fusion,
                           Sizes shape) {
  return findStored(analysis, fusion, shape).value_or(Box::whole(shape));
}

/// The box is one of the inputs. Along a reduced dimension, it ends where only
/// the identity follows.
static Box findReductionBox(DemandAnalysis &analysis, FusionOp fusion,
                            Operation *op) {
  auto partial = dyn_cast<PartialReduceOp>(op);
  Sizes reduced =
      partial ? partial.getDimensions() : cast<ReduceOp>(op).getDimensions();
  Value input = op->getOperand(0), result = op->getResult(0);
  Box box = Box::whole(getShape(input));
  if (getNumElements(input) == getNumElements(result))
    return box;
  if (Operation *combiner = getCombiner(op->getRegion(0))) {
    Attribute identity = getIdentity(combiner);
    auto isIdentity = [&](Attribute element) {
      if (DemandAnalysis::isZero(identity))
        return DemandAnalysis::isZero(element);
      // The identity's type has no sign.
      auto integer = dyn_cast<IntegerAttr>(element);
      return integer
                 ? integer.getValue() == cast<IntegerAttr>(identity).getValue()
                 : element == identity;
    };
    box = analysis.findSupport(input, isIdentity, op);
  }
  Box kept = findStoredOrAll(analysis, fusion, getShape(result));
  size_t next = 0;
  for (auto [dim, extent] : llvm::enumerate(box.extents)) {
    if (!llvm::is_contained(reduced, dim))
      extent = kept.extents[next++];
    else if (partial && std::cmp_equal(dim, partial.getBlockDimension()))
      ++next;
  }
  std::optional<Box> prologue = findStored(analysis, fusion, box.shape);
  return prologue ? analysis.unite(box, *prologue) : box;
}

/// The part of its iteration space that a fusion without tiles must visit.
static Box findKernelBox(DemandAnalysis &analysis, FusionOp fusion) {
  // Attention on a GPU has several anchor ops, and loops of its own.
  if (llvm::count_if(fusion.getBody().getOps<IndexingOpInterface>(),
                     [](IndexingOpInterface op) {
                       return op.getIndexing().kind != LoopKind::Loop;
                     }) > 1)
    return Box::whole({});
  Operation *anchor = getAnchorOp(fusion);
  if (!anchor)
    return findStoredOrAll(analysis, fusion, getShape(fusion.getResult(0)));
  if (isa<ReduceOp, PartialReduceOp>(anchor))
    return findReductionBox(analysis, fusion, anchor);
  auto contract = dyn_cast<ContractOp>(anchor);
  if (!contract)
    return Box::whole({});
  Box box = findStoredOrAll(analysis, fusion, getShape(contract));
  Box summed = analysis.findSummedBox(contract);
  box.shape.append(summed.shape);
  box.extents.append(summed.extents);
  return box;
}

/// The boxes that the tiles of an inner fusion cut in row-major order.
static std::vector<Box> findTiledBoxes(DemandAnalysis &analysis,
                                       FusionOp inner) {
  std::vector<Box> boxes;
  if (auto contract = getAnchorAs<ContractOp>(inner)) {
    Box box = findStoredOrAll(analysis, inner, getShape(contract));
    ContractionFactors factors(contract);
    Box &rows = boxes.emplace_back();
    for (int64_t dim : findPositions(contract.getResultFactors(),
                                     join(factors.batch, factors.m))) {
      rows.shape.push_back(box.shape[dim]);
      rows.extents.push_back(box.extents[dim]);
    }
    return boxes;
  }
  for (Value result : inner.getResults())
    if (std::optional<Box> box = analysis.getDemand(result))
      boxes.push_back(*box);
  return boxes;
}

static int64_t countLimited(const Box &box) {
  return llvm::count_if(llvm::seq(box.shape.size()),
                        [&](size_t dim) { return box.isLimited(dim); });
}

/// The tiles that any inner fusion needs, in the shape that shows most of that.
static Box findTileBox(DemandAnalysis &analysis, FusionOp fusion) {
  auto tiles = static_cast<int64_t>(*fusion.getTiles());
  std::vector<Box> boxes;
  for (auto inner : fusion.getBody().getOps<FusionOp>())
    llvm::append_range(boxes, findTiledBoxes(analysis, inner));
  Box best = Box::whole(tiles);
  for (const Box &model : boxes) {
    Sizes shape = model.shape;
    while (!shape.empty() && product(shape) > tiles)
      shape = shape.drop_back();
    if (product(shape) != tiles || shape == Sizes(best.shape))
      continue;
    std::optional<Box> all;
    for (const Box &box : boxes) {
      Box own = analysis.reshape(box, join(shape, product(box.shape) / tiles));
      own.shape.pop_back();
      own.extents.pop_back();
      all = all ? analysis.unite(*all, own) : own;
    }
    if (countLimited(*all) > countLimited(best))
      best = *all;
  }
  return best;
}

/// Returns the number of the input that has `value`, which is defined outside
/// all fusions.
static unsigned passIn(FusionOp fusion, Value value) {
  if (auto outer = dyn_cast<FusionOp>(fusion->getParentOp()))
    value = outer.getBody().getArgument(passIn(outer, value));
  unsigned number =
      llvm::find(fusion.getInputs(), value) - fusion.getInputs().begin();
  if (number == fusion->getNumOperands()) {
    fusion.getInputsMutable().append(value);
    fusion.getBody().addArgument(value.getType(), value.getLoc());
  }
  return number;
}

/// Builds a kernel that computes an extent.
static Value buildExtentKernel(ExtentAlgebra &algebra, const Extent &extent,
                               Operation *before) {
  OpBuilder builder(before);
  ArrayBuilder b(builder, before->getLoc());
  Values sources;
  algebra.allSources(extent, [&](Value source) {
    if (!llvm::is_contained(sources, source))
      sources.push_back(source);
    return true;
  });
  auto fusion = b.make<FusionOp>(
      TypeRange(getRankZeroType(builder.getI64Type())), ValueRange(sources));
  b.fill(fusion.getBody(), ValueRange(sources).getTypes(),
         [&](ValueRange) { return Values{algebra.build(b, extent)}; });
  for (auto [source, argument] :
       llvm::zip(sources, fusion.getBody().getArguments()))
    source.replaceUsesWithIf(argument, [&](OpOperand &use) {
      return fusion->isProperAncestor(use.getOwner());
    });
  return fusion.getResult(0);
}

static bool hasDynamicSizes(func::FuncOp function) {
  auto isBounded = [](ArrayAttr all) {
    return all && llvm::any_of(all.getAsRange<DictionaryAttr>(),
                               [](DictionaryAttr own) {
                                 return own.contains(kLeastShapeAttrName);
                               });
  };
  return isBounded(function.getAllArgAttrs()) ||
         isBounded(function.getAllResultAttrs());
}

namespace {
struct SkipPaddingPass : treadle::impl::SkipPaddingPassBase<SkipPaddingPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    // The extents hold only together, and this IR may have changed since.
    function.walk([](YieldOp op) { op->removeAttr(kExtentsAttrName); });
    if (function.isExternal() || !hasDynamicSizes(function))
      return;

    DemandAnalysis analysis(function, endsSums);
    std::vector<std::pair<FusionOp, Box>> boxes;
    function.walk<WalkOrder::PreOrder>([&](FusionOp fusion) {
      if (llvm::any_of(fusion.getResults(), getNumElements))
        boxes.emplace_back(fusion, fusion.getTiles()
                                       ? findTileBox(analysis, fusion)
                                       : findKernelBox(analysis, fusion));
    });
    std::map<std::pair<Block *, Extent>, Value> built;
    for (auto &[fusion, box] : boxes) {
      if (countLimited(box) == 0)
        continue;
      ++numLimited;
      Operation *outermost = fusion->getParentOfType<FusionOp>();
      outermost = outermost ? outermost : fusion.getOperation();
      Integers entries;
      for (auto [dim, size, extent] : llvm::enumerate(box.shape, box.extents)) {
        entries.append({size, -1});
        if (!box.isLimited(dim))
          continue;
        Value &value = built[{outermost->getBlock(), extent}];
        if (!value)
          value = buildExtentKernel(analysis.algebra, extent, outermost);
        entries.back() = passIn(fusion, value);
      }
      fusion.getBody().front().back().setAttr(
          kExtentsAttrName, Builder(fusion).getDenseI64ArrayAttr(entries));
    }
  }
};
} // namespace
