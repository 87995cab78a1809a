//===- Attention.cpp - Attention and rotary embeddings --------------------===//

#include "Conversion/Graph/ONNX/Networks.h"

using namespace mlir;

namespace treadle::graph::onnx {

//===----------------------------------------------------------------------===//
// The steps of attention
//===----------------------------------------------------------------------===//

Array splitHeads(Array x, int64_t heads) {
  if (!x.builder().require(x.rank() == 3 && heads > 0 && x.size(2) % heads == 0,
                           "cannot split " + toString(x.shape()) + " into " +
                               Twine(heads) + " heads"))
    return x;
  return moveAxis(reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}),
                  2, 1);
}

Array mergeHeads(Array x) {
  return reshape(moveAxis(x, 1, 2),
                 {x.size(0), x.size(2), x.size(1) * x.size(3)});
}

Array appendToCache(size_t position, Array x) {
  Node &n = Node::of(x);
  return has(n, position) ? concatenate({n[position], x}, 2) : x;
}

Array scoreKeys(Array queries, Array keys) {
  Node &n = Node::of(queries);
  requireInexact(queries, /*allowsComplex=*/false);
  // For ONNX Runtime's own ops, a scale of 0 stands for the default.
  double scale = n.get("scale", 0.0f);
  if (!n.find("scale") || (scale == 0 && n.getOpType().starts_with("com.")))
    scale = 1 / std::sqrt(queries.size(3));
  queries = widen(queries);
  return multiplyByGroup(queries, widen(keys), /*isTransposed=*/true) * scale;
}

Array mixValues(Array weights, Array values) {
  values = widen(values);
  return multiplyByGroup(convert(weights, values.element()), values,
                         /*isTransposed=*/false);
}

Array capScores(Array scores) {
  float cap = Node::of(scores).get("softcap", 0.0f);
  return cap > 0 ? tanh(scores / cap) * cap : scores;
}

/// Integers for each item of the batch, or one for all, as an i32 column.
static Array spreadOverBatch(Array scores, Array counts) {
  ArrayBuilder &b = scores.builder();
  b.require(counts.element().isInteger() &&
                (counts.count() == 1 || counts.count() == scores.size(0)),
            "expected an integer for each of " + Twine(scores.size(0)) +
                " sequences");
  return convert(reshape(counts, {counts.count(), 1, 1, 1}),
                 b.getBuilder().getI32Type());
}

Array maskBand(Array scores, Array offsets, int64_t left, int64_t right) {
  if (left < 0 && right < 0)
    return scores;
  ArrayBuilder &b = scores.builder();
  Integers square = {scores.size(2), scores.size(3)};
  Array ahead = iota(b, square, 1);
  ahead = ahead - iota(b, square, 0);
  ahead = ahead - spreadOverBatch(scores, offsets);
  Array isSeen = right < 0 ? ahead >= -left : ahead <= right;
  if (left >= 0 && right >= 0)
    isSeen = isSeen & (ahead >= -left);
  return select(isSeen, scores, -kInfinity);
}

Array isBefore(Array scores, Array ends) {
  Array keys = iota(scores.builder(), scores.size(3), 0);
  return keys < spreadOverBatch(scores, ends);
}

Array rotatePairs(Array x, Array cosines, Array sines, bool isInterleaved) {
  ArrayBuilder &b = x.builder();
  int64_t pairs = cosines.size(2), width = x.size(3);
  if (!requireShape(sines, cosines.shape(), "the sines") ||
      !b.require(x.rank() == 4 && 2 * pairs <= width,
                 "cannot rotate " + Twine(pairs) + " pairs in heads of " +
                     toString(x.shape())))
    return x;
  Sizes rows = x.shape().drop_back();
  int64_t axis = isInterleaved ? 4 : 3;
  Array split =
      reshape(widen(sliceAxis(x, 3, 0, 2 * pairs)),
              isInterleaved ? join(rows, pairs, 2) : join(rows, 2, pairs));
  Array first = pick(split, axis, 0), second = pick(split, axis, 1);
  for (Array *table : {&cosines, &sines})
    *table = broadcastTo(expandDims(widen(*table), 1), first.shape());
  Arrays terms = {first * cosines, second * sines, first * sines,
                  second * cosines};
  Array turned = stack({terms[0] - terms[1], terms[2] + terms[3]}, axis);
  turned = convert(reshape(turned, join(rows, 2 * pairs)), x.element());
  return 2 * pairs == width
             ? turned
             : concatenate({turned, sliceAxis(x, 3, 2 * pairs, width)}, 3);
}

Array rotateAt(Array x, Array positions, size_t tables, bool isInterleaved) {
  Node &n = Node::of(x);
  Array cosines = n.ofRank(tables, 2);
  requireShape(n[tables + 1], cosines.shape(), "the sines");
  checkBelow(positions, cosines.size(0), "positions");
  cosines = gather(cosines, positions);
  return rotatePairs(x, cosines, gather(n[tables + 1], positions),
                     isInterleaved);
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

/// An input whose heads are an axis, or lie side by side in its last one.
static Array readHeads(Node &n, size_t position, StringRef count) {
  if (n[0].rank() == 3)
    return splitHeads(n[position], n.get<int64_t>(count));
  Array x = n.ofRank(position, 4);
  n.require(!getFlag(n, count) || n.get<int64_t>(count) == x.size(1),
            "expected '" + count + "' to be " + Twine(x.size(1)));
  return x;
}

/// `softmax_precision` can ask for more than f32, but never gives less.
static Array toSoftmaxPrecision(Array scores) {
  Type wanted =
      getElementType(Node::of(scores), "softmax_precision", scores.element());
  return wanted.isF64() ? convert(scores, wanted) : scores;
}

static Outputs lowerAttention(Node &n) {
  Array queries = readHeads(n, 0, "q_num_heads");
  Array keys = appendToCache(4, readHeads(n, 1, "kv_num_heads"));
  Array values = appendToCache(5, readHeads(n, 2, "kv_num_heads"));
  auto left = n.get<int64_t>("left_window_size", -1),
       right = n.get<int64_t>("right_window_size", -1);
  auto stage = n.get<int64_t>("qk_matmul_output_mode", 0);
  if (!n.require(
          has(n, 4) == has(n, 5) && !(has(n, 4) && has(n, 6)),
          "expected both past inputs or neither, and no lengths with them") ||
      !n.require(std::min(left, right) >= -1,
                 "expected window sizes of at least -1") ||
      !n.require(stage >= 0 && stage <= 3,
                 "expected 'qk_matmul_output_mode' to be 0 to 3"))
    return {};

  Arrays stages = {scoreKeys(queries, keys)};
  Array scores = stages.emplace_back(capScores(stages[0]));
  if (has(n, 3)) {
    Array mask = n.ofLeastRank(3, 1);
    bool isBoolean = mask.element().isInteger(1);
    mask =
        padAxis(isBoolean ? mask : convert(mask, scores.element()), -kInfinity,
                -1, 0, std::max<int64_t>(keys.size(2) - mask.size(-1), 0));
    mask = broadcastTo(mask, scores.shape());
    scores = isBoolean ? select(mask, scores, -kInfinity) : scores + mask;
  }
  Array offsets = has(n, 6) ? n[6] - queries.size(2)
                            : full(n, {}, n.getBuilder().getI64Type(),
                                   has(n, 4) ? n[4].size(2) : 0);
  scores = maskBand(scores, offsets, left, getFlag(n, "is_causal") ? 0 : right);
  if (has(n, 6))
    scores = select(isBefore(scores, n[6]), scores, -kInfinity);
  stages.push_back(scores);
  stages.push_back(
      softmax(toSoftmaxPrecision(scores), -1, /*mayBeMasked=*/true));
  Array y = convert(mixValues(stages.back(), values), queries.element());
  return {n[0].rank() == 3 ? mergeHeads(y) : y, keys, values,
          convert(stages[stage], queries.element())};
}

static Outputs lowerRotaryEmbedding(Node &n) {
  bool isStandard = !n.getOpType().starts_with("com."),
       isInterleaved = getFlag(n, "interleaved");
  size_t tables = isStandard ? 1 : 2;
  int64_t rotated = 2 * n[tables].size(-1);
  refuseFlags(n, {"is_packed_batching"});
  n.require(n.get("scale", 1.0f) == 1, "expected 'scale' to be 1");
  // ONNX Runtime's op takes the width of a head from the tables by default.
  Array x = n[0].rank() == 3 && !isStandard && !getFlag(n, "num_heads")
                ? splitHeads(n[0], n[0].size(2) / std::max<int64_t>(rotated, 1))
                : readHeads(n, 0, "num_heads");
  auto wanted = n.get<int64_t>("rotary_embedding_dim", 0);
  n.require(
      rotated == (wanted == 0 ? x.size(3) : wanted),
      "expected the tables to have a column for each rotated pair, but got " +
          toString(n[tables].shape()));
  if (isStandard && !has(n, 3)) {
    x = rotatePairs(x, n.ofRank(1, 3), n[2], isInterleaved);
  } else {
    Array positions = n[isStandard ? 3 : 1];
    // One number is the position of the first token.
    if (!isStandard && positions.rank() < 2)
      positions = reshape(positions, {}) +
                  iota(n, {1, x.size(2)}, 1, positions.element());
    x = rotateAt(x, positions, tables, isInterleaved);
  }
  return n[0].rank() == 3 ? mergeHeads(x) : x;
}

void addAttentionOps(OpRegistry &ops) {
  ops.beginFamily("Attention");
  add(ops, "Attention", {3, 7},
      "is_causal kv_num_heads left_window_size q_num_heads "
      "qk_matmul_output_mode right_window_size scale softcap softmax_precision",
      lowerAttention);
  add(ops, "RotaryEmbedding", {3, 4},
      "interleaved num_heads rotary_embedding_dim", lowerRotaryEmbedding);
  add(ops, "com.microsoft.RotaryEmbedding", 4,
      "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
      lowerRotaryEmbedding);
  addFusedAttentionOps(ops);
}

} // namespace treadle::graph::onnx
