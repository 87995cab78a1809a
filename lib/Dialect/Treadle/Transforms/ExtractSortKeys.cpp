//===- ExtractSortKeys.cpp - Compute each sort key once -------------------===//

#include "Dialect/Treadle/Arrays/Combinations.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/IR/Constraints.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "treadle/Dialect/Treadle/IR/Aliases.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace treadle {
#define GEN_PASS_DEF_EXTRACTSORTKEYSPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

/// In a smaller sort, each element is compared too few times for a key to pay.
static constexpr int64_t kMinKeyedLength = 32;
static constexpr int64_t kMinKeyedElements = 1024;
/// Bounds the recursion.
static constexpr size_t kMaxKeyDepth = 256;
/// A kernel's code grows with the number of keys that it compares, and its
/// compile time faster still. With more than this many, they are sorted one at
/// a time.
static constexpr size_t kMaxComparedKeys = 4;

namespace {

/// A comparator of the form f(a) < f(b), and its function f.
class KeyFunction {
public:
  explicit KeyFunction(SortOp sort)
      : sort(sort), body(sort.getComparator().front()) {}

  /// Whether `first` is f(a) and `second` is f(b), for the same function f.
  bool mirrors(Value first, Value second, size_t depth = 0);
  /// Builds the tensor whose elements `compare` would compare. Floats in total
  /// order become integers.
  Value buildKey(TensorBuilder &b, CompareOp compare);

private:
  /// Builds f, as `first` computes it, on the whole of the inputs.
  Value build(TensorBuilder &b, Value first);

  SortOp sort;
  Block &body;
  DenseSet<std::pair<Value, Value>> mirrored;
  IRMapping tensors;
};

} // namespace

bool KeyFunction::mirrors(Value first, Value second, size_t depth) {
  if (first.getParentBlock() != &body || second.getParentBlock() != &body)
    return first == second;
  Operation *lhs = first.getDefiningOp(), *rhs = second.getDefiningOp();
  if (!lhs || !rhs) {
    if (lhs || rhs)
      return false;
    unsigned number = cast<BlockArgument>(first).getArgNumber();
    return number % 2 == 0 && second == body.getArgument(number + 1);
  }
  if (!mirrored.insert({first, second}).second)
    return true;
  return depth < kMaxKeyDepth && isa<ConstantOp, ElementwiseOpInterface>(lhs) &&
         lhs->getNumResults() == 1 && getShape(first).empty() &&
         lhs->getName() == rhs->getName() &&
         first.getType() == second.getType() &&
         lhs->getAttrDictionary() == rhs->getAttrDictionary() &&
         llvm::equal(
             lhs->getOperands(), rhs->getOperands(),
             [&](Value a, Value b) { return mirrors(a, b, depth + 1); });
}

Value KeyFunction::build(TensorBuilder &b, Value first) {
  if (Value known = tensors.lookupOrNull(first))
    return known;
  ArrayRef<int64_t> shape = getShape(sort.getInputs().front());
  Operation *op = first.getDefiningOp();
  Value tensor;
  if (first.getParentBlock() != &body) {
    tensor = b.broadcast(first, shape);
  } else if (!op) {
    tensor = sort.getInputs()[cast<BlockArgument>(first).getArgNumber() / 2];
  } else if (auto constant = dyn_cast<ConstantOp>(op)) {
    tensor = b.broadcast(b.make<ConstantOp>(constant.getValue()), shape);
  } else {
    for (Value operand : op->getOperands())
      build(b, operand);
    tensor = OpBuilder(sort).clone(*op, tensors)->getResult(0);
    tensor.setType(getTypeLike(first, shape));
  }
  tensors.map(first, tensor);
  return tensor;
}

/// Signed integers that are ordered as the floats are in their total order.
static Value buildOrderedBits(Array floats) {
  Array bits = bitcast(
      floats, floats.builder().getBuilder().getIntegerType(floats.width()));
  Array isNegative = bits < 0;
  return select(isNegative, bits ^ llvm::maxIntN(bits.width()), bits);
}

static bool isTotalOnFloats(CompareOp compare) {
  return compare.getTotalOrder() &&
         isa<FloatType>(getElementTypeOrSelf(compare.getLhs()));
}

Value KeyFunction::buildKey(TensorBuilder &b, CompareOp compare) {
  Value key = build(b, compare.getLhs());
  return isTotalOnFloats(compare) ? buildOrderedBits({b, key}) : key;
}

/// Builds a sort that compares only its first input.
static SortOp sortByFirst(ArrayBuilder &b, ValueRange inputs, Sizes shape,
                          int64_t dimension, Direction direction) {
  auto sort = b.make<SortOp>(withShape(inputs, shape), inputs, dimension);
  SmallVector<Type> arguments;
  for (Value operand : inputs)
    arguments.append(2, getRankZeroType(operand.getType()));
  b.fill(sort.getComparator(), arguments, [&](ValueRange elements) {
    return Values{b.make<CompareOp>(elements[0], elements[1], direction,
                                    /*total_order=*/false)};
  });
  return sort;
}

/// Matches `x < y || (x == y && rest)`, where the rest is of that form too or
/// is a plain comparison. Returns each `x < y`, or nothing if there is no
/// match.
static SmallVector<CompareOp> matchLexicographic(Value order) {
  SmallVector<CompareOp> levels;
  while (auto either = order.getDefiningOp<OrOp>()) {
    auto less = either.getLhs().getDefiningOp<CompareOp>();
    auto both = either.getRhs().getDefiningOp<AndOp>();
    auto equal = both ? both.getLhs().getDefiningOp<CompareOp>() : CompareOp();
    if (!less || !equal || equal.getDirection() != Direction::EQ ||
        !llvm::equal(less->getOperands(), equal->getOperands()) ||
        less.getTotalOrder() != equal.getTotalOrder())
      return {};
    levels.push_back(less);
    order = both.getRhs();
  }
  levels.push_back(order.getDefiningOp<CompareOp>());
  return levels.back() ? levels : SmallVector<CompareOp>();
}

/// Sorts positions by each key in turn, from the least significant. Each sort
/// is stable, so it keeps the order of those before it among its ties.
/// Neighbouring keys that are compared alike share one loop, and so one kernel.
static Values sortKeyByKey(TensorBuilder &b, SortOp op, KeyFunction &function,
                           ArrayRef<CompareOp> levels) {
  int64_t dim = op.getDimension();
  auto toRows = [&](Value tensor) { return moveAxis({b, tensor}, dim, -1); };
  Array first = toRows(op.getInputs().front());
  int64_t last = first.rank() - 1;
  Type position =
      b.getBuilder().getIntegerType(llvm::isInt<32>(first.size(-1)) ? 32 : 64);
  Array order = iota(b, first.shape(), -1, position);
  auto getKind = [](CompareOp compare) {
    return std::tuple(compare.getLhs().getType(), compare.getDirection(),
                      compare.getTotalOrder());
  };
  while (!levels.empty()) {
    CompareOp model = levels.back();
    Arrays alike;
    while (!levels.empty() && getKind(levels.back()) == getKind(model))
      alike.push_back(toRows(function.buildKey(b, levels.consume_back())));
    Array keys = stack(alike, 0);
    auto sortByKey = [&](Array number, ArrayRef<Array> state) {
      Array key =
          dropAxis(dynamicSlice(keys, number, join(1, first.shape())), 0);
      SortOp sort =
          sortByFirst(b, Values{gather(key, state[0], last, last), state[0]},
                      first.shape(), last, model.getDirection());
      return Arrays{{b, sort.getResult(1)}};
    };
    order = repeat(scalarLike(order, keys.size(0)), order, sortByKey).front();
  }
  order = sliceAxis(order, last, 0, getShape(op.getResult(0))[dim]);
  return llvm::map_to_vector(op.getInputs(), [&](Value input) -> Value {
    return moveAxis(gather(toRows(input), order, last, last), last, dim);
  });
}

/// Returns whether the sort was replaced.
static bool extractKeys(SortOp op) {
  Value input = op.getInputs().front();
  SmallVector<CompareOp> levels = matchLexicographic(
      op.getComparator().front().getTerminator()->getOperand(0));
  bool hasManyKeys =
      levels.size() > kMaxComparedKeys && getNumElements(input) != 0;
  bool hasCostlyKey =
      levels.size() == 1 &&
      getShape(input)[op.getDimension()] >= kMinKeyedLength &&
      getNumElements(input) >= kMinKeyedElements &&
      (isTotalOnFloats(levels[0]) || !isa<BlockArgument>(levels[0].getLhs()));
  KeyFunction function(op);
  auto isKey = [&](CompareOp compare) {
    return llvm::is_contained({Direction::LT, Direction::GT},
                              compare.getDirection()) &&
           function.mirrors(compare.getLhs(), compare.getRhs());
  };
  if ((!hasManyKeys && !hasCostlyKey) || !isMemoryEffectFree(op) ||
      !llvm::all_of(levels, isKey))
    return false;

  OpBuilder builder(op);
  TensorBuilder b(builder, op.getLoc());
  if (hasManyKeys) {
    op.replaceAllUsesWith(sortKeyByKey(b, op, function, levels));
  } else {
    Values inputs = {function.buildKey(b, levels[0])};
    llvm::append_range(inputs, op.getInputs());
    op.replaceAllUsesWith(sortByFirst(b, inputs, getShape(op.getResult(0)),
                                      op.getDimension(),
                                      levels[0].getDirection())
                              .getResults()
                              .drop_front());
  }
  op.erase();
  return true;
}

namespace {
struct ExtractSortKeysPass
    : treadle::impl::ExtractSortKeysPassBase<ExtractSortKeysPass> {
  void runOnOperation() override {
    getOperation().walk([&](SortOp op) { numKeyed += extractKeys(op); });
  }
};
} // namespace
