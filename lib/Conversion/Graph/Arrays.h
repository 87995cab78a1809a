//===- Arrays.h - What lowerings compute with -----------------------------===//
//
// Operands broadcast as in NumPy, and a negative axis counts from the end.
// Every function checks its arguments, and fails the node if they are wrong.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_ARRAYS_H
#define TREADLE_CONVERSION_GRAPH_ARRAYS_H

#include "Dialect/Treadle/IR/Constraints.h"
#include "treadle/Conversion/Graph/Node.h"

namespace treadle::graph {

using Arrays = llvm::SmallVector<Array>;
using mlir::Type;
using treadle::toString;

std::string toString(Type type);

/// 0 to `count` - 1, or `begin` to `end` - 1.
Integers range(int64_t count);
Integers range(int64_t begin, int64_t end);
Integers join(Sizes first, Sizes second, Sizes third = {});
/// Fails the node unless the shapes are equal.
bool requireShape(Array array, Sizes shape, const llvm::Twine &what);
/// Sums and products of sizes that saturate far beyond any tensor's.
int64_t plus(int64_t lhs, int64_t rhs);
int64_t times(int64_t lhs, int64_t rhs);
int64_t product(Sizes sizes);

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

Array constant(Node &n, mlir::DenseElementsAttr value);
/// A vector. Integers wrap.
Array constant(Node &n, Sizes values, Type element);
Array constant(Node &n, llvm::ArrayRef<double> values, Type element);
/// An infinity stands for the limit of an integer type.
Array full(Node &n, Sizes shape, Type element, double value);
Array fullLike(Array x, double value);
Array scalarLike(Array x, double value);
Array iota(Node &n, Sizes shape, int64_t axis, Type element = {});

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

/// An array, or a number that takes the type of the array beside it.
struct ArrayOrNumber {
  ArrayOrNumber(Array array) : array(array) {}
  ArrayOrNumber(double number) : number(number) {}

  Array beside(const ArrayOrNumber &other) const {
    return array ? *array : scalarLike(*other.array, number);
  }

  std::optional<Array> array;
  double number = 0;
};

Integers broadcastShapes(Node &n, Sizes lhs, Sizes rhs);
/// Gives both one shape, and checks that they have one type.
std::pair<Array, Array> align(const ArrayOrNumber &lhs,
                              const ArrayOrNumber &rhs);

template <typename Op>
Array apply(Array x) {
  return x.node().build<Op>(x.shape(), x.element(), x);
}
template <typename Op>
Array apply(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs) {
  auto [x, y] = align(lhs, rhs);
  return x.node().template build<Op>(x.shape(), x.element(), x, y);
}

Array operator+(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator-(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator*(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator/(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator%(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator&(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator|(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator<<(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
/// Fills with the sign of a signed integer.
Array operator>>(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator<(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator<=(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator>(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator>=(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array equal(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array notEqual(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array max(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array min(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array pow(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array clamp(Array x, const ArrayOrNumber &low, const ArrayOrNumber &high);
Array select(Array condition, const ArrayOrNumber &onTrue,
             const ArrayOrNumber &onFalse);

Array operator-(Array x);
Array abs(Array x);
Array exp(Array x);
Array floor(Array x);
Array log(Array x);
Array rsqrt(Array x);
Array sigmoid(Array x);
Array sqrt(Array x);
Array tanh(Array x);

Array convert(Array x, Type element);
/// To a type of the same width.
Array bitcast(Array x, Type element);
/// To f32, if it is a narrower float.
Array widen(Array x);

//===----------------------------------------------------------------------===//
// Moving elements
//===----------------------------------------------------------------------===//

/// One size may be -1.
Array reshape(Array x, Sizes shape);
Array expandDims(Array x, int64_t axis);
Array dropAxis(Array x, int64_t axis);
Array broadcastTo(Array x, Sizes shape);
/// Axis `i` of `x` becomes axis `axes[i]`.
Array broadcastAlong(Array x, Sizes shape, Sizes axes);
Array transpose(Array x, Sizes permutation);
Array moveAxis(Array x, int64_t from, int64_t to);
Array reverse(Array x, Sizes axes);
Array slice(Array x, Sizes starts, Sizes limits, Sizes strides = {});
Array sliceAxis(Array x, int64_t axis, int64_t start, int64_t limit);
/// The slice at one position, without that axis.
Array pick(Array x, int64_t axis, int64_t position);
Array pad(Array x, const ArrayOrNumber &value, Sizes low, Sizes high,
          Sizes interior = {});
Array padAxis(Array x, const ArrayOrNumber &value, int64_t axis, int64_t low,
              int64_t high);
Array concatenate(llvm::ArrayRef<Array> pieces, int64_t axis);
Array stack(llvm::ArrayRef<Array> pieces, int64_t axis);

/// Starts that are left out are 0, and all are clamped.
Array dynamicSlice(Array x, llvm::ArrayRef<Array> starts, Sizes sizes);
Array dynamicUpdate(Array x, Array update, llvm::ArrayRef<Array> starts);
/// As tf.gather and tf.gather_nd. Indices are clamped, unless the node has a
/// `bad_indices_policy`.
Array gather(Array x, Array indices, int64_t axis = 0, int64_t batchRank = 0);
Array gatherNd(Array x, Array indices);

//===----------------------------------------------------------------------===//
// Combining elements
//===----------------------------------------------------------------------===//

/// `Replace` keeps the later of two elements.
enum class Combiner : uint8_t { Add, Sub, Mul, Div, Max, Min, Replace };

Array combine(Combiner combiner, Array lhs, Array rhs);
double getIdentity(Combiner combiner);

using Body = llvm::function_ref<Arrays(llvm::ArrayRef<Array>)>;
/// Gives an empty region a block, which yields what `body` returns.
void fill(Node &n, mlir::Region &region, mlir::TypeRange arguments, Body body);
/// The body of an op that combines two elements of type `element`.
void fill(Node &n, mlir::Region &region, Type element, Combiner combiner);

/// Sums of narrow floats are kept in f32.
Array reduce(Array x, Sizes axes, Combiner combiner, bool keepAxes = false);
Array sum(Array x, Sizes axes, bool keepAxes = false);
Array mean(Array x, Sizes axes, bool keepAxes = false);
Array scan(Array x, int64_t axis, Combiner combiner, bool reverse = false);
/// For the ops of TensorFlow that pass over a NaN.
Array replaceNaN(Array x, double value);
/// The position of the first greatest or least element that is not NaN.
Array argReduce(Array x, int64_t axis, Combiner combiner, Type index);
/// The first `count` along the last axis in sorted order, and their positions.
std::pair<Array, Array> sortLast(Array x, int64_t count, bool descending);
/// As tf.tensor_scatter_nd_add. Updates that are out of range are dropped.
Array scatterNd(Array x, Array indices, Array updates, Combiner combiner);
/// Fails the run on an index that is out of range for `x`, if the node's
/// `bad_indices_policy` asks for that. Gives whether each is in range if it
/// asks to ignore them.
std::optional<Array> applyIndexPolicy(Array x, Array indices);
/// The same as `scatterNd`, with indices into the first axis.
Array scatter(Array x, Array indices, Array updates, Combiner combiner);

/// An einsum on numbered factors. One of size 1 broadcasts.
Array contract(Array lhs, Sizes lhsFactors, Array rhs, Sizes rhsFactors,
               Sizes resultFactors);
/// The leading axes broadcast.
Array matmul(Array lhs, Array rhs, bool transposeLhs = false,
             bool transposeRhs = false);

/// Runs `body` on a counter and the state, `count` times.
Arrays repeat(Array count, llvm::ArrayRef<Array> state,
              llvm::function_ref<Arrays(Array, llvm::ArrayRef<Array>)> body);

/// Fails the run with a message, unless a boolean scalar is true.
void check(Array condition, const llvm::Twine &message);

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_ARRAYS_H
