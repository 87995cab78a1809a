//===- FusedAttention.cpp - The attention ops of ONNX Runtime -------------===//
//
// ONNX Runtime's optimiser and its builder of language models write these into
// the files that people publish.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/ONNX/Networks.h"

using namespace mlir;

namespace treadle::graph::onnx {

/// A vector has the end of each sequence, and then perhaps the start of each.
/// Any other mask is positive for the keys that count.
static Array readKeyMask(Array scores, Array mask) {
  int64_t batch = scores.size(0);
  if (mask.rank() == 1 && mask.count() == 2 * batch) {
    Array isEarly = isBefore(scores, sliceAxis(mask, 0, batch, 2 * batch));
    return ~isEarly & isBefore(scores, sliceAxis(mask, 0, 0, batch));
  }
  if (mask.rank() == 1)
    return isBefore(scores, mask);
  mask.builder().require(mask.rank() == 2 || mask.rank() == 3,
                         "expected a mask of rank 1 to 3");
  return expandDims(mask.rank() == 2 ? expandDims(mask, 1) : mask, 1) > 0;
}

/// Attends with the optional mask at `maskAt` and the optional bias in input 5.
/// `past` keys come before the first query.
static Array attendWithMask(Array queries, Array keys, Array values,
                            size_t maskAt, int64_t past) {
  Node &n = Node::of(queries);
  Array scores = addOptional(scoreKeys(queries, keys), 5);
  if (has(n, maskAt)) {
    Array counts = broadcastTo(readKeyMask(scores, n[maskAt]), scores.shape());
    scores =
        select(counts, scores, scores + n.get("mask_filter_value", -10000.0f));
  }
  if (getFlag(n, "unidirectional"))
    scores =
        maskBand(scores, full(n, {}, n.getBuilder().getI64Type(), past), -1, 0);
  return convert(mergeHeads(mixValues(softmax(scores, -1), values)),
                 n[0].element());
}

static Outputs lowerProjectedAttention(Node &n) {
  refuseInputs(n, 6);
  refuseFlags(n, {"do_rotary", "past_present_share_buffer"});
  Array x = n.ofRank(0, 3), weights = n.ofRank(1, 2);
  Integers widths =
      n.get<Integers>("qkv_hidden_sizes", Integers(3, weights.size(1) / 3));
  if (!n.require(widths.size() == 3, "expected three hidden sizes"))
    return {};
  Arrays parts = splitAxis(addOptional(matmul(x, weights), 2), -1, widths);
  for (Array &part : parts)
    part = splitHeads(part, n.get<int64_t>("num_heads"));
  if (has(n, 4))
    for (int64_t side : {0, 1})
      parts[side + 1] = concatenate({pick(n[4], 0, side), parts[side + 1]}, 2);
  Outputs outputs = attendWithMask(parts[0], parts[1], parts[2], 3,
                                   parts[1].size(2) - x.size(1));
  if (isUsed(n, 1))
    outputs.push_back(stack({parts[1], parts[2]}, 0));
  return outputs;
}

static Outputs lowerMultiHeadAttention(Node &n) {
  refuseInputs(n, {8, 9});
  if (!n.require(has(n, 1) && has(n, 2),
                 "packed keys and values are not supported") ||
      !n.require(!isUsed(n, 3), "output 3 is not supported"))
    return {};
  auto heads = n.get<int64_t>("num_heads");
  Arrays parts = {n.ofRank(0, 3), n[1], n[2]};
  // Keys and values that come as heads have their biases already.
  bool areHeads = parts[1].rank() == 4;
  int64_t width = parts[0].size(2);
  Arrays biases;
  if (has(n, 3))
    biases =
        splitAxis(n.ofRank(3, 1), 0, {width, width, n[3].count() - 2 * width});
  for (int64_t part : range(areHeads ? 1 : 3))
    parts[part] = splitHeads(
        biases.empty() ? parts[part] : parts[part] + biases[part], heads);
  Array keys = appendToCache(6, parts[1]), values = appendToCache(7, parts[2]);
  return {attendWithMask(parts[0], keys, values, 4,
                         keys.size(2) - parts[1].size(2)),
          keys, values};
}

/// Keeps the first `pasts` entries of each sequence of a cache, which is the
/// optional input at `position`, and puts the new ones after them.
static Array extendCache(size_t position, Array fresh, Array pasts,
                         int64_t capacity) {
  Node &n = Node::of(fresh);
  Integers shape = {fresh.size(0), fresh.size(1), capacity, fresh.size(3)};
  Array places = iota(n, Sizes(shape).drop_back(), 2);
  places = places - reshape(pasts, {shape[0], 1, 1});
  Array cache = gather(fresh, places, 2, 2);
  places = expandDims(places, -1);
  cache = select(places < fresh.size(2), cache, 0);
  if (!has(n, position))
    return select(places < 0, 0, cache);
  Array old = padAxis(n[position], 0, 2, 0, capacity - n[position].size(2));
  requireShape(old, shape, "the padded cache");
  return select(places < 0, old, cache);
}

static Outputs lowerGroupQueryAttention(Node &n) {
  refuseInputs(n, {12, 13, 14, 15, 16});
  refuseFlags(n, {"qk_output", "sliding_window_cache"});
  auto heads = n.get<int64_t>("num_heads"),
       groups = n.get<int64_t>("kv_num_heads");
  Arrays parts;
  if (has(n, 1)) {
    parts = {splitHeads(n[0], heads), splitHeads(n[1], groups),
             splitHeads(n[2], groups)};
  } else {
    parts = splitAxis(splitHeads(n[0], plus(heads, times(groups, 2))), 1,
                      {heads, groups, groups});
  }
  int64_t batch = n[0].size(0), length = n[0].size(1), total = n.integer(6);
  int64_t capacity = std::max(total, has(n, 3) ? n[3].size(2) : 0);
  if (!n.require(total >= length && parts[1].size(2) == length,
                 "expected as many new keys as queries, and a total length of "
                 "at least that"))
    return {};

  // A first prompt is padded on the right, and has no past.
  Array ends = convert(reshape(n[5], batch), n.getBuilder().getI32Type()) + 1;
  Array pasts = total == length ? fullLike(ends, 0) : ends - length;
  checkBelow(pasts, capacity - length + 1, "past lengths");
  if (getFlag(n, "do_rotary")) {
    Array positions =
        has(n, 9) ? n.ofRank(9, 2) : expandDims(pasts, 1) + iota(n, length, 0);
    for (int64_t part : {0, 1})
      parts[part] =
          rotateAt(parts[part], positions, 7, getFlag(n, "rotary_interleaved"));
  }
  Array keys = extendCache(3, parts[1], pasts, capacity),
        values = extendCache(4, parts[2], pasts, capacity);

  Array scores = capScores(scoreKeys(parts[0], keys));
  if (has(n, 10)) {
    Array bias = getWide(n, 10, 4);
    scores =
        scores + broadcastTo(padAxis(bias, 0, 3, 0, capacity - bias.size(3)),
                             scores.shape());
  }
  // The local window counts the query's own token.
  auto window = n.get<int64_t>("local_window_size", -1);
  scores = maskBand(scores, pasts, window > 0 ? window - 1 : -1,
                    getFlag(n, "causal", true) ? 0 : -1);
  scores = select(isBefore(scores, ends), scores, -kInfinity);
  // A sink is one more score in each row, whose value is zero.
  bool hasSink = has(n, 11) || n.get<int64_t>("smooth_softmax", 0) == 1;
  if (hasSink) {
    Array sinks = full(n, {batch, heads, length, 1}, scores.element(), 0);
    scores = concatenate({scores, addChannelBias(sinks, 11)}, 3);
  }
  Array weights =
      sliceAxis(softmax(scores, -1, /*mayBeMasked=*/true), 3, 0, capacity);
  return {convert(mergeHeads(mixValues(weights, values)), n[0].element()), keys,
          values};
}

void addFusedAttentionOps(OpRegistry &ops) {
  add(ops, "com.microsoft.Attention", {2, 7},
      "do_rotary mask_filter_value num_heads past_present_share_buffer "
      "qkv_hidden_sizes scale unidirectional",
      lowerProjectedAttention);
  add(ops, "com.microsoft.MultiHeadAttention", {1, 10},
      "mask_filter_value num_heads scale unidirectional",
      lowerMultiHeadAttention);
  add(ops, "com.microsoft.GroupQueryAttention", {7, 17},
      "causal do_rotary kv_num_heads local_window_size num_heads qk_output "
      "rotary_interleaved scale sliding_window_cache smooth_softmax softcap",
      lowerGroupQueryAttention);
}

} // namespace treadle::graph::onnx
