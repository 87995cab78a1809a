//===- Training.cpp - Losses and optimisers -------------------------------===//

#include "Conversion/Graph/ONNX/Networks.h"

using namespace mlir;

namespace treadle::graph::onnx {

/// The classes lie along axis 1 of `logs`, which are log-probabilities.
static Array computeLikelihoodLoss(Array logs) {
  enum : uint8_t { kNone, kSum, kMean };
  Node &n = Node::of(logs);
  size_t reduction = n.choose("reduction", {"none", "sum", "mean"}, "mean");
  Array labels = n[1];
  requireShape(labels, without(logs.shape(), 1), "the labels");
  Array counts = full(n, labels.shape(), n.getBuilder().getI1Type(), 1);
  if (n.find("ignore_index"))
    counts = convert(labels, n.getBuilder().getI64Type()) !=
             n.get<int64_t>("ignore_index");
  checkBelow(select(counts, labels, 0), logs.size(1), "labels");
  Array weights = convert(counts, logs.element());
  if (has(n, 2) && requireShape(n[2], logs.size(1), "the weights"))
    weights = select(counts, gather(getWide(n, 2), labels), 0);
  Array chosen =
      gather(moveAxis(logs, 1, -1), labels, labels.rank(), labels.rank());
  Array loss = select(counts, -chosen * weights, 0);
  if (reduction != kNone)
    loss = sum(loss, range(loss.rank()));
  if (reduction == kMean)
    loss = loss / sum(weights, range(weights.rank()));
  return convert(loss, n[0].element());
}

/// The inputs are a rate, a count of steps, and then lists of one length: the
/// tensors, their gradients, and each of `slots` states. `update` takes one of
/// each, and gives the new tensor and its new states.
static Outputs
optimise(Node &n, size_t slots,
         function_ref<Arrays(Array rate, Array step, ArrayRef<Array>)> update) {
  size_t lists = slots + 2, count = (n.getNumInputs() - 2) / lists;
  if (!n.require(n.getNumInputs() == 2 + count * lists,
                 "expected " + Twine(lists) + " inputs for each tensor"))
    return {};
  Outputs outputs(count * (slots + 1));
  for (size_t tensor = 0; tensor < count; ++tensor) {
    Arrays own;
    for (size_t list = 0; list < lists; ++list)
      own.push_back(getWide(n, 2 + list * count + tensor));
    own[1] = own[1] + own[0] * n.get("norm_coefficient", 0.0f);
    Array rate = convert(reshape(n[0], {}), own[0].element());
    Arrays next = update(rate, convert(reshape(n[1], {}), rate.element()), own);
    for (auto [list, value] : llvm::enumerate(next))
      outputs[list * count + tensor] = value;
  }
  return outputs;
}

static Outputs lowerMomentum(Node &n) {
  bool looksAhead = n.choose("mode", {"standard", "nesterov"});
  return optimise(n, 1, [&](Array rate, Array step, ArrayRef<Array> v) {
    Array share = select(step > 0, n.get<float>("beta"), fullLike(step, 1));
    Array speed = v[2] * n.get<float>("alpha") + v[1] * share;
    Array move = looksAhead ? v[1] + speed * n.get<float>("alpha") : speed;
    return Arrays{v[0] - rate * move, speed};
  });
}

static Outputs lowerAdagrad(Node &n) {
  return optimise(n, 1, [&](Array rate, Array step, ArrayRef<Array> v) {
    Array squares = v[2] + v[1] * v[1];
    Array move = rate / (step * n.get("decay_factor", 0.0f) + 1) * v[1];
    return Arrays{v[0] - move / (sqrt(squares) + n.get("epsilon", 1e-6f)),
                  squares};
  });
}

static Outputs lowerAdam(Node &n) {
  double alpha = n.get("alpha", 0.9f), beta = n.get("beta", 0.999f);
  return optimise(n, 2, [&](Array rate, Array step, ArrayRef<Array> v) {
    Array speed = v[2] * alpha + v[1] * (1 - alpha);
    Array squares = v[3] * beta + v[1] * v[1] * (1 - beta);
    Array correction = sqrt(1 - pow(beta, step)) / (1 - pow(alpha, step));
    Array move = rate * select(step > 0, correction, 1) * speed;
    Array moved = v[0] - move / (sqrt(squares) + n.get("epsilon", 1e-6f));
    return Arrays{moved * (1 - n.get("norm_coefficient_post", 0.0f)), speed,
                  squares};
  });
}

void addTrainingOps(OpRegistry &ops) {
  ops.beginFamily("Losses and optimisers");
  add(ops, "NegativeLogLikelihoodLoss", {2, 3}, "ignore_index reduction",
      [](Node &n) { return computeLikelihoodLoss(getWide(n, 0, 2)); });
  add(ops, "SoftmaxCrossEntropyLoss", {2, 3}, "ignore_index reduction",
      [](Node &n) {
        Array logs = logSoftmax(getWide(n, 0, 2), 1);
        return Outputs{computeLikelihoodLoss(logs),
                       convert(logs, n[0].element())};
      });
  add(ops, "ai.onnx.preview.training.Momentum", {5, kMany},
      "alpha beta mode norm_coefficient", lowerMomentum);
  add(ops, "ai.onnx.preview.training.Adagrad", {5, kMany},
      "decay_factor epsilon norm_coefficient", lowerAdagrad);
  add(ops, "ai.onnx.preview.training.Adam", {6, kMany},
      "alpha beta epsilon norm_coefficient norm_coefficient_post", lowerAdam);
}

} // namespace treadle::graph::onnx
