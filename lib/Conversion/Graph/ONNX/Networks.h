//===- Networks.h - What the ops of neural networks share -----------------===//

#ifndef TREADLE_CONVERSION_GRAPH_ONNX_NETWORKS_H
#define TREADLE_CONVERSION_GRAPH_ONNX_NETWORKS_H

#include "Conversion/Graph/ONNX/Families.h"
#include "Conversion/Graph/Ops/Window.h"

namespace treadle::graph::onnx {

void addAttentionOps(OpRegistry &ops);
void addConvolutionOps(OpRegistry &ops);
void addImageOps(OpRegistry &ops);
void addLayerOps(OpRegistry &ops);
void addQuantizedOps(OpRegistry &ops);
void addRecurrentOps(OpRegistry &ops);
void addSignalOps(OpRegistry &ops);
void addTrainingOps(OpRegistry &ops);
/// These are parts of the families of attention, quantisation and images.
void addFusedAttentionOps(OpRegistry &ops);
void addPackedOps(OpRegistry &ops);
void addSamplingOps(OpRegistry &ops);

//===----------------------------------------------------------------------===//
// Layers.cpp
//===----------------------------------------------------------------------===//

/// Reads an input of floats, widened to at least f32, with a rank of at least
/// `leastRank`.
Array getWide(Node &n, size_t position, int64_t leastRank = 0);
/// Adds an input if it is given. It must broadcast to the shape of `x`.
Array addOptional(Array x, size_t position);
/// Adds an input if it is given. It is a vector along axis 1 of `x`.
Array addChannelBias(Array x, size_t position);
/// Fails if any of these inputs is given.
void refuseInputs(Node &n, llvm::ArrayRef<size_t> positions);
/// Fails if any of these integer attributes is there and is not zero.
void refuseFlags(Node &n, llvm::ArrayRef<llvm::StringRef> names);
/// Makes the run fail unless all of the integers lie in [0, limit).
void checkBelow(Array indices, int64_t limit, const llvm::Twine &what);

//===----------------------------------------------------------------------===//
// Convolutions.cpp
//===----------------------------------------------------------------------===//

/// Reads the strides, dilations and padding of a window over images of this
/// shape, which has a batch, channels and at least one more axis.
Window readWindow(Node &n, Sizes image, Sizes sizes);
/// Does the same for a filter of [outputs, inputs of a group, spatial...].
Window readFilterWindow(Array x, Array filter);

//===----------------------------------------------------------------------===//
// Quantized.cpp
//===----------------------------------------------------------------------===//

/// Bytes that stand for `(values - zero) * scale`. The three broadcast.
struct Quantized {
  /// Uses the whole range of a `uint8` for the range of `x`.
  static Quantized from(Array x);

  Array values, zero, scale;
};
/// The product of two matrices, as floats.
Array multiplyQuantized(Quantized lhs, Quantized rhs);

//===----------------------------------------------------------------------===//
// Attention.cpp
//===----------------------------------------------------------------------===//

/// From [batch, length, heads * width] to [batch, heads, length, width], which
/// is what the functions below take, and back.
Array splitHeads(Array x, int64_t heads);
Array mergeHeads(Array x);
/// Puts an optional input, the cache, before the new keys or values.
Array appendToCache(size_t position, Array x);
/// Multiplies by the attribute `scale`. Adjacent heads of queries may share a
/// head of keys, and of values.
Array scoreKeys(Array queries, Array keys);
Array mixValues(Array weights, Array values);
/// Applies the attribute `softcap`.
Array capScores(Array scores);
/// Hides the keys more than `left` before a query or `right` after it, unless
/// that limit is negative. The first query stands at `offsets`, which has an
/// integer for each item of the batch, or one for all.
Array maskBand(Array scores, Array offsets, int64_t left, int64_t right);
/// Whether each key comes before the end of its item of the batch.
Array isBefore(Array scores, Array ends);
/// Rotates the first pairs of each head. The tables have the shape [batch,
/// length, pairs].
Array rotatePairs(Array x, Array cosines, Array sines, bool isInterleaved);
/// Does the same with the rows at `positions` of two inputs, from `tables` on.
Array rotateAt(Array x, Array positions, size_t tables, bool isInterleaved);

} // namespace treadle::graph::onnx

#endif // TREADLE_CONVERSION_GRAPH_ONNX_NETWORKS_H
