//===- BatchNorm.cpp - Batch normalisation and its gradient ---------------===//

#include "Dialect/Treadle/Expansions/BatchNorm.h"

#include "Dialect/Treadle/Arrays/Combinations.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"

using namespace mlir;

namespace treadle {

Array broadcastFeatures(Array vector, Array x, int64_t feature) {
  requireShape(vector, x.size(feature), "each channel's vector");
  return broadcastAlong(vector, x.shape(), feature);
}

Array sumByFeature(Array x, int64_t feature) {
  return sum(x, join(range(feature), range(feature + 1, x.rank())));
}

int64_t BatchNorm::countPerFeature() const {
  return x.count() / std::max<int64_t>(x.size(feature), 1);
}

BatchNorm::Statistics BatchNorm::measure() const {
  Array wide = widen(x);
  Array mean = sumByFeature(wide, feature) / countPerFeature();
  Array centered = wide - broadcastFeatures(mean, x, feature);
  Array variance =
      sumByFeature(centered * centered, feature) / countPerFeature();
  return {convert(mean, x.element()), convert(variance, x.element())};
}

Array BatchNorm::normalize(Array scale, Array offset,
                           Statistics statistics) const {
  auto spread = [&](Array vector) {
    return broadcastFeatures(vector, x, feature);
  };
  Array variance = statistics.variance + epsilon;
  Array factor = usesRsqrt ? scale * rsqrt(variance) : sqrt(variance);
  Array centered = x - spread(statistics.mean);
  Array scaled = usesRsqrt ? centered * spread(factor)
                           : centered / spread(factor) * spread(scale);
  return scaled + spread(offset);
}

BatchNorm::Gradients BatchNorm::differentiate(Array scale,
                                              Statistics statistics,
                                              Array gradient,
                                              bool isTraining) const {
  auto spread = [&](Array vector) {
    return broadcastFeatures(vector, x, feature);
  };
  auto standardize = [&](Array values, Array root) {
    return usesRsqrt ? values * root : values / root;
  };
  gradient = widen(gradient);
  Array variance = widen(statistics.variance) + epsilon;
  Array root = usesRsqrt ? rsqrt(variance) : sqrt(variance);
  Array centered = widen(x) - spread(widen(statistics.mean));
  Array normal = standardize(centered, spread(root));
  Array byScale = sumByFeature(gradient * normal, feature);
  Array byOffset = sumByFeature(gradient, feature);
  if (isTraining)
    gradient = gradient - spread(byOffset / countPerFeature()) -
               normal * spread(byScale / countPerFeature());
  Array byX = gradient * spread(standardize(widen(scale), root));
  return {convert(byX, x.element()), convert(byScale, x.element()),
          convert(byOffset, x.element())};
}

} // namespace treadle
