//===- Collectives.cpp - Instructions that a whole warp runs together -----===//

#include "NarrowFloats.h"
#include "PTX/Statement.h"

using namespace treadle::emulator;
using llvm::StringRef;

/// A lane whose source lies outside its segment of the warp keeps its value.
static Action decodeShuffle(Statement &statement) {
  StringRef mode = statement.takeOneOf({"up", "down", "bfly", "idx"});
  if (mode.empty() || !statement.take("b32") ||
      static_cast<Mask>(statement.getLiteral(4)) != kAllLanes)
    return nullptr;
  return [letter = mode.front(), targets = statement.arguments.front().slots,
          value = statement.get(1), distances = statement.get(2),
          limits = statement.get(3)](Warp &warp) {
    Lanes moved, isValid;
    for (int lane = 0; lane < static_cast<int>(kWarpSize); ++lane) {
      int distance = static_cast<int>(warp[distances][lane] & 31);
      int segment = static_cast<int>(warp[limits][lane] >> 8 & 31);
      int least = lane & segment;
      int bound =
          least | (static_cast<int>(warp[limits][lane] & 31) & ~segment);
      int source = letter == 'u'   ? lane - distance
                   : letter == 'd' ? lane + distance
                   : letter == 'b' ? lane ^ distance
                                   : least | (distance & ~segment);
      isValid[lane] = letter == 'u' ? source >= bound : source <= bound;
      moved[lane] = warp[value][isValid[lane] != 0 ? source : lane];
    }
    warp.write(targets.front(), moved);
    if (targets.size() == 2)
      warp.write(targets.back(), isValid);
  };
}

/// The fragments are those of m16n8k16 with 16-bit floats, where each register
/// has a pair along K, and of m16n8k8 with TF32.
template <int PerRegister, float (*Decode)(uint32_t)>
static Action multiplyFragments(Statement &statement) {
  auto get = [&](size_t argument, size_t count) {
    return llvm::to_vector<4>(statement.get(argument, count));
  };
  return [results = get(0, 4), lhs = get(1, 4), rhs = get(2, 2),
          addends = get(3, 4)](Warp &warp) {
    constexpr int kDepth = 8 * PerRegister;
    float a[16][kDepth], b[kDepth][8], c[16][8];
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      unsigned group = lane / 4, member = lane % 4;
      for (unsigned part = 0; part < PerRegister; ++part) {
        auto read = [&](Slot slot) {
          return Decode(warp[slot][lane] >> (16 * part));
        };
        unsigned k = member * PerRegister + part;
        for (unsigned i = 0; i < 4; ++i)
          a[group + i % 2 * 8][k + i / 2 * (kDepth / 2)] = read(lhs[i]);
        for (unsigned i = 0; i < 2; ++i)
          b[k + i * (kDepth / 2)][group] = read(rhs[i]);
      }
      for (unsigned i = 0; i < 4; ++i)
        c[group + i / 2 * 8][member * 2 + i % 2] =
            std::bit_cast<float>(static_cast<uint32_t>(warp[addends[i]][lane]));
    }
    for (int row = 0; row < 16; ++row)
      for (int k = 0; k < kDepth; ++k)
        for (int column = 0; column < 8; ++column)
          c[row][column] += a[row][k] * b[k][column];
    for (unsigned i = 0; i < 4; ++i)
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        warp.registers[results[i]][lane] = std::bit_cast<uint32_t>(
            c[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2]);
  };
}

static Action decodeMma(Statement &statement) {
  auto takeForm = [&](StringRef shape, StringRef type) {
    if (llvm::ArrayRef(statement.modifiers) !=
        llvm::ArrayRef<StringRef>(
            {"aligned", shape, "row", "col", "f32", type, type, "f32"}))
      return false;
    statement.modifiers.clear();
    return true;
  };
  if (takeForm("m16n8k16", "f16"))
    return multiplyFragments<2, decodeHalf>(statement);
  if (takeForm("m16n8k16", "bf16"))
    return multiplyFragments<2, decodeBFloat>(statement);
  if (takeForm("m16n8k8", "tf32"))
    return multiplyFragments<1, decodeTF32>(statement);
  return nullptr;
}

Action treadle::emulator::decodeCollective(Statement &statement) {
  if ((statement.name != "shfl" && statement.name != "mma") ||
      !statement.take("sync"))
    return nullptr;
  statement.flow = Instruction::Flow::Converge;
  return statement.name == "shfl" ? decodeShuffle(statement)
                                  : decodeMma(statement);
}
