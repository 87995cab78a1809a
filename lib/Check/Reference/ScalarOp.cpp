//===- ScalarOp.cpp - Elementwise ops on intervals ------------------------===//
//
// Each op is a function of words, in plain C++ and the C library's f64. Its
// interval comes from that function at the ends of its operands' intervals.
//
//===----------------------------------------------------------------------===//

#include "Check/Reference/ScalarOp.h"

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace treadle::check {

/// The documented bound on a math function.
static constexpr double kFunctionUlps = 5;
/// What the C library's own error, in f64, can add to that.
static constexpr double kLibraryError = 3 * 0x1p-52;

// Each of these makes a function from an expression in `x`, `y`, `z` and `op`.
#define TREADLE_ON_WORDS(...)                                                  \
  +[](const ScalarOp &op, Word x, Word y, Word z) -> Word {                    \
    return __VA_ARGS__;                                                        \
  }
#define TREADLE_ON_REALS(...)                                                  \
  +[](const ScalarOp &, Word a, Word b, Word c) -> Word {                      \
    [[maybe_unused]] double x = asReal(a), y = asReal(b), z = asReal(c);       \
    return asWord(__VA_ARGS__);                                                \
  }
#define TREADLE_ON_BITS(...)                                                   \
  +[](const ScalarOp &op, Word a, Word b, Word) -> Word {                      \
    [[maybe_unused]] uint64_t x = a & llvm::maxUIntN(op.in.width),             \
                              y = b & llvm::maxUIntN(op.in.width);             \
    return op.out.wrap(__VA_ARGS__);                                           \
  }

static Word getMaximum(const ScalarOp &op, Word x, Word y, Word) {
  return op.in.isNaN(x) || (!op.in.isNaN(y) && op.in.isLess(y, x)) ? x : y;
}

static Word getMinimum(const ScalarOp &op, Word x, Word y, Word) {
  return op.in.isNaN(x) || (!op.in.isNaN(y) && op.in.isLess(x, y)) ? x : y;
}

static Word getQuotient(const ScalarOp &op, Word x, Word y, Word) {
  auto bits = static_cast<uint64_t>(x);
  return op.out.wrap(y == 0             ? UINT64_MAX
                     : op.in.isUnsigned ? bits / static_cast<uint64_t>(y)
                     : y == -1          ? -bits
                                        : x / y);
}

static Word getIntegerPower(const ScalarOp &op, Word x, Word y, Word) {
  if (!op.in.isUnsigned && y < 0 && x != 1 && x != -1)
    return 0;
  uint64_t power = 1;
  for (uint64_t square = x, rest = y; rest != 0; rest /= 2, square *= square)
    power *= rest % 2 ? square : 1;
  return op.out.wrap(power);
}

static Word saturate(const ScalarOp &op, Word x, Word, Word) {
  const Format &out = op.out;
  double real = std::trunc(asReal(x));
  if (std::isnan(real))
    return 0;
  if (real <= out.toReal(out.anything.low))
    return out.anything.low;
  if (real >= out.toReal(out.anything.high))
    return out.anything.high;
  return out.isUnsigned ? static_cast<Word>(static_cast<uint64_t>(real))
                        : static_cast<Word>(real);
}

static Word convertInteger(const ScalarOp &op, Word x, Word, Word) {
  if (op.out.width == 64)
    return asWord(op.in.toReal(x));
  return asWord(op.in.isUnsigned ? static_cast<float>(static_cast<uint64_t>(x))
                                 : static_cast<float>(x));
}

void ScalarOp::defineOnFloats(Operation *op) {
  using Table = llvm::StringSwitch<Function>;
  StringRef name = op->getName().stripDialect();
  function = Table(name)
                 .Case("abs", TREADLE_ON_REALS(std::abs(x)))
                 .Case("neg", TREADLE_ON_REALS(-x))
                 .Default(nullptr);
  if (function)
    return;
  function = Table(name)
                 .Case("ceil", TREADLE_ON_REALS(std::ceil(x)))
                 .Case("floor", TREADLE_ON_REALS(std::floor(x)))
                 .Case("is_finite", TREADLE_ON_WORDS(std::isfinite(asReal(x))))
                 .Case("round", TREADLE_ON_REALS(std::round(x)))
                 .Case("round_even", TREADLE_ON_REALS(std::nearbyint(x)))
                 .Case("sign", TREADLE_ON_REALS(x > 0   ? 1
                                                : x < 0 ? -1
                                                        : x))
                 .Default(nullptr);
  if ((isStepped = function))
    return;
  // An f64 holds the exact result of these, or enough of it to round it again.
  function = Table(name)
                 .Case("add", TREADLE_ON_REALS(x + y))
                 .Case("div", TREADLE_ON_REALS(x / y))
                 .Case("mul", TREADLE_ON_REALS(x * y))
                 .Case("rem", TREADLE_ON_REALS(std::fmod(x, y)))
                 .Case("sqrt", TREADLE_ON_REALS(std::sqrt(x)))
                 .Case("sub", TREADLE_ON_REALS(x - y))
                 .Default(nullptr);
  error = 0;
  kind = isa<RemOp, TanOp>(op)   ? Kind::Irregular
         : isa<SinOp, CosOp>(op) ? Kind::Wave
         : isa<PowOp>(op)        ? Kind::Power
                                 : Kind::Monotonic;
  if (function)
    return;
  if (isa<FmaOp>(op)) {
    function = TREADLE_ON_REALS(std::fma(x, y, z));
    error = out.width == 64 ? 0 : 0x1p-52;
    return;
  }
  function = Table(name)
                 .Case("atan2", TREADLE_ON_REALS(std::atan2(x, y)))
                 .Case("cbrt", TREADLE_ON_REALS(std::cbrt(x)))
                 .Case("cos", TREADLE_ON_REALS(std::cos(x)))
                 .Case("erf", TREADLE_ON_REALS(std::erf(x)))
                 .Case("erfc", TREADLE_ON_REALS(std::erfc(x)))
                 .Case("exp", TREADLE_ON_REALS(std::exp(x)))
                 .Case("expm1", TREADLE_ON_REALS(std::expm1(x)))
                 .Case("log", TREADLE_ON_REALS(std::log(x)))
                 .Case("log1p", TREADLE_ON_REALS(std::log1p(x)))
                 .Case("logistic", TREADLE_ON_REALS(1 / (1 + std::exp(-x))))
                 .Case("pow", TREADLE_ON_REALS(std::pow(x, y)))
                 .Case("rsqrt", TREADLE_ON_REALS(1 / std::sqrt(x)))
                 .Case("sin", TREADLE_ON_REALS(std::sin(x)))
                 .Case("tan", TREADLE_ON_REALS(std::tan(x)))
                 .Case("tanh", TREADLE_ON_REALS(std::tanh(x)))
                 .Default(nullptr);
  error = 2 * kFunctionUlps * out.wideRoundoff + kLibraryError;
}

void ScalarOp::defineOnIntegers(Operation *op) {
  function =
      llvm::StringSwitch<Function>(op->getName().stripDialect())
          .Case("abs", TREADLE_ON_BITS(a < 0 && !op.in.isUnsigned ? -x : x))
          .Case("add", TREADLE_ON_BITS(op.in.width == 1 ? x | y : x + y))
          .Case("and", TREADLE_ON_BITS(x & y))
          .Case("clz", TREADLE_ON_BITS(op.in.width - std::bit_width(x)))
          .Case("div", getQuotient)
          .Case("mul", TREADLE_ON_BITS(x * y))
          .Case("neg", TREADLE_ON_BITS(-x))
          .Case("not", TREADLE_ON_BITS(~x))
          .Case("or", TREADLE_ON_BITS(x | y))
          .Case("popcount", TREADLE_ON_BITS(std::popcount(x)))
          .Case("pow", getIntegerPower)
          .Case("rem", TREADLE_ON_BITS(x - y * getQuotient(op, a, b, 0)))
          .Case("shift_left", TREADLE_ON_BITS(y < op.in.width ? x << y : 0))
          .Case("shift_right_arithmetic",
                TREADLE_ON_BITS(llvm::SignExtend64(x, op.in.width) >>
                                std::min<uint64_t>(y, 63)))
          .Case("shift_right_logical",
                TREADLE_ON_BITS(y < op.in.width ? x >> y : 0))
          .Case("sign", TREADLE_ON_WORDS(op.in.isLess(x, 0) ? -1 : x != 0))
          .Case("sub", TREADLE_ON_BITS(x - y))
          .Case("xor", TREADLE_ON_BITS(x ^ y))
          .Default(nullptr);
}

void ScalarOp::defineCompare(Operation *op) {
  enum : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };
  // In the order of Direction.
  static constexpr unsigned kRelations[] = {kEqual,
                                            kLess | kGreater | kUnordered,
                                            kGreater | kEqual,
                                            kGreater,
                                            kLess | kEqual,
                                            kLess};
  auto compare = cast<CompareOp>(op);
  relations = kRelations[llvm::to_underlying(compare.getDirection())];
  if (llvm::is_contained({Direction::EQ, Direction::NE},
                         compare.getDirection()))
    kind = Kind::Equality;
  isStepped = in.isFloat;
  readsBits = in.isFloat && compare.getTotalOrder();
  function = [](const ScalarOp &self, Word x, Word y, Word) -> Word {
    unsigned relation = x == y                 ? kEqual
                        : self.in.isLess(x, y) ? kLess
                                               : kGreater;
    if (self.in.isFloat && !self.readsBits)
      relation = std::isunordered(asReal(x), asReal(y)) ? unsigned(kUnordered)
                 : asReal(x) == asReal(y)               ? unsigned(kEqual)
                                                        : relation;
    return (self.relations & relation) != 0;
  };
}

void ScalarOp::defineConvert() {
  isStepped = in.isFloat && !out.isFloat;
  error = out.isFloat && !(in.isFloat && in.width < out.width) ? 0 : -1;
  if (out.width == 1)
    function = TREADLE_ON_WORDS(op.in.toReal(x) != 0);
  else if (out.isFloat)
    function = in.isFloat ? TREADLE_ON_WORDS(x) : convertInteger;
  else
    function = in.isFloat ? saturate : TREADLE_ON_WORDS(op.out.wrap(x));
}

ScalarOp::ScalarOp(Operation *op, bool isInSum)
    : in(op->getOperands().back().getType()), out(op->getResult(0).getType()),
      arity(op->getNumOperands()), isInSum(isInSum) {
  if (isa<SelectOp>(op)) {
    kind = Kind::Select;
  } else if (isa<MaxOp, MinOp>(op)) {
    function = isa<MaxOp>(op) ? getMaximum : getMinimum;
  } else if (isa<CompareOp>(op)) {
    defineCompare(op);
  } else if (isa<ConvertOp>(op)) {
    defineConvert();
  } else if (isa<BitcastOp>(op)) {
    function = TREADLE_ON_WORDS(op.out.decode(op.in.encode(x)));
    kind = Kind::Irregular;
    readsBits = true;
  } else {
    in.isFloat ? defineOnFloats(op) : defineOnIntegers(op);
  }
  assert((function || kind == Kind::Select) && "an op has no reference");
}

#undef TREADLE_ON_WORDS
#undef TREADLE_ON_REALS
#undef TREADLE_ON_BITS

/// An interval of integers has only its ends if they are neighbours, as those
/// of an unknown boolean are. No function is tried on a longer one.
Interval ScalarOp::applyToEnds(const Interval *operands) const {
  const Interval &first = operands[0];
  if (kind == Kind::Irregular ||
      (kind == Kind::Power && first.low < 0 && !operands[1].isPoint()))
    return out.anything;
  Word tried[3][4] = {};
  unsigned counts[3] = {1, 1, 1};
  for (unsigned i = 0; i < arity; ++i) {
    auto [low, high] = operands[i];
    tried[i][0] = low;
    if (low == high)
      continue;
    if (in.isFloat ? operands[i] == in.anything
                   : static_cast<uint64_t>(high) - low > 1)
      return out.anything;
    tried[i][counts[i]++] = high;
    if (in.isFloat && low < 0 && high >= 0) {
      tried[i][counts[i]++] = asWord(-0.0);
      tried[i][counts[i]++] = asWord(0.0);
    }
  }
  if (kind == Kind::Equality && in.isFloat &&
      asReal(first.low) <= asReal(operands[1].high) &&
      asReal(operands[1].low) <= asReal(first.high))
    return out.anything;
  std::optional<Interval> hull;
  for (Word x : ArrayRef(tried[0], counts[0]))
    for (Word y : ArrayRef(tried[1], counts[1]))
      for (Word z : ArrayRef(tried[2], counts[2])) {
        Interval value(function(*this, x, y, z));
        hull = hull ? out.join(*hull, value) : value;
      }
  if (kind != Kind::Wave)
    return *hull;
  // A crest between the ends is at most this far above them.
  double crest = std::pow(asReal(first.high) - asReal(first.low), 2) / 8;
  return {asWord(asReal(hull->low) - crest),
          asWord(asReal(hull->high) + crest)};
}

Interval ScalarOp::apply(const Interval *operands, Rounding &rounding) const {
  if (kind == Kind::Select)
    return operands[0].isPoint() ? operands[operands[0].low ? 1 : 2]
                                 : out.join(operands[1], operands[2]);
  bool isBounded = rounding.mode == Rounding::Bounded, arePoints = true;
  Word words[3] = {};
  for (unsigned i = 0; i < arity; ++i) {
    words[i] = operands[i].low;
    arePoints &= operands[i].isPoint();
    if (isBounded && readsBits && in.isNaN(words[i]))
      return out.anything;
    if (!isBounded && isStepped)
      words[i] = asWord(in.round(asReal(words[i])));
  }
  Interval exact = arePoints
                       ? Interval(function(*this, words[0], words[1], words[2]))
                       : applyToEnds(operands);
  if (!isInexact())
    return readsBits && exact.isPoint() ? rounding.read(out, exact.low) : exact;
  // The error of a sum is put on its terms, so this covers only our own f64.
  if (isInSum)
    return rounding.widen(exact, error + 0x1p-52);
  return rounding.round(out, asReal(exact.low), asReal(exact.high), error);
}

RefTensor ScalarOp::apply(ArrayRef<RefTensor> operands,
                          Rounding &rounding) const {
  const RefTensor &x = operands[0], &y = operands[arity / 2],
                  &z = operands.back();
  RefTensor result(out, x.shape);
  auto fill = [&](auto compute) {
    for (int64_t at = 0, size = result.size; at < size; ++at)
      result.set(at, compute(at));
  };
  auto callOnPoints = [&](int64_t at) {
    return function(*this, x[at].low, y[at].low, z[at].low);
  };
  // The last two loops only save time on what the first would do.
  if (kind == Kind::Select || isStepped ||
      (readsBits && (in.isFloat || out.isFloat)) ||
      !llvm::all_of(operands, std::mem_fn(&RefTensor::hasOnlyPoints)))
    fill([&](int64_t at) {
      Interval elements[] = {x[at], y[at], z[at]};
      return apply(elements, rounding);
    });
  else if (!isInexact())
    fill([&](int64_t at) { return Interval(callOnPoints(at)); });
  else
    fill([&](int64_t at) {
      double exact = asReal(callOnPoints(at));
      return rounding.round(out, exact, exact, error);
    });
  return result;
}

ScalarBody::ScalarBody(Region &region, bool isSum, Rounding &rounding,
                       function_ref<Interval(Value)> lookUp)
    : rounding(rounding) {
  DenseMap<Value, unsigned> slotOf;
  auto define = [&](Value value, Interval contents = Interval()) {
    slots.push_back(contents);
    return slotOf[value] = slots.size() - 1;
  };
  auto find = [&](Value value) {
    return slotOf.contains(value) ? slotOf[value]
                                  : define(value, lookUp(value));
  };
  for (Value argument : region.getArguments())
    define(argument);
  for (Operation &op : region.front().without_terminator()) {
    if (isa<ConstantOp>(op))
      continue;
    Step step{ScalarOp(&op, isSum), {}, define(op.getResult(0))};
    llvm::transform(op.getOperands(), step.operands.begin(), find);
    steps.push_back(step);
  }
  for (Value result : region.front().back().getOperands())
    results.push_back(find(result));
}

void ScalarBody::run() {
  for (const Step &step : steps) {
    auto [x, y, z] = step.operands;
    Interval operands[] = {slots[x], slots[y], slots[z]};
    slots[step.result] = step.op.apply(operands, rounding);
  }
}

bool ScalarBody::isInexact() const {
  return llvm::any_of(steps,
                      [](const Step &step) { return step.op.isInexact(); });
}

} // namespace treadle::check
