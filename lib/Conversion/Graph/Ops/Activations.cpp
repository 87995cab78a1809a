//===- Activations.cpp - Activations and losses ---------------------------===//

#include "Conversion/Graph/Layers.h"
#include "Conversion/Graph/Ops/Families.h"

using namespace mlir;

namespace treadle::graph {

constexpr double kSeluScale = 1.0507009873554804934193349852946;
constexpr double kSeluScaledAlpha = 1.7580993408473768599402175208123;

/// Subtracts the maximum from the logits, so that their exponentials cannot
/// overflow.
static Array shift(Array logits) {
  logits = widen(logits);
  return logits - reduce(logits, -1, Combiner::Max, /*keepAxes=*/true);
}

/// The loss, and its gradient. A label of 0 ignores its logit, even if
/// infinite.
static Outputs crossEntropy(Array logits, Array labels, bool isSparse) {
  Array shifted = shift(logits), powers = exp(shifted);
  Array total = sum(powers, -1, /*keepAxes=*/true);
  Array losses = log(total) - shifted;
  losses = isSparse ? select(labels == 0, 0, losses * labels) : losses * labels;
  return {convert(sum(losses, -1), logits.element()),
          convert(powers / total - labels, logits.element())};
}

/// A label that is out of range gives NaN, as on TensorFlow's accelerators.
static Outputs lowerSparseCrossEntropy(Node &n) {
  Array logits = n.ofRank(0, 2), labels = expandDims(n.ofRank(1, 1), 1);
  requireShape(n[1], logits.size(0), "the labels");
  Array isLabel = iota(n, logits.shape(), 1, labels.element()) == labels;
  Array isValid = (labels >= 0) & (labels < logits.size(1));
  return crossEntropy(
      logits, select(isValid, convert(isLabel, widen(logits).element()), NAN),
      /*isSparse=*/true);
}

static Outputs lowerInTopK(Node &n) {
  Array scores = n.ofRank(0, 2), targets = n.ofRank(1, 1);
  Array own = gather(scores, targets, 1, 1);
  Array better =
      sum(convert(scores > expandDims(own, 1), targets.element()), 1);
  Array k = n.getOpType() == "InTopK" ? scalarLike(better, n.get<int64_t>("k"))
                                      : n[2];
  return (better < k) & (targets >= 0) & (targets < scores.size(1)) &
         reduce(abs(scores) < INFINITY, 1, Combiner::Min);
}

void addActivationOps(OpRegistry &ops) {
  ops.beginFamily("Activations and losses");
  ops.add("Relu", 1, [](Node &n) { return max(n[0], 0); });
  ops.add("Relu6", 1, [](Node &n) { return clamp(n[0], 0, 6); });
  ops.add("LeakyRelu", 1, [](Node &n) {
    return select(n[0] > 0, n[0], n[0] * n.get("alpha", 0.2f));
  });
  ops.add("Elu", 1,
          [](Node &n) { return select(n[0] < 0, apply<Expm1Op>(n[0]), n[0]); });
  ops.add("Selu", 1, [](Node &n) {
    return select(n[0] < 0, apply<Expm1Op>(n[0]) * kSeluScaledAlpha,
                  n[0] * kSeluScale);
  });
  ops.add("Sigmoid", 1, [](Node &n) { return sigmoid(n[0]); });
  ops.add("Tanh", 1, [](Node &n) { return tanh(n[0]); });
  ops.add("Softplus", 1, [](Node &n) { return softplus(n[0]); });
  ops.add("Softsign", 1, [](Node &n) { return softsign(n[0]); });
  ops.add("Softmax", 1, [](Node &n) {
    Array powers = exp(shift(n[0]));
    return convert(powers * (1 / sum(powers, -1, true)), n[0].element());
  });
  ops.add("LogSoftmax", 1, [](Node &n) {
    Array shifted = shift(n[0]);
    return convert(shifted - log(sum(exp(shifted), -1, true)), n[0].element());
  });

  // These take the gradient first.
  ops.add("ReluGrad", 2, [](Node &n) { return select(n[1] > 0, n[0], 0); });
  ops.add("Relu6Grad", 2,
          [](Node &n) { return select((n[1] > 0) & (n[1] < 6), n[0], 0); });
  ops.add("LeakyReluGrad", 2, [](Node &n) {
    return select(n[1] > 0, n[0], n[0] * n.get("alpha", 0.2f));
  });
  ops.add("EluGrad", 2,
          [](Node &n) { return select(n[1] < 0, n[0] * (n[1] + 1), n[0]); });
  ops.add("SeluGrad", 2, [](Node &n) {
    return n[0] * select(n[1] < 0, n[1] + kSeluScaledAlpha, kSeluScale);
  });
  ops.add("SoftplusGrad", 2, [](Node &n) { return n[0] * sigmoid(n[1]); });
  ops.add("SoftsignGrad", 2, [](Node &n) {
    Array scale = abs(n[1]) + 1;
    return n[0] / (scale * scale);
  });
  // These take the gradient second.
  ops.add("SigmoidGrad", 2,
          [](Node &n) { return n[1] * conj(n[0] * (1 - n[0])); });
  ops.add("TanhGrad", 2, [](Node &n) { return n[1] * conj(1 - n[0] * n[0]); });

  ops.add(
      "SoftmaxCrossEntropyWithLogits", 2,
      [](Node &n) {
        auto [logits, labels] = align(n[0], n[1]);
        return crossEntropy(logits, widen(labels), /*isSparse=*/false);
      },
      "loss backprop");
  ops.add("SparseSoftmaxCrossEntropyWithLogits", 2, lowerSparseCrossEntropy,
          "loss backprop");
  ops.add("L2Loss", 1, [](Node &n) {
    Array x = widen(n[0]);
    return convert(sum(x * x, range(x.rank())) / 2, n[0].element());
  });
  ops.add("InTopK", 2, lowerInTopK);
  ops.add("InTopKV2", 3, lowerInTopK);
}

} // namespace treadle::graph
