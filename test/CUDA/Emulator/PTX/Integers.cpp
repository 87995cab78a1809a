//===- Integers.cpp - Moves, and instructions on integers and bits --------===//

#include "PTX/Statement.h"

using namespace treadle::emulator;
using llvm::StringRef;

using Bits = uint64_t;
using Wide = __int128;

/// A `mov` with a list in braces joins its entries, or splits into them.
Action treadle::emulator::decodeMove(Statement &s) {
  if (s.name == "selp") {
    s.takeType();
    return s.map<3>([](Bits x, Bits y, Bits flag) { return flag & 1 ? x : y; });
  }
  if (s.name != "mov" || s.arguments.size() != 2)
    return nullptr;
  unsigned bits = s.takeType().bits;
  auto targets = s.arguments[0].slots, sources = s.arguments[1].slots;
  if (targets.size() == 1 && sources.size() == 1)
    return s.map<1>([](Bits x) { return x; });
  return [=](Warp &warp) {
    Lanes whole{};
    Type part{Type::Kind::Unsigned, bits / unsigned(sources.size())};
    for (auto [number, slot] : llvm::enumerate(sources))
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        whole[lane] |= part.extend(warp[slot][lane]) << (number * part.bits);
    for (Slot slot : targets) {
      warp.write(slot, whole);
      for (Bits &rest : whole)
        rest >>= bits / targets.size() % 64;
    }
  };
}

static Wide widen(Type type, Bits x) {
  return type.isSigned() ? Wide(static_cast<int64_t>(type.extend(x)))
                         : Wide(type.extend(x));
}

static Bits multiplyHigh(Type type, Bits x, Bits y) {
  using Product = unsigned __int128;
  return Product(widen(type, x)) * Product(widen(type, y)) >> type.bits;
}

/// A number that compares without a sign as `x` does in its type.
static Bits getRank(Type type, Bits x) {
  return (x & type.getMask()) ^ (type.isSigned() ? type.getSignBit() : 0);
}

/// `add`, `sub` and `mad`, when they take a carry or give one.
static Action decodeWithCarry(Statement &s, Type type, bool takesCarry) {
  bool givesCarry = s.take("cc"), isProduct = s.name.starts_with("mad");
  bool isHigh = isProduct && s.takeOneOf({"hi", "lo"}) == "hi";
  Wide sign = s.name.starts_with("sub") ? -1 : 1;
  return [=, target = s.get(0), first = s.get(1), second = s.get(2),
          last = s.get(isProduct ? 3 : 2)](Warp &warp) {
    warp.forEachLane([&](unsigned lane) {
      Bits x = warp[first][lane], y = warp[second][lane];
      if (isProduct)
        x = isHigh ? multiplyHigh(type, x, y) : x * y;
      Bits &carry = warp.registers[kCarrySlot][lane];
      Wide sum = (x & type.getMask()) +
                 sign * (Wide(warp[last][lane] & type.getMask()) +
                         (takesCarry ? carry : 0));
      warp.registers[target][lane] = sum;
      if (givesCarry)
        carry = sum >> type.bits & 1;
    });
  };
}

static Action decodeProduct(Statement &s, Type type) {
  auto finish = [&](auto multiply) {
    if (s.name == "mul")
      return s.map<2>(multiply);
    return s.map<3>([=](Bits x, Bits y, Bits z) { return multiply(x, y) + z; });
  };
  if (s.take("hi"))
    return finish([=](Bits x, Bits y) { return multiplyHigh(type, x, y); });
  if (s.takeOneOf({"lo", "wide"}).empty())
    return nullptr;
  return finish(
      [=](Bits x, Bits y) { return type.extend(x) * type.extend(y); });
}

static Action decodeComparison(Statement &s, Type type) {
  StringRef test = s.takeOneOf({"eq", "ne", "lt", "le", "gt", "ge"});
  if (test.empty())
    return nullptr;
  bool ifLess = test.starts_with("l") || test == "ne";
  bool ifGreater = test.starts_with("g") || test == "ne";
  bool ifEqual = test.contains('e') && test != "ne";
  return s.map<2>([=](Bits x, Bits y) -> Bits {
    x = getRank(type, x);
    y = getRank(type, y);
    return x == y ? ifEqual : x < y ? ifLess : ifGreater;
  });
}

/// A shift by the width or more leaves only the sign, or nothing.
static Bits shiftRight(Type type, Bits x, uint32_t count) {
  return widen(type, x) >> std::min(count, 64U);
}

static Bits shiftLeft(Bits x, uint32_t count) {
  return count < 64 ? x << count : 0;
}

static Action decodeBitField(Statement &s, Type type) {
  auto getLow = [](Bits count) { return shiftLeft(1, count & 0xFF) - 1; };
  if (s.name == "bfe")
    return s.map<3>([=](Bits x, Bits start, Bits length) -> Bits {
      Bits field = shiftRight(type, x, start & 0xFF) & getLow(length);
      Bits sign = type.isSigned() ? getLow(length) ^ getLow(length) >> 1 : 0;
      return (field ^ sign) - sign;
    });
  if (s.name == "bfi")
    return s.map<4>([=](Bits x, Bits y, Bits start, Bits length) {
      Bits field = shiftLeft(getLow(length), start & 0xFF);
      return (y & ~field) | (shiftLeft(x, start & 0xFF) & field);
    });
  auto join = [](Bits low, Bits high) { return high << 32 | uint32_t(low); };
  if (s.name == "prmt")
    return s.map<3>([=](Bits low, Bits high, Bits selectors) {
      Bits result = 0;
      for (unsigned i = 0; i < 4; ++i, selectors >>= 4) {
        auto byte = uint8_t(join(low, high) >> (selectors & 7) * 8);
        result |= Bits(selectors & 8 ? (byte >> 7) * 0xFF : byte) << 8 * i;
      }
      return result;
    });
  if (s.name != "shf")
    return nullptr;
  bool isLeft = s.takeOneOf({"l", "r"}) == "l";
  bool wraps = s.takeOneOf({"wrap", "clamp"}) == "wrap";
  return s.map<3>([=](Bits low, Bits high, Bits count) {
    uint32_t by = wraps ? count & 31 : std::min<uint32_t>(count, 32);
    return join(low, high) >> (isLeft ? 32 - by : by);
  });
}

Action treadle::emulator::decodeInteger(Statement &s, Type type) {
  StringRef name = s.name;
  if (bool takesCarry = name == "addc" || name == "subc" || name == "madc";
      takesCarry || llvm::is_contained(s.modifiers, "cc"))
    return decodeWithCarry(s, type, takesCarry);
  if (name == "add")
    return s.map<2>(std::plus<Bits>());
  if (name == "sub")
    return s.map<2>(std::minus<Bits>());
  if (name == "mul" || name == "mad")
    return decodeProduct(s, type);
  // The result for a divisor of zero is not specified.
  if (name == "div" || name == "rem")
    return s.map<2>([=, isQuotient = name == "div"](Bits x, Bits y) -> Bits {
      Wide dividend = widen(type, x), divisor = widen(type, y);
      if (divisor == 0)
        return 0xDEADDEADDEADDEAD;
      return isQuotient ? dividend / divisor : dividend % divisor;
    });
  if (name == "neg")
    return s.map<1>(std::negate<Bits>());
  if (name == "abs")
    return s.map<1>([=](Bits x) { return x & type.getSignBit() ? -x : x; });
  if (name == "min" || name == "max")
    return s.map<2>([=, isMin = name == "min"](Bits x, Bits y) {
      return (getRank(type, x) < getRank(type, y)) == isMin ? x : y;
    });
  if (name == "setp")
    return decodeComparison(s, type);
  if (name == "and")
    return s.map<2>(std::bit_and<Bits>());
  if (name == "or")
    return s.map<2>(std::bit_or<Bits>());
  if (name == "xor")
    return s.map<2>(std::bit_xor<Bits>());
  if (name == "not")
    return s.map<1>(std::bit_not<Bits>());
  if (name == "shl")
    return s.map<2>([](Bits x, Bits count) { return shiftLeft(x, count); });
  if (name == "shr")
    return s.map<2>(
        [=](Bits x, Bits count) { return shiftRight(type, x, count); });
  if (name == "popc")
    return s.map<1>([=](Bits x) { return std::popcount(type.extend(x)); });
  if (name == "clz")
    return s.map<1>(
        [=](Bits x) { return type.bits - std::bit_width(type.extend(x)); });
  return decodeBitField(s, type);
}
