//===- Images.cpp - Resizing and cropping ---------------------------------===//
//
// The taps are computed in f32, as ONNX Runtime and PyTorch do, so that ties
// are rounded the same way.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/ONNX/Networks.h"
#include "Conversion/Graph/Resampling.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace treadle::graph::onnx {
namespace {

struct ResizedAxis {
  bool isUnchanged() const {
    return from == to && scale == 1 && start == 0 && end == 1;
  }

  int64_t axis, from, to;
  float scale;
  /// The region of interest, as fractions of the axis.
  float start = 0, end = 1;
};

class Resizer {
public:
  explicit Resizer(Node &n);

  Array resize(Array x, const ResizedAxis &along) const;
  /// Fills what a crop takes from outside the image.
  Array extrapolate(Array x, const ResizedAxis &along) const;
  bool crops() const { return mapping == kCrop; }
  bool interpolates() const { return mode != kNearest; }

private:
  enum Mode : uint8_t { kNearest, kLinear, kCubic };
  enum Rounding : uint8_t { kHalfDown, kHalfUp, kDown, kUp };
  enum Mapping : uint8_t {
    kHalfPixel,
    kSymmetric,
    kPyTorch,
    kCorners,
    kAsymmetric,
    kCentres,
    kCrop
  };

  float getSource(const ResizedAxis &along, int64_t at) const;
  /// How much wider than a pixel the kernel is.
  float getStretch(const ResizedAxis &along) const {
    return antialiases && interpolates() ? std::max(1 / along.scale, 1.0f) : 1;
  }
  Taps getTaps(const ResizedAxis &along, int64_t at) const;

  Node &n;
  /// Upsample, and Resize of opset 10, have no choice of mapping or rounding.
  bool isOld, antialiases, excludesOutside;
  float cubic;
  Mode mode;
  Rounding rounding;
  Mapping mapping;
};

} // namespace

Resizer::Resizer(Node &n)
    : n(n), isOld(getOpset(n) < 11 || n.getOpType().ends_with("Upsample")),
      antialiases(getFlag(n, "antialias")),
      excludesOutside(getFlag(n, "exclude_outside")),
      cubic(n.get("cubic_coeff_a", -0.75f)),
      mode(Mode(n.choose("mode", {"nearest", "linear", "cubic"}, "nearest"))),
      rounding(Rounding(
          n.choose("nearest_mode",
                   {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"},
                   isOld ? "floor" : "round_prefer_floor"))),
      mapping(
          Mapping(n.choose("coordinate_transformation_mode",
                           {"half_pixel", "half_pixel_symmetric",
                            "pytorch_half_pixel", "align_corners", "asymmetric",
                            "tf_half_pixel_for_nn", "tf_crop_and_resize"},
                           isOld ? "asymmetric" : "half_pixel"))) {}

float Resizer::getSource(const ResizedAxis &along, int64_t at) const {
  auto x = float(at), from = float(along.from), to = float(along.to);
  float centre = (x + 0.5f) / along.scale;
  switch (mapping) {
  case kHalfPixel:
    return centre - 0.5f;
  case kSymmetric:
    return from / 2 * (1 - to / (along.scale * from)) + centre - 0.5f;
  case kPyTorch:
    return to > 1 ? centre - 0.5f : 0;
  case kCorners:
    return to > 1 ? x * (from - 1) / (to - 1) : 0;
  case kAsymmetric:
    return x / along.scale;
  case kCentres:
    return centre;
  case kCrop:
    return to > 1 ? along.start * (from - 1) +
                        x * (along.end - along.start) * (from - 1) / (to - 1)
                  : (along.start + along.end) / 2 * (from - 1);
  }
  llvm_unreachable("unknown mapping");
}

Taps Resizer::getTaps(const ResizedAxis &along, int64_t at) const {
  // Only a crop can be further outside, and its value there is replaced.
  float source =
      std::fmin(std::fmax(getSource(along, at), -1), float(along.from));
  if (mode == kNearest) {
    float below = std::floor(source), rest = source - below;
    const bool goesUp[] = {rest > 0.5f, rest >= 0.5f, false, rest > 0};
    return {{int64_t(below) + goesUp[isOld && along.scale < 1 ? kUp : rounding],
             1}};
  }
  double stretch = getStretch(along),
         reach = stretch * (mode == kCubic ? 2 : 1);
  Taps taps;
  float total = 0;
  for (auto position = int64_t(std::floor(source - reach)) + 1;
       double(position) < source + reach; ++position) {
    auto distance = float(std::abs(double(position) - source) / stretch);
    float weight =
        mode == kCubic ? getCubicWeight(distance, cubic) : 1 - distance;
    if (excludesOutside && (position < 0 || position >= along.from))
      continue;
    taps.emplace_back(position, weight);
    total += weight;
  }
  if (antialiases || excludesOutside)
    for (auto &[position, weight] : taps)
      weight /= total;
  return taps;
}

Array Resizer::resize(Array x, const ResizedAxis &along) const {
  // The table of taps is made at compile time, and has a row for each pixel.
  constexpr int64_t kMaxSide = 1 << 22;
  if (along.isUnchanged())
    return x;
  if (!n.require(along.from > 0 &&
                     std::max<double>(double(along.from),
                                      double(along.to) * getStretch(along)) <=
                         kMaxSide,
                 "expected sides of 1 to " + Twine(kMaxSide) + " pixels"))
    return x;
  TapTable table(along.from, along.to,
                 [&](int64_t at) { return getTaps(along, at); });
  return table.apply(x, along.axis);
}

Array Resizer::extrapolate(Array x, const ResizedAxis &along) const {
  if (!crops() || along.isUnchanged() || n.hasFailed())
    return x;
  Integers isInside =
      llvm::map_to_vector(range(along.to), [&](int64_t at) -> int64_t {
        float source = getSource(along, at);
        return source >= 0 && source <= float(along.from - 1);
      });
  Array mask = constant(n, isInside, n.getBuilder().getI1Type());
  return select(broadcastAlong(mask, x.shape(), along.axis), x,
                n.get("extrapolation_value", 0.0f));
}

/// The axes that the other inputs have an entry for.
static Integers readListedAxes(Array x) {
  Node &n = Node::of(x);
  return resolveAxes(n, n.get<Integers>("axes", range(x.rank())), x.rank());
}

static SmallVector<ResizedAxis> readResizedAxes(Array x) {
  Node &n = Node::of(x);
  auto isGiven = [&](size_t at) { return has(n, at) && n[at].count() > 0; };
  Integers axes = readListedAxes(x);
  size_t scalesAt = n.getNumInputs() == 2 ? 1 : 2;
  SmallVector<double> scales =
      isGiven(scalesAt) ? n.reals(n[scalesAt]) : getReals(n, "scales");
  Integers sizes = isGiven(3) ? n.integers(3) : Integers();
  if (!n.require(scales.size() + sizes.size() == axes.size() &&
                     (scales.empty() || sizes.empty()),
                 "expected either scales or sizes, for each of " +
                     Twine(axes.size()) + " axes"))
    return {};
  enum : uint8_t { kStretch, kNotLarger, kNotSmaller };
  size_t policy = n.choose("keep_aspect_ratio_policy",
                           {"stretch", "not_larger", "not_smaller"}, "stretch");
  for (auto [axis, size] : llvm::zip(axes, sizes))
    scales.push_back(size == x.size(axis) ? 1
                                          : float(size) / float(x.size(axis)));
  bool keepsRatio = policy != kStretch && !sizes.empty();
  if (keepsRatio)
    scales.assign(axes.size(), policy == kNotLarger
                                   ? *llvm::min_element(scales)
                                   : *llvm::max_element(scales));
  SmallVector<ResizedAxis> resized;
  for (auto [i, axis, scale] : llvm::enumerate(axes, scales)) {
    int64_t from = x.size(axis);
    float to = float(scale) * float(from);
    if (!n.require((sizes.empty() ? scale > 0 : scale >= 0) &&
                       to < float(kElementLimit),
                   "cannot scale axis " + Twine(axis) + " by " +
                       llvm::to_string(scale)))
      return {};
    resized.push_back({axis, from,
                       keepsRatio       ? std::lround(to)
                       : !sizes.empty() ? sizes[i]
                       : scale == 1     ? from
                                        : int64_t(to),
                       float(scale)});
  }
  return resized;
}

static Outputs lowerResize(Node &n) {
  Array x = n[0];
  Resizer resizer(n);
  SmallVector<ResizedAxis> axes = readResizedAxes(x);
  if (resizer.crops() && has(n, 1) && n[1].count() > 0) {
    SmallVector<double> region = n.reals(n[1]);
    if (!n.require(region.size() == 2 * axes.size(),
                   "expected a start and an end for each axis"))
      return {};
    for (auto [i, along] : llvm::enumerate(axes))
      along.start = float(region[i]),
      along.end = float(region[i + axes.size()]);
  }
  Integers shape(x.shape());
  for (const ResizedAxis &along : axes)
    shape[along.axis] = along.to;
  if (n.getTensorType(shape, x.element()); n.hasFailed() || product(shape) == 0)
    return full(n, shape, x.element(), 0);

  bool rounds = resizer.interpolates() && x.element().isInteger();
  if (resizer.interpolates())
    x = !rounds          ? widen(x)
        : x.width() < 32 ? convert(x, n.getBuilder().getF32Type())
                         : convert(x, n.getBuilder().getF64Type());
  // An inner axis costs the most for each element, so it is resized while the
  // tensor is smallest.
  llvm::sort(axes, [](const ResizedAxis &a, const ResizedAxis &b) {
    auto getTurn = [](const ResizedAxis &along) {
      return along.to < along.from ? std::pair(0, along.axis)
                                   : std::pair(1, -along.axis);
    };
    return getTurn(a) < getTurn(b);
  });
  for (const ResizedAxis &along : axes)
    x = resizer.resize(x, along);
  for (const ResizedAxis &along : axes)
    x = resizer.extrapolate(x, along);
  return convert(rounds ? roundEven(x) : x, n[0].element());
}

static Outputs lowerCenterCropPad(Node &n) {
  Array x = n[0];
  Integers axes = readListedAxes(x), sizes = n.integers(1, axes.size());
  for (auto [axis, size] : llvm::zip(axes, sizes)) {
    int64_t growth = plus(size, -x.size(axis));
    x = padAxis(x, 0, axis, growth / 2, growth - growth / 2);
  }
  return x;
}

void addImageOps(OpRegistry &ops) {
  ops.beginFamily("Images");
  add(ops, "Resize", {2, 4},
      "antialias axes coordinate_transformation_mode cubic_coeff_a "
      "exclude_outside extrapolation_value keep_aspect_ratio_policy mode "
      "nearest_mode",
      lowerResize);
  add(ops, "Upsample", {1, 2}, "mode scales", lowerResize);
  add(ops, "CenterCropPad", 2, "axes", lowerCenterCropPad);
  addSamplingOps(ops);
}

} // namespace treadle::graph::onnx
