//===- KernelBuilder.cpp - The loops and memory of a CPU kernel -----------===//

#include "Codegen/CPU/Kernel.h"

#include "Codegen/LLVMLowering.h"
#include "Codegen/LoopNest.h"
#include "treadle/Runtime/ExecutableABI.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

//===----------------------------------------------------------------------===//
// Vector plans
//===----------------------------------------------------------------------===//

bool VectorPlan::crossesPadding(ArrayRef<Index> extents) const {
  return first < last && !extents.empty() &&
         !areWhole(extents.slice(first + 1, last - first - 1));
}

SmallVector<int64_t> VectorPlan::collapse(ArrayRef<int64_t> shape,
                                          int64_t extent) const {
  SmallVector<int64_t> collapsed(shape.take_front(first));
  collapsed.push_back(extent);
  llvm::append_range(collapsed, shape.drop_front(last));
  return collapsed;
}

Indices VectorPlan::collapse(ArrayRef<int64_t> shape,
                             ArrayRef<Index> extents) const {
  if (extents.empty())
    return {};
  int64_t step = lanes * period;
  Indices collapsed(extents.take_front(first));
  collapsed.push_back((countLeading(extents.slice(first, last - first),
                                    shape.slice(first, last - first)) +
                       (step - 1))
                          .floorDiv(step));
  llvm::append_range(collapsed, extents.drop_front(last));
  return collapsed;
}

Indices VectorPlan::expand(ArrayRef<int64_t> shape, ArrayRef<Index> collapsed,
                           const Index &position) const {
  Indices index(collapsed.take_front(first));
  index.append(delinearize(position, shape.slice(first, last - first)));
  llvm::append_range(index, collapsed.drop_front(first + 1));
  return index;
}

SmallVector<VectorPlan> cpu::getVectorPlans(ArrayRef<int64_t> shape,
                                            int64_t lanes) {
  SmallVector<VectorPlan> plans;
  auto add = [&](size_t first, size_t last) {
    VectorPlan plan{first, last, lanes};
    plan.lanes = std::min(
        lanes, static_cast<int64_t>(llvm::PowerOf2Ceil(plan.getExtent(shape))));
    plans.push_back(plan);
  };
  size_t rank = shape.size();
  for (size_t dim = rank; dim-- > 0;)
    if (shape[dim] > 1)
      add(dim, rank);
  for (size_t dim = rank; dim-- > 0;)
    if (shape[dim] > 1 && llvm::product_of(shape.drop_front(dim + 1)) > 1)
      add(dim, dim + 1);
  plans.push_back({rank, rank, 1});
  return plans;
}

//===----------------------------------------------------------------------===//
// Set-up and memory
//===----------------------------------------------------------------------===//

static Block *createBody(Kernel &kernel, FusionOp fusion) {
  Builder builder(fusion.getContext());
  auto pointer = builder.getType<LLVM::LLVMPointerType>();
  Type i64 = builder.getI64Type();
  kernel.function =
      createFunction(fusion.getLoc(), {}, {pointer, i64, i64, pointer});
  return &kernel.function->front();
}

KernelBuilder::KernelBuilder(Kernel &kernel, FusionOp fusion,
                             const Target &target, bool isParallel,
                             const KernelOptions &options)
    : FusionEmitter(createBody(kernel, fusion), fusion.getLoc(),
                    target.vectorBytes),
      kernel(kernel), target(target), isParallel(isParallel),
      isPacked(countLanes(fusion, target, 1) * 4 > target.vectorBytes),
      strips(options.strips),
      strip(variable(kernel.function->getArgument(1), 0, strips.count() - 1)),
      neededTiles(
          strips.isPartlyNeeded
              ? variable(kernel.function->getArgument(2), 1, strips.size)
              : strips.size),
      extents(fusion) {
  Value table = kernel.function->getArgument(0);
  Buffer pointers{table, table.getType()};
  SmallVector<Buffer> buffers;
  for (Value tensor : getTensors(fusion))
    buffers.push_back(describeBuffer(
        pointers.load(*this, static_cast<int64_t>(buffers.size())), tensor));
  for (unsigned number : options.isStripOnly.set_bits()) {
    Buffer &buffer = buffers[number];
    int64_t perTile = buffer.size / strips.tiles;
    buffer.size = perTile * strips.size;
    buffer.origin = getFirstTile() * perTile;
  }
  enter(fusion, buffers);
  for (auto op : fusion.getBody().getOps<IndexingOpInterface>()) {
    Indexing indexing = op.getIndexing();
    mayChoose |= indexing.kind == LoopKind::Loop && indexing.cost != 0 &&
                 llvm::is_contained(indexing.accesses, Access::Partial);
  }
}

bool KernelBuilder::hasGather() const {
  return kernel.function
      ->walk([](LLVM::masked_gather) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

Buffer KernelBuilder::allocateStack(Type element, int64_t size) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&kernel.function->getBody().front());
  Buffer buffer{{}, element, size};
  buffer.pointer = create<LLVM::AllocaOp>(
      builder.getType<LLVM::LLVMPointerType>(), buffer.getMemoryType(),
      constant(builder.getI64Type(), size), TREADLE_ALIGNMENT);
  return buffer;
}

Buffer KernelBuilder::allocateScratch(Type element, int64_t size) {
  Buffer bytes{kernel.function->getArgument(3), builder.getI8Type()};
  Buffer buffer{bytes.getAddress(*this, kernel.scratchBytes), element, size};
  kernel.scratchBytes += static_cast<int64_t>(
      llvm::alignTo(size * getElementBytes(element), TREADLE_ALIGNMENT));
  return buffer;
}

/// The cache lines that the lanes touch. If that depends on more than the lane,
/// each is taken to have its own.
static int64_t countLines(const Buffer &buffer, const Index &position,
                          int64_t lanes) {
  Index offsets = position.filter(
      [](const Index::Term &term) { return term.atom->isVarying(); });
  llvm::SmallDenseSet<int64_t, 16> lines;
  for (int64_t lane : llvm::seq(lanes)) {
    std::optional<int64_t> offset = offsets.getValueInLane(lane);
    if (!offset)
      return lanes;
    lines.insert(*offset * getElementBytes(buffer.element) / kCacheLineBytes);
  }
  return lines.size();
}

void KernelBuilder::notifyAccess(const Buffer &buffer, const Index &position) {
  if (recordedAccesses)
    recordedAccesses->push_back({buffer, position});
  if (chargesLines &&
      buffer.size * getElementBytes(buffer.element) > target.l1Bytes)
    addCost(kCacheLineCost *
            static_cast<double>(countLines(buffer, position, getLanes())));
  if (isPrefetching && position.getLaneStride() == 1 &&
      buffer.size * getElementBytes(buffer.element) > target.l2Bytes)
    buffer.prefetch(*this, position - Index::lane(getLanes()));
}

void KernelBuilder::prefetchReads(function_ref<void()> read) {
  llvm::SaveAndRestore prefetching(isPrefetching, true);
  read();
}

SmallVector<ElementEmitter::Place>
KernelBuilder::findAccesses(function_ref<void()> build) {
  SmallVector<Place> accesses;
  dryRun([&] {
    llvm::SaveAndRestore recording(
        recordedAccesses, static_cast<SmallVectorImpl<Place> *>(&accesses));
    build();
  });
  return accesses;
}

void KernelBuilder::prefetchAccesses(int64_t size, function_ref<void()> build) {
  for (const auto &[buffer, position] : findAccesses(build))
    if (buffer.size == size && getDepth(position) <= getInnermostDepth())
      buffer.prefetch(*this, position);
}

void KernelBuilder::call(const MicrokernelCall &call) {
  kernel.microkernels.insert(call.callee);
  create<LLVM::CallOp>(TypeRange(), call.callee.name, call.operands);
}

void KernelBuilder::transposeSquare(const Buffer &square, int64_t lanes,
                                    const Buffer &target, const Index &position,
                                    int64_t rowStride) {
  addCost(kTransposeCostPerRow * static_cast<double>(lanes));
  call(getTransposeCall(getElementBytes(square.element), lanes,
                        {.source = square.pointer,
                         .target = target.getAddress(*this, position),
                         .targetStride = materialize(rowStride)}));
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

/// Declares the work units, and returns the range of those that one call runs.
std::pair<Index, Index> KernelBuilder::getUnitRange(int64_t units) {
  kernel.units = units;
  return {variable(kernel.function->getArgument(1), 0, units - 1),
          variable(kernel.function->getArgument(2), 1, units)};
}

void KernelBuilder::forEachUnit(ArrayRef<int64_t> shape, Body body,
                                ArrayRef<Index> limits) {
  if (!areWhole(limits))
    return forEachNeeded(shape, limits, shape.size(), body);
  int64_t units = kernel.possibleUnits = llvm::product_of(shape);
  if (!isParallel || units == 1)
    return loops(shape, body);
  auto [begin, end] = getUnitRange(units);
  loop(begin, end, {}, [&](const Index &unit, ValueRange) {
    body(delinearize(unit, shape));
    return Elements();
  });
}

void KernelBuilder::forEachBlock(
    ArrayRef<int64_t> shape, int64_t parts,
    function_ref<void(ArrayRef<Index>, const Index &, const Index &)> body,
    ArrayRef<Index> limits) {
  int64_t blocks = llvm::product_of(shape);
  if (!isParallel || parts == 1 || blocks >= kMinUndividedBlocks ||
      !areWhole(limits)) {
    forEachUnit(
        shape, [&](ArrayRef<Index> index) { body(index, 0, parts); }, limits);
    kernel.possibleUnits = blocks * parts;
    return;
  }
  kernel.unitsPerBlock = parts;
  auto [begin, end] = getUnitRange(blocks * parts);
  loop(begin.floorDiv(parts), (end + (parts - 1)).floorDiv(parts), {},
       [&](const Index &block, ValueRange) {
         Index first = min(block * parts - begin, 0) * -1;
         Index last = min(end - block * parts, parts);
         body(delinearize(block, shape),
              variable(materialize(first), 0, parts - 1),
              variable(materialize(last), 1, parts));
         return Elements();
       });
}

LogicalResult
KernelBuilder::buildParallelLoop(FusionOp fusion, ArrayRef<int64_t> shape,
                                 const KernelStrategies::Body &body) {
  LogicalResult built = rejectTiles();
  if (succeeded(built))
    forEachIndex(shape, [&](ArrayRef<Index> index) {
      built = buildLoopNest(*this, kernel, fusion, body, index,
                            [&](Type element, int64_t size) {
                              return allocateScratch(element, size);
                            });
    });
  return built;
}

Index KernelBuilder::getFirstTile() const {
  int64_t perSection = strips.countPerSection();
  return strip.floorDiv(perSection) * strips.section +
         strip.mod(perSection) * strips.size;
}

Index KernelBuilder::countTiles() {
  if (strips.isPartlyNeeded)
    return neededTiles;
  return min(strips.size, strips.section - strip.mod(strips.countPerSection()) *
                                               strips.size);
}

/// Each strip starts at a multiple of this many tiles.
int64_t KernelBuilder::getTileStep() const {
  return strips.section == strips.tiles ? strips.size : 1;
}

/// `perStep` is the number of iterations for `getTileStep` tiles.
void KernelBuilder::forEachIndexOfStrip(ArrayRef<int64_t> shape,
                                        int64_t perStep, Body body,
                                        ArrayRef<Index> limits) {
  ArrayRef<int64_t> outer = shape;
  while (!outer.empty() && perStep % outer.back() == 0)
    perStep /= outer.consume_back();
  Index first = getFirstTile().floorDiv(getTileStep()) * perStep;
  Index count = getTileStep() == 1
                    ? countTiles() * perStep
                    : min(perStep, llvm::product_of(outer) - first);
  if (strips.isPartlyNeeded && getTileStep() != 1)
    count = min(
        count,
        (neededTiles * perStep + (getTileStep() - 1)).floorDiv(getTileStep()));
  Indices whole(shape.begin(), shape.end());
  loop(count, [&](const Index &step) {
    loopsUpTo(
        (limits.empty() ? ArrayRef(whole) : limits).drop_front(outer.size()),
        delinearize(first + step, outer), body);
  });
}

void KernelBuilder::forEachIndex(ArrayRef<int64_t> shape, Body body,
                                 ArrayRef<Index> limits) {
  if (isInner())
    return forEachIndexOfStrip(
        shape, llvm::product_of(shape) / strips.tiles * getTileStep(), body,
        limits);
  if (!areWhole(limits)) {
    // Any extent may be 1, so only a short, static rest stays in one unit.
    size_t numOuter = shape.size();
    while (limits[numOuter - 1].isConstant() &&
           llvm::product_of(shape.drop_front(numOuter - 1)) <=
               kIterationsPerUnit)
      --numOuter;
    return forEachNeeded(shape, limits, numOuter, body);
  }
  if (!isParallel)
    return forEachUnit(shape, body);
  size_t numOuter = 0;
  int64_t units = 1;
  while (numOuter < shape.size() && units < kWantedUnits)
    units *= shape[numOuter++];
  ArrayRef<int64_t> outer = shape.take_front(numOuter);
  ArrayRef<int64_t> inner = shape.drop_front(numOuter);
  auto withInnerLoops = [&](Indices index) {
    loops(inner, [&](ArrayRef<Index> rest) {
      llvm::append_range(index, rest);
      body(index);
    });
  };
  if (llvm::product_of(inner) > 1 || outer.empty() || units == outer.back())
    return forEachUnit(
        outer, [&](ArrayRef<Index> index) { withInnerLoops(Indices(index)); });

  // The innermost loop is needed for work units too, so it is cut into pieces.
  while (outer.back() == 1) {
    outer = outer.drop_back();
    inner = shape.drop_front(outer.size());
  }
  int64_t tripCount = outer.back();
  int64_t piece =
      units == tripCount
          ? 1
          : std::clamp<int64_t>(units / kWantedUnits, 1,
                                std::min(tripCount, kIterationsPerUnit));
  SmallVector<int64_t> pieces(outer);
  pieces.back() = llvm::divideCeilSigned(tripCount, piece);
  forEachUnit(pieces, [&](ArrayRef<Index> unit) {
    Index start = unit.back() * piece;
    loop(start, min(start + piece, tripCount), {},
         [&](const Index &iteration, ValueRange) {
           Indices index(unit);
           index.back() = iteration;
           withInnerLoops(index);
           return Elements();
         });
  });
}

Elements
KernelBuilder::buildVector(const Index &number, int64_t extent, int64_t lanes,
                           function_ref<Elements(const Index &)> build) {
  Index position = number * lanes + Index::lane(lanes);
  auto buildUpTo = [&](const Index &checked, int64_t limit) {
    return withLanes(lanes, checked, limit, [&] { return build(position); });
  };
  // No mask is needed here, even if the range of `number` is too loose to show
  // it.
  if (extent % lanes == 0)
    return buildUpTo(0, 1);
  if ((target.hasMaskRegisters &&
       (!isPacked || lanes * 4 <= target.vectorBytes)) ||
      number.isConstant())
    return buildUpTo(position, extent);
  // Masks are slow without mask registers. So they are if their 32-bit
  // positions take more registers than the data does. Then only the last vector
  // has one.
  return branch(
      test({{number, 0, extent / lanes}}), [&] { return buildUpTo(0, 1); },
      [&] { return buildUpTo(Index::lane(lanes), extent % lanes); },
      /*guardsReads=*/false);
}

void KernelBuilder::atVector(const Index &number, int64_t extent, int64_t lanes,
                             function_ref<void(const Index &)> body,
                             int64_t run) {
  auto buildAt = [&](const Index &position) {
    body(position);
    return Elements();
  };
  auto buildAny = [&] { return buildVector(number, extent, lanes, buildAt); };
  Index start = number * lanes;
  if (run <= lanes || extent % run != 0 || number.isConstant()) {
    buildAny();
    return;
  }
  auto buildWithinRun = [&] {
    Index whole =
        variable(materialize(start.floorDiv(run)), 0, extent / run - 1);
    Index within = variable(materialize(start.mod(run)), 0, run - lanes);
    return withLanes(lanes, 0, 1, [&] {
      return buildAt(whole * run + within + Index::lane(lanes));
    });
  };
  branchMostly({start.mod(run), 0, run - lanes + 1},
               static_cast<double>(run - lanes + 1) / static_cast<double>(run),
               buildWithinRun, buildAny);
}

void KernelBuilder::forEachVectorOfBlock(
    const Index &first, const Index &block, int64_t extent, int64_t lanes,
    function_ref<void(const Index &, const Index &)> body, int64_t run) {
  Index firstVector = first.floorDiv(lanes);
  loop(min(block.floorDiv(lanes),
           llvm::divideCeilSigned(extent, lanes) - firstVector),
       [&](const Index &vector) {
         atVector(
             firstVector + vector, extent, lanes,
             [&](const Index &position) {
               body(vector * lanes + Index::lane(lanes), position);
             },
             run);
       });
}

/// Turns a condition on x / n into one on x, which is linear in the lane if a
/// vector runs across rows of n.
static ElementBuilder::Condition
undoDivision(ElementBuilder::Condition condition) {
  const Index &index = condition.index;
  for (const Index::Term &term : index.getTerms()) {
    const IndexAtom &atom = *term.atom;
    if (atom.kind != IndexAtom::Kind::Quotient || term.factor != 1 ||
        !atom.isVarying())
      continue;
    auto scale = [&](int64_t bound) {
      return std::clamp(bound, index.getMin(), index.getMax() + 1) *
             atom.number;
    };
    return {(index - Index(term)) * atom.number + atom.dividend,
            scale(condition.begin), scale(condition.end)};
  }
  return condition;
}

Value KernelBuilder::choose(ArrayRef<Condition> given,
                            function_ref<Value()> inside,
                            function_ref<Value()> outside) {
  auto conditions = llvm::map_to_vector(given, undoDivision);
  if (recordedConditions)
    llvm::append_range(*recordedConditions, conditions);
  return FusionEmitter::choose(conditions, inside, outside);
}

/// A pad or a concatenation divides a row into segments. Returns the longest
/// range of vectors that lie wholly in one segment, or an empty range if the
/// row is not divided.
std::pair<int64_t, int64_t>
KernelBuilder::findInterior(const Index &number, int64_t extent, int64_t lanes,
                            function_ref<void(const Index &)> body) {
  SmallVector<Condition> conditions;
  dryRun([&] {
    llvm::SaveAndRestore recording(
        recordedConditions,
        static_cast<SmallVectorImpl<Condition> *>(&conditions));
    atVector(number, extent, lanes, body);
  });
  SmallVector<int64_t> edges = {0, extent};
  for (const Condition &condition : conditions) {
    Index shift = condition.index - number * lanes - Index::lane(lanes);
    for (int64_t bound : {condition.begin, condition.end})
      if (int64_t edge = bound - shift.getConstantTerm();
          shift.isConstant() && edge > 0 && edge < extent)
        edges.push_back(edge);
  }
  llvm::sort(edges);
  std::pair<int64_t, int64_t> longest;
  for (auto [from, to] : llvm::zip(edges, llvm::drop_begin(edges))) {
    int64_t begin = llvm::divideCeilSigned(from, lanes), end = to / lanes;
    if (edges.size() > 2 && end - begin > longest.second - longest.first)
      longest = {begin, end};
  }
  return longest;
}

static SmallVector<int64_t> countVectors(ArrayRef<int64_t> shape,
                                         const VectorPlan &plan) {
  return plan.collapse(shape, llvm::divideCeilSigned(plan.getExtent(shape),
                                                     plan.lanes * plan.period));
}

void KernelBuilder::atPeriod(ArrayRef<int64_t> shape, const VectorPlan &plan,
                             ArrayRef<Index> collapsed, Body body) {
  const Index &number = collapsed[plan.first];
  int64_t extent = plan.getExtent(shape), step = plan.lanes * plan.period;
  int64_t numWhole = extent / step;
  auto buildAt = [&](const Index &position) {
    body(plan.expand(shape, collapsed, position));
  };
  auto buildWhole = [&] {
    Index start = variable(materialize(number), 0, numWhole - 1) * step;
    for (int64_t vector : llvm::seq(plan.period))
      withLanes(plan.lanes, 0, 1, [&] {
        buildAt(start + vector * plan.lanes + Index::lane(plan.lanes));
        return Elements();
      });
    return Elements();
  };
  auto buildRest = [&] {
    int64_t rest = extent % step;
    loop(llvm::divideCeilSigned(rest, plan.lanes), [&](const Index &vector) {
      atVector(vector, rest, plan.lanes, [&](const Index &position) {
        buildAt(position + (extent - rest));
      });
    });
    return Elements();
  };
  if (extent % step == 0)
    buildWhole();
  else
    branchMostly({number, 0, numWhole},
                 static_cast<double>(numWhole) /
                     static_cast<double>(numWhole + 1),
                 buildWhole, buildRest);
}

void KernelBuilder::atPlannedVector(ArrayRef<int64_t> shape,
                                    const VectorPlan &plan,
                                    ArrayRef<Index> collapsed, Body body) {
  if (plan.period != 1)
    return atPeriod(shape, plan, collapsed, body);
  const Index &number = collapsed[plan.first];
  int64_t extent = plan.getExtent(shape), lanes = plan.lanes;
  auto buildAt = [&](const Index &position) {
    body(plan.expand(shape, collapsed, position));
  };
  auto buildAny = [&] { atVector(number, extent, lanes, buildAt); };
  if (!mayChoose || lanes == 1 || extent < kMinInteriorVectors * lanes ||
      llvm::product_of(shape) < kMinInteriorElements || number.isConstant())
    return buildAny();
  auto [begin, end] = findInterior(number, extent, lanes, buildAt);
  double fraction = static_cast<double>((end - begin) * lanes) /
                    static_cast<double>(extent + lanes);
  if (fraction < kMinInteriorFraction)
    return buildAny();
  // Given the interior's narrower range, the emitter drops the bounds tests.
  auto buildInterior = [&] {
    atVector(variable(materialize(number), begin, end - 1), extent, lanes,
             buildAt);
    return Elements();
  };
  branchMostly({number, begin, end}, fraction, buildInterior, [&] {
    buildAny();
    return Elements();
  });
}

LogicalResult KernelBuilder::forEachVectorNumber(ArrayRef<int64_t> shape,
                                                 const VectorPlan &plan,
                                                 Body body,
                                                 ArrayRef<Index> limits) {
  SmallVector<int64_t> counts = countVectors(shape, plan);
  if (plan.crossesPadding(limits))
    return reject("would have vectors that run across the padding");
  Indices needed = plan.collapse(shape, limits);
  if (!isInner()) {
    forEachIndex(counts, body, needed);
    return success();
  }
  // A strip may end after any vector, unless partial ones come before it. Then
  // it must end with a row.
  int64_t extent = plan.getExtent(shape), step = plan.lanes * plan.period;
  int64_t trailing = llvm::product_of(shape.drop_front(plan.last));
  int64_t total = llvm::product_of(shape);
  int64_t run =
      extent % step == 0 || extent * trailing == total ? step : extent;
  int64_t elements = total / strips.tiles * getTileStep();
  if (elements % (run * trailing) != 0)
    return reject("would have a vector that lies in two strips");
  forEachIndexOfStrip(
      counts, elements / run * llvm::divideCeilSigned(run, step), body, needed);
  return success();
}

LogicalResult KernelBuilder::forEachVector(ArrayRef<int64_t> shape,
                                           const VectorPlan &plan, Body body,
                                           ArrayRef<Index> limits) {
  return forEachVectorNumber(
      shape, plan,
      [&](ArrayRef<Index> collapsed) {
        atPlannedVector(shape, plan, collapsed, body);
      },
      limits);
}

void KernelBuilder::loopOverVectors(ArrayRef<int64_t> shape,
                                    const VectorPlan &plan, Body body) {
  loops(countVectors(shape, plan), [&](ArrayRef<Index> collapsed) {
    atPlannedVector(shape, plan, collapsed, body);
  });
}
