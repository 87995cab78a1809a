//===- BatchNorm.cpp - Batch normalisation and its gradient ---------------===//

#include "Dialect/Treadle/Expansions/BatchNorm.h"
#include "Dialect/Treadle/Expansions/Widen.h"

using namespace mlir;

namespace treadle {

Term sum(Term x, ArrayRef<int64_t> dimensions) {
  return {x.getBuilder(), x.getBuilder().sumAlong(x, dimensions)};
}

static Term spread(const BatchNorm &norm, Term features) {
  TensorBuilder &b = features.getBuilder();
  return {b, b.broadcast(features, getShape(norm.x), norm.feature)};
}

static Term sumByFeature(const BatchNorm &norm, Term values) {
  auto others = llvm::to_vector(llvm::seq<int64_t>(getShape(values).size()));
  llvm::erase(others, norm.feature);
  return sum(values, others);
}

static int64_t countPerFeature(const BatchNorm &norm) {
  return getNumElements(norm.x) /
         std::max<int64_t>(getShape(norm.x)[norm.feature], 1);
}

BatchNorm::Statistics BatchNorm::measure() const {
  Term wide = widen(x);
  Term mean = sumByFeature(*this, wide) / countPerFeature(*this);
  Term centered = wide - spread(*this, mean);
  Term variance =
      sumByFeature(*this, centered * centered) / countPerFeature(*this);
  return {mean.convert(x.getElementType()),
          variance.convert(x.getElementType())};
}

Term BatchNorm::normalize(Term scale, Term offset,
                          Statistics statistics) const {
  Term deviation = sqrt(statistics.variance + epsilon);
  Term normal = (x - spread(*this, statistics.mean)) / spread(*this, deviation);
  return normal * spread(*this, scale) + spread(*this, offset);
}

BatchNorm::Gradients BatchNorm::differentiate(Term scale, Statistics statistics,
                                              Term gradient) const {
  gradient = widen(gradient);
  Term deviation = sqrt(widen(statistics.variance) + epsilon);
  Term normal = (widen(x) - spread(*this, widen(statistics.mean))) /
                spread(*this, deviation);
  Term byScale = sumByFeature(*this, gradient * normal);
  Term byOffset = sumByFeature(*this, gradient);
  int64_t count = countPerFeature(*this);
  Term direct = gradient - spread(*this, byOffset / count) -
                normal * spread(*this, byScale / count);
  Term byX = direct * spread(*this, widen(scale) / deviation);
  Type element = x.getElementType();
  return {byX.convert(element), byScale.convert(element),
          byOffset.convert(element)};
}

} // namespace treadle
