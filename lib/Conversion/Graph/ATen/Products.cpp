//===- Products.cpp - Matrix products and attention -----------------------===//

#include "Conversion/Graph/ATen/Families.h"
#include "Conversion/Graph/Layers.h"

using namespace mlir;

namespace treadle::graph::aten {

/// With a `beta` of 0, not even a NaN in `self` counts.
static Lowering multiplying(StringRef lhs, StringRef rhs) {
  return [=](Call &call) {
    Type wide = getComputeType(call.getElement());
    Array x = call.operand(lhs, wide), y = matmul(x, call.operand(rhs, wide));
    if (!call.has("beta"))
      return y;
    y = scaleBy(call, y, "alpha");
    Array bias = call.operand("self", wide);
    return call.findNumber("beta") == 0 ? y : y + scaleBy(call, bias, "beta");
  };
}

namespace {
/// The operands are [batch, heads, length, width].
struct Attention {
  explicit Attention(Call &call);

  Array queries, keys, values, scale, scores;
};
} // namespace

static Array readScale(Call &call, Array queries) {
  if (call.has("scale"))
    return call.operand("scale", queries.element());
  call.requireStatic(queries, 3);
  return scalarLike(queries, 1 / std::sqrt(queries.size(3)));
}

Attention::Attention(Call &call)
    : queries(readWide(call, "query")), keys(readWide(call, "key")),
      values(readWide(call, "value")), scale(readScale(call, queries)),
      scores(multiplyByGroup(queries, keys, /*isTransposed=*/true) * scale) {
  call.node.require(call.real("dropout_p") == 0, "does not support dropout");
  if (call.has("attn_mask")) {
    Array mask = call.tensor("attn_mask");
    scores = mask.element().isInteger(1)
                 ? select(mask, scores, -kInfinity)
                 : scores + convert(mask, scores.element());
  }
  if (call.flag("is_causal")) {
    Integers square = {scores.size(2), scores.size(3)};
    Array rows = iota(call.node, square, 0);
    scores = select(iota(call.node, square, 1) <= rows, scores, -kInfinity);
  }
}

static Outputs lowerAttention(Call &call) {
  Attention attention(call);
  Softmax weights(attention.scores, -1, /*mayBeMasked=*/true);
  Outputs outputs = multiplyByGroup(weights.getWeights(), attention.values,
                                    /*isTransposed=*/false);
  if (call.isUsed(1))
    outputs.push_back(dropAxis(weights.getLogSumExp(), -1));
  return outputs;
}

/// Multiplies the transpose of `x` by `y`, and sums over each group of heads.
static Array multiplyIntoGroups(Array x, Array y, int64_t groups) {
  if (groups == x.size(1))
    return matmul(x, y, /*transposeLhs=*/true);
  for (Array *operand : {&x, &y})
    *operand = reshape(*operand, {operand->size(0), groups, -1,
                                  operand->size(2), operand->size(3)});
  return contract(x, {0, 1, 2, 3, 4}, y, {0, 1, 2, 3, 5}, {0, 1, 4, 5});
}

static Outputs lowerAttentionGradient(Call &call) {
  auto [queries, keys, values, scale, scores] = Attention(call);
  Array gradient = readWide(call, "grad_out");
  Array weights = exp(scores - expandDims(readWide(call, "logsumexp"), -1));
  Array expected = sum(gradient * readWide(call, "out"), -1, /*keepAxes=*/true);
  Array byWeights = multiplyByGroup(gradient, values, /*isTransposed=*/true);
  Array byScores = weights * (byWeights - expected) * scale;
  return {multiplyByGroup(byScores, keys, /*isTransposed=*/false),
          multiplyIntoGroups(byScores, queries, keys.size(1)),
          multiplyIntoGroups(weights, gradient, values.size(1))};
}

void addProductOps(OpRegistry &ops) {
  ops.beginFamily("Products and attention");
  add(ops, "mm.default bmm.default", multiplying("self", "mat2"));
  add(ops, "addmm.default", multiplying("mat1", "mat2"));
  add(ops, "baddbmm.default", multiplying("batch1", "batch2"));
  add(ops, "_scaled_dot_product_flash_attention_for_cpu.default",
      lowerAttention);
  add(ops, "_scaled_dot_product_flash_attention_for_cpu_backward.default",
      lowerAttentionGradient);
}

} // namespace treadle::graph::aten
