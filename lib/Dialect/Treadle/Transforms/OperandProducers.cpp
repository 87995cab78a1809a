//===- OperandProducers.cpp - What a contraction computes as it reads -----===//

#include "Dialect/Treadle/Transforms/OperandProducers.h"

#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/Transforms/ContractionFactors.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "mlir/IR/TypeUtilities.h"

#include <bit>

using namespace mlir;
using namespace treadle;

/// The cost of one op, which admits a concatenation but no math function, and
/// that of all of them. A packed element serves tens of products or more.
static constexpr int64_t kMaxOpCost = 4, kMaxTotalCost = 24;
/// These bound the time that a search takes.
static constexpr int64_t kMaxDepth = 24, kMaxRangeDepth = 8;
/// An integer holds at most so many weights. One that stands for more elements
/// is an index, as that of a one-hot matrix is.
static constexpr int64_t kMaxElementsPerInteger = 16;
/// The left operand is read again for each block of about so many columns.
static constexpr int64_t kColumnsPerBlock = 512;

/// How the op that defines `value` reads its operands, if it is cheap.
static std::optional<Indexing> getCheapIndexing(Value value) {
  auto op = value.getDefiningOp<IndexingOpInterface>();
  if (!op || op->getNumResults() != 1 || op->getNumRegions() != 0 ||
      isa<WindowsOp>(op))
    return std::nullopt;
  Indexing indexing = op.getIndexing();
  if (indexing.kind != LoopKind::Loop || indexing.cost > kMaxOpCost)
    return std::nullopt;
  return indexing;
}

/// The operand of a view, or null if `value` is not the result of one.
static Value getViewed(Value value) {
  std::optional<Indexing> indexing = getCheapIndexing(value);
  return indexing && indexing->cost == 0 && !indexing->accesses.empty()
             ? value.getDefiningOp()->getOperand(0)
             : Value();
}

namespace {

/// The largest tensor that an expression reads, and how many of its elements.
/// There is none if it reads only scalars.
struct Source {
  double getBytes() const {
    return tensor ? elements *
                        static_cast<double>(getElementBytes(tensor.getType()))
                  : 0;
  }

  Value tensor;
  double elements = 0;
};

/// Follows cheap ops back for as long as that reads no more memory.
class SourceSearch {
public:
  Source find(Value value, int64_t depth = 0);
  /// Adds the ops between `value` and its sources, and returns their cost.
  int64_t collect(Value value, Producers &producers);

private:
  DenseMap<Value, Source> sources;
};

} // namespace

Source SourceSearch::find(Value value, int64_t depth) {
  if (getNumElements(value) <= 1)
    return {};
  if (auto known = sources.find(value); known != sources.end())
    return known->second;
  Source itself{value, static_cast<double>(getNumElements(value))}, largest;
  std::optional<Indexing> indexing = getCheapIndexing(value);
  if (!indexing || depth > kMaxDepth)
    return sources[value] = itself;
  for (auto [operand, access] :
       llvm::zip(value.getDefiningOp()->getOperands(), indexing->accesses)) {
    Source source = find(operand, depth + 1);
    auto size = static_cast<double>(getNumElements(operand));
    // What is computed from memory and then broadcast is better stored.
    if (access == Access::Repeated && source.tensor)
      source = {operand, size};
    if (size > itself.elements)
      source.elements *= itself.elements / size;
    if (source.getBytes() > largest.getBytes())
      largest = source;
  }
  return sources[value] =
             largest.getBytes() > itself.getBytes() ? itself : largest;
}

int64_t SourceSearch::collect(Value value, Producers &producers) {
  Operation *op = value.getDefiningOp();
  if (getNumElements(value) <= 1 || find(value).tensor == value ||
      producers.contains(op))
    return 0;
  Indexing indexing = *getCheapIndexing(value);
  for (auto [operand, access] : llvm::zip(op->getOperands(), indexing.accesses))
    if (access != Access::Repeated || !find(operand).tensor)
      indexing.cost += collect(operand, producers);
  producers.insert(op);
  return indexing.cost;
}

Producers treadle::findUnpacking(Value value) {
  SourceSearch search;
  Source source = search.find(value);
  if (!source.tensor)
    return {};
  Type element = getElementTypeOrSelf(source.tensor);
  Producers producers;
  if (!element.isInteger() || element.isInteger(1) ||
      2 * source.getBytes() > static_cast<double>(getByteSize(value)) ||
      source.elements * kMaxElementsPerInteger <
          static_cast<double>(getNumElements(value)) ||
      search.collect(value, producers) > kMaxTotalCost ||
      llvm::none_of(producers, llvm::IsaPred<ElementwiseOpInterface>))
    return {};
  return producers;
}

/// Whether a kernel computes `value` for its one user alone, so that this user
/// can join that kernel for nothing.
static bool hasOwnKernel(Value value) {
  for (; value.hasOneUse(); value = getViewed(value)) {
    auto op = value.getDefiningOp<IndexingOpInterface>();
    if (!op)
      return false;
    Indexing indexing = op.getIndexing();
    if (!getViewed(value))
      return indexing.kind == LoopKind::Loop ||
             indexing.kind == LoopKind::Contraction;
    if (indexing.accesses.front() != Access::Aligned)
      return false;
  }
  return false;
}

/// The ops of `select(c, x, y)`, perhaps nested, where `c` and `y` depend only
/// on positions and on scalars.
static Producers findMasks(Value value) {
  SourceSearch search;
  Producers producers;
  int64_t cost = 0;
  Value masked;
  while (true) {
    if (Value viewed = getViewed(value)) {
      if (getNumElements(viewed) < getNumElements(value))
        break;
      value = viewed;
      continue;
    }
    auto select = value.getDefiningOp<SelectOp>();
    if (!select || search.find(select->getOperand(0)).tensor)
      break;
    Value kept = select->getOperand(1), filler = select->getOperand(2);
    if (search.find(filler).tensor)
      std::swap(kept, filler);
    if (search.find(filler).tensor)
      break;
    cost += search.collect(select->getOperand(0), producers) +
            search.collect(filler, producers) + 1;
    producers.insert(select);
    value = masked = kept;
  }
  return !masked || cost > kMaxTotalCost || hasOwnKernel(masked) ? Producers()
                                                                 : producers;
}

Producers treadle::findOperandProducers(OpOperand &operand) {
  auto op = dyn_cast<ContractOp>(operand.getOwner());
  if (!op)
    return {};
  Producers unpacking = findUnpacking(operand.get());
  if (unpacking.empty())
    return findMasks(operand.get());
  if (&operand != &op.getLhsMutable())
    return unpacking;
  // A stored matrix on the left is read in place. For floats, that is better if
  // it is the smaller operand and is read many times. Integers of 16 bits take
  // little memory, and their products too little time to hide the unpacking.
  ContractionFactors factors(op);
  Type element = getElementTypeOrSelf(op.getLhs());
  if (llvm::any_of(
          unpacking,
          [](Operation *producer) {
            return getElementTypeOrSelf(producer->getResult(0)).isInteger(16);
          }) ||
      (isa<FloatType>(element) &&
       factors.getSize(factors.n) >
           std::max(factors.getSize(factors.m), kColumnsPerBlock)))
    return {};
  return unpacking;
}

static IntegerRange findRange(Value value, int64_t depth);

/// The least and the greatest value of f32 elements that are known to be
/// finite. This follows the way from random bits to a uniform number.
static std::optional<std::pair<double, double>> findRealRange(Value value,
                                                              int64_t depth) {
  Operation *op = value.getDefiningOp();
  if (!op || depth > kMaxRangeDepth || !getElementTypeOrSelf(value).isF32())
    return std::nullopt;
  if (Value viewed = isa<BitcastOp>(op) ? Value() : getViewed(value))
    return findRealRange(viewed, depth);
  SmallVector<double> ends;
  if (auto constant = dyn_cast<ConstantOp>(op);
      constant && constant.getValue().isSplat()) {
    ends = {constant.getValue().getSplatValue<float>()};
  } else if (isa<BitcastOp>(op) &&
             getElementTypeOrSelf(op->getOperand(0)).isInteger(32)) {
    // Positive floats are in the order of their bits.
    if (IntegerRange bits = findRange(op->getOperand(0), depth + 1);
        bits.isWithin(0, INT32_MAX))
      ends = {std::bit_cast<float>(int32_t(bits.min)),
              std::bit_cast<float>(int32_t(bits.max))};
  } else if (isa<ConvertOp>(op) &&
             getElementTypeOrSelf(op->getOperand(0)).isInteger(32)) {
    IntegerRange whole = findRange(op->getOperand(0), depth + 1);
    ends = {static_cast<float>(whole.min), static_cast<float>(whole.max)};
  } else if (isa<AddOp, SubOp, MulOp>(op)) {
    auto lhs = findRealRange(op->getOperand(0), depth + 1);
    auto rhs = lhs ? findRealRange(op->getOperand(1), depth + 1) : std::nullopt;
    if (!lhs || !rhs)
      return std::nullopt;
    for (double x : {lhs->first, lhs->second}) {
      for (double y : {rhs->first, rhs->second}) {
        // A product that is fused with a sum is not rounded.
        double exact = isa<AddOp>(op) ? x + y : isa<SubOp>(op) ? x - y : x * y;
        ends.append({exact, static_cast<float>(exact)});
      }
    }
  }
  if (ends.empty() || !llvm::all_of(ends, [](double end) {
        return std::abs(end) <= INT32_MAX;
      }))
    return std::nullopt;
  return std::pair(*llvm::min_element(ends), *llvm::max_element(ends));
}

static IntegerRange findRange(Value value, int64_t depth) {
  Type type = getElementTypeOrSelf(value);
  unsigned bits = type.getIntOrFloatBitWidth();
  bool isUnsigned = type.isUnsignedInteger() || bits == 1;
  IntegerRange any =
      isUnsigned ? IntegerRange{0, static_cast<int64_t>(llvm::maxUIntN(bits))}
                 : IntegerRange{llvm::minIntN(bits), llvm::maxIntN(bits)};
  Operation *op = value.getDefiningOp();
  if (!op || depth > kMaxRangeDepth)
    return any;
  if (isa<BitcastOp>(op)) {
    auto real = findRealRange(op->getOperand(0), depth + 1);
    return real && real->first > 0 && bits == 32
               ? IntegerRange{std::bit_cast<int32_t>(float(real->first)),
                              std::bit_cast<int32_t>(float(real->second))}
               : any;
  }
  if (Value viewed = isa<WindowsOp>(op) ? op->getOperand(0) : getViewed(value))
    return findRange(viewed, depth);
  auto of = [&](Value operand) { return findRange(operand, depth + 1); };
  IntegerRange range = any;
  if (auto constant = dyn_cast<ConstantOp>(op);
      constant && constant.getValue().isSplat()) {
    APInt number = constant.getValue().getSplatValue<APInt>();
    range.min = range.max = isUnsigned
                                ? static_cast<int64_t>(number.getZExtValue())
                                : number.getSExtValue();
  } else if (isa<ConvertOp>(op)) {
    Type from = getElementTypeOrSelf(op->getOperand(0));
    if (from.isInteger() && from.getIntOrFloatBitWidth() <= 32)
      range = of(op->getOperand(0));
    else if (auto real = findRealRange(op->getOperand(0), depth + 1);
             real && bits > 1)
      range = {static_cast<int64_t>(real->first),
               static_cast<int64_t>(real->second)};
  } else if (isa<AddOp, SubOp>(op) && bits > 1) {
    IntegerRange lhs = of(op->getOperand(0)), rhs = of(op->getOperand(1));
    range = isa<AddOp>(op) ? IntegerRange{lhs.min + rhs.min, lhs.max + rhs.max}
                           : IntegerRange{lhs.min - rhs.max, lhs.max - rhs.min};
  } else if (isa<MinOp, MaxOp>(op)) {
    IntegerRange lhs = of(op->getOperand(0)), rhs = of(op->getOperand(1));
    range = isa<MinOp>(op) ? IntegerRange{std::min(lhs.min, rhs.min),
                                          std::min(lhs.max, rhs.max)}
                           : IntegerRange{std::max(lhs.min, rhs.min),
                                          std::max(lhs.max, rhs.max)};
  } else if (isa<MulOp, OrOp>(op) && bits > 1) {
    IntegerRange lhs = of(op->getOperand(0)), rhs = of(op->getOperand(1));
    if (lhs.isWithin(0, INT32_MAX) && rhs.isWithin(0, INT32_MAX))
      range = isa<MulOp>(op)
                  ? IntegerRange{lhs.min * rhs.min, lhs.max * rhs.max}
                  : IntegerRange{std::max(lhs.min, rhs.min), lhs.max + rhs.max};
  } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
    if (findCombiner(reduce.getBody()) == Combiner::Max &&
        getNumElements(op->getOperand(0)) > 0) {
      IntegerRange input = of(op->getOperand(0)), init = of(op->getOperand(1));
      range = {std::max(input.min, init.min), std::max(input.max, init.max)};
    }
  } else if (isa<AndOp>(op)) {
    for (IntegerRange mask : {of(op->getOperand(0)), of(op->getOperand(1))})
      if (mask.min >= 0)
        range = {0, std::min(range.max, mask.max)};
  } else if (isa<SelectOp, PadOp>(op)) {
    OperandRange choices = op->getOperands().take_back(2);
    IntegerRange lhs = of(choices[0]), rhs = of(choices[1]);
    range = {std::min(lhs.min, rhs.min), std::max(lhs.max, rhs.max)};
  }
  // A value that its type cannot hold wraps around.
  return range.isWithin(any.min, any.max) ? range : any;
}

IntegerRange treadle::findIntegerRange(Value value) {
  return findRange(value, 0);
}
