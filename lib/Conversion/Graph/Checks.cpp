//===- Checks.cpp - Checks at compile time and at run time ----------------===//

#include "Conversion/Graph/Arrays.h"
#include "treadle/CallTargets.h"

using namespace mlir;

namespace treadle::graph {

bool requireInexact(Array x, bool allowsComplex) {
  return x.builder().require(
      x.isFloat() || (allowsComplex && isComplex(x.element())),
      "expected floating-point elements, but got " + toString(x.element()));
}

void check(Array condition, const Twine &message) {
  Node &n = Node::of(condition);
  if (!requireShape(condition, {}, "the condition") ||
      !n.require(condition.element().isInteger(1), "expected a boolean") ||
      n.tryInteger(condition) == 1)
    return;
  StringRef tag = cast<NameLoc>(n.getLoc()).getName();
  ExternalCallOp::create(
      n.getBuilder(), n.getLoc(), TypeRange(), TREADLE_CHECK, Value(condition),
      NamedAttribute("message",
                     n.getBuilder().getStringAttr(message + "\n  in " + tag)),
      /*aliases=*/{}, /*hasEffects=*/true);
}

/// Under the policy ERROR, makes the run fail on an index that is out of range
/// for `x`. Under IGNORE, returns whether each index is in range.
static std::optional<Array> applyIndexPolicy(Array x, Array indices) {
  enum : uint8_t { kUnset, kDefault, kError, kIgnore };
  Node &n = Node::of(x);
  size_t policy =
      n.find("bad_indices_policy")
          ? n.choose("bad_indices_policy", {"", "DEFAULT", "ERROR", "IGNORE"})
          : kUnset;
  if (policy < kError || indices.size(-1) > x.rank() || n.hasFailed())
    return std::nullopt;
  Type wide = n.getBuilder().getI64Type();
  indices = convert(indices, wide);
  Array limits = constant(n, x.shape().take_front(indices.size(-1)), wide);
  Array fits = reduce((indices >= 0) & (indices < limits), -1, Combiner::Min);
  if (policy == kIgnore)
    return fits;
  check(reduce(fits, range(fits.rank()), Combiner::Min),
        "an index is out of range for the shape " + toString(x.shape()));
  return std::nullopt;
}

Array gatherNdByPolicy(Array x, Array indices) {
  std::optional<Array> fits = applyIndexPolicy(x, indices);
  if (!fits)
    return gatherNd(x, indices);
  Integers shape = join(fits->shape(), x.shape().drop_front(indices.size(-1)));
  if (x.count() == 0)
    return full(x.builder(), shape, x.element(), 0);
  return select(broadcastAlong(*fits, shape, range(fits->rank())),
                gatherNd(x, indices), 0);
}

Array scatterNdByPolicy(Array x, Array indices, Array updates,
                        BinaryFunction combine) {
  // TensorFlow also takes a vector of indices into the first axis.
  if (indices.rank() == 1 && updates.rank() == x.rank())
    indices = expandDims(indices, -1);
  applyIndexPolicy(x, indices);
  return scatterNd(x, indices, updates, combine);
}

} // namespace treadle::graph
