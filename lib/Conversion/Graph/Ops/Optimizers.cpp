//===- Optimizers.cpp - An optimiser's step as one op ---------------------===//
//
// Keras 2 uses these. Input 0 is the variable to train, and the optimiser's own
// variables follow it.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/Ops/Families.h"

using namespace mlir;

namespace treadle::graph {

/// Assigns one of the optimiser's own variables, and returns the value.
static Array keep(Array value, size_t input) {
  updateVariable(Node::of(value), value, input);
  return value;
}

/// Moves a running average toward `sample`.
static Array track(size_t input, Array sample, Array decay) {
  Array old = readVariable(Node::of(sample), input);
  return keep(old + (sample - old) * (1 - decay), input);
}

static Outputs descend(Array step) {
  Node &n = Node::of(step);
  return updateVariable(n, readVariable(n) - step);
}

static Outputs applyMomentum(Node &n) {
  Array rate = n[2], gradient = n[3], momentum = n[4];
  Array velocity = keep(readVariable(n, 1) * momentum + gradient, 1);
  return descend(rate * (n.get("use_nesterov", false)
                             ? gradient + velocity * momentum
                             : velocity));
}

static Outputs applyKerasMomentum(Node &n) {
  Array step = n[2] * n[3], momentum = n[4];
  Array velocity = keep(readVariable(n, 1) * momentum - step, 1);
  return descend(n.get("use_nesterov", false) ? step - velocity * momentum
                                              : -velocity);
}

static Outputs applyAdam(Node &n) {
  Array beta1 = n[6], beta2 = n[7], gradient = n[9];
  Array rate = n[5] * sqrt(1 - n[4]) / (1 - n[3]);
  Array m = track(1, gradient, beta1), v = track(2, gradient * gradient, beta2);
  if (n.get("use_nesterov", false))
    m = m * beta1 + gradient * (1 - beta1);
  return descend(m * rate / (sqrt(v) + n[8]));
}

static Outputs applyAdaMax(Node &n) {
  Array gradient = n[8], m = track(1, gradient, n[5]);
  Array v = keep(max(readVariable(n, 2) * n[6], abs(gradient)), 2);
  return descend(n[4] / (1 - n[3]) * (m / (v + n[7])));
}

/// Version 2 has an epsilon before the gradient.
static Outputs applyAdagrad(Node &n) {
  Array gradient = n[n.getNumInputs() - 1], total = readVariable(n, 1);
  if (n.get("update_slots", true))
    total = keep(total + gradient * gradient, 1);
  return descend(
      n[2] * gradient /
      (n.getOpType().ends_with("V2") ? sqrt(total) + n[3] : sqrt(total)));
}

static Outputs applyAdadelta(Node &n) {
  Array decay = n[4], epsilon = n[5], gradient = n[6];
  Array step = sqrt(readVariable(n, 2) + epsilon) * gradient *
               rsqrt(track(1, gradient * gradient, decay) + epsilon);
  track(2, step * step, decay);
  return descend(step * n[3]);
}

/// The centred form has the mean gradient as a further variable, at input 1.
static Outputs applyRmsProp(Node &n) {
  size_t shift = n.getOpType().contains("Centered");
  Array rate = n[3 + shift], decay = n[4 + shift], momentum = n[5 + shift];
  Array epsilon = n[6 + shift], gradient = n[7 + shift];
  Array variance = track(1 + shift, gradient * gradient, decay);
  if (shift != 0) {
    Array centre = track(1, gradient, decay);
    variance = variance - centre * centre;
  }
  return descend(keep(readVariable(n, 2 + shift) * momentum +
                          gradient * rate * rsqrt(variance + epsilon),
                      2 + shift));
}

/// McMahan et al., "Ad Click Prediction". Version 2 also shrinks the variable,
/// by the input before the last.
static Outputs applyFtrl(Node &n) {
  Array x = readVariable(n), before = readVariable(n, 1);
  Array gradient = n[3], rate = n[4], l1 = n[5], l2 = n[6];
  Array power = -n[n.getNumInputs() - 1];
  Array grown = pow(keep(before + gradient * gradient, 1), power);
  if (n.getOpType().ends_with("V2"))
    gradient = gradient + 2 * n[7] * x;
  Array growth = grown - pow(before, power);
  bool isScaled = n.get("multiply_linear_by_lr", false);
  Array linear =
      keep(readVariable(n, 2) + (isScaled ? gradient * rate - growth * x
                                          : gradient - growth / rate * x),
           2);
  Array limit = isScaled ? l1 * rate : l1;
  Array quadratic = isScaled ? grown + 2 * l2 * rate : grown / rate + 2 * l2;
  return updateVariable(n, (clamp(linear, -limit, limit) - linear) / quadratic);
}

void addOptimizerOps(OpRegistry &ops) {
  ops.beginFamily("Variables");
  ops.add("ResourceApplyGradientDescent", 3,
          [](Node &n) { return descend(n[1] * n[2]); });
  ops.add("ResourceApplyMomentum", 5, applyMomentum);
  ops.add("ResourceApplyKerasMomentum", 5, applyKerasMomentum);
  ops.add("ResourceApplyAdam", 10, applyAdam);
  ops.add("ResourceApplyAdaMax", 9, applyAdaMax);
  ops.add("ResourceApplyAdagrad", 4, applyAdagrad);
  ops.add("ResourceApplyAdagradV2", 5, applyAdagrad);
  ops.add("ResourceApplyAdadelta", 7, applyAdadelta);
  ops.add("ResourceApplyRMSProp", 8, applyRmsProp);
  ops.add("ResourceApplyCenteredRMSProp", 9, applyRmsProp);
  ops.add("ResourceApplyFtrl", 8, applyFtrl);
  ops.add("ResourceApplyFtrlV2", 9, applyFtrl);
}

} // namespace treadle::graph
