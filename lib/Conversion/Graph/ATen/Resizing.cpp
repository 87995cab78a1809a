//===- Resizing.cpp - Adaptive averages, and resizing with antialiasing ---===//
//
// PyTorch expands its other ways to resize before a back end sees them.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/ATen/Families.h"
#include "Conversion/Graph/Resampling.h"

using namespace mlir;

namespace treadle::graph::aten {

/// Gives the taps of one output. `fromEnd` is 1 for the last axis.
using TapRule = Taps (*)(Call &call, int64_t fromEnd, int64_t from, int64_t to,
                         int64_t output);

static Taps getBinTaps(Call &, int64_t, int64_t from, int64_t to,
                       int64_t output) {
  int64_t first = output * from / to;
  int64_t end = llvm::divideCeilSigned((output + 1) * from, to);
  Taps taps;
  for (int64_t position : range(first, end))
    taps.emplace_back(position, 1.0 / double(end - first));
  return taps;
}

/// When it shrinks an image, the filter grows to cover all the inputs.
static Taps getFilterTaps(Call &call, int64_t fromEnd, int64_t from, int64_t to,
                          int64_t output) {
  StringRef name = fromEnd == 1 ? "scales_w" : "scales_h";
  double given = call.has(name) ? call.real(name) : 0;
  double scale = given > 0 ? 1 / given : double(from) / double(to);
  if (call.flag("align_corners"))
    scale = to > 1 ? double(from - 1) / double(to - 1) : 0;
  bool isCubic = call.getOverload().contains("cubic");
  double stretch = std::max(scale, 1.0), reach = (isCubic ? 2 : 1) * stretch;
  double centre = scale * (double(output) + 0.5), total = 0;
  auto bound = [&](double at) {
    return int64_t(std::clamp<double>(at + 0.5, 0, double(from)));
  };
  Taps taps;
  for (int64_t position : range(bound(centre - reach), bound(centre + reach))) {
    double distance = std::abs(double(position) - centre + 0.5) / stretch;
    double weight = isCubic
                        ? getCubicWeight<double>(std::min(distance, 2.0), -0.5)
                        : std::max(1 - distance, 0.0);
    taps.emplace_back(position, weight);
    total += weight;
  }
  for (auto &[position, weight] : taps)
    weight = total != 0 ? weight / total : 0;
  return taps;
}

static Lowering resizing(TapRule rule) {
  return [=](Call &call) -> Outputs {
    call.ignore("self output_size input_size");
    // The rule reads these only for the axes that change.
    call.ignore("align_corners scales_h scales_w");
    bool isGradient = call.has("grad_output");
    Array x = readWide(call, isGradient ? "grad_output" : "self");
    Extents result = call.getResultExtents();
    int64_t rank = x.rank();
    int64_t first = rank - (call.getOverload().contains("3d") ? 3 : 2);
    if (!call.node.require(first >= 0 && rank == std::ssize(result) &&
                               x.count() > 0,
                           "expected images that have elements") ||
        !requireInexact(x) || !call.requireStatic(x, first))
      return {};
    for (int64_t axis : range(first, rank)) {
      int64_t from = x.size(axis), to = result[axis].getConstant().value_or(0);
      if (!call.node.require(to > 0, "expected a result of a static size"))
        return {};
      // PyTorch skips an axis that keeps its size, whatever its scale is,
      // though not in the gradient.
      if (isGradient)
        std::swap(from, to);
      else if (from == to)
        continue;
      TapTable table(from, to, [&](int64_t output) {
        return rule(call, rank - axis, from, to, output);
      });
      x = isGradient ? table.applyTransposed(x, axis) : table.apply(x, axis);
    }
    return x;
  };
}

void addResizingOps(OpRegistry &ops) {
  ops.beginFamily("Resizing");
  add(ops, "_adaptive_avg_pool2d.default _adaptive_avg_pool3d.default",
      resizing(getBinTaps));
  addForStaticSizes(ops,
                    "_adaptive_avg_pool2d_backward.default "
                    "_adaptive_avg_pool3d_backward.default",
                    resizing(getBinTaps));
  add(ops, "_upsample_bilinear2d_aa.default _upsample_bicubic2d_aa.default",
      resizing(getFilterTaps));
  addForStaticSizes(ops,
                    "_upsample_bilinear2d_aa_backward.default "
                    "_upsample_bicubic2d_aa_backward.default",
                    resizing(getFilterTaps));
}

} // namespace treadle::graph::aten
