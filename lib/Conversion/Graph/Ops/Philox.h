//===- Philox.h - TensorFlow's generator of random numbers ----------------===//
//
// These are the numbers of TensorFlow's CPU kernels, and not those of its XLA
// bridge. Philox turns a key and a counter into a block of four words; the
// counter then goes up by one, and the elements use the words in order.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_OPS_PHILOX_H
#define TREADLE_CONVERSION_GRAPH_OPS_PHILOX_H

#include "Conversion/Graph/Arrays.h"

namespace treadle::graph {

/// TensorFlow's number for the algorithm.
constexpr int64_t kPhiloxAlgorithm = 1;
/// An op that may reject samples reserves so many blocks for each result.
constexpr int64_t kBlocksPerResult = 256;

/// A key, and the two halves of a counter. Each is a ui64 scalar.
struct Philox {
  /// Scrambles a user's seed, so that no part of it matters more than another.
  static Philox fromSeed(Array seed);
  /// The runtime keeps a counter for the node, which starts from the attributes
  /// `seed` and `seed2`. Each run moves it on by `blocks`.
  static Philox fromState(Node &n, int64_t blocks);
  /// The node's inputs from `first` on are a key, a counter and an algorithm.
  static Philox fromInputs(Node &n, size_t first);
  /// Fails the node unless the input names Philox, or leaves the choice open.
  static void requireAlgorithm(Node &n, size_t input);

  /// The four words for each of `steps` from the counter, along a new axis.
  Array getBlocks(Array steps) const;
  Array getWords(int64_t count) const;

  Array key, low, high;
};

/// These turn the words along the last axis into numbers. One of 64 bits takes
/// two words, and normal ones come in pairs, of at least 32 bits.
Array toRandomBits(Array words, Type element);
Array toUniform(Array words, Type element);
Array toNormal(Array words, Type element);
int64_t getWordsEach(Type element);

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_OPS_PHILOX_H
