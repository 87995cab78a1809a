//===- Floats.cpp - Instructions on floats, and conversions ---------------===//
//
// The approximate instructions are exact here. An operation on a float of 32 or
// 16 bits is done in f64, which rounds to the same result. The exception is an
// FMA of 16 bits, which is rounded twice.
//
//===----------------------------------------------------------------------===//

#include "NarrowFloats.h"
#include "PTX/Statement.h"

#include <cfenv>

using namespace treadle::emulator;
using llvm::StringRef;

using Bits = uint64_t;

namespace {

/// The bits of one type of float. Only an f64 keeps the payload of a NaN.
struct F64 {
  static double read(Bits x) { return std::bit_cast<double>(x); }
  static Bits write(double x) { return std::bit_cast<Bits>(x); }
};
struct F32 {
  static double read(Bits x) { return std::bit_cast<float>(uint32_t(x)); }
  static Bits write(double x) {
    return std::isnan(x) ? 0x7FFFFFFF : std::bit_cast<uint32_t>(float(x));
  }
};
/// An f32 under `.ftz`.
struct FlushedF32 {
  static Bits flush(Bits x) { return x & 0x7F800000 ? x : x & 0x80000000; }
  static double read(Bits x) { return F32::read(flush(x)); }
  static Bits write(double x) { return flush(F32::write(x)); }
};
struct F16 {
  static double read(Bits x) { return decodeHalf(x); }
  static Bits write(double x) {
    return std::isnan(x) ? 0x7FFF : roundToHalf(x);
  }
};
struct BF16 {
  static double read(Bits x) { return decodeBFloat(x); }
  static Bits write(double x) {
    return std::isnan(x) ? 0x7FFF : roundToBFloat(x);
  }
};

/// Any of them, chosen at run time.
struct Format {
  template <typename F>
  static Format of() {
    return {F::read, F::write};
  }
  static Format of(Type type, bool flushes) {
    if (type.bits == 16)
      return type.kind == Type::Kind::BFloat ? of<BF16>() : of<F16>();
    return type.bits == 64 ? of<F64>() : flushes ? of<FlushedF32>() : of<F32>();
  }

  double (*read)(Bits);
  Bits (*write)(double);
};

} // namespace

/// The action that applies `compute` to `N` floats, or to both halves of pairs.
template <size_t N>
static Action mapFloats(Statement &s, Type type, auto compute) {
  // Of f64, only approximate instructions flush, and they are exact here.
  bool flushes = type.bits != 16 && s.take("ftz");
  if (type.bits == 32 && !flushes)
    return s.map<N>(
        [=](auto... x) { return F32::write(compute(F32::read(x)...)); });
  Format format = Format::of(type, flushes);
  return s.map<N>([=](auto... x) {
    Bits low = format.write(compute(format.read(x)...));
    return type.isPair
               ? low | format.write(compute(format.read(x >> 16)...)) << 16
               : low;
  });
}

/// Runs the action in the rounding mode that the statement names.
static Action withRounding(Statement &s, Action action) {
  StringRef mode = s.takeOneOf({"rn", "rz", "rm", "rp", "approx", "full"});
  if (mode != "rz" && mode != "rm" && mode != "rp")
    return action;
  return [action = std::move(action), mode = mode == "rz" ? FE_TOWARDZERO
                                             : mode == "rm"
                                                 ? FE_DOWNWARD
                                                 : FE_UPWARD](Warp &warp) {
    std::fesetround(mode);
    action(warp);
    std::fesetround(FE_TONEAREST);
  };
}

static Action decodeArithmetic(Statement &s, Type type) {
  StringRef name = s.name;
  if (name == "add")
    return mapFloats<2>(s, type, std::plus<>());
  if (name == "sub")
    return mapFloats<2>(s, type, std::minus<>());
  if (name == "mul")
    return mapFloats<2>(s, type, std::multiplies<>());
  if (name == "div")
    return mapFloats<2>(s, type, std::divides<>());
  if (name == "fma" && type.bits == 32)
    return mapFloats<3>(s, type, [](double x, double y, double z) {
      return std::fma(float(x), float(y), float(z));
    });
  if (name == "fma")
    return mapFloats<3>(s, type, [](auto... x) { return std::fma(x...); });
  static const std::map<StringRef, double (*)(double)> functions = {
      {"ex2", [](double x) { return std::exp2(x); }},
      {"lg2", [](double x) { return std::log2(x); }},
      {"rcp", [](double x) { return 1 / x; }},
      {"rsqrt", [](double x) { return 1 / std::sqrt(x); }},
      {"sqrt", [](double x) { return std::sqrt(x); }}};
  auto found = functions.find(name);
  return found == functions.end() ? nullptr
                                  : mapFloats<1>(s, type, found->second);
}

static Action decodeFloatComparison(Statement &s, Type type) {
  StringRef test =
      s.takeOneOf({"eq", "ne", "lt", "le", "gt", "ge", "equ", "neu", "ltu",
                   "leu", "gtu", "geu", "num", "nan"});
  if (test.empty())
    return nullptr;
  bool ifUnordered = test.consume_back("u") || test == "nan";
  bool ifUnequal = test == "ne" || test == "num";
  bool ifLess = test.starts_with("l") || ifUnequal;
  bool ifGreater = test.starts_with("g") || ifUnequal;
  bool ifEqual = test == "num" || (test.contains('e') && test != "ne");
  Format format = Format::of(type, s.take("ftz"));
  // A comparison of pairs sets two predicates.
  return [=, targets = llvm::to_vector(s.get(0, type.isPair ? 2 : 1)),
          lhs = s.get(1), rhs = s.get(2)](Warp &warp) {
    for (auto [half, target] : llvm::enumerate(targets))
      warp.forEachLane([&](unsigned lane) {
        double x = format.read(warp[lhs][lane] >> 16 * half);
        double y = format.read(warp[rhs][lane] >> 16 * half);
        warp.registers[target][lane] = x == y  ? ifEqual
                                       : x < y ? ifLess
                                       : x > y ? ifGreater
                                               : ifUnordered;
      });
  };
}

Action treadle::emulator::decodeFloat(Statement &s, Type type) {
  Bits sign = type.getSignBit() * (type.isPair ? 0x10001 : 1);
  if (s.name == "abs")
    return s.map<1>([=](Bits x) { return x & ~sign; });
  if (s.name == "neg")
    return s.map<1>([=](Bits x) { return x ^ sign; });
  if (s.name == "copysign")
    return s.map<2>([=](Bits x, Bits y) { return (x & sign) | (y & ~sign); });
  if (s.name == "setp")
    return decodeFloatComparison(s, type);
  if (s.name == "min" || s.name == "max")
    return mapFloats<2>(s, type,
                        [isMin = s.name == "min",
                         keepsNaN = s.take("NaN")](double x, double y) {
                          if (std::isnan(x) || std::isnan(y))
                            return std::isnan(x) == keepsNaN ? x : y;
                          return (x == y ? std::signbit(x) : x < y) == isMin
                                     ? x
                                     : y;
                        });
  Action action = decodeArithmetic(s, type);
  return action ? withRounding(s, action) : nullptr;
}

/// An integer saturates. A NaN gives zero, or the sign bit if either type has
/// 64 bits.
static Bits toInteger(double x, Type from, Type to) {
  if (std::isnan(x))
    return from.bits == 64 || to.bits == 64 ? to.extend(to.getSignBit()) : 0;
  Bits largest = to.getMask() >> (to.isSigned() ? 1 : 0);
  if (x >= static_cast<double>(largest))
    return largest;
  if (!to.isSigned())
    return x < 0 ? 0 : static_cast<Bits>(x);
  return static_cast<int64_t>(std::max(x, -static_cast<double>(largest + 1)));
}

/// Keeps 53 bits, and sets the last if any are lost. Rounding that to a
/// narrower float then gives what rounding the integer would.
static double toStickyDouble(Bits magnitude) {
  int lost = std::max<int>(std::bit_width(magnitude), 53) - 53;
  Bits kept = magnitude >> lost;
  return std::ldexp(static_cast<double>(kept | Bits{kept << lost != magnitude}),
                    lost);
}

Action treadle::emulator::decodeConversion(Statement &s) {
  if (s.name != "cvt")
    return nullptr;
  Type to = s.takeType(), from = s.takeType();
  if (to.isInteger() && from.isInteger())
    return s.map<1>([=](Bits x) { return to.extend(from.extend(x)); });
  if (to.kind == Type::Kind::TF32)
    return s.take("rna") ? s.map<1>([](Bits x) {
      return roundToTF32(float(F32::read(x)));
    })
                         : nullptr;

  bool flushes = s.take("ftz");
  Format source = Format::of(from, flushes), target = Format::of(to, flushes);
  s.take("rn");
  if (to.isPair)
    return s.map<2>([=](Bits high, Bits low) {
      return target.write(source.read(high)) << 16 |
             target.write(source.read(low));
    });
  if (from.isInteger())
    return s.map<1>([=](Bits x) {
      x = from.extend(x);
      bool isNegative = from.isSigned() && (x >> 63) != 0;
      Bits magnitude = isNegative ? -x : x;
      double value = to.bits == 64 ? static_cast<double>(magnitude)
                                   : toStickyDouble(magnitude);
      return target.write(isNegative ? -value : value);
    });

  StringRef mode = s.takeOneOf({"rni", "rzi", "rmi", "rpi"});
  auto round = [letter = mode.empty() ? ' ' : mode[1]](double x) {
    return letter == 'n'   ? std::nearbyint(x)
           : letter == 'z' ? std::trunc(x)
           : letter == 'm' ? std::floor(x)
           : letter == 'p' ? std::ceil(x)
                           : x;
  };
  return s.map<1>([=, saturates = s.take("sat")](Bits bits) {
    double x = round(source.read(bits));
    if (to.isInteger())
      return toInteger(x, from, to);
    return target.write(saturates ? (x > 0 ? std::min(x, 1.0) : 0) : x);
  });
}
