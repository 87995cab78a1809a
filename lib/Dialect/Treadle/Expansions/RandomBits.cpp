//===- RandomBits.cpp - Counter-based random generators -------------------===//
//
// Threefry and Philox are the block ciphers of Salmon et al., "Parallel random
// numbers: as easy as 1, 2, 3". Each of their words is a tensor of ui32.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Expansions/RandomBits.h"

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "treadle/CallTargets.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace treadle {

static std::array<Array, 2> threefry2x32(std::array<Array, 2> counter,
                                         std::array<Array, 2> key) {
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  Array schedule[] = {key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDA};
  Array x = counter[0] + key[0], y = counter[1] + key[1];
  for (int round = 1; round <= 20; ++round) {
    int rotation = kRotations[(round - 1) % 8];
    x = x + y;
    y = (y << rotation | y >> (32 - rotation)) ^ x;
    if (int group = round / 4; round % 4 == 0) {
      x = x + schedule[group % 3];
      y = y + (schedule[(group + 1) % 3] + group);
    }
  }
  return {x, y};
}

static std::array<Array, 2> split(Array word) {
  return {toUnsigned(word, 32), toUnsigned(word >> 32, 32)};
}

Array joinHalves(Array low, Array high) {
  return toUnsigned(low, 64) | toUnsigned(high, 64) << 32;
}

std::array<Array, 4> getPhiloxBlocks(Array key, Array low, Array high,
                                     Array steps) {
  Array first = low + steps;
  auto [c0, c1] = split(first);
  auto [c2, c3] = split(high + toUnsigned(first < low, 64));
  std::array counter = {c0, c1, c2, c3};
  auto [k0, k1] = split(broadcastTo(key, steps.shape()));
  for (int64_t round = 0; round < 10; ++round) {
    auto [low0, high0] = split(toUnsigned(counter[0], 64) * 0xD2511F53);
    auto [low2, high2] = split(toUnsigned(counter[2], 64) * 0xCD9E8D57);
    counter = {high2 ^ counter[1] ^ (k0 + uint32_t(round * 0x9E3779B9)), low2,
               high0 ^ counter[3] ^ (k1 + uint32_t(round * 0xBB67AE85)), low0};
  }
  return counter;
}

Array takeRandomState(ArrayBuilder &b, Sizes seeds, int64_t step) {
  Builder &builder = b.getBuilder();
  NamedAttribute config[] = {{"seeds", builder.getDenseI64ArrayAttr(seeds)},
                             {"step", builder.getI64IntegerAttr(step)}};
  Type state = RankedTensorType::get(3, builder.getIntegerType(64, false));
  return b.verify(
      b.make<ExternalCallOp>(state, TREADLE_RANDOM_STATE, ValueRange(), config,
                             /*aliases=*/Sizes(), /*hasEffects=*/true))[0];
}

static Array getWord(Array state, int64_t word) {
  return sliceAxis(state, 0, word, word + 1);
}

/// Gives each word `shape`, and joins them along `axis`, whose size is 1.
static Array interleaveWords(ArrayRef<Array> words, Sizes shape, int64_t axis) {
  return concatenate(
      llvm::map_to_vector(words,
                          [&](Array word) { return reshape(word, shape); }),
      axis);
}

/// Each Threefry block gives two elements of up to 32 bits. As in XLA, they are
/// neighbours along the first dimension of even size, or else the longest one.
static int64_t chooseHalved(ArrayRef<int64_t> shape) {
  const int64_t *even =
      llvm::find_if(shape, [](int64_t size) { return size % 2 == 0; });
  return (even != shape.end() ? even : llvm::max_element(shape)) -
         shape.begin();
}

RandomBits generateThreefry(Array state, RankedTensorType type) {
  bool isWide = type.getElementTypeBitWidth() == 64;
  SmallVector<int64_t> shape(type.getShape());
  if (shape.empty())
    shape.push_back(1);
  int64_t halved = chooseHalved(shape), size = shape[halved];
  if (!isWide)
    shape[halved] = llvm::divideCeil(size, 2);
  int64_t count = product(shape);
  Array key = getWord(state, 0), counter = getWord(state, 1);
  Array steps = iota(state.builder(), count, 0, state.element());
  std::array<Array, 2> words =
      threefry2x32(split(counter + steps), split(broadcastTo(key, count)));

  auto interleave = [&] {
    Integers paired = shape;
    paired.insert(paired.begin() + halved + 1, 1);
    shape[halved] *= 2;
    Array both = reshape(interleaveWords(words, paired, halved + 1), shape);
    return sliceAxis(both, halved, 0, size);
  };
  Array bits = isWide ? joinHalves(words[0], words[1]) : interleave();
  Array rest = sliceAxis(state, 0, 2, state.size(0));
  return {concatenate({key, counter + count, rest}, 0),
          convert(reshape(bits, type.getShape()), type.getElementType())};
}

RandomBits generatePhilox(Array state, RankedTensorType type) {
  bool isWide = type.getElementTypeBitWidth() == 64;
  int64_t perBlock = isWide ? 2 : 4, size = type.getNumElements();
  int64_t count = llvm::divideCeilSigned(size, perBlock);
  // In a state of two words, the key is also the high word of the counter.
  bool hasHighWord = state.size(0) == 3;
  Array key = getWord(state, 0), low = getWord(state, 1),
        high = hasHighWord ? getWord(state, 2) : key;
  std::array<Array, 4> w = getPhiloxBlocks(
      key, low, high, iota(state.builder(), count, 0, state.element()));
  Array bits =
      isWide ? interleaveWords({joinHalves(w[0], w[1]), joinHalves(w[2], w[3])},
                               {count, 1}, 1)
             : interleaveWords(w, {count, 1}, 1);
  bits = sliceAxis(reshape(bits, count * perBlock), 0, 0, size);

  Arrays next = {key, low + count};
  if (hasHighWord)
    next.push_back(high + toUnsigned(next[1] < low, 64));
  return {concatenate(next, 0),
          convert(reshape(bits, type.getShape()), type.getElementType())};
}

} // namespace treadle
