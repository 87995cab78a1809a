//===- ExtractSortKeys.cpp - Compute each sort key once -------------------===//

#include "Dialect/Treadle/Arrays/Elementwise.h"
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
static constexpr size_t kMaxComparatorOps = 256;

namespace {

/// A comparator of the form f(a) < f(b), and its function f.
class KeyFunction {
public:
  explicit KeyFunction(SortOp sort)
      : sort(sort), body(sort.getComparator().front()) {}

  /// Whether `first` is f(a) and `second` is f(b), for the same function f.
  bool mirrors(Value first, Value second);
  /// Builds f, as `first` computes it, on the whole of the inputs.
  Value build(TensorBuilder &b, Value first);

private:
  SortOp sort;
  Block &body;
  DenseSet<std::pair<Value, Value>> mirrored;
  IRMapping tensors;
};

} // namespace

bool KeyFunction::mirrors(Value first, Value second) {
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
  return isa<ConstantOp, ElementwiseOpInterface>(lhs) &&
         lhs->getNumResults() == 1 && getShape(first).empty() &&
         lhs->getName() == rhs->getName() &&
         first.getType() == second.getType() &&
         lhs->getAttrDictionary() == rhs->getAttrDictionary() &&
         llvm::equal(lhs->getOperands(), rhs->getOperands(),
                     [&](Value a, Value b) { return mirrors(a, b); });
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

/// Returns whether the sort was replaced.
static bool extractKey(SortOp op) {
  Value input = op.getInputs().front();
  Block &body = op.getComparator().front();
  auto compare = body.getTerminator()->getOperand(0).getDefiningOp<CompareOp>();
  if (getShape(input)[op.getDimension()] < kMinKeyedLength ||
      getNumElements(input) < kMinKeyedElements || !compare ||
      !isMemoryEffectFree(op) ||
      body.getOperations().size() > kMaxComparatorOps)
    return false;
  bool isTotal = compare.getTotalOrder() &&
                 isa<FloatType>(getElementTypeOrSelf(compare.getLhs()));
  KeyFunction function(op);
  if ((!isTotal && isa<BlockArgument>(compare.getLhs())) ||
      !function.mirrors(compare.getLhs(), compare.getRhs()))
    return false;

  OpBuilder builder(op);
  TensorBuilder b(builder, op.getLoc());
  Value key = function.build(b, compare.getLhs());
  SmallVector<Value> inputs = {isTotal ? buildOrderedBits({b, key}) : key};
  llvm::append_range(inputs, op.getInputs());
  auto keyed = b.make<SortOp>(withShape(inputs, getShape(op.getResult(0))),
                              inputs, op.getDimension());
  SmallVector<Type> arguments;
  for (Value operand : inputs)
    arguments.append(2, getRankZeroType(operand.getType()));
  b.fill(keyed.getComparator(), arguments, [&](ValueRange elements) {
    return Values{b.make<CompareOp>(elements[0], elements[1],
                                    compare.getDirection(),
                                    /*total_order=*/false)};
  });
  op.replaceAllUsesWith(keyed.getResults().drop_front());
  op.erase();
  return true;
}

namespace {
struct ExtractSortKeysPass
    : treadle::impl::ExtractSortKeysPassBase<ExtractSortKeysPass> {
  void runOnOperation() override {
    getOperation().walk([&](SortOp op) { numKeyed += extractKey(op); });
  }
};
} // namespace
