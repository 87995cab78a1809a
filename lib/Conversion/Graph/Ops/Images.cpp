//===- Images.cpp - Resizing, and colours ---------------------------------===//
//
// Resizing is separable: it resamples the rows and then the columns. The taps
// are computed here in f32, as TensorFlow does, so that ties are rounded the
// same way.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/Ops/Families.h"
#include "Conversion/Graph/Resampling.h"

#include <numbers>

using namespace mlir;

namespace treadle::graph {
namespace {

/// A filter of `ScaleAndTranslate`, which is 0 from its radius on.
struct Filter {
  StringLiteral name;
  float radius;
  float (*weigh)(float distance, float radius);
};

float weighLanczos(float x, float radius) {
  float angle = std::numbers::pi_v<float> * x;
  return x <= 1e-3f ? 1
                    : radius * std::sin(angle) * std::sin(angle / radius) /
                          (angle * angle);
}

constexpr Filter kFilters[] = {
    {"lanczos1", 1, weighLanczos},
    {"lanczos3", 3, weighLanczos},
    {"lanczos5", 5, weighLanczos},
    {"gaussian", 1.5f, [](float x, float) { return std::exp(-2 * x * x); }},
    {"box", 1,
     [](float x, float) { return x == 0.5f ? 0.5f : float(x < 0.5f); }},
    {"triangle", 1, [](float x, float) { return 1 - x; }},
    {"keyscubic", 2, [](float x, float) { return getCubicWeight(x, -0.5f); }},
    {"mitchellcubic", 2, [](float x, float) {
       return x >= 1 ? ((-7.0f / 18 * x + 2) * x - 10.0f / 3) * x + 16.0f / 9
                     : (7.0f / 6 * x - 2) * x * x + 8.0f / 9;
     }}};

struct Resampling {
  Resampling(Node &n, int64_t from, int64_t to)
      : from(from), to(to), alignsCorners(n.get("align_corners", false)),
        usesCentres(n.get("half_pixel_centers", false)),
        scale(alignsCorners && to > 1 ? float(from - 1) / float(to - 1)
                                      : float(from) / float(to)) {}

  /// Inputs 2 and 3 have the scale and the translation of the rows, and then
  /// of the columns.
  void readFilter(Node &n, int64_t axis) {
    filter = &kFilters[n.choose(
        "kernel_type",
        llvm::map_to_vector(
            kFilters, [](const Filter &one) -> StringRef { return one.name; }),
        "lanczos3")];
    SmallVector<double> scales = n.reals(n[2]), shifts = n.reals(n[3]);
    if (!n.require(scales.size() == 2 && shifts.size() == 2,
                   "expected two scales and two translations"))
      return;
    scale = 1 / scales[axis - 1];
    offset = -scale * float(shifts[axis - 1]);
    spread = n.get("antialias", true) ? std::max(scale, 1.0f) : 1;
    n.require(scale > 0 && std::isfinite(offset),
              "expected a positive scale and a finite translation");
  }

  float getSource(int64_t at) const {
    float scaled = (float(at) + (usesCentres ? 0.5f : 0)) * scale;
    return usesCentres ? scaled - 0.5f : scaled;
  }

  Taps getNearest(int64_t at) const {
    float source = (float(at) + (usesCentres ? 0.5f : 0)) * scale;
    return {{alignsCorners ? std::round(source) : std::floor(source), 1}};
  }

  Taps getLinear(int64_t at) const {
    float source = getSource(at), below = std::floor(source);
    return {{below, 1 - (source - below)}, {std::ceil(source), source - below}};
  }

  /// TensorFlow reads the kernel from a table of 1024 steps, so the offset is
  /// rounded likewise.
  Taps getCubic(int64_t at) const {
    float source = getSource(at), below = std::floor(source);
    float offset = std::rint((source - below) * 1024) / 1024, total = 0;
    float a = usesCentres ? -0.5f : -0.75f;
    Taps taps;
    for (int64_t step = -1; step <= 2; ++step) {
      int64_t position = int64_t(below) + step;
      float weight = getCubicWeight(offset - float(step), a);
      if (usesCentres && (position < 0 || position >= from))
        continue;
      taps.emplace_back(position, weight);
      total += weight;
    }
    for (auto &[position, weight] : taps)
      weight /= total;
    return taps;
  }

  Taps getArea(int64_t at) const {
    float begin = float(at) * scale, end = float(at + 1) * scale;
    Taps taps;
    for (int64_t position = begin; float(position) < end; ++position)
      taps.emplace_back(position, (std::min<float>(position + 1, end) -
                                   std::max<float>(position, begin)) /
                                      scale);
    return taps;
  }

  Taps getFiltered(int64_t at) const {
    float source = (float(at) + 0.5f) * scale + offset, total = 0;
    if (source < 0 || source > float(from))
      return {};
    auto limit = [&](float position) -> int64_t {
      return std::clamp<float>(position, 0, from - 1);
    };
    float reach = filter->radius * spread;
    Taps taps;
    for (int64_t position :
         llvm::seq_inclusive(limit(std::ceil(source - reach - 0.5f)),
                             limit(std::floor(source + reach - 0.5f)))) {
      float x = std::abs((float(position) + 0.5f - source) * (1 / spread));
      taps.emplace_back(
          position, x < filter->radius ? filter->weigh(x, filter->radius) : 0);
      total += taps.back().second;
    }
    if (std::abs(total) < 1000 * std::numeric_limits<float>::min())
      return {};
    for (auto &[position, weight] : taps)
      weight /= total;
    return taps;
  }

  int64_t from, to;
  bool alignsCorners, usesCentres;
  float scale, offset = 0, spread = 1;
  const Filter *filter = nullptr;
};

using Method = Taps (Resampling::*)(int64_t) const;

} // namespace

/// Resamples one axis or, for a gradient, sends each element back to its taps.
static Array resample(Array x, int64_t axis, int64_t size, Method method,
                      bool isGradient) {
  constexpr int64_t kMaxSide = 1 << 20;
  Node &n = Node::of(x);
  Resampling resampling(n, isGradient ? size : x.size(axis),
                        isGradient ? x.size(axis) : size);
  if (method == &Resampling::getFiltered)
    resampling.readFilter(n, axis);
  // This bounds the table of taps, which a filter can make far wider than 4.
  n.require(std::min<float>(resampling.spread, resampling.from) *
                    float(resampling.to) <=
                4 * kMaxSide,
            "the scale is too small for a result of this size");
  if (!n.require(std::min(size, x.size(axis)) > 0 &&
                     std::max(size, x.size(axis)) <= kMaxSide,
                 "expected sides of 1 to " + Twine(kMaxSide) + " pixels"))
    return x;
  TapTable table(resampling.from, resampling.to,
                 [&](int64_t at) { return (resampling.*method)(at); });
  return isGradient ? table.applyTransposed(x, axis) : table.apply(x, axis);
}

static Array resize(Array x, Sizes sizes, Method method,
                    bool isGradient = false) {
  return resample(resample(x, 2, sizes[1], method, isGradient), 1, sizes[0],
                  method, isGradient);
}

/// Each box is sampled on a grid. Samples outside the image get a given value.
static Outputs lowerCropAndResize(Node &n) {
  Type real = n.getBuilder().getF32Type();
  Array images = convert(n.ofRank(0, 4), real), boxes = n.ofRank(1, 2);
  bool isNearest = n.choose("method", {"bilinear", "nearest"}, "bilinear");
  Integers crop = n.integers(3, 2), grid = join(boxes.size(0), crop);
  auto getSources = [&](int64_t axis) {
    auto getEdge = [&](int64_t column) {
      return broadcastAlong(pick(boxes, 1, column), grid, 0);
    };
    Array first = getEdge(axis), last = getEdge(axis + 2);
    double extent = images.size(axis + 1) - 1;
    if (crop[axis] == 1)
      return (first + last) * 0.5 * extent;
    // A fused multiply-add could put a sample on the edge just outside it.
    auto multiply = [&](Array lhs, Array rhs) {
      Type wide = n.getBuilder().getF64Type();
      return convert(convert(lhs, wide) * convert(rhs, wide), real);
    };
    return multiply(first, scalarLike(first, extent)) +
           multiply(iota(n, grid, axis + 1, real),
                    (last - first) * extent / (crop[axis] - 1));
  };
  Array y = getSources(0), x = getSources(1);
  auto read = [&](Array row, Array column) {
    return gatherNd(images, stack({broadcastAlong(n[2], grid, 0),
                                   convert(row, n[2].element()),
                                   convert(column, n[2].element())},
                                  -1));
  };
  auto blend = [](Array at, function_ref<Array(Array)> sample) {
    Array low = sample(floor(at));
    return low +
           (sample(apply<CeilOp>(at)) - low) * expandDims(at - floor(at), -1);
  };
  Array samples =
      isNearest
          ? read(apply<RoundOp>(y), apply<RoundOp>(x))
          : blend(y, [&](Array row) {
              return blend(x, [&](Array column) { return read(row, column); });
            });
  Array isInside = (y >= 0) & (y <= images.size(1) - 1) & (x >= 0) &
                   (x <= images.size(2) - 1);
  return select(expandDims(isInside, -1), samples,
                n.get("extrapolation_value", 0.0f));
}

namespace {
/// A colour as its hue in [0, 1), the difference between its greatest and least
/// channel, and its greatest channel.
struct Colour {
  static Colour fromRgb(Array image) {
    image.builder().require(image.size(-1) == 3, "expected 3 channels");
    image = widen(image);
    Array r = pick(image, -1, 0), g = pick(image, -1, 1),
          b = pick(image, -1, 2);
    Array value = max(max(r, g), b), range = value - min(min(r, g), b);
    Array sixths =
        select(r == value, (g - b) / range,
               select(g == value, (b - r) / range + 2, (r - g) / range + 4));
    Array hue = select(range > 0, sixths / 6, 0);
    return {select(hue < 0, hue + 1, hue), range, value};
  }

  Array getSaturation() const { return select(value > 0, range / value, 0); }

  Array toRgb(Type element) const {
    auto channel = [&](Array fraction) {
      return value + (clamp(fraction, 0, 1) - 1) * range;
    };
    Array sixths = hue * 6;
    return convert(
        stack({channel(abs(sixths - 3) - 1), channel(2 - abs(sixths - 2)),
               channel(2 - abs(sixths - 4))},
              -1),
        element);
  }

  Array hue, range, value;
};
} // namespace

static void addColourOps(OpRegistry &ops) {
  ops.add("RGBToHSV", 1, [](Node &n) {
    Colour colour = Colour::fromRgb(n[0]);
    return convert(
        stack({colour.hue, colour.getSaturation(), colour.value}, -1),
        n[0].element());
  });
  ops.add("HSVToRGB", 1, [](Node &n) {
    Array x = widen(n[0]), value = pick(x, -1, 2);
    n.require(x.size(-1) == 3, "expected 3 channels");
    return Colour{pick(x, -1, 0), pick(x, -1, 1) * value, value}.toRgb(
        n[0].element());
  });
  ops.add("AdjustHue", 2, [](Node &n) {
    Colour colour = Colour::fromRgb(n[0]);
    Array turned = colour.hue + convert(n[1], colour.hue.element());
    colour.hue = turned - floor(turned);
    return colour.toRgb(n[0].element());
  });
  ops.add("AdjustSaturation", 2, [](Node &n) {
    Colour colour = Colour::fromRgb(n[0]);
    Array scale = convert(n[1], colour.hue.element());
    colour.range = clamp(colour.getSaturation() * scale, 0, 1) * colour.value;
    return colour.toRgb(n[0].element());
  });
  ops.add("AdjustContrastv2", 2, [](Node &n) {
    Array x = widen(n[0]), centre = mean(x, {-3, -2}, /*keepAxes=*/true);
    return convert((x - centre) * convert(n[1], x.element()) + centre,
                   n[0].element());
  });
}

void addImageOps(OpRegistry &ops) {
  ops.beginFamily("Images");
  for (auto [type, method] :
       {std::pair{"ResizeBilinear", &Resampling::getLinear},
        {"ResizeBicubic", &Resampling::getCubic},
        {"ResizeArea", &Resampling::getArea}}) {
    ops.add(type, 2, [method](Node &n) {
      return resize(convert(n.ofRank(0, 4), n.getBuilder().getF32Type()),
                    n.integers(1, 2), method);
    });
    if (method != &Resampling::getArea)
      ops.add(type + std::string("Grad"), 2, [method](Node &n) {
        return convert(resize(n.ofRank(0, 4),
                              n.ofRank(1, 4).shape().slice(1, 2), method,
                              /*isGradient=*/true),
                       n[1].element());
      });
  }
  ops.add("ResizeNearestNeighbor ResizeNearestNeighborGrad", 2, [](Node &n) {
    return resize(n.ofRank(0, 4), n.integers(1, 2), &Resampling::getNearest,
                  /*isGradient=*/n.getOpType().ends_with("Grad"));
  });
  ops.add("ScaleAndTranslate", 4, [](Node &n) {
    return resize(convert(n.ofRank(0, 4), n.getBuilder().getF32Type()),
                  n.integers(1, 2), &Resampling::getFiltered);
  });
  ops.add("ScaleAndTranslateGrad", 4, [](Node &n) {
    return resize(n.ofRank(0, 4), n.ofRank(1, 4).shape().slice(1, 2),
                  &Resampling::getFiltered, /*isGradient=*/true);
  });
  ops.add("CropAndResize", 4, lowerCropAndResize);
  addColourOps(ops);
}

} // namespace treadle::graph
