//===- Indexing.h - How ops read and build elements -----------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_INDEXING_H
#define TREADLE_DIALECT_TREADLE_IR_INDEXING_H

#include "treadle/Dialect/Treadle/IR/Index.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"

namespace treadle {

/// The loop nest that an op needs around it.
enum class LoopKind : uint8_t {
  /// Any: its elements are built one by one.
  Loop,
  /// One that folds many elements into each result element.
  Reduction,
  /// A tiled matrix product.
  Contraction,
  /// One over the updates. Result i is operand i, changed in place.
  Update,
  /// One that walks whole rows in order.
  Sequence,
  /// One that walks whole rows in order, and gives an element at each step.
  Scan,
};

/// Which elements of an operand are read in building all of the result, from
/// the most regular to the least.
enum class Access : uint8_t {
  /// Each once, at the row-major position of the result element.
  Aligned,
  /// Each once.
  Permuted,
  /// Each at most once.
  Partial,
  /// Any, any number of times.
  Repeated,
};

struct Indexing {
  LoopKind kind = LoopKind::Loop;
  /// Roughly the instructions for one element. An op that costs nothing only
  /// renumbers its operand's elements, or has no operand.
  int64_t cost = 0;
  /// One for each operand.
  llvm::SmallVector<Access> accesses;
};

/// What an op builds its elements with. An element is a scalar or, where the
/// index differs between lanes, a vector; ops need not know which.
class ElementBuilder {
public:
  using Elements = llvm::SmallVector<mlir::Value>;

  /// Holds where `index` lies in [begin, end).
  struct Condition {
    Index index;
    int64_t begin;
    int64_t end;
  };

  virtual ~ElementBuilder() = default;

  /// Inserts where the element is being built.
  virtual mlir::OpBuilder &getOpBuilder() = 0;

  /// The element of `tensor` at `index`, which is in bounds.
  virtual mlir::Value read(mlir::Value tensor, llvm::ArrayRef<Index> index) = 0;

  /// Makes all of `elements` vectors if one is.
  virtual void unify(llvm::MutableArrayRef<mlir::Value> elements) = 0;

  /// The index as an i64 element.
  virtual mlir::Value materialize(const Index &index) = 0;

  /// Reads an integer element as an index, clamped to [min, max].
  virtual Index readIndex(mlir::Value tensor, llvm::ArrayRef<Index> index,
                          int64_t min, int64_t max) = 0;

  /// `inside` where all conditions hold, else `outside`. Reads in either need
  /// be in bounds only where it is chosen.
  virtual mlir::Value choose(llvm::ArrayRef<Condition> conditions,
                             llvm::function_ref<mlir::Value()> inside,
                             llvm::function_ref<mlir::Value()> outside) = 0;

  /// Runs `step` for each index of `shape`, in row-major order, on the elements
  /// that the one before returned.
  virtual Elements
  fold(llvm::ArrayRef<int64_t> shape, mlir::ValueRange initial,
       llvm::function_ref<Elements(llvm::ArrayRef<Index>, mlir::ValueRange)>
           step) = 0;

  /// Evaluates a region whose arguments and results are tensors of rank 0.
  virtual Elements apply(mlir::Region &body, mlir::ValueRange arguments) = 0;
};

/// The type of a tensor's elements in `arith`, where integers have no sign.
mlir::Type getScalarType(mlir::Type tensorOrElement);

/// The bytes that one element takes in memory.
int64_t getElementBytes(mlir::Type tensorOrElement);

/// The indexing interface of an op that has ElementwiseOpInterface.
Indexing getElementwiseIndexing(mlir::Operation *op, int64_t cost);
ElementBuilder::Elements buildElementwise(mlir::Operation *op,
                                          ElementBuilder &builder,
                                          llvm::ArrayRef<Index> index);

} // namespace treadle

#include "treadle/Dialect/Treadle/IR/Indexing.h.inc"

#endif // TREADLE_DIALECT_TREADLE_IR_INDEXING_H
