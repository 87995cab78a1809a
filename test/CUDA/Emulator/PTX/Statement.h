//===- Statement.h - One instruction, between parsing and decoding --------===//

#ifndef TREADLE_TEST_CUDA_EMULATOR_PTX_STATEMENT_H
#define TREADLE_TEST_CUDA_EMULATOR_PTX_STATEMENT_H

#include "PTX/Warp.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <stdexcept>

namespace treadle::emulator {

struct Type {
  enum class Kind : uint8_t { Unsigned, Signed, Float, BFloat, TF32 };

  /// From a name such as "s32" or "bf16x2".
  static std::optional<Type> parse(llvm::StringRef name);

  bool isInteger() const { return kind <= Kind::Signed; }
  bool isSigned() const { return kind == Kind::Signed; }
  uint64_t getMask() const { return ~uint64_t{0} >> (64 - bits); }
  uint64_t getSignBit() const { return uint64_t{1} << (bits - 1); }
  /// Extends the low bits to 64, with their sign if the type is signed.
  uint64_t extend(uint64_t x) const {
    uint64_t sign = isSigned() ? getSignBit() : 0;
    return ((x & getMask()) ^ sign) - sign;
  }

  Kind kind;
  unsigned bits;
  /// Whether a register holds two of them.
  bool isPair = false;
};

/// One value, several in braces, or an address in brackets.
struct Argument {
  llvm::SmallVector<Slot, 4> slots;
  int64_t offset = 0;
};

struct Statement {
  /// Removes a modifier, and tells whether it was there.
  bool take(llvm::StringRef modifier);
  /// Removes the first of these that is there, and returns it.
  llvm::StringRef takeOneOf(llvm::ArrayRef<llvm::StringRef> choices);
  /// Removes the first modifier that is a type. Throws if there is none.
  Type takeType();
  /// The slots of an argument. Throws unless it has `count`.
  llvm::ArrayRef<Slot> get(size_t argument, size_t count) const;
  Slot get(size_t argument) const { return get(argument, 1).front(); }
  /// An argument that is a literal.
  uint64_t getLiteral(size_t argument) const {
    return kernel.uniforms.at(~get(argument));
  }

  /// The action that sets the first argument to `compute` of the next `N`.
  template <size_t N, typename Compute>
  Action map(Compute compute) const {
    std::array<Slot, N> sources;
    for (size_t i = 0; i < N; ++i)
      sources[i] = get(i + 1);
    return [=, target = get(0)](Warp &warp) {
      std::apply(
          [&](auto... source) {
            warp.write(target, applyToLanes(compute, warp[source]...));
          },
          sources);
    };
  }

  Kernel &kernel;
  llvm::StringRef name;
  llvm::SmallVector<llvm::StringRef> modifiers = {};
  llvm::SmallVector<Argument, 4> arguments = {};
  Instruction::Flow flow = Instruction::Flow::Next;

private:
  static Lanes applyToLanes(auto compute, const auto &...sources) {
    Lanes result;
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      result[lane] = compute(sources[lane]...);
    return result;
  }
};

/// Each of these takes the modifiers that it understands, and returns null if
/// the instruction is not of its family.
Action decodeMove(Statement &statement);
Action decodeInteger(Statement &statement, Type type);
Action decodeFloat(Statement &statement, Type type);
Action decodeConversion(Statement &statement);
Action decodeAccess(Statement &statement);
Action decodeCollective(Statement &statement);

} // namespace treadle::emulator

#endif // TREADLE_TEST_CUDA_EMULATOR_PTX_STATEMENT_H
