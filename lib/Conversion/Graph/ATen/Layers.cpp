//===- Layers.cpp - Softmax, normalisations and losses --------------------===//

#include "Conversion/Graph/Layers.h"

#include "Conversion/Graph/ATen/Families.h"
#include "Dialect/Treadle/Expansions/BatchNorm.h"

using namespace mlir;

namespace treadle::graph::aten {

//===----------------------------------------------------------------------===//
// Softmax
//===----------------------------------------------------------------------===//

static Outputs lowerSoftmax(Call &call) {
  call.ignore("half_to_float dtype");
  Array x = atLeastVector(widen(call.operand("self", call.getElement())));
  int64_t axis = call.integer("dim");
  StringRef name = call.getOverload();
  if (!requireInexact(x, /*allowsComplex=*/false))
    return {};
  return call.asResult(name.starts_with("_log")
                           ? logSoftmax(x, axis)
                           : softmax(x, axis, name.starts_with("_safe")));
}

static Outputs lowerSoftmaxGradient(Call &call) {
  call.ignore("input_dtype");
  Array y = atLeastVector(readWide(call, "output"));
  Array gradient = atLeastVector(call.operand("grad_output", y.element()));
  int64_t axis = call.integer("dim");
  if (!call.getOverload().starts_with("_log"))
    return call.asResult(
        y * (gradient - sum(gradient * y, axis, /*keepAxes=*/true)));
  Array total = sum(gradient, axis, /*keepAxes=*/true);
  return call.asResult(gradient - exp(y) * total);
}

//===----------------------------------------------------------------------===//
// Normalisations
//===----------------------------------------------------------------------===//

static Standardized standardize(Call &call, Array x, Sizes axes) {
  return {x, axes, call.count(x, axes, x.element()), call.real("eps")};
}

/// The gradient of standardising, whose results were `normal`.
static Array unstandardize(Call &call, Array gradient, Array normal,
                           Array factor, Sizes axes) {
  Array count = call.count(normal, axes, normal.element());
  Array along = sum(gradient * normal, axes, /*keepAxes=*/true) / count;
  gradient = gradient - sum(gradient, axes, /*keepAxes=*/true) / count;
  return (gradient - normal * along) * factor;
}

/// Combines `x` with a parameter, if that is given, whose axes are `axes`.
static Array applyParameter(Call &call, Array x, StringRef name, Sizes axes,
                            BinaryFunction combine) {
  if (!call.has(name))
    return x;
  return combine(
      x, broadcastAlong(call.operand(name, x.element()), x.shape(), axes));
}

static Array scaleAndShift(Call &call, Array x, Sizes axes) {
  return applyParameter(call,
                        applyParameter(call, x, "weight", axes, apply<MulOp>),
                        "bias", axes, apply<AddOp>);
}

/// Adds the gradients of the weight and the bias to that of the input.
static Outputs withParameterGradients(Call &call, Array byInput, Array gradient,
                                      Array normal, Sizes axes) {
  call.ignore("bias output_mask");
  Integers others = without(range(normal.rank()), axes);
  return {byInput, sum(gradient * normal, others), sum(gradient, others)};
}

static Integers readNormalizedAxes(Call &call, Array x) {
  int64_t count = std::ssize(call.extents("normalized_shape"));
  call.node.require(count <= x.rank(), "expected a shorter normalized_shape");
  return range(std::max<int64_t>(x.rank() - count, 0), x.rank());
}

static Outputs lowerLayerNorm(Call &call) {
  Array x = readWide(call, "input");
  Integers axes = readNormalizedAxes(call, x);
  Standardized normal = standardize(call, x, axes);
  // PyTorch gives 0 as the mean of no elements.
  return {scaleAndShift(call, normal.values, axes),
          x.count() > 0 ? normal.centre : fullLike(normal.centre, 0),
          normal.factor};
}

static Outputs lowerLayerNormGradient(Call &call) {
  Array x = readWide(call, "input"), gradient = readWide(call, "grad_out");
  Array factor = readWide(call, "rstd");
  Array normal = (x - readWide(call, "mean")) * factor;
  Integers axes = readNormalizedAxes(call, x);
  Array weighted = applyParameter(call, gradient, "weight", axes, apply<MulOp>);
  return withParameterGradients(
      call, unstandardize(call, weighted, normal, factor, axes), gradient,
      normal, axes);
}

/// Gives the groups of channels an axis of their own.
static Array splitGroups(Call &call, Array x) {
  call.ignore("N C HxW");
  int64_t groups = call.integer("group");
  if (!call.node.require(x.rank() >= 2 && groups > 0, "expected groups"))
    return x;
  return reshape(x, join({x.size(0), groups, x.size(1) / groups},
                         x.shape().drop_front(2)));
}

static Outputs lowerGroupNorm(Call &call) {
  Array x = readWide(call, "input"), split = splitGroups(call, x);
  if (call.node.hasFailed())
    return {};
  Standardized normal = standardize(call, split, range(2, split.rank()));
  return {scaleAndShift(call, reshape(normal.values, x.shape()), 1),
          call.asResult(normal.centre, 1), call.asResult(normal.factor, 2)};
}

static Outputs lowerGroupNormGradient(Call &call) {
  Array x = readWide(call, "input"), split = splitGroups(call, x);
  if (call.node.hasFailed())
    return {};
  auto spread = [&](StringRef name) {
    return broadcastAlong(readWide(call, name), split.shape(), {0, 1});
  };
  Array factor = spread("rstd"), normal = (split - spread("mean")) * factor;
  Array gradient = readWide(call, "grad_out");
  Array weighted = splitGroups(
      call, applyParameter(call, gradient, "weight", 1, apply<MulOp>));
  Array byInput = reshape(
      unstandardize(call, weighted, normal, factor, range(2, split.rank())),
      x.shape());
  return withParameterGradients(call, byInput, gradient,
                                reshape(normal, x.shape()), 1);
}

static Outputs lowerBatchNorm(Call &call) {
  Array x = readWide(call, "input");
  auto read = [&](StringRef name, double otherwise = 0) {
    return call.has(name) ? call.operand(name, x.element())
                          : full(call.node, x.size(1), x.element(), otherwise);
  };
  BatchNorm norm{x, 1, call.real("eps"), /*usesRsqrt=*/true};
  Array scale = read("weight", 1), offset = read("bias");
  BatchNorm::Statistics running = {read("running_mean"), read("running_var")};
  if (!call.has("training") || !call.flag("training")) {
    call.ignore("momentum");
    return {norm.normalize(scale, offset, running),
            full(call.node, call.getShape(1), x.element(), 0),
            full(call.node, call.getShape(2), x.element(), 0), running.mean,
            running.variance};
  }
  Integers axes = without(range(x.rank()), 1);
  Standardized normal = standardize(call, x, axes);
  BatchNorm::Statistics measured = {reshape(normal.centre, x.size(1)),
                                    reshape(normal.variance, x.size(1))};
  Array count = call.count(x, axes, x.element());
  Array momentum = call.operand("momentum", x.element());
  auto blend = [&](Array old, Array now) {
    old = old * (1 - momentum);
    return old + now * momentum;
  };
  return {norm.normalize(scale, offset, measured), measured.mean,
          reshape(normal.factor, x.size(1)), blend(running.mean, measured.mean),
          blend(running.variance, measured.variance * (count / (count - 1)))};
}

static Outputs lowerBatchNormGradient(Call &call) {
  call.ignore("running_mean running_var save_mean save_invstd eps");
  Array x = readWide(call, "input"), gradient = readWide(call, "grad_out");
  bool isTraining = call.flag("train");
  auto read = [&](StringRef name) { return call.operand(name, x.element()); };
  Array centre = read(isTraining ? "save_mean" : "running_mean");
  Array factor = isTraining ? read("save_invstd")
                            : rsqrt(read("running_var") + call.real("eps"));
  Array normal = x - broadcastFeatures(centre, x, 1);
  normal = normal * broadcastFeatures(factor, x, 1);
  // The weight is the same along the axes of the statistics. Applying it last
  // lets all three gradients share their sums.
  factor = broadcastFeatures(
      applyParameter(call, factor, "weight", 0, apply<MulOp>), x, 1);
  Array byInput = isTraining ? unstandardize(call, gradient, normal, factor,
                                             without(range(x.rank()), 1))
                             : gradient * factor;
  return withParameterGradients(call, byInput, gradient, normal, 1);
}

//===----------------------------------------------------------------------===//
// Negative log-likelihood
//===----------------------------------------------------------------------===//

namespace {
enum LossReduction : uint8_t { kNoReduction, kMeanLoss, kTotalLoss };

/// The members have the axes of the scores, with one element for the classes.
struct Targets {
  Targets(Call &call, Array scores);

  int64_t axis;
  Array classes, isCounted, weights;
};
} // namespace

static Array readClasses(Call &call, Array scores) {
  Array given = call.operand("target", call.node.getBuilder().getI64Type());
  return scores.rank() > 1 ? expandDims(given, 1) : reshape(given, 1);
}

Targets::Targets(Call &call, Array scores)
    : axis(scores.axis(scores.rank() > 1)), classes(readClasses(call, scores)),
      isCounted(classes != call.operand("ignore_index", classes.element())),
      weights(convert(isCounted, scores.element())) {
  classes = select(isCounted, classes, 0);
  if (call.has("weight"))
    weights = select(isCounted, gather(readWide(call, "weight"), classes), 0);
}

static Outputs lowerLikelihood(Call &call) {
  Array scores = readWide(call, "self");
  auto [axis, classes, isCounted, weights] = Targets(call, scores);
  if (call.node.hasFailed())
    return {};
  classes = checkIndices(call, classes, call.getExtents(scores)[axis]);
  Array losses =
      select(isCounted, -gatherAlong(scores, axis, classes) * weights, 0);
  int64_t reduction = call.integer("reduction");
  if (reduction == kNoReduction && scores.rank() > 1)
    return {call.asResult(losses), scalarLike(losses, 0)};
  Array total = sum(losses, range(losses.rank()));
  Array weight = sum(weights, range(weights.rank()));
  return {reduction == kMeanLoss ? total / weight : total, weight};
}

/// A comparison fuses into the gradient of the softmax, as no scatter would.
static Outputs lowerLikelihoodGradient(Call &call) {
  Array scores = readWide(call, "self");
  auto [axis, classes, isCounted, weights] = Targets(call, scores);
  Array gradient = readWide(call, "grad_output");
  Array total = readWide(call, "total_weight");
  if (gradient.rank() > 0 && scores.rank() > 1)
    gradient = expandDims(gradient, 1);
  if (call.integer("reduction") == kMeanLoss)
    gradient = gradient / total;
  gradient = select(isCounted, -gradient * weights, 0);
  Array positions = iota(call.node, scores.shape(), axis);
  return select(positions == convert(classes, positions.element()), gradient,
                0);
}

void addLayerOps(OpRegistry &ops) {
  ops.beginFamily("Softmax, normalisations and losses");
  add(ops, "_softmax.default _safe_softmax.default _log_softmax.default",
      lowerSoftmax);
  add(ops, "_softmax_backward_data.default _log_softmax_backward_data.default",
      lowerSoftmaxGradient);
  add(ops, "native_layer_norm.default", lowerLayerNorm);
  add(ops, "native_layer_norm_backward.default", lowerLayerNormGradient);
  add(ops, "native_group_norm.default", lowerGroupNorm);
  add(ops, "native_group_norm_backward.default", lowerGroupNormGradient);
  add(ops,
      "_native_batch_norm_legit.no_stats "
      "_native_batch_norm_legit_functional.default "
      "_native_batch_norm_legit_no_training.default",
      lowerBatchNorm);
  add(ops, "native_batch_norm_backward.default", lowerBatchNormGradient);
  add(ops, "nll_loss_forward.default nll_loss2d_forward.default",
      lowerLikelihood);
  add(ops, "nll_loss_backward.default nll_loss2d_backward.default",
      lowerLikelihoodGradient);
}

} // namespace treadle::graph::aten
