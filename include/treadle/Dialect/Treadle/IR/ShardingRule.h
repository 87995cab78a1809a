//===- ShardingRule.h - How ops divide their work -------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_SHARDINGRULE_H
#define TREADLE_DIALECT_TREADLE_IR_SHARDINGRULE_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"

#include "treadle/Dialect/Treadle/IR/ShardingEnums.h.inc"

namespace treadle {

/// A factor is one loop of an op's work. Cutting it between partitions cuts
/// every dimension that it runs along, and a dimension with none stays whole.
enum class FactorKind : uint8_t {
  /// Each partition computes its own elements of the results.
  Parallel,
  /// The results lack it, and the partitions' results are combined.
  Reduced,
  /// The same, but `buildShards` picks elements by their position, gives -0 for
  /// those of other partitions, and never reads past a dimension's end.
  Lookup,
  /// `buildShards` gives every partition the whole results.
  Merged,
};

/// Whether an op may be applied to each term of a sum.
enum class Linearity : uint8_t {
  None,
  /// Where all operands are sums. That only reorders additions.
  InAll,
  /// Where one is. That rounds differently, so a sharding has to ask for it.
  InEach,
};

struct ShardingRule {
  /// The operands are numbered first, and then the results.
  struct Dimension {
    unsigned tensor;
    int64_t dimension;
  };

  struct Factor {
    FactorKind kind = FactorKind::Parallel;
    int64_t size = 0;
    /// Otherwise the last shards may end in padding.
    bool mustDivide = false;
  };

  /// Step `i` of the factor of an operand's dimension reads `span` elements
  /// from `i * stride - low`, after dilation. If it is cut, `buildShards` is
  /// given just what it reads, with the dilation and the padding in place.
  struct Window {
    Dimension of;
    int64_t low = 0, stride = 1, span = 1, dilation = 1;
    /// The operand that is the padding. By default it is zero.
    std::optional<unsigned> padding = {};
    /// The steps count from the other end, and `buildShards` reverses its own.
    bool isReversed = false;
  };

  /// A rule with no factors, under which nothing is cut.
  explicit ShardingRule(mlir::Operation *op);
  /// For operands and results of one shape, but for scalar operands.
  static ShardingRule getElementwise(mlir::Operation *op,
                                     llvm::ArrayRef<int64_t> keptWhole = {});

  unsigned result(unsigned number = 0) const { return numOperands + number; }
  /// Adds a factor with the size of the first of `dimensions`.
  void add(llvm::ArrayRef<Dimension> dimensions,
           FactorKind kind = FactorKind::Parallel, bool mustDivide = false);
  /// Adds one that is only a part of some dimensions, minor to those they have.
  void addPart(llvm::ArrayRef<Dimension> dimensions, int64_t size);

  unsigned numOperands;
  llvm::SmallVector<llvm::ArrayRef<int64_t>> shapes;
  llvm::SmallVector<Factor> factors;
  /// By tensor and dimension, major first.
  llvm::SmallVector<llvm::SmallVector<llvm::SmallVector<unsigned, 1>, 4>, 3>
      factorsOf;
  llvm::SmallVector<Window, 0> windows;
  /// Of `Reduced` factors. Its identity replaces the padding of the operands
  /// in `folded`, and those in `initial` on all partitions but one.
  Combiner combiner = Combiner::Add;
  llvm::SmallVector<unsigned, 2> folded, initial;
  Linearity linearity = Linearity::None;
};

/// That of the op's interface, or else the elementwise one if that fits.
std::optional<ShardingRule> findShardingRule(mlir::Operation *op);

/// What an op builds one partition's results with.
class ShardBuilder {
public:
  using Dimension = ShardingRule::Dimension;

  virtual ~ShardBuilder() = default;

  virtual mlir::OpBuilder &getOpBuilder() = 0;
  /// Copies the op, for `operands` and `resultTypes`.
  virtual mlir::Operation *cloneOp() = 0;
  virtual int64_t countTiles(Dimension dimension) = 0;
  /// Where this partition's shard starts, as an i64 scalar.
  virtual mlir::Value getOffset(Dimension dimension) = 0;
  /// Joins a value of each partition that has a tile of `cut`, in their order.
  virtual mlir::Value gather(mlir::Value value, Dimension cut) = 0;

  bool isCut(Dimension dimension) { return countTiles(dimension) > 1; }

  llvm::SmallVector<mlir::Value> operands;
  llvm::SmallVector<mlir::Type> resultTypes;
};

} // namespace treadle

#include "treadle/Dialect/Treadle/IR/ShardingRule.h.inc"

#endif // TREADLE_DIALECT_TREADLE_IR_SHARDINGRULE_H
