//===- Window.h - What convolution and pooling share ----------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_OPS_WINDOW_H
#define TREADLE_CONVERSION_GRAPH_OPS_WINDOW_H

#include "Conversion/Graph/Arrays.h"

namespace treadle::graph {

/// How a window slides over the spatial axes of a node's images.
struct Window {
  /// Reads `data_format`, for images with so many spatial axes.
  Window(Node &n, int64_t rank);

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
