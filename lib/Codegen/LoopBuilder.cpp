//===- LoopBuilder.cpp - Scopes, loops and branches -----------------------===//

#include "Codegen/LoopBuilder.h"

#include "Dialect/Treadle/IR/Combiners.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

#include <array>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

using Condition = ElementBuilder::Condition;

int64_t codegen::getNumLanes(Value element) {
  auto vector = dyn_cast<VectorType>(element.getType());
  return vector ? vector.getNumElements() : 1;
}

Type codegen::getLaneType(Type scalar, int64_t lanes) {
  return lanes == 1 ? scalar : VectorType::get(lanes, scalar);
}

Value codegen::joinVectors(OpBuilder &builder, Location loc, Elements parts) {
  // Joining equal lengths keeps each step a single shuffle.
  parts.resize(llvm::PowerOf2Ceil(parts.size()), parts.back());
  for (; parts.size() > 1; parts.truncate(parts.size() / 2)) {
    auto both = llvm::to_vector(llvm::seq(2 * getNumLanes(parts.front())));
    for (size_t i = 0; i < parts.size(); i += 2)
      parts[i / 2] =
          vector::ShuffleOp::create(builder, loc, parts[i], parts[i + 1], both);
  }
  return parts.front();
}

LoopBuilder::LoopBuilder(Block *block, Location loc, int64_t vectorBytes)
    : builder(OpBuilder::atBlockEnd(block, this)), loc(loc), scopes(1),
      vectorBytes(vectorBytes) {}

LoopBuilder::~LoopBuilder() {
  for (Operation *op : dryRuns)
    op->erase();
}

double LoopBuilder::dryRun(function_ref<void()> build) {
  llvm::SaveAndRestore uncharged(cost, 0.0);
  auto op = create<scf::ExecuteRegionOp>(TypeRange());
  OpBuilder::InsertionGuard guard(builder);
  builder.createBlock(&op.getRegion());
  nest(
      [&](Scope &scope) {
        scope.op = op;
        scope.guardsReads = true;
      },
      [&] {
        build();
        return Elements();
      });
  dryRuns.push_back(op);
  return cost;
}

void LoopBuilder::notifyOperationInserted(Operation *op,
                                          OpBuilder::InsertPoint) {
  // Memory accesses are charged where they are built.
  if (op->getNumResults() != 1 ||
      isa<arith::ConstantOp, scf::ForOp, scf::IfOp>(op) ||
      isa<LLVM::LLVMDialect>(op->getDialect()))
    return;
  double instructions = 1;
  if (isa<arith::DivUIOp, arith::RemUIOp, arith::DivSIOp, arith::RemSIOp,
          arith::DivFOp>(op))
    instructions = 6;
  else if (isa<math::MathDialect>(op->getDialect()) &&
           !isa<math::FmaOp, math::AbsFOp>(op))
    instructions = 16;
  Value result = op->getResult(0);
  if (!getElementTypeOrSelf(result).isIntOrFloat())
    return;
  addCost(instructions * countRegisters(result.getType()));
}

double LoopBuilder::countRegisters(Type type) const {
  auto vector = dyn_cast<VectorType>(type);
  int64_t bytes =
      (vector ? vector.getNumElements() : 1) * getElementBytes(type);
  return static_cast<double>(llvm::divideCeilSigned(bytes, vectorBytes));
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

Value LoopBuilder::constant(Type type, int64_t value) {
  TypedAttr attr = builder.getIntegerAttr(getElementTypeOrSelf(type), value);
  if (auto vector = dyn_cast<VectorType>(type))
    attr = DenseElementsAttr::get(vector, attr);
  return create<arith::ConstantOp>(attr);
}

Value LoopBuilder::zero(Type type) {
  return create<arith::ConstantOp>(builder.getZeroAttr(type));
}

Value LoopBuilder::splat(Value element, int64_t lanes) {
  if (lanes == 1 || isa<VectorType>(element.getType()))
    return element;
  auto type = VectorType::get(lanes, element.getType());
  if (auto scalar = element.getDefiningOp<arith::ConstantOp>())
    return create<arith::ConstantOp>(
        DenseElementsAttr::get(type, scalar.getValue()));
  return create<vector::BroadcastOp>(type, element);
}

void LoopBuilder::unify(MutableArrayRef<Value> elements) {
  int64_t lanes = 1;
  for (Value element : elements)
    lanes = std::max(lanes, getNumLanes(element));
  for (Value &element : elements)
    element = splat(element, lanes);
}

Value LoopBuilder::select(Value condition, Value ifTrue, Value ifFalse) {
  Elements operands = {condition, ifTrue, ifFalse};
  unify(operands);
  return create<arith::SelectOp>(operands[0], operands[1], operands[2]);
}

Value codegen::convertWidth(LoopBuilder &builder, Value value, Type element,
                            bool isUnsigned) {
  Type type = getLaneType(element, getNumLanes(value));
  if (value.getType() == type)
    return value;
  bool narrows = element.getIntOrFloatBitWidth() <
                 getElementTypeOrSelf(value).getIntOrFloatBitWidth();
  if (isa<FloatType>(element))
    return narrows ? Value(builder.create<arith::TruncFOp>(type, value))
                   : builder.create<arith::ExtFOp>(type, value);
  if (narrows)
    return builder.create<arith::TruncIOp>(type, value);
  return isUnsigned ? Value(builder.create<arith::ExtUIOp>(type, value))
                    : builder.create<arith::ExtSIOp>(type, value);
}

//===----------------------------------------------------------------------===//
// Scopes and loops
//===----------------------------------------------------------------------===//

Elements LoopBuilder::nest(function_ref<void(Scope &)> adjust, Build build) {
  const Scope &outer = scopes.back();
  Scope inner;
  inner.isMaskConditional = outer.isMaskConditional;
  inner.lanes = outer.lanes;
  inner.laneDepth = outer.laneDepth;
  inner.mask = outer.mask;
  inner.frequency = outer.frequency;
  adjust(inner);
  scopes.push_back(std::move(inner));
  Elements results = build();
  scopes.pop_back();
  return results;
}

void LoopBuilder::hoist(unsigned depth, function_ref<void()> build) {
  if (depth == getInnermostDepth())
    return build();
  auto firstInner = scopes.begin() + depth + 1;
  std::vector<Scope> inner(std::make_move_iterator(firstInner),
                           std::make_move_iterator(scopes.end()));
  scopes.erase(firstInner, scopes.end());
  OpBuilder::InsertionGuard guard(builder);
  auto open = llvm::find_if(inner, [](Scope &scope) { return scope.op; });
  if (open != inner.end())
    builder.setInsertionPoint(open->op);
  build();
  llvm::move(inner, std::back_inserter(scopes));
}

Elements LoopBuilder::loop(const Index &begin, const Index &end,
                           ValueRange initial, Step step) {
  Index count = end - begin;
  if (count.getMax() <= 0)
    return initial;
  if (count == 1)
    return step(begin, initial);
  bool isNarrow = narrowsScalars && llvm::isInt<32>(begin.getMin()) &&
                  llvm::isInt<32>(end.getMax());
  auto bound = [&](const Index &index) {
    return resize(materializeNarrow(index), isNarrow ? 32 : 64);
  };
  Elements bounds = {bound(begin), bound(end), bound(1)};
  auto op = create<scf::ForOp>(bounds[0], bounds[1], bounds[2], initial,
                               [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(op.getBody());
  addCost(4);
  nest(
      [&](Scope &scope) {
        scope.op = op;
        scope.frequency *= static_cast<double>(count.getMax());
      },
      [&] {
        addCost(2);
        Elements next = step(
            variable(op.getInductionVar(), begin.getMin(), end.getMax() - 1),
            op.getRegionIterArgs());
        for (auto [element, first] : llvm::zip_equal(next, initial))
          element = splat(element, getNumLanes(first));
        create<scf::YieldOp>(next);
        return Elements();
      });
  return op.getResults();
}

void LoopBuilder::loop(const Index &count,
                       function_ref<void(const Index &)> body) {
  loop(0, count, {}, [&](const Index &index, ValueRange) {
    body(index);
    return Elements();
  });
}

Elements LoopBuilder::loopWhile(const Index &begin, int64_t end,
                                ValueRange initial,
                                function_ref<Value(const Index &)> holds,
                                Step step) {
  Elements state(initial);
  state.push_back(materialize(begin));
  TypeRange types = ValueRange(state).getTypes();
  auto op = create<scf::WhileOp>(types, state);
  OpBuilder::InsertionGuard guard(builder);
  auto fill = [&](Region &region, int64_t last, Step build) {
    ValueRange arguments =
        builder
            .createBlock(&region, {}, types,
                         SmallVector<Location>(state.size(), loc))
            ->getArguments();
    nest([&](Scope &scope) { scope.op = op; },
         [&] {
           return build(variable(arguments.back(), begin.getMin(), last),
                        arguments);
         });
  };
  fill(op.getBefore(), end, [&](const Index &index, ValueRange arguments) {
    create<scf::ConditionOp>(holds(index), arguments);
    return Elements();
  });
  fill(op.getAfter(), end - 1, [&](const Index &index, ValueRange arguments) {
    Elements next = step(index, arguments.drop_back());
    next.push_back(materialize(index + 1));
    create<scf::YieldOp>(next);
    return Elements();
  });
  return op.getResults().drop_back();
}

Elements
LoopBuilder::loops(ArrayRef<int64_t> shape, Indices index, ValueRange initial,
                   function_ref<Elements(ArrayRef<Index>, ValueRange)> step) {
  if (index.size() == shape.size())
    return step(index, initial);
  return loop(0, shape[index.size()], initial,
              [&](const Index &coordinate, ValueRange partial) {
                index.push_back(coordinate);
                return loops(shape, index, partial, step);
              });
}

void LoopBuilder::loops(ArrayRef<int64_t> shape,
                        function_ref<void(ArrayRef<Index>)> body) {
  loops(shape, {}, {}, [&](ArrayRef<Index> index, ValueRange) {
    body(index);
    return Elements();
  });
}

Elements
LoopBuilder::fold(ArrayRef<int64_t> shape, ValueRange initial,
                  function_ref<Elements(ArrayRef<Index>, ValueRange)> step) {
  Elements partial(initial);
  int64_t count = llvm::product_of(shape);
  if (count <= kMaxUnrolledReduction) {
    for (int64_t position : llvm::seq(count))
      partial = step(delinearize(position, shape), partial);
    return partial;
  }
  for (Value &element : partial)
    element = splat(element, getLanes());
  return loops(shape, {}, partial, step);
}

Elements LoopBuilder::withLanes(int64_t lanes, const Index &position,
                                int64_t limit, Build build) {
  Value mask;
  if (position.getMax() >= limit && position.isVarying())
    mask = test({{position, position.getMin(), limit}});
  return nest(
      [&](Scope &scope) {
        scope.lanes = lanes;
        scope.laneDepth = scopes.size();
        scope.mask = mask;
      },
      build);
}

//===----------------------------------------------------------------------===//
// Branches
//===----------------------------------------------------------------------===//

Elements LoopBuilder::branch(Value condition, Build then, Build otherwise,
                             bool guardsReads) {
  // The types of the results are not known until both sides are built.
  auto draft = create<scf::IfOp>(TypeRange(), condition, true, true);
  addCost(1);
  std::array<Elements, 2> sides;
  std::array<Build, 2> builds = {then, otherwise};
  for (auto [region, side, build] :
       llvm::zip(draft->getRegions(), sides, builds)) {
    builder.setInsertionPointToEnd(&region.front());
    if (build)
      side = nest(
          [&](Scope &scope) {
            scope.op = draft;
            scope.guardsReads = guardsReads;
            scope.frequency /= otherwise ? 2 : 1;
          },
          build);
  }
  if (!otherwise && draft.thenBlock()->empty()) {
    builder.setInsertionPointToEnd(draft->getBlock());
    if (Operation *next = draft->getNextNode())
      builder.setInsertionPoint(next);
    draft.erase();
    return sides[0];
  }
  if (!otherwise) {
    builder.setInsertionPointToEnd(draft.elseBlock());
    for (Value element : sides[0])
      sides[1].push_back(zero(element.getType()));
  }
  for (unsigned side : {0, 1}) {
    builder.setInsertionPointToEnd(&draft->getRegion(side).front());
    for (auto [element, other] : llvm::zip_equal(sides[side], sides[1 - side]))
      element = splat(element, getNumLanes(other));
    create<scf::YieldOp>(sides[side]);
  }
  builder.setInsertionPointAfter(draft);
  auto op = create<scf::IfOp>(ValueRange(sides[0]).getTypes(), condition, false,
                              false);
  op.getThenRegion().takeBody(draft.getThenRegion());
  op.getElseRegion().takeBody(draft.getElseRegion());
  draft.erase();
  return op.getResults();
}

Elements LoopBuilder::branchMostly(const Condition &condition,
                                   double probability, Build then,
                                   Build otherwise) {
  auto weigh = [&](double weight, Build build) {
    return [=, this] {
      scopes.back().frequency *= 2 * weight;
      return build();
    };
  };
  return branch(test(condition), weigh(probability, then),
                weigh(1 - probability, otherwise), /*guardsReads=*/false);
}

static bool alwaysHolds(const Condition &condition) {
  return condition.index.getMin() >= condition.begin &&
         condition.index.getMax() < condition.end;
}

static bool neverHolds(const Condition &condition) {
  return std::max(condition.index.getMin(), condition.begin) >=
         std::min(condition.index.getMax() + 1, condition.end);
}

Value LoopBuilder::test(ArrayRef<Condition> conditions) {
  bool isFalse = llvm::any_of(conditions, neverHolds);
  if (isFalse || llvm::all_of(conditions, alwaysHolds))
    return constant(builder.getI1Type(), isFalse ? 0 : 1);
  Value all;
  for (const Condition &condition : conditions) {
    if (alwaysHolds(condition))
      continue;
    // One unsigned comparison tests both ends, as an index below the range
    // wraps around to above it.
    Index shifted = condition.index - condition.begin;
    int64_t size =
        std::min(condition.end - condition.begin, shifted.getMax() + 1);
    Value offset = materializeNarrow(shifted);
    Value holds = create<arith::CmpIOp>(arith::CmpIPredicate::ult, offset,
                                        constant(offset.getType(), size));
    Elements both = {holds, all ? all : holds};
    unify(both);
    all = all ? create<arith::AndIOp>(both[0], both[1]) : holds;
  }
  return all;
}

Elements LoopBuilder::when(ArrayRef<Condition> conditions, ValueRange otherwise,
                           Build build) {
  if (llvm::any_of(conditions, neverHolds))
    return otherwise;
  if (llvm::all_of(conditions, alwaysHolds))
    return build();
  if (otherwise.empty())
    return branch(test(conditions), build, nullptr);
  return branch(test(conditions), build, [&] { return Elements(otherwise); });
}

void LoopBuilder::when(ArrayRef<Condition> conditions,
                       function_ref<void()> body) {
  when(conditions, {}, [&] {
    body();
    return Elements();
  });
}

Value LoopBuilder::buildMasked(Value mask, Value isAnyActive,
                               function_ref<Value()> build) {
  if (getMask())
    mask = create<arith::AndIOp>(mask, getMask());
  auto masked = [&] {
    return nest(
        [&](Scope &scope) {
          scope.mask = mask;
          scope.isMaskConditional = scope.guardsReads = true;
        },
        [&] { return Elements{build()}; });
  };
  if (isAnyActive.getDefiningOp<arith::ConstantOp>())
    return masked().front();
  return branch(isAnyActive, masked, nullptr).front();
}

Value LoopBuilder::choose(ArrayRef<Condition> conditions,
                          function_ref<Value()> inside,
                          function_ref<Value()> outside) {
  if (llvm::any_of(conditions, neverHolds))
    return outside();
  if (llvm::all_of(conditions, alwaysHolds))
    return inside();
  Value holds = test(conditions);
  if (getNumLanes(holds) == 1)
    return branch(
               holds, [&] { return Elements{inside()}; },
               [&] { return Elements{outside()}; })
        .front();

  // The condition differs between lanes, so both sides are built under masks.
  // Most vectors lie wholly on one side, and a scalar test of their first and
  // last lanes skips the other.
  SmallVector<Condition> forAny, forAll;
  for (const Condition &condition : conditions) {
    std::optional<int64_t> stride = condition.index.getLaneStride();
    if (!stride) {
      forAll.push_back({0, 0, 0});
      continue;
    }
    Index spread = Index::lane(getLanes()) * *stride;
    Index first = condition.index - spread;
    forAny.push_back({first, condition.begin - spread.getMax(),
                      condition.end - spread.getMin()});
    forAll.push_back({first, condition.begin - spread.getMin(),
                      condition.end - spread.getMax()});
  }
  auto negate = [&](Value value) {
    return builder.createOrFold<arith::XOrIOp>(loc, value,
                                               constant(value.getType(), 1));
  };
  Value ifInside = buildMasked(holds, test(forAny), inside);
  Value ifOutside = buildMasked(negate(holds), negate(test(forAll)), outside);
  return select(holds, ifInside, ifOutside);
}
