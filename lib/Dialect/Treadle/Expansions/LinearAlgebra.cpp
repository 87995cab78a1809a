//===- LinearAlgebra.cpp - Transforms and factorisations ------------------===//

#include "Dialect/Treadle/Expansions/LinearAlgebra.h"
#include "Dialect/Treadle/Expansions/Widen.h"
#include "Dialect/Treadle/IR/Rules/Rules.h"

using namespace mlir;

namespace treadle {

using Integers = SmallVector<int64_t>;
using Values = TensorBuilder::Values;

static void setBatchRank(ExternalCallOp call, int64_t rank) {
  if (rank > 0)
    call->setDiscardableAttr(kBatchRankAttrName,
                             Builder(call).getI64IntegerAttr(rank));
}

Value fourierTransform(Term x, int64_t rank, bool isInverse,
                       RankedTensorType type) {
  TensorBuilder &b = x.getBuilder();
  if (getNumElements(x) == 0 || type.getNumElements() == 0)
    return b.zeros(type);
  // The step that may change the type is along the last dimension.
  Value value = x;
  for (int64_t step : llvm::seq(rank)) {
    int64_t dimension = type.getRank() - (isInverse ? rank - step : step + 1);
    Type next = dimension == type.getRank() - 1 ? type : value.getType();
    auto call = b.make<ExternalCallOp>(
        TypeRange(next), isInverse ? "treadle.ifft" : "treadle.fft",
        ValueRange(value), std::to_string(dimension));
    setBatchRank(call, dimension);
    value = call.getResult(0);
  }
  return value;
}

Values callLapack(TensorBuilder &b, StringRef routine, StringRef options,
                  ValueRange operands, TypeRange results, int64_t batchRank) {
  Integers swap = llvm::to_vector(llvm::seq(batchRank));
  swap.append({batchRank + 1, batchRank});
  auto flip = [&](Value array) {
    return getShape(array).size() == swap.size() ? b.transpose(array, swap)
                                                 : array;
  };
  Values inputs = llvm::map_to_vector(operands, flip);
  // A result that has the type of its operand is that, changed in place.
  size_t firstChanged =
      routine == "ormqr" || routine == "trsm" ? inputs.size() - 1 : 0;
  SmallVector<Type> types;
  Integers aliases;
  for (auto [i, result] : llvm::enumerate(results)) {
    Integers shape(cast<ShapedType>(result).getShape());
    if (shape.size() == swap.size())
      std::swap(shape[batchRank], shape[batchRank + 1]);
    types.push_back(cast<ShapedType>(result).clone(shape));
    size_t operand = firstChanged + i;
    aliases.push_back(operand < inputs.size() &&
                              inputs[operand].getType() == types.back()
                          ? int64_t(operand)
                          : -1);
  }
  auto call = b.make<ExternalCallOp>(TypeRange(types),
                                     ("treadle.lapack." + routine).str(),
                                     ValueRange(inputs), options, aliases);
  setBatchRank(call, batchRank);
  return llvm::map_to_vector(call.getResults(), flip);
}

namespace {
/// A batch of matrices, in a type that LAPACK has.
struct Matrices {
  explicit Matrices(Term input)
      : b(input.getBuilder()), a(widen(input)),
        original(input.getElementType()), batch(getShape(input).drop_back(2)),
        rows(getShape(input)[batch.size()]), columns(getShape(input).back()),
        least(std::min(rows, columns)) {}

  RankedTensorType getType(ArrayRef<int64_t> sizes, Type element = {}) const {
    Integers shape(batch);
    shape.append(sizes.begin(), sizes.end());
    return RankedTensorType::get(shape, element ? element : a.getElementType());
  }
  Type getIntegers(ArrayRef<int64_t> sizes = {}) const {
    return getType(sizes, IntegerType::get(original.getContext(), 32));
  }

  Values call(StringRef routine, StringRef options, ArrayRef<Type> others,
              Value second = {}) const {
    SmallVector<Type> types = {getType({rows, columns})};
    llvm::append_range(types, others);
    Values operands = {a};
    if (second)
      operands.push_back(second);
    return callLapack(b, routine, options, operands, types, batch.size());
  }

  /// A result in the input's precision, with NaNs where `status` is not zero.
  Term finish(Value result, Value status = {}) const {
    Term term(b, result);
    if (status) {
      Term statuses(
          b, b.broadcast(status, getShape(result),
                         llvm::to_vector(llvm::seq<int64_t>(batch.size()))));
      Term nan = real(term).like(kNaN);
      term = select(statuses == 0, term,
                    isComplex(result.getType()) ? complex(nan, nan) : nan);
    }
    return isComplex(original) ? term : term.convert(original);
  }

  TensorBuilder &b;
  Term a;
  Type original;
  ArrayRef<int64_t> batch;
  int64_t rows, columns, least;
};
} // namespace

static Term keepTriangle(Term a, bool isLower) {
  TensorBuilder &b = a.getBuilder();
  Type type =
      getTypeLike(a, IntegerType::get(a.getElementType().getContext(), 32));
  int64_t last = getShape(a).size() - 1;
  Term row(b, b.make<IotaOp>(type, last - 1)),
      column(b, b.make<IotaOp>(type, last));
  return select(isLower ? row >= column : row <= column, a, 0);
}

Term cholesky(Term a, bool isLower) {
  Matrices m(a);
  Values results = m.call("potrf", isLower ? "L" : "U", m.getIntegers());
  return keepTriangle(m.finish(results[0], results[1]), isLower);
}

Term triangularSolve(Term a, Term b, Triangle triangle) {
  Matrices m(b);
  char transpose = triangle.isConjugated ? 'C' : 'T';
  std::string options = {triangle.isLeft ? 'L' : 'R',
                         triangle.isLower ? 'L' : 'U',
                         triangle.isTransposed ? transpose : 'N',
                         triangle.hasUnitDiagonal ? 'U' : 'N'};
  return m.finish(callLapack(m.b, "trsm", options, Values{widen(a), m.a},
                             m.getType({m.rows, m.columns}),
                             m.batch.size())[0]);
}

std::array<Term, 2> lu(Term a) {
  Matrices m(a);
  Values results =
      m.call("getrf", "", {m.getIntegers(m.least), m.getIntegers()});
  return {m.finish(results[0]), Term(m.b, results[1]) - 1};
}

/// Follows each place back through the swaps, to the row that ends there.
Term getPermutation(Term swaps, int64_t rows) {
  TensorBuilder &b = swaps.getBuilder();
  Integers shape(getShape(swaps));
  int64_t last = shape.size() - 1, count = std::exchange(shape.back(), rows);
  Type places = getTypeLike(swaps, shape), step = getRankZeroType(places);
  Value start = b.make<IotaOp>(places, last);
  if (count == 0)
    return {b, start};
  auto loop = b.make<WhileOp>(Values{b.integers(step, count - 1), start});
  b.fill(loop.getCond(), {step, places},
         [&](ValueRange state) -> Values { return {Term(b, state[0]) >= 0}; });
  b.fill(loop.getBody(), {step, places}, [&](ValueRange state) -> Values {
    Values starts(last, b.zeros(step));
    starts.push_back(state[0]);
    Integers one = shape;
    one.back() = 1;
    Value swap = b.make<DynamicSliceOp>(getTypeLike(swaps, one), swaps, starts);
    Term other(b,
               b.broadcast(swap, shape, llvm::to_vector(llvm::seq(last + 1))));
    Term row(b, b.broadcast(state[0], shape)), at(b, state[1]);
    return {Term(b, state[0]) - 1,
            select(at == row, other, select(at == other, row, at))};
  });
  return {b, loop.getResult(1)};
}

std::array<Term, 2> reflectors(Term a) {
  Matrices m(a);
  Values results = m.call("geqrf", "", m.getType(m.least));
  return {m.finish(results[0]), m.finish(results[1])};
}

Term householderProduct(Term a, Term factors) {
  Matrices m(a);
  return m.finish(m.call("orgqr", "", {}, widen(factors))[0]);
}

std::array<Term, 2> qr(Term a, bool isFull) {
  Matrices m(a);
  auto [packed, factors] = reflectors(m.a);
  int64_t last = m.batch.size() + 1, inner = isFull ? m.rows : m.least;
  Integers none(last + 1, 0), extra = none;
  extra.back() = inner - m.columns;
  Term square = packed.apply<PadOp>(
      m.b.zeros(getRankZeroType(packed.getElementType())), none, extra, none);
  Term upper(m.b, m.b.slice(packed, last - 1, 0, inner));
  return {m.finish(householderProduct(square, factors)),
          m.finish(keepTriangle(upper, /*isLower=*/false))};
}

std::array<Term, 2> eigh(Term a, bool isLower) {
  Matrices m(a);
  Values results = m.call("syevd", isLower ? "VL" : "VU",
                          {getPartType(m.getType(m.rows)), m.getIntegers()});
  return {m.finish(results[1], results[2]), m.finish(results[0], results[2])};
}

std::array<Term, 3> svd(Term a, bool isFull) {
  Matrices m(a);
  Values results = m.call("gesdd", isFull ? "A" : "S",
                          {getPartType(m.getType(m.least)),
                           m.getType({m.rows, isFull ? m.rows : m.least}),
                           m.getType({isFull ? m.columns : m.least, m.columns}),
                           m.getIntegers()});
  return {m.finish(results[2], results[4]), m.finish(results[1], results[4]),
          m.finish(results[3], results[4])};
}

} // namespace treadle
