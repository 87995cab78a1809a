//===- Call.h - A call of one of PyTorch's ops ----------------------------===//
//
// An op type is the name of an overload, as in "aten.add.Tensor". Each argument
// that is not None is an attribute with the name that the op's schema gives it:
//
//   Tensor            0 : index, which is a position among the node's inputs
//   Tensor[]          [0 : index, unit], where `unit` stands for None
//   Scalar            true, 2, 0.5, array<f64: real, imaginary>, or a Tensor
//   int[], bool[]     array<i64: 1, 2>
//   float[]           array<f64: 0.5, 2.0>
//   SymInt, SymInt[]  as an int or an int[], or an affine map of the symbols
//   ScalarType        f32
//
// PyTorch has inferred the results, so `_results` lists their types, with
// `unit` for None. Where those have dynamic sizes, `_sizes` has a map for each
// result. `_symbols` is then the input that holds the symbols' values.
//
// A dynamic dimension has the size of its bound; see BoundedShapes.h. So a
// lowering that serves dynamic sizes must not use the number `x.size(axis)` for
// anything but padded shapes. It uses the methods that take extents.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_ATEN_CALL_H
#define TREADLE_CONVERSION_GRAPH_ATEN_CALL_H

#include "Conversion/Graph/Arrays.h"
#include "Dialect/Treadle/Bounded/BoundedShapes.h"
#include "treadle/Conversion/Graph/OpRegistry.h"

#include "mlir/IR/IRMapping.h"

namespace treadle::graph::aten {

class Call;
using Lowering = std::function<Outputs(Call &)>;

/// These add overloads, without "aten." and separated by spaces. The outputs of
/// a lowering are converted to the results' element types. It may leave out a
/// result that nothing uses. A call is refused if it has an argument that the
/// lowering has not read. No lowering runs if all the results are empty.
void add(OpRegistry &ops, llvm::StringRef overloads, Lowering lower);
void addForStaticSizes(OpRegistry &ops, llvm::StringRef overloads,
                       Lowering lower);

/// A method that finds no such argument, or one of another kind, fails `node`.
class Call {
public:
  Node &node;

  /// Such as "add.Tensor".
  llvm::StringRef getOverload() const;

  // Arguments.

  /// Whether the argument is not None.
  bool has(llvm::StringRef name) const;
  bool isTensor(llvm::StringRef name) const;
  /// Says that these arguments, separated by spaces, cannot change the values
  /// of the results, or only in ways that the results' types show.
  void ignore(llvm::StringRef names);

  Array tensor(llvm::StringRef name);
  Arrays tensors(llvm::StringRef name);
  llvm::SmallVector<std::optional<Array>> optionalTensors(llvm::StringRef name);
  /// Converts a tensor or a scalar to this type, as PyTorch would.
  Array operand(llvm::StringRef name, Type element);
  /// The value of a Scalar that is real, and known at compile time.
  std::optional<double> findNumber(llvm::StringRef name);
  /// These are for arguments that must be known at compile time.
  bool flag(llvm::StringRef name);
  int64_t integer(llvm::StringRef name);
  double real(llvm::StringRef name);
  Integers integers(llvm::StringRef name);
  llvm::SmallVector<double> reals(llvm::StringRef name);
  /// The position of a string in `choices`.
  size_t choose(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> choices);
  Type type(llvm::StringRef name);
  /// These read a SymInt and a list of them.
  Extent extent(llvm::StringRef name);
  Extents extents(llvm::StringRef name);

  // Results.

  size_t getNumResults() const { return results.size(); }
  bool isUsed(size_t result) const;
  Type getElement(size_t result = 0);
  Extents getResultExtents(size_t result = 0);
  /// The bounds of those extents.
  Integers getShape(size_t result = 0);
  /// Gives the same elements in the shape of a result.
  Array asResult(Array x, size_t result = 0) {
    return reshape(x, getResultExtents(result));
  }

  // Dynamic sizes.

  /// Null if all sizes are static.
  BoundedShapes *getBoundedShapes() const { return shapes; }
  Extents getExtents(Array x);
  /// Says that the elements of `x` past these extents are padding. An array
  /// that was built for a padded shape, such as an iota, has none until then.
  Array withExtents(Array x, llvm::ArrayRef<Extent> extents);
  Array reshape(Array x, llvm::ArrayRef<Extent> to);
  /// Broadcasts as NumPy does.
  Array expand(Array x, llvm::ArrayRef<Extent> to);
  Array slice(Array x, int64_t axis, const Extent &start, const Extent &count,
              int64_t stride = 1);
  /// A negative amount removes elements. `gaps` go between the elements.
  Array pad(Array x, Array value, llvm::ArrayRef<Extent> low,
            llvm::ArrayRef<Extent> high, Sizes gaps = {});
  Array zeros(llvm::ArrayRef<Extent> extents, Type element) {
    return expand(full(node, {}, element, 0), extents);
  }
  /// Fails unless the sizes are static from the axis `first` on.
  bool requireStatic(Array x, int64_t first);
  /// Builds an extent as a scalar.
  Array build(const Extent &extent, Type element);
  /// The number of elements along these axes, as a scalar.
  Array count(Array x, Sizes axes, Type element);
  /// Runs `build`, which calls the methods of `BoundedShapes` on `x`.
  Array bounded(Array x, llvm::function_ref<Array(Array)> build);

  /// What the registry runs for a node.
  static Outputs lower(Node &node, const Lowering &lower, bool servesDynamic);

private:
  explicit Call(Node &node);

  /// Marks the argument as read, and returns null if it is not an `Attr`.
  template <typename Attr>
  Attr read(llvm::StringRef name, llvm::StringRef kind);
  mlir::RankedTensorType getResultType(size_t result);
  Extents evaluate(mlir::AffineMap map);
  Extent evaluate(mlir::AffineExpr expression);
  /// Adapts the ops that have been built since the last time, and returns what
  /// has become of `x`.
  Array adapt(Array x);
  void skipBuiltOps();
  bool hasOnlyEmptyResults() const;
  void finish(Outputs &outputs);

  llvm::ArrayRef<mlir::Attribute> results;
  llvm::SmallVector<llvm::StringRef> readNames;
  BoundedShapes *shapes = nullptr;
  mlir::Operation *lastAdapted = nullptr;
  /// A lowering may still hold the values that adapting has replaced.
  mlir::IRMapping replaced;
};

} // namespace treadle::graph::aten

#endif // TREADLE_CONVERSION_GRAPH_ATEN_CALL_H
