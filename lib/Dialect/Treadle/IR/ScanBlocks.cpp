//===- ScanBlocks.cpp - A scan as independent blocks ----------------------===//

#include "Dialect/Treadle/IR/ScanBlocks.h"

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/IR/Combiners.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace treadle;

bool ScanBlocks::canDivide(ScanOp op) {
  return llvm::none_of(
             op.getResultTypes(),
             [](Type type) { return isSmall(type) || isComplex(type); }) &&
         llvm::all_of(op.getBody().front().without_terminator(),
                      TensorBuilder::canMap);
}

ScanOp ScanBlocks::buildScan(ValueRange inputs, ValueRange inits,
                             int64_t dimension) {
  auto scan = b.make<ScanOp>(inputs, inits, dimension, op.getReverse());
  IRMapping mapping;
  if (inputs.size() == op.getInputs().size())
    op.getBody().cloneInto(&scan.getBody(), mapping);
  return scan;
}

Values ScanBlocks::scanAlone(ValueRange inputs, int64_t dimension) {
  if (Operation *combiner = getCombiner(op.getBody()))
    return buildScan(inputs,
                     b.scalar(getIdentity(combiner), inputs[0].getType()),
                     dimension)
        .getResults();

  // Any other body gets an identity from a flag, which marks true elements.
  size_t count = inputs.size();
  Type i1 = b.getBuilder().getI1Type();
  Values flagged(inputs), inits(op.getInits());
  flagged.push_back(b.integers(getTypeLike(inputs[0], i1), 1));
  inits.push_back(b.zeros(getRankZeroType(i1)));
  ScanOp scan = buildScan(flagged, inits, dimension);
  SmallVector<Type> types(ValueRange(inits).getTypes());
  llvm::append_range(types, ValueRange(inits).getTypes());
  b.fill(scan.getBody(), types, [&](ValueRange arguments) {
    Values pairs(arguments.take_front(count));
    llvm::append_range(pairs, arguments.slice(count + 1, count));
    Value hasFirst = arguments[count], hasSecond = arguments.back();
    Values results = b.map(op.getBody().front(), pairs);
    for (auto [i, result] : llvm::enumerate(results))
      result = b.make<SelectOp>(hasFirst,
                                b.make<SelectOp>(hasSecond, result, pairs[i]),
                                pairs[count + i]);
    results.push_back(b.make<OrOp>(hasFirst, hasSecond));
    return results;
  });
  return scan.getResults().drop_back();
}

Values ScanBlocks::getCarries(ValueRange totals, int64_t dimension) {
  Values carries = buildScan(totals, op.getInits(), dimension).getResults();
  int64_t shift = op.getReverse() ? -1 : 1;
  for (auto [carry, init] : llvm::zip_equal(carries, op.getInits()))
    carry = padAxis({b, carry}, Array(b, init), dimension, shift, -shift);
  return carries;
}

Values ScanBlocks::addCarries(ValueRange carries, ValueRange scanned) {
  ArrayRef<int64_t> shape = getShape(scanned.front());
  Values operands(scanned);
  Values spread = llvm::map_to_vector(carries, [&](Value carry) {
    return b.broadcast(carry, shape, range(std::ssize(shape)));
  });
  operands.insert(op.getReverse() ? operands.end() : operands.begin(),
                  spread.begin(), spread.end());
  return b.map(op.getBody().front(), operands);
}
