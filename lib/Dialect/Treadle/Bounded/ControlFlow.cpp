//===- ControlFlow.cpp - Extents that pass through branches and loops -----===//
//
// An extent that is not the same on every path is yielded beside its tensor.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Bounded/BoundedShapes.h"

using namespace mlir;

namespace treadle {

/// Whether the branches yield the ranks and element types of the results.
static bool haveLikeYields(Operation *op) {
  return op->getNumRegions() != 0 &&
         llvm::all_of(op->getRegions(), [&](Region &region) {
           return llvm::equal(region.front().back().getOperandTypes(),
                              op->getResultTypes(), [](Type lhs, Type rhs) {
                                return getElementTypeOrSelf(lhs) ==
                                           getElementTypeOrSelf(rhs) &&
                                       cast<ShapedType>(lhs).getRank() ==
                                           cast<ShapedType>(rhs).getRank();
                              });
         });
}

Values BoundedShapes::joinBranches(ArrayBuilder &b, Operation *op) {
  // The op's verifier reports this.
  if (!haveLikeYields(op))
    return op->getResults();
  auto yields = llvm::map_to_vector(
      op->getRegions(), [](Region &region) { return &region.front().back(); });
  auto isOutside = [&](Value source) {
    // A front end may build a function's body before the function.
    Operation *owner = source.getParentRegion()->getParentOp();
    return !owner || !op->isAncestor(owner);
  };
  struct Yielded {
    unsigned result;
    size_t dim;
    ExtentAlgebra::Range range;
  };
  SmallVector<Yielded> yielded;
  SmallVector<Extents> extents;
  OpBuilder::InsertionGuard guard(b.getBuilder());
  for (unsigned result : llvm::seq(op->getNumResults())) {
    auto all = llvm::map_to_vector(yields, [&](Operation *yield) {
      return getExtents(yield->getOperand(result));
    });
    Integers shape = getBounds(extents.emplace_back(all.front()));
    for (auto [dim, first] : llvm::enumerate(all.front())) {
      auto own =
          llvm::map_to_vector(all, [&](Extents &one) { return one[dim]; });
      if (llvm::all_equal(own) && algebra.allSources(first, isOutside))
        continue;
      ExtentAlgebra::Range range = algebra.getRange(first);
      for (auto [yield, extent] : llvm::zip(yields, own)) {
        range = {std::min(range.min, algebra.getMin(extent)),
                 std::max(range.max, algebra.getMax(extent))};
        b.getBuilder().setInsertionPoint(yield);
        yield->insertOperands(yield->getNumOperands(),
                              Value(algebra.build(b, extent)));
      }
      yielded.push_back({result, dim, range});
      shape[dim] = range.max;
    }
    for (Operation *yield : yields) {
      b.getBuilder().setInsertionPoint(yield);
      yield->setOperand(result, resize({b, yield->getOperand(result)}, shape));
    }
  }

  OperationState state(op->getLoc(), op->getName(), op->getOperands(),
                       llvm::to_vector(yields.front()->getOperandTypes()));
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  b.getBuilder().setInsertionPoint(op);
  Values results = b.getBuilder().create(state)->getResults();
  for (auto [entry, size] :
       llvm::zip(yielded, ArrayRef(results).drop_front(extents.size())))
    extents[entry.result][entry.dim] = algebra.getElement(size, 0, entry.range);
  results.truncate(extents.size());
  for (auto [result, own] : llvm::zip(results, extents))
    setExtents(result, own);
  op->erase();
  return results;
}

Values BoundedShapes::buildLoop(ArrayBuilder &b, ValueRange inits,
                                ArrayRef<Integers> bounds, LoopRegion cond,
                                LoopRegion body) {
  size_t count = inits.size();
  auto first =
      llvm::map_to_vector(inits, [&](Value init) { return getExtents(init); });
  auto isCarried = [&](size_t i, size_t dim) {
    return dim < bounds[i].size() && bounds[i][dim] >= 0;
  };
  // Gives the state its static shapes, and appends the extents that may change.
  auto pack = [&](ValueRange tensors) {
    Values state, carried;
    for (auto [i, tensor] : llvm::enumerate(tensors)) {
      Integers shape(getShape(inits[i]));
      for (auto [dim, extent] : llvm::enumerate(getExtents(tensor))) {
        if (!isCarried(i, dim)) {
          requireEqual(b, first[i][dim], extent,
                       "expected the loop to keep a size of {0}, but got {1}");
          continue;
        }
        shape[dim] = bounds[i][dim];
        carried.push_back(algebra.build(b, requireSize(b, extent, shape[dim])));
      }
      state.push_back(resize({b, tensor}, shape));
    }
    state.append(carried);
    return state;
  };
  auto unpack = [&](ValueRange state) {
    ValueRange carried = state.drop_front(count);
    for (auto [i, tensor] : llvm::enumerate(state.take_front(count))) {
      Extents extents = first[i];
      for (auto [dim, extent] : llvm::enumerate(extents)) {
        if (!isCarried(i, dim))
          continue;
        extent = algebra.getElement(carried.front(), 0, {0, bounds[i][dim]});
        carried = carried.drop_front();
      }
      setExtents(tensor, extents);
    }
    return Values(state.take_front(count));
  };

  Values state = pack(inits);
  auto types = llvm::to_vector(ValueRange(state).getTypes());
  auto loop = b.make<WhileOp>(types, ValueRange(state));
  b.fill(loop.getCond(), types,
         [&](ValueRange own) { return cond(unpack(own)); });
  b.fill(loop.getBody(), types, [&](ValueRange own) {
    Values next = body(unpack(own));
    // The op's verifier reports what has other ranks.
    return llvm::equal(next, inits,
                       [](Value lhs, Value rhs) {
                         return getShape(lhs).size() == getShape(rhs).size();
                       })
               ? pack(next)
               : next;
  });
  return unpack(loop.getResults());
}

} // namespace treadle
