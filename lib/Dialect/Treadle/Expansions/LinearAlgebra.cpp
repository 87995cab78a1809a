//===- LinearAlgebra.cpp - Transforms and factorisations ------------------===//

#include "Dialect/Treadle/Expansions/LinearAlgebra.h"

#include "Dialect/Treadle/Arrays/Combinations.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "treadle/CallTargets.h"

using namespace mlir;

namespace treadle {

Array fourierTransform(Array x, int64_t rank, bool isInverse,
                       RankedTensorType type) {
  ArrayBuilder &b = x.builder();
  if (getNumElements(x) == 0 || type.getNumElements() == 0)
    return full(b, type.getShape(), type.getElementType(), 0);
  // The step that may change the type is along the last dimension.
  Value value = x;
  for (int64_t step : llvm::seq(rank)) {
    int64_t dimension = type.getRank() - (isInverse ? rank - step : step + 1);
    Type next = dimension == type.getRank() - 1 ? type : value.getType();
    auto call = b.make<ExternalCallOp>(
        TypeRange(next), isInverse ? TREADLE_IFFT : TREADLE_FFT,
        ValueRange(value),
        NamedAttribute("dimension",
                       b.getBuilder().getI64IntegerAttr(dimension)));
    call.setBatchRank(dimension);
    value = call.getResult(0);
  }
  return {b, value};
}

Values callLapack(ArrayBuilder &b, StringRef routine, StringRef options,
                  ValueRange operands, TypeRange results, int64_t batchRank) {
  Integers swap = join(range(batchRank), batchRank + 1, batchRank);
  auto flip = [&](Value array) -> Value {
    if (getShape(array).size() != swap.size())
      return array;
    return transpose({b, array}, swap);
  };
  Values inputs = llvm::map_to_vector(operands, flip);
  // LAPACK works in place, so a result that has the type of its operand aliases
  // that operand.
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
  SmallVector<NamedAttribute> config;
  StringRef names = findLapackRoutine(routine)->options;
  for (char letter : options) {
    config.emplace_back(names.split(' ').first,
                        b.getBuilder().getStringAttr(Twine(letter)));
    names = names.split(' ').second;
  }
  auto call = b.make<ExternalCallOp>(TypeRange(types),
                                     (TREADLE_LAPACK_PREFIX + routine).str(),
                                     ValueRange(inputs), config, aliases);
  call.setBatchRank(batchRank);
  return llvm::map_to_vector(call.getResults(), flip);
}

namespace {
/// A batch of matrices, in a type that LAPACK has.
struct Matrices {
  explicit Matrices(Array input)
      : b(input.builder()), a(widen(input)), original(input.element()),
        batch(getShape(input).drop_back(2)),
        rows(getShape(input)[batch.size()]), columns(getShape(input).back()),
        least(std::min(rows, columns)) {}

  RankedTensorType getType(ArrayRef<int64_t> sizes, Type element = {}) const {
    return RankedTensorType::get(join(batch, sizes),
                                 element ? element : a.element());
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
  Array finish(Value result, Value status = {}) const {
    Array array(b, result);
    if (status) {
      Array statuses =
          broadcastAlong({b, status}, array.shape(), range(batch.size()));
      Array nan = fullLike(real(array), kNaN);
      array = select(statuses == 0, array,
                     isComplex(array.type()) ? complex(nan, nan) : nan);
    }
    return isComplex(original) ? array : convert(array, original);
  }

  ArrayBuilder &b;
  Array a;
  Type original;
  ArrayRef<int64_t> batch;
  int64_t rows, columns, least;
};
} // namespace

Array keepTriangle(Array a, bool isLower) {
  Array row = iota(a.builder(), a.shape(), -2),
        column = iota(a.builder(), a.shape(), -1);
  return select(isLower ? row >= column : row <= column, a, 0);
}

Array cholesky(Array a, bool isLower) {
  Matrices m(a);
  Values results = m.call("potrf", isLower ? "L" : "U", m.getIntegers());
  return keepTriangle(m.finish(results[0], results[1]), isLower);
}

Array triangularSolve(Array a, Array b, Triangle triangle) {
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

std::array<Array, 2> lu(Array a) {
  Matrices m(a);
  Values results =
      m.call("getrf", "", {m.getIntegers(m.least), m.getIntegers()});
  return {m.finish(results[0]), Array(m.b, results[1]) - 1};
}

/// Applies the swaps in reverse to each position, which finds the row that ends
/// up there.
Array getPermutation(Array swaps, int64_t rows) {
  ArrayBuilder &b = swaps.builder();
  Sizes batch = swaps.shape().drop_back();
  Array start = iota(b, join(batch, rows), -1, swaps.element());
  if (swaps.size(-1) == 0)
    return start;
  Array last = scalarLike(swaps, swaps.size(-1) - 1);
  return repeat(scalarLike(swaps, swaps.size(-1)), start,
                [&](Array trip, ArrayRef<Array> state) {
                  Array row = last - trip, at = state[0];
                  Arrays starts(batch.size(), scalarLike(row, 0));
                  starts.push_back(row);
                  Array other = dynamicSlice(swaps, starts, join(batch, 1));
                  return Arrays{
                      select(at == row, other, select(at == other, row, at))};
                })[0];
}

std::array<Array, 2> reflectors(Array a) {
  Matrices m(a);
  Values results = m.call("geqrf", "", m.getType(m.least));
  return {m.finish(results[0]), m.finish(results[1])};
}

Array householderProduct(Array a, Array factors) {
  Matrices m(a);
  return m.finish(m.call("orgqr", "", {}, widen(factors))[0]);
}

std::array<Array, 2> qr(Array a, bool isFull) {
  Matrices m(a);
  auto [packed, factors] = reflectors(m.a);
  int64_t inner = isFull ? m.rows : m.least;
  Array square = padAxis(packed, 0, -1, 0, inner - m.columns);
  Array upper = sliceAxis(packed, -2, 0, inner);
  return {m.finish(householderProduct(square, factors)),
          m.finish(keepTriangle(upper, /*isLower=*/false))};
}

std::array<Array, 2> eigh(Array a, bool isLower) {
  Matrices m(a);
  Values results = m.call("syevd", isLower ? "VL" : "VU",
                          {getPartType(m.getType(m.rows)), m.getIntegers()});
  return {m.finish(results[1], results[2]), m.finish(results[0], results[2])};
}

std::array<Array, 3> svd(Array a, bool isFull) {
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
