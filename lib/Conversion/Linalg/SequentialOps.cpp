//===- SequentialOps.cpp - Ops that become loops and branches -------------===//

#include "Conversion/Linalg/Lowerings.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/IR/SliceGeometry.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace treadle {

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

/// Moves a region whose ops have been lowered, and ends it as scf does.
static void moveBranch(ScalarBuilder &b, Region &from, Region &to) {
  to.takeBody(from);
  Operation *end = to.front().getTerminator();
  b.getOpBuilder().setInsertionPoint(end);
  b.make<scf::YieldOp>(end->getOperands());
  end->erase();
}

Lowered lowerToLinalg(ScalarBuilder &b, IfOp op) {
  auto branch =
      b.make<scf::IfOp>(op.getResultTypes(), b.read(op.getCondition(), {}),
                        /*addThenBlock=*/false, /*addElseBlock=*/false);
  moveBranch(b, op.getThenRegion(), branch.getThenRegion());
  moveBranch(b, op.getElseRegion(), branch.getElseRegion());
  return branch.getResults();
}

Lowered lowerToLinalg(ScalarBuilder &b, CaseOp op) {
  Integers cases = range(op.getNumRegions() - 1);
  Value index = b.make<arith::IndexCastOp>(b.getOpBuilder().getIndexType(),
                                           b.read(op.getIndex(), {}));
  auto branch = b.make<scf::IndexSwitchOp>(op.getResultTypes(), index, cases,
                                           cases.size());
  for (auto [from, to] : llvm::zip(op.getBranches(), branch.getCaseRegions()))
    moveBranch(b, from, to);
  moveBranch(b, op.getBranches().back(), branch.getDefaultRegion());
  return branch.getResults();
}

Lowered lowerToLinalg(ScalarBuilder &b, WhileOp op) {
  auto loop = b.make<scf::WhileOp>(op.getResultTypes(), op.getInits());
  moveBranch(b, op.getBody(), loop.getAfter());
  loop.getBefore().takeBody(op.getCond());
  Operation *end = loop.getBeforeBody()->getTerminator();
  b.getOpBuilder().setInsertionPoint(end);
  b.make<scf::ConditionOp>(b.read(end->getOperand(0), {}),
                           loop.getBeforeArguments());
  end->erase();
  return loop.getResults();
}

//===----------------------------------------------------------------------===//
// Scans and sorts
//===----------------------------------------------------------------------===//

static Lowered concatenate(ValueRange first, ValueRange second) {
  Lowered both(first);
  llvm::append_range(both, second);
  return both;
}

/// Makes tensors like `inputs`, one row along `dimension` after another. `step`
/// is given an index and a state, which begins each row as `initial`. It gives
/// the elements at that index, followed by the next state.
static Lowered
buildRows(ScalarBuilder &b, ValueRange inputs, int64_t dimension,
          bool isReversed, ValueRange initial,
          function_ref<Lowered(ArrayRef<Index>, ValueRange)> step) {
  Integers rows = without(getShape(inputs[0]), dimension);
  int64_t length = getShape(inputs[0])[dimension];
  size_t count = inputs.size();
  Lowered empty = llvm::map_to_vector(
      inputs, [&](Value input) { return b.makeEmpty(input); });
  return b.fold(rows, empty, [&](ArrayRef<Index> row, ValueRange outputs) {
    Lowered last = b.fold(
        length, concatenate(outputs, initial),
        [&](ArrayRef<Index> at, ValueRange state) {
          Indices index(row);
          index.insert(index.begin() + dimension,
                       isReversed ? length - 1 - at[0] : at[0]);
          Lowered next = step(index, state.drop_front(count));
          return concatenate(b.writeEach(ValueRange(next).take_front(count),
                                         state.take_front(count), index),
                             ValueRange(next).drop_front(count));
        });
    last.resize(count);
    return last;
  });
}

Lowered lowerToLinalg(ScalarBuilder &b, ScanOp op) {
  auto step = [&](ArrayRef<Index> index, ValueRange partial) {
    Lowered elements = b.readEach(op.getInputs(), index);
    Lowered next =
        b.apply(op.getBody(), op.getReverse() ? concatenate(elements, partial)
                                              : concatenate(partial, elements));
    return concatenate(next, next);
  };
  return buildRows(b, op.getInputs(), op.getDimension(), op.getReverse(),
                   b.readEach(op.getInits(), {}), step);
}

/// Merges each two neighbouring sorted runs of `width` elements. Whatever the
/// comparator says, every element is taken once.
static Lowered mergeRuns(ScalarBuilder &b, SortOp op, ValueRange runs,
                         Value width) {
  using Predicate = arith::CmpIPredicate;
  int64_t dimension = op.getDimension(), length = getShape(runs[0])[dimension];
  auto add = [&](Value x, Value y) { return b.make<arith::AddIOp>(x, y); };
  auto sub = [&](Value x, Value y) { return b.make<arith::SubIOp>(x, y); };
  auto min = [&](Value x, int64_t y) {
    return b.make<arith::MinUIOp>(x, b.getValue(y));
  };
  auto test = [&](Predicate predicate, Value x, Value y) {
    return b.make<arith::CmpIOp>(predicate, x, y);
  };
  Value pair = add(width, width);
  // The state is the next position in the left run.
  auto step = [&](ArrayRef<Index> index, ValueRange state) {
    auto read = [&](Value position) {
      Indices source(index);
      source[dimension] = b.variable(min(position, length - 1), 0, length - 1);
      return b.readEach(runs, source);
    };
    Value at = b.getValue(index[dimension]);
    Value start = sub(at, b.make<arith::RemUIOp>(at, pair));
    Value middle = min(add(start, width), length);
    Value end = min(add(start, pair), length);
    Value left =
        b.make<arith::SelectOp>(test(Predicate::eq, at, start), at, state[0]);
    Value right = add(middle, sub(at, left));
    Lowered earlier = read(left), later = read(right), arguments;
    for (auto [first, second] : llvm::zip_equal(later, earlier))
      arguments.append({first, second});
    Value overtakes = b.apply(op.getComparator(), arguments)[0];
    overtakes =
        b.make<arith::OrIOp>(overtakes, test(Predicate::uge, left, middle));
    overtakes =
        b.make<arith::AndIOp>(overtakes, test(Predicate::ult, right, end));
    later.push_back(left);
    earlier.push_back(add(left, b.getValue(1)));
    return b.selectEach(overtakes, later, earlier);
  };
  return buildRows(b, runs, dimension, /*isReversed=*/false, b.getValue(0),
                   step);
}

Lowered lowerToLinalg(ScalarBuilder &b, SortOp op) {
  ArrayRef<int64_t> shape = getShape(op.getInputs().front());
  int64_t rounds = llvm::Log2_64_Ceil(shape[op.getDimension()]);
  Lowered sorted = b.fold(
      rounds, op.getInputs(), [&](ArrayRef<Index> round, ValueRange runs) {
        Value one = b.getValue(1);
        return mergeRuns(b, op, runs,
                         b.make<arith::ShLIOp>(one, b.getValue(round[0])));
      });
  for (Value &tensor : sorted)
    tensor =
        extractBox(b, tensor, Indices(shape.size()), getShape(op.getResult(0)));
  return sorted;
}

//===----------------------------------------------------------------------===//
// Scatters
//===----------------------------------------------------------------------===//

Lowered lowerToLinalg(ScalarBuilder &b, ScatterOp op) {
  // The windows are applied in order, so the loops over them go outside.
  ArrayRef<int64_t> shape = getShape(op.getUpdates().front());
  SliceGeometry geometry(op);
  Integers order = join(geometry.batchSliceDims, geometry.windowSliceDims);
  auto step = [&](ArrayRef<Index> loops, ValueRange tensors) {
    Indices index(loops.size());
    for (auto [dim, coordinate] : llvm::zip_equal(order, loops))
      index[dim] = coordinate;
    SmallVector<ElementBuilder::Condition> fits;
    Indices target = geometry.readInputIndex(b, index, &fits);
    auto update = [&] {
      Lowered arguments = b.readEach(tensors, target);
      arguments.append(b.readEach(op.getUpdates(), index));
      return b.writeEach(b.apply(op.getBody(), arguments), tensors, target);
    };
    return b.chooseEach(fits, update, [&] { return Lowered(tensors); });
  };
  return b.fold(lookUp(shape, order), op.getInputs(), step);
}

} // namespace treadle
