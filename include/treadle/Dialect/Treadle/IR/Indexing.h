//===- Indexing.h - How ops read and build elements -----------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_INDEXING_H
#define TREADLE_DIALECT_TREADLE_IR_INDEXING_H

#include "treadle/Dialect/Treadle/IR/Index.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"

namespace treadle {

/// The loop nest that an op needs around it. A fusion has at most one op whose
/// kind is not `Loop`. That is its anchor op, which decides the kernel's loops.
/// The one exception is attention on a GPU.
enum class LoopKind : uint8_t {
  /// Any loop nest will do, as the op's elements are built one by one.
  Loop,
  /// Loops that combine many operand elements into each result element.
  Reduction,
  /// The blocked loops of a matmul.
  Contraction,
  /// Loops over the updates, which change operands in place. The op names those
  /// operands through DestinationStyleOpInterface.
  Update,
  /// Loops that need whole rows before they give any result, as in a sort.
  Sequence,
  /// Loops that walk rows in order, and give an element at each step.
  Scan,
  /// No loops: the result is data that is already in memory, such as a constant
  /// that is not a splat. Kernels read it as an input, so the op is never part
  /// of a fusion.
  Stored,
};

/// Which elements of an operand are read in building all of the result, from
/// the most regular to the least.
enum class Access : uint8_t {
  /// Every element once, at the row-major position of the result element.
  Aligned,
  /// Every element once, in another order.
  Permuted,
  /// Every element at most once.
  Partial,
  /// Any element, any number of times.
  Repeated,
};

/// What fusion needs to know about an op.
struct Indexing {
  LoopKind kind = LoopKind::Loop;
  /// Roughly the number of instructions for one element. An op of cost 0 is a
  /// view, which only renumbers its operand's elements, or has no operand.
  int64_t cost = 0;
  /// How each operand is read.
  llvm::SmallVector<Access> accesses;
  /// If the op is a transposition, the operand's dimension for each of the
  /// result's. Otherwise this is empty.
  llvm::ArrayRef<int64_t> permutation = {};
};

/// One element of each of several tensors.
using Elements = llvm::SmallVector<mlir::Value>;

/// What `buildElements` uses to build an op's elements. An element is a scalar
/// or, where the index differs between lanes, a vector. Ops need not know
/// which.
class ElementBuilder {
public:
  /// The condition that `index` lies in [begin, end).
  struct Condition {
    Index index;
    int64_t begin;
    int64_t end;
  };

  virtual ~ElementBuilder() = default;

  /// A builder whose insertion point is where the element is being built.
  virtual mlir::OpBuilder &getOpBuilder() = 0;

  /// The element of `tensor` at `index`, which is in bounds.
  virtual mlir::Value read(mlir::Value tensor, llvm::ArrayRef<Index> index) = 0;

  /// If one of `elements` is a vector, broadcasts the scalars among them.
  virtual void unify(llvm::MutableArrayRef<mlir::Value> elements) = 0;

  /// The index as an i64 element.
  virtual mlir::Value materialize(const Index &index) = 0;

  /// Reads an integer element as an index, clamped to [min, max].
  virtual Index readIndex(mlir::Value tensor, llvm::ArrayRef<Index> index,
                          int64_t min, int64_t max) = 0;

  /// Gives `inside()` where all conditions hold, and `outside()` elsewhere. The
  /// reads in a callback need to be in bounds only where it is the one chosen.
  virtual mlir::Value choose(llvm::ArrayRef<Condition> conditions,
                             llvm::function_ref<mlir::Value()> inside,
                             llvm::function_ref<mlir::Value()> outside) = 0;

  /// Builds a reduction loop, like `scf.for` with `iter_args`. `step` runs for
  /// each index of `shape`, in row-major order. It is given the accumulators,
  /// which start as `initial`, and returns their next values.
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

/// These implement IndexingOpInterface for an op with ElementwiseOpInterface.
Indexing getElementwiseIndexing(mlir::Operation *op, int64_t cost);
Elements buildElementwise(mlir::Operation *op, ElementBuilder &builder,
                          llvm::ArrayRef<Index> index);

} // namespace treadle

#include "treadle/Dialect/Treadle/IR/Indexing.h.inc"

#endif // TREADLE_DIALECT_TREADLE_IR_INDEXING_H
