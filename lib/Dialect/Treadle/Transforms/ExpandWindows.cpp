//===- ExpandWindows.cpp - Convolution and pooling ------------------------===//
//
// Each becomes a view of windows and one contraction or reduction. The views
// are never stored: they fuse into the kernel that reads them. For a
// convolution this is implicit im2col.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Transforms/ExpandWindows.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "Dialect/Treadle/Transforms/Polyphase.h"
#include "treadle/Dialect/Treadle/IR/Aliases.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/DebugLog.h"

using namespace mlir;

namespace treadle {

#define GEN_PASS_DEF_EXPANDWINDOWSPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"

/// Dilates and pads the listed dimensions, with zeros if `value` is null.
static Value pad(TensorBuilder &b, Value input, Value value,
                 IntegersRef dimensions, IntegersRef low, IntegersRef high,
                 IntegersRef dilations) {
  Integers none(getShape(input).size(), 0);
  Integers before = none, after = none, interior = none;
  for (auto [i, dimension] : llvm::enumerate(dimensions)) {
    before[dimension] = low[i];
    after[dimension] = high[i];
    interior[dimension] = dilations[i] - 1;
  }
  if (before == none && after == none && interior == none)
    return input;
  if (!value)
    value = b.zeros(getRankZeroType(input.getType()));
  return b.make<PadOp>(input, value, before, after, interior);
}

//===----------------------------------------------------------------------===//
// Convolution
//===----------------------------------------------------------------------===//

namespace {
/// A tensor, and the factor of each of its dimensions.
struct Factored {
  /// `byLayout[i]` is the factor of dimension `layout[i]`.
  Factored(Value value, IntegersRef layout, IntegersRef byLayout)
      : value(value),
        factors(applyPermutation(byLayout, invertPermutationVector(layout))) {}

  /// The dimension of each of the `wanted` factors.
  Integers find(IntegersRef wanted) const {
    return findPositions(factors, wanted);
  }

  /// Splits the dimension of `factor` into groups. The new, outer dimension
  /// gets the factor `group`.
  void split(TensorBuilder &b, int64_t factor, int64_t group, int64_t groups) {
    int64_t dimension = find(factor).front();
    Integers shape(getShape(value));
    shape[dimension] /= groups;
    shape.insert(shape.begin() + dimension, groups);
    factors.insert(factors.begin() + dimension, group);
    value = b.reshape(value, shape);
  }

  Value value;
  Integers factors;
};
} // namespace

/// A matmul has features in the lanes of its vectors, so one with few features
/// leaves most lanes idle. The taps of the last spatial dimension can fill
/// them, as in the kn2row algorithm. Those products are stored and read back,
/// so each must be a long enough sum.
static bool putsTapsInLanes(ConvolutionOp op) {
  constexpr int64_t kMaxFeatures = 6, kMinProducts = 48, kMinResults = 4096;
  Integers kernel =
      applyPermutation(getShape(op.getKernel()), op.getKernelLayout());
  if (kernel.size() < 3 || op.getFeatureGroups() * op.getBatchGroups() != 1 ||
      op.getStrides().back() != 1 || !op.getReversed().empty() ||
      getElementBytes(op.getType()) < 4)
    return false;
  int64_t features = kernel.back(), taps = kernel[kernel.size() - 3];
  int64_t positions = getShape(op)[op.getResultLayout().drop_back().back()];
  return features <= kMaxFeatures && taps > 1 &&
         taps * features > kMaxFeatures && taps <= kMaxUnrolledReduction &&
         (taps - 1) * op.getDilations().back() <= positions &&
         product(kernel) >= kMinProducts * taps * features &&
         getNumElements(op) >= kMinResults;
}

/// Sums `products[..., position + tap * dilation, tap, feature]` over the taps.
static Value sumDiagonals(TensorBuilder &b, Value products, int64_t dilation) {
  IntegersRef shape = getShape(products);
  int64_t dim = std::ssize(shape) - 3, taps = shape[dim + 1];
  Value flat = b.reshape(
      products, join(shape.take_front(dim), {shape[dim] * taps, shape.back()}));
  return b.sumAlong(b.make<WindowsOp>(flat, Integers{dim}, Integers{taps},
                                      /*strides=*/Integers{taps},
                                      Integers{dilation * taps + 1}),
                    dim + 2);
}

static Values expand(TensorBuilder &b, ConvolutionOp op) {
  if (getNumElements(op.getInput()) == 0 || getNumElements(op.getKernel()) == 0)
    return {b.zeros(op.getType())};
  if (Value sums = skipZeroProducts(b, op))
    return {sums};
  int64_t rank = op.getType().getRank();
  int64_t batch = 0, channel = rank - 1, feature = rank, group = rank + 1;
  Integers positions = range(1, rank - 1), taps = range(rank + 2, 2 * rank);

  // Channels go last, so that the sum over them reads memory in order. In the
  // gradient of a kernel the channels play the part of the batch, so an input
  // whose batch is last is left as it is.
  Integers natural = range(0, rank);
  Factored input(op.getInput(), op.getInputLayout(), natural);
  if (input.factors.back() != batch)
    input = {b.transpose(input.value, op.getInputLayout()), natural, natural};
  input.value = pad(b, input.value, {}, input.find(positions), op.getLow(),
                    op.getHigh(), op.getInputDilations());

  Factored kernel(op.getKernel(), op.getKernelLayout(),
                  join(taps, channel, feature));
  Integers sizes = lookUp(getShape(kernel.value), kernel.find(taps));

  Integers shape = applyPermutation(getShape(op), op.getResultLayout());
  Integers groupedShape = shape, resultFactors = range(0, rank - 1);
  if (int64_t groups = op.getFeatureGroups() * op.getBatchGroups();
      groups > 1) {
    input.split(b, op.getBatchGroups() > 1 ? batch : channel, group, groups);
    kernel.split(b, feature, group, groups);
    groupedShape.back() = groups;
    groupedShape.push_back(shape.back() / groups);
    resultFactors.push_back(group);
  }
  resultFactors.push_back(feature);

  bool hasTapsInLanes = putsTapsInLanes(op);
  if (hasTapsInLanes) {
    int64_t width = getShape(input.value)[input.find(positions.back()).front()];
    positions.pop_back();
    groupedShape = join(IntegersRef(shape).drop_back(2),
                        {width, sizes.pop_back_val(), shape.back()});
    resultFactors.insert(resultFactors.end() - 1, taps.pop_back_val());
  }
  input.value = b.make<WindowsOp>(input.value, input.find(positions), sizes,
                                  op.getStrides().take_front(taps.size()),
                                  op.getDilations().take_front(taps.size()));
  input.factors.append(taps);
  Integers reversed = input.find(lookUp(taps, op.getReversed()));
  if (!reversed.empty())
    input.value = b.make<ReverseOp>(input.value, reversed);

  Value sums = b.make<ContractOp>(getTypeLike(op, groupedShape), input.value,
                                  kernel.value, input.factors, kernel.factors,
                                  resultFactors, op.getPrecisionAttr());
  if (hasTapsInLanes)
    sums = sumDiagonals(b, sums, op.getDilations().back());
  return {b.transpose(b.reshape(sums, shape),
                      invertPermutationVector(op.getResultLayout()))};
}

//===----------------------------------------------------------------------===//
// Pooling
//===----------------------------------------------------------------------===//

/// Reduces the windows of padded inputs. The caller gives the op its body.
static ReduceOp reduceWindows(TensorBuilder &b, Values inputs, ValueRange inits,
                              IntegersRef sizes, IntegersRef strides,
                              IntegersRef dilations) {
  int64_t rank = sizes.size();
  Integers moving = range(0, rank);
  llvm::erase_if(moving,
                 [&](int64_t i) { return sizes[i] == 1 && strides[i] == 1; });
  for (Value &input : inputs)
    input =
        b.make<WindowsOp>(input, moving, lookUp(sizes, moving),
                          lookUp(strides, moving), lookUp(dilations, moving));
  return b.make<ReduceOp>(inputs, inits, range(rank, rank + moving.size()));
}

static std::optional<int64_t> matchCumulative(ReduceWindowOp op) {
  std::optional<int64_t> found;
  for (auto [i, size] : llvm::enumerate(getShape(op.getInputs()[0]))) {
    int64_t window = op.getSizes()[i], low = op.getLow()[i],
            high = op.getHigh()[i];
    if (op.getStrides()[i] != 1 || op.getDilations()[i] != 1 ||
        op.getInputDilations()[i] != 1 || std::min(low, high) != 0 ||
        std::max(low, high) != window - 1)
      return std::nullopt;
    if (window == 1)
      continue;
    if (found || window < size)
      return std::nullopt;
    found = i;
  }
  return found;
}

ScanOp buildScan(ReduceWindowOp op) {
  std::optional<int64_t> dimension = matchCumulative(op);
  if (!dimension)
    return {};
  OpBuilder builder(op);
  auto scan =
      ScanOp::create(builder, op.getLoc(), op.getInputs(), op.getInits(),
                     *dimension, /*reverse=*/op.getLow()[*dimension] == 0);
  scan.getBody().takeBody(op.getBody());
  scan->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  return scan;
}

/// The gradient of a pooled sum is a pooled sum of a dilated input, and JAX
/// writes that dilation as a pad. This moves it into the op's attributes.
static void absorbDilation(TensorBuilder &b, ReduceWindowOp op) {
  Value input = op.getInputs().front();
  auto widening = input.getDefiningOp<ConvertOp>();
  auto padding =
      (widening ? widening.getInput() : input).getDefiningOp<PadOp>();
  auto isAll = [](IntegersRef list, int64_t value) {
    return llvm::count(list, value) == std::ssize(list);
  };
  if (op.getNumResults() != 1 || !padding || isAll(padding.getInterior(), 0) ||
      !matchPattern(padding.getValue(), m_PosZeroFloat()) ||
      !matchPattern(op.getInits().front(), m_PosZeroFloat()) ||
      !isAll(op.getInputDilations(), 1) || !isAll(op.getLow(), 0) ||
      !isAll(op.getHigh(), 0))
    return;
  op.getInputsMutable().assign(
      b.convert(padding.getInput(), getElementTypeOrSelf(input)));
  op.setLow(padding.getLow());
  op.setHigh(padding.getHigh());
  op.setInputDilations(llvm::map_to_vector(
      padding.getInterior(), [](int64_t holes) { return holes + 1; }));
}

/// Reduces only the real elements of each window of a dilated input. The holes
/// hold the init, which may be combined any number of times. Returns null if
/// there are no holes to skip.
static Value skipHoles(TensorBuilder &b, ReduceWindowOp op) {
  Array input(b, op.getInputs().front()), init(b, op.getInits().front());
  SmallVector<WindowAxis> axes;
  for (int64_t dim : llvm::seq(input.rank()))
    axes.push_back({input.size(dim), getShape(op.getResult(0))[dim],
                    op.getSizes()[dim], op.getStrides()[dim],
                    op.getDilations()[dim], op.getInputDilations()[dim],
                    op.getLow()[dim]});
  if (op.getNumResults() != 1 || input.count() == 0 ||
      llvm::all_of(axes, [](WindowAxis axis) { return axis.getPeriod() == 1; }))
    return {};
  Polyphase polyphase(input, init, /*firstDim=*/0, axes);
  int64_t rank = input.rank();
  return polyphase.build([&](const PhaseClass &phases) {
    if (llvm::is_contained(phases.taps, 0))
      return broadcastTo(init, phases.getResultShape());
    auto reduce = b.make<ReduceOp>(Values{polyphase.getWindows(phases)},
                                   op.getInits(), range(rank, 2 * rank));
    IRMapping mapping;
    op.getBody().cloneInto(&reduce.getBody(), mapping);
    return broadcastAlong({b, reduce.getResult(0)}, phases.getResultShape(),
                          deinterleave(range(2 * rank)).first);
  });
}

static Values expand(TensorBuilder &b, ReduceWindowOp op) {
  absorbDilation(b, op);
  if (Value pooled = skipHoles(b, op))
    return {pooled};
  if (ScanOp scan = buildScan(op))
    return scan.getResults();
  Values padded;
  for (auto [input, init] : llvm::zip(op.getInputs(), op.getInits()))
    padded.push_back(pad(b, input, init, range(0, op.getSizes().size()),
                         op.getLow(), op.getHigh(), op.getInputDilations()));
  ReduceOp reduction = reduceWindows(b, padded, op.getInits(), op.getSizes(),
                                     op.getStrides(), op.getDilations());
  reduction.getBody().takeBody(op.getBody());
  return reduction->getResults();
}

/// The body of the reduction that chooses an element of each window. It
/// compares the next (value, position) with the one chosen so far. The position
/// is -1 for padding, and while none has been chosen.
static Values choose(TensorBuilder &b, Region &select, ValueRange arguments) {
  Value held = arguments[0], heldAt = arguments[1];
  Value next = arguments[2], nextAt = arguments[3];
  IRMapping mapping;
  mapping.map(select.getArguments(), Values{held, next});
  for (Operation &op : select.front().without_terminator())
    b.getBuilder().clone(op, mapping);
  Value prefersHeld =
      mapping.lookupOrDefault(select.front().back().getOperand(0));

  Value zero = b.zeros(heldAt.getType());
  Value holdsOne = b.make<CompareOp>(heldAt, zero, Direction::GE);
  Value isPadding = b.make<CompareOp>(nextAt, zero, Direction::LT);
  Value keep = b.make<OrOp>(isPadding, b.make<AndOp>(holdsOne, prefersHeld));
  return {b.make<SelectOp>(keep, held, next),
          b.make<SelectOp>(keep, heldAt, nextAt)};
}

/// Whether the windows lie side by side, and their gradients are added.
static bool hasAdjoiningWindows(SelectAndScatterOp op) {
  auto isZero = [](int64_t padding) { return padding == 0; };
  return op.getSizes() == op.getStrides() &&
         llvm::all_of(op.getLow(), isZero) &&
         llvm::all_of(op.getHigh(), isZero) &&
         findCombiner(op.getScatter()) == Combiner::Add;
}

/// Each element is then in at most one window, and can look up whether that has
/// chosen it. Unlike a scatter, this fuses into whatever reads the gradient.
static Value gatherFromWindows(TensorBuilder &b, SelectAndScatterOp op,
                               Value positions, Value chosen) {
  Integers split, covered;
  for (auto [count, size] : llvm::zip(getShape(chosen), op.getSizes())) {
    split.append({count, size});
    covered.push_back(count * size);
  }
  auto spread = [&](Value byWindow) {
    return reshape(broadcastAlong({b, byWindow}, split,
                                  deinterleave(range(split.size())).first),
                   covered);
  };
  Array init(b, op.getInit());
  Integers none(covered.size(), 0), rest(getShape(op));
  for (auto [size, taken] : llvm::zip(rest, covered))
    size -= taken;
  Array isChosen = spread(chosen) == slice({b, positions}, none, covered);
  return pad(select(isChosen, init + spread(op.getSource()), init), init, none,
             rest);
}

static Values expand(TensorBuilder &b, SelectAndScatterOp op) {
  IntegersRef shape = getShape(op);
  if (getNumElements(op.getSource()) == 0)
    return {b.broadcast(op.getInit(), shape)};
  // Leading dimensions that no window crosses are a batch, for threads to
  // divide.
  int64_t rank = shape.size(), batchRank = 0;
  while (batchRank < rank && op.getSizes()[batchRank] == 1 &&
         op.getStrides()[batchRank] == 1 && op.getLow()[batchRank] == 0 &&
         op.getHigh()[batchRank] == 0)
    ++batchRank;
  int64_t count = product(shape.drop_front(batchRank));
  Integers flatShape = join(shape.take_front(batchRank), count);
  Type position =
      b.getBuilder().getIntegerType(llvm::isInt<32>(count) ? 32 : 64);
  Value flat =
      b.make<IotaOp>(RankedTensorType::get(flatShape, position), batchRank);
  Values inputs = {op.getInput(), b.reshape(flat, shape)};
  Values inits = {op.getInit(), b.integers(getRankZeroType(position), -1)};
  Integers ones(rank, 1);
  for (auto [input, init] : llvm::zip(inputs, inits))
    input =
        pad(b, input, init, range(0, rank), op.getLow(), op.getHigh(), ones);

  ReduceOp chosen =
      reduceWindows(b, inputs, inits, op.getSizes(), op.getStrides(), ones);
  Type value = inits[0].getType(), at = inits[1].getType();
  b.fill(chosen.getBody(), {value, at, value, at}, [&](ValueRange arguments) {
    return choose(b, op.getSelect(), arguments);
  });

  if (hasAdjoiningWindows(op))
    return {gatherFromWindows(b, op, inputs[1], chosen.getResult(1))};

  // A window of nothing but padding gives -1, which the scatter drops.
  auto scatter = b.make<ScatterOp>(
      b.broadcast(op.getInit(), flatShape), op.getSource(), chosen.getResult(1),
      /*window_dims=*/IntegersRef(), /*inserted_dims=*/Integers{batchRank},
      range(0, batchRank), range(0, batchRank),
      /*index_map=*/Integers{batchRank}, /*index_vector_dim=*/rank);
  scatter.getBody().takeBody(op.getScatter());
  return {b.reshape(scatter.getResult(0), shape)};
}

static Values expand(Operation *op) {
  OpBuilder builder(op);
  TensorBuilder b(builder, op->getLoc());
  // Negative padding can leave less than nothing, which no pad can express.
  if (getNumElements(op->getResult(0)) == 0)
    return llvm::map_to_vector(op->getResultTypes(),
                               [&](Type type) { return b.zeros(type); });
  if (auto convolution = dyn_cast<ConvolutionOp>(op))
    return expand(b, convolution);
  if (auto pooling = dyn_cast<ReduceWindowOp>(op))
    return expand(b, pooling);
  return expand(b, cast<SelectAndScatterOp>(op));
}

void expandWindows(Operation *op) {
  op->replaceAllUsesWith(expand(op));
  op->erase();
}

namespace {
struct ExpandWindowsPass : impl::ExpandWindowsPassBase<ExpandWindowsPass> {
  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      if (!isa<ConvolutionOp, ReduceWindowOp, SelectAndScatterOp>(op))
        return;
      LDBG("treadle-expand-windows")
          << "expanding '" << op->getName() << "' at " << op->getLoc();
      ++numExpanded;
      expandWindows(op);
    });
  }
};
} // namespace

} // namespace treadle
