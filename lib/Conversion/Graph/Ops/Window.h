//===- Window.h - What convolution and pooling share ----------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_OPS_WINDOW_H
#define TREADLE_CONVERSION_GRAPH_OPS_WINDOW_H

#include "Conversion/Graph/Arrays.h"

namespace treadle::graph {

/// How a window slides over the spatial axes of a node's images.
struct Window {
  /// Reads `data_format`, for images with so many spatial axes.
  Window(Node &n, int64_t rank);
  Window(Node &n, Sizes layout) : n(n), layout(layout) {}

  /// The spatial entries of a shape or of a list in the images' order.
  Integers getSpatial(Sizes list) const;
  /// Returns the spatial entries of a list of strides or dilations. They must
  /// be positive, and 1 for the batch and the channels. An empty list means all
  /// ones.
  Integers getSteps(Sizes list, llvm::StringRef what) const;
  /// Returns a list in the images' order from its spatial, batch and channel
  /// entries.
  Integers getWhole(Sizes spatial, int64_t batch, int64_t channels) const;
  /// Reads `padding`, once the sizes, the strides and the dilations are set.
  void place(Sizes image);
  /// Pads the input so that the window fits once for each stride. An odd
  /// element of padding goes at the end, unless `prefersLow`.
  void padToSame(bool prefersLow = false);
  /// Lets a last window reach beyond the padding, provided that it does not
  /// start in it. The padding is made to end where that window does.
  void padToCeiling();
  /// Makes the padding a part of the input, but only `stated` of that at the
  /// end: an average never counts what `padToCeiling` has added.
  void absorbPadding(Sizes stated);
  /// Sets `output`, once all else is set.
  void fit();

  /// The distance that the window covers along a spatial axis.
  int64_t getExtent(size_t axis) const {
    return getSpan(sizes[axis], dilations[axis]);
  }
  Integers getPooledShape(Sizes image) const;
  /// The padded image's windows, whose axes come after the image's own.
  Array slide(Array x, double padding) const;
  Array pool(Array x, Combiner combiner) const;
  /// How many elements of each window are not padding.
  Array countValidElements(Type element) const;
  /// The least of `positions` at which each window has its maximum.
  Array findMaxima(Array x, Array positions) const;

  int64_t getChannelAxis() const { return layout.back(); }

  Node &n;
  /// The axes of the batch, the spatial dimensions and the channels.
  Integers layout;
  Integers sizes, strides, dilations, low, high;
  /// The size of the images, and how often the window fits in them.
  Integers input, output;
};

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_OPS_WINDOW_H
