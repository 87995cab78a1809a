//===- LinearAlgebra.cpp - Transforms and factorisations ------------------===//

#include "Dialect/Treadle/Expansions/LinearAlgebra.h"
#include "Conversion/StableHLO/Conversions.h"
#include "treadle/CallTargets.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace treadle::stablehlo {

Values fft(Converter &c) {
  enum Kind : uint8_t { Forward, Inverse, FromReal, ToReal };
  int64_t kind = c.integer("fft_type");
  Integers lengths = c.list("fft_length");
  bool isInverse = kind == Inverse || kind == ToReal;
  auto input = cast<RankedTensorType>(c.operands[0].getType());
  RankedTensorType signal = isInverse ? c.type() : input,
                   spectrum = isInverse ? input : c.type();
  if (kind < Forward || kind > ToReal || lengths.empty() ||
      std::ssize(lengths) > signal.getRank())
    return c.fail("expected a length for some dimensions of " +
                  toString(signal) + ", but got " + toString(lengths));
  Integers shape(signal.getShape().drop_back(lengths.size()));
  shape.append(lengths);
  bool fits = signal.getShape() == ArrayRef(shape);
  if (kind >= FromReal && shape.back() != 0)
    shape.back() = shape.back() / 2 + 1;
  Type element = spectrum.getElementType();
  if (!fits || !isComplex(element) || spectrum.getShape() != ArrayRef(shape) ||
      signal.getElementType() !=
          (kind >= FromReal ? getPartType(element) : element))
    return c.fail("cannot transform " + toString(input) + " to " +
                  toString(c.type()) + " with the lengths " +
                  toString(lengths));
  return {fourierTransform(c.array(0), lengths.size(), isInverse, c.type())};
}

/// Checks that the first operand is a batch of matrices, or reports an error.
static bool hasMatrices(Converter &c, bool areSquare) {
  Type type = c.operands.empty() ? c.type() : c.operands[0].getType();
  ArrayRef<int64_t> shape = cast<ShapedType>(type).getShape();
  if (c.operands.empty() || shape.size() < 2 ||
      isa<IntegerType>(getElementTypeOrSelf(type)) ||
      (areSquare && shape.back() != shape.drop_back().back()))
    c.fail(Twine("expected ") + (areSquare ? "square " : "") +
           "matrices of floats or complex numbers, but got " +
           toString(ValueRange(c.operands).getTypes()));
  return !c.hasFailed();
}

Values cholesky(Converter &c) {
  if (!hasMatrices(c, /*areSquare=*/true))
    return {};
  return {treadle::cholesky(c.array(0), c.integer("lower") != 0)};
}

Values triangularSolve(Converter &c) {
  constexpr int64_t kTranspose = 2, kAdjoint = 3;
  int64_t transpose = c.integer("transpose_a");
  Triangle triangle = {c.integer("left_side") != 0, c.integer("lower") != 0,
                       transpose >= kTranspose, transpose == kAdjoint,
                       c.integer("unit_diagonal") != 0};
  if (!hasMatrices(c, /*areSquare=*/true))
    return {};
  Value a = c.operands[0], b = c.operands[1];
  Integers shape(getShape(a));
  size_t free = shape.size() - (triangle.isLeft ? 1 : 2);
  if (getShape(b).size() == shape.size())
    shape[free] = getShape(b)[free];
  if (b.getType() != getTypeLike(a, shape))
    return c.fail("expected a right-hand side like " +
                  toString(getTypeLike(a, shape)) + ", but got " +
                  toString(b.getType()));
  return {treadle::triangularSolve(c.array(0), c.array(1), triangle)};
}

//===----------------------------------------------------------------------===//
// Custom calls
//===----------------------------------------------------------------------===//

static Values qrCall(Converter &c) {
  if (!hasMatrices(c, /*areSquare=*/false))
    return {};
  auto [packed, factors] = reflectors(c.array(0));
  return {packed, factors};
}

static Values householderCall(Converter &c) {
  if (!hasMatrices(c, /*areSquare=*/false) || c.operands.size() != 2 ||
      getElementTypeOrSelf(c.operands[0]) !=
          getElementTypeOrSelf(c.operands[1]))
    return c.fail("expected reflectors and their factors");
  return {householderProduct(c.array(0), c.array(1))};
}

static Values luCall(Converter &c) {
  if (!hasMatrices(c, /*areSquare=*/false))
    return {};
  auto [packed, swaps] = lu(c.array(0));
  return {packed, swaps,
          getPermutation(swaps, getShape(packed).drop_back().back())};
}

/// The options begin with whether to read the lower triangle.
static Values eighCall(Converter &c) {
  if (!hasMatrices(c, /*areSquare=*/true))
    return {};
  auto [values, vectors] =
      eigh(c.array(0), !c.string("backend_config").starts_with("0"));
  return {vectors, values};
}

/// The routine for a target such as "lapack_zheevd_ffi", or null.
static const LapackRoutine *findRoutine(StringRef target) {
  if (target == "tridiagonal_solve_perturbed_ffi")
    return findLapackRoutine("gttrs");
  // The letter before the routine's name is its element type. Our "gttrs" also
  // factorises, so it serves only the target above.
  if (!target.consume_front("lapack_") || !target.consume_back("_ffi") ||
      target.empty() || target.ends_with("gttrs"))
    return nullptr;
  return findLapackRoutine(target.drop_front());
}

/// A routine reads raw memory, so its layouts decide which matrix it sees. JAX
/// asks for column-major matrices in a row-major batch, and a call that names
/// no layouts asks for row-major ones.
static bool hasLapackLayouts(Converter &c, StringRef name, TypeRange types,
                             int64_t matrixRank) {
  Integers given, wanted;
  for (Type type : types) {
    int64_t rank = cast<ShapedType>(type).getRank();
    llvm::append_range(given, llvm::reverse(llvm::seq(rank)));
    llvm::append_range(wanted, llvm::reverse(llvm::seq(rank)));
    if (rank == matrixRank)
      std::swap(wanted.end()[-rank], wanted.end()[1 - rank]);
  }
  // The operands that gave the results their shapes have layouts too.
  if (Integers listed = c.list(name); !listed.empty())
    given.assign(ArrayRef(listed).take_front(given.size()));
  return given == wanted;
}

/// Converts one of the LAPACK custom calls that JAX emits for a CPU. A call in
/// any other form is left to whoever has registered its name.
static Values lapackCall(Converter &c) {
  const LapackRoutine *found = findRoutine(c.string("call_target_name"));
  StringRef routine = found->name, names = found->options;
  int64_t rank = 0;
  for (Value operand : c.operands)
    rank = std::max(rank, std::ssize(getShape(operand)));
  if (rank < 2 || getShape(c.operands[0]).empty() ||
      (routine == "gees" && c.integer("sort") != 'N') ||
      (routine == "gehrd" &&
       (c.integer("low") != 1 ||
        c.integer("high") != getShape(c.operands[0]).back())) ||
      !hasLapackLayouts(c, "operand_layouts", ValueRange(c.operands).getTypes(),
                        rank) ||
      !hasLapackLayouts(c, "result_layouts", c.types, rank))
    return registeredCall(c);
  std::string options;
  for (StringRef name : llvm::split(names, ' ')) {
    if (name == "left")
      options += c.integer(name) ? 'L' : 'R';
    else if (name == "transpose")
      options += c.integer(name) ? 'C' : 'N';
    else if (!name.empty())
      options += static_cast<char>(c.integer(name));
  }
  return callLapack(c, routine, options, c.operands, c.types, rank - 2);
}

Conversion *findFactorization(StringRef target) {
  return llvm::StringSwitch<Conversion *>(target)
      .Case("Eigh", eighCall)
      .Case("LuDecomposition", luCall)
      .Case("ProductOfElementaryHouseholderReflectors", householderCall)
      .Case("Qr", qrCall)
      .Default(findRoutine(target) ? lapackCall : nullptr);
}

} // namespace treadle::stablehlo
