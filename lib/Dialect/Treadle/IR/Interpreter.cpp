//===- Interpreter.cpp - Runs one op on constants -------------------------===//

#include "Dialect/Treadle/IR/Interpreter.h"

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/IR/SliceGeometry.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace treadle {

APInt getBitsAt(DenseElementsAttr tensor, int64_t position) {
  if (isa<FloatType>(tensor.getElementType()))
    return tensor.getValues<APFloat>()[position].bitcastToAPInt();
  return tensor.getValues<APInt>()[position];
}

DenseElementsAttr fromBits(Type type, ArrayRef<APInt> bits) {
  auto tensor = cast<ShapedType>(type);
  Type integer = IntegerType::get(type.getContext(), bits[0].getBitWidth());
  return DenseElementsAttr::get(tensor.clone(integer), bits)
      .bitcast(tensor.getElementType());
}

static SmallVector<APInt> getAllBits(DenseElementsAttr tensor) {
  return llvm::map_to_vector(llvm::seq(tensor.size()), [&](int64_t position) {
    return getBitsAt(tensor, position);
  });
}

static bool allHold(ArrayRef<ElementBuilder::Condition> conditions) {
  return llvm::all_of(conditions, [](const auto &condition) {
    int64_t at = condition.index.getConstantTerm();
    return at >= condition.begin && at < condition.end;
  });
}

namespace {
/// Evaluates one op whose operands are known.
class Interpreter : ElementBuilder {
public:
  Interpreter(Operation *op, KnownTensors &known)
      : op(op), known(known), builder(op->getContext()) {
    builder.setInsertionPointToEnd(&scratch);
  }

  bool run() {
    for (Type type : op->getResultTypes())
      if (!getElementTypeOrSelf(type).isIntOrFloat())
        return false;
    results.resize(op->getNumResults());
    if (auto scan = dyn_cast<ScanOp>(op))
      runScan(scan);
    else if (auto update = dyn_cast<DynamicUpdateSliceOp>(op))
      runUpdate(update);
    else if (auto scatter = dyn_cast<ScatterOp>(op))
      runScatter(scatter);
    else
      runElements();
    if (hasFailed)
      return false;
    for (auto [result, bits] : llvm::zip(op->getResults(), results))
      known[result] = fromBits(result.getType(), bits);
    return true;
  }

private:
  void runElements() {
    auto indexing = dyn_cast<IndexingOpInterface>(op);
    hasFailed = !indexing ||
                !llvm::is_contained({LoopKind::Loop, LoopKind::Reduction},
                                    indexing.getIndexing().kind) ||
                !llvm::all_of(op->getOperandTypes(), [](Type type) {
                  return getElementTypeOrSelf(type).isIntOrFloat();
                });
    Value first = op->getResult(0);
    bool isSplat = isa<ElementwiseOpInterface>(op) &&
                   llvm::all_of(op->getOperands(), [&](Value operand) {
                     return known.at(operand).isSplat();
                   });
    int64_t count = isSplat ? 1 : getNumElements(first);
    for (int64_t at = 0; !hasFailed && at < count; ++at) {
      Elements elements =
          indexing.buildElements(*this, delinearize(at, getShape(first)));
      for (auto [element, bits] : llvm::zip(elements, results))
        bits.push_back(resolve(element));
      clearScratch();
    }
  }

  void runScan(ScanOp scan) {
    if ((hasFailed = results.size() != 1))
      return;
    Value input = scan.getInputs()[0];
    SmallVector<APInt> &sums = results[0] = getAllBits(known.at(input));
    int64_t count = sums.size(), length = getShape(input)[scan.getDimension()];
    int64_t stride = computeStrides(getShape(input))[scan.getDimension()];
    for (int64_t step = 0; step < count; ++step) {
      int64_t at = scan.getReverse() ? count - 1 - step : step;
      APInt before = step / stride % length == 0
                         ? getBitsAt(known.at(scan.getInits()[0]), 0)
                         : sums[scan.getReverse() ? at + stride : at - stride];
      sums[at] = scan.getReverse() ? combine(scan.getBody(), sums[at], before)
                                   : combine(scan.getBody(), before, sums[at]);
    }
  }

  void runUpdate(DynamicUpdateSliceOp update) {
    ArrayRef<int64_t> shape = getShape(update);
    ArrayRef<int64_t> box = getShape(update.getUpdate());
    results[0] = getAllBits(known.at(update.getInput()));
    for (auto [at, bits] :
         llvm::enumerate(getAllBits(known.at(update.getUpdate())))) {
      Indices index = delinearize(Index(at), box);
      for (auto [axis, start] : llvm::enumerate(update.getStarts()))
        index[axis] =
            index[axis] + readIndex(start, {}, 0, shape[axis] - box[axis]);
      results[0][linearize(index, shape).getConstantTerm()] = bits;
    }
  }

  /// Windows are applied in order. That is the row-major order of the updates
  /// only if their batch dimensions come first.
  void runScatter(ScatterOp scatter) {
    SliceGeometry geometry(scatter);
    hasFailed = results.size() != 1 ||
                geometry.batchSliceDims != range(geometry.batchShape.size());
    if (hasFailed)
      return;
    Value updates = scatter.getUpdates()[0];
    results[0] = getAllBits(known.at(scatter.getInputs()[0]));
    for (auto [at, bits] : llvm::enumerate(getAllBits(known.at(updates)))) {
      SmallVector<Condition> fits;
      Indices index = geometry.readInputIndex(
          *this, delinearize(Index(at), getShape(updates)), &fits);
      if (!allHold(fits))
        continue;
      APInt &target =
          results[0][linearize(index, geometry.inputShape).getConstantTerm()];
      target = combine(scatter.getBody(), target, bits);
    }
  }

  APInt combine(Region &body, const APInt &lhs, const APInt &rhs) {
    Type type = getScalarType(body.getArgument(0).getType());
    APInt result =
        resolve(apply(body, {define(type, lhs), define(type, rhs)})[0]);
    clearScratch();
    return result;
  }

  Value define(Type type, const APInt &bits) {
    Value value = scratch.addArgument(type, op->getLoc());
    if (auto real = dyn_cast<FloatType>(type))
      scalars[value] =
          FloatAttr::get(type, APFloat(real.getFloatSemantics(), bits));
    else
      scalars[value] = IntegerAttr::get(type, bits);
    return value;
  }

  /// Folds the scalar ops that have been built, and returns one element's bits.
  APInt resolve(Value element) {
    for (Operation &step : scratch) {
      if (hasFailed || scalars.contains(step.getResult(0)))
        continue;
      auto inputs = llvm::map_to_vector(
          step.getOperands(), [&](Value input) { return scalars.at(input); });
      SmallVector<OpFoldResult> folded;
      Attribute value;
      if (succeeded(step.fold(inputs, folded)) && folded.size() == 1)
        value = isa<Value>(folded[0]) ? scalars.lookup(cast<Value>(folded[0]))
                                      : cast<Attribute>(folded[0]);
      hasFailed = !isa_and_present<IntegerAttr, FloatAttr>(value);
      scalars[step.getResult(0)] = value;
    }
    if (hasFailed)
      return APInt(element.getType().getIntOrFloatBitWidth(), 0);
    if (auto real = dyn_cast<FloatAttr>(scalars.at(element)))
      return real.getValue().bitcastToAPInt();
    return cast<IntegerAttr>(scalars.at(element)).getValue();
  }

  void clearScratch() {
    scratch.clear();
    scratch.eraseArguments(0, scratch.getNumArguments());
    scalars.clear();
  }

  OpBuilder &getOpBuilder() override { return builder; }
  void unify(MutableArrayRef<Value>) override {}

  Value read(Value tensor, ArrayRef<Index> index) override {
    if (Value element = inBody.lookup(tensor))
      return element;
    int64_t at = linearize(index, getShape(tensor)).getConstantTerm();
    return define(getScalarType(tensor.getType()),
                  getBitsAt(known.at(tensor), at));
  }

  Value materialize(const Index &index) override {
    return define(builder.getI64Type(), APInt(64, index.getConstantTerm()));
  }

  Index readIndex(Value tensor, ArrayRef<Index> index, int64_t min,
                  int64_t max) override {
    int64_t at = linearize(index, getShape(tensor)).getConstantTerm();
    APInt bits = getBitsAt(known.at(tensor), at);
    bool isUnsigned = getElementTypeOrSelf(tensor).isUnsignedInteger();
    return std::clamp<int64_t>(isUnsigned ? bits.getLimitedValue(INT64_MAX)
                                          : bits.getSExtValue(),
                               min, max);
  }

  Value choose(ArrayRef<Condition> conditions, function_ref<Value()> inside,
               function_ref<Value()> outside) override {
    return allHold(conditions) ? inside() : outside();
  }

  Elements
  fold(ArrayRef<int64_t> shape, ValueRange initial,
       function_ref<Elements(ArrayRef<Index>, ValueRange)> step) override {
    Elements state(initial);
    for (int64_t at = 0, count = llvm::product_of(shape); at < count; ++at)
      state = step(delinearize(at, shape), state);
    return state;
  }

  Elements apply(Region &body, ValueRange arguments) override {
    for (auto [argument, element] : llvm::zip(body.getArguments(), arguments))
      inBody[argument] = element;
    for (Operation &step : body.front().without_terminator()) {
      Value element =
          cast<IndexingOpInterface>(step).buildElements(*this, {})[0];
      inBody[step.getResult(0)] = element;
    }
    return llvm::map_to_vector(body.front().back().getOperands(),
                               [&](Value result) { return read(result, {}); });
  }

  Operation *op;
  KnownTensors &known;
  OpBuilder builder;
  Block scratch;
  DenseMap<Value, Attribute> scalars;
  /// Maps each rank-0 tensor in a region's body to its scalar.
  DenseMap<Value, Value> inBody;
  SmallVector<SmallVector<APInt>, 1> results;
  bool hasFailed = false;
};
} // namespace

LogicalResult interpret(Operation *op, KnownTensors &known) {
  return success(Interpreter(op, known).run());
}

} // namespace treadle
