//===- ShardingRule.h - How ops divide their work -------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_SHARDINGRULE_H
#define TREADLE_DIALECT_TREADLE_IR_SHARDINGRULE_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"

#include <optional>

#include "treadle/Dialect/Treadle/IR/ShardingEnums.h.inc"

namespace treadle {

/// A factor is one loop of an op's iteration space, like a letter of an einsum.
/// Sharding a factor shards every dimension that it indexes. A dimension that
/// no factor indexes is never sharded.
enum class FactorKind : uint8_t {
  /// Each partition computes its own elements of the results.
  Parallel,
  /// The results do not have this factor. Each partition computes a partial
  /// result, and a collective combines those.
  Reduced,
  /// The op picks elements by their position along this factor, as a gather
  /// does. `buildShards` gives -0 where another partition holds the element,
  /// and the partial results are then added. It must not read the padding of a
  /// shard.
  Lookup,
  /// `buildShards` does its own communication along this factor, and gives
  /// every partition the whole results.
  Merged,
};

/// Whether an op can be applied to partial sums, which delays their all-reduce.
enum class Linearity : uint8_t {
  None,
  /// The op is linear in all its operands together, as `add` is. Applying it to
  /// partial sums only reorders additions.
  InAll,
  /// The op is linear in each operand alone, as `mul` is. Applying it to
  /// partial sums rounds differently, so that is done only for an `unreduced`
  /// result.
  InEach,
};

/// How the dimensions of an op's operands and results map onto factors, as in
/// Shardy. A matmul has three factors: `ik,kj->ij`, of which `k` is `Reduced`.
struct ShardingRule {
  /// A dimension of an operand or a result. The operands are numbered first,
  /// and the results follow them.
  struct Dimension {
    unsigned tensor;
    int64_t dimension;
  };

  struct Factor {
    FactorKind kind = FactorKind::Parallel;
    int64_t size = 0;
    /// The number of shards must divide `size`. Otherwise it need not, and the
    /// last shards may end in padding.
    bool mustDivide = false;
  };

  /// Says that an operand's dimension is read through a sliding window, so that
  /// sharding it needs a halo exchange. Step `i` of the dimension's factor
  /// reads `span` elements of the dilated operand, starting at `i * stride -
  /// low`. If the factor is sharded, `buildShards` is given exactly the
  /// elements that its steps read, already dilated and padded.
  struct Window {
    Dimension of;
    int64_t low = 0, stride = 1, span = 1, dilation = 1;
    /// The number of the operand that holds the padding value, if not zero.
    std::optional<unsigned> padding = {};
    /// The steps start at the end of the operand. `buildShards` must still
    /// reverse the elements that it is given.
    bool isReversed = false;
  };

  /// Makes a rule with no factors, under which nothing is sharded.
  explicit ShardingRule(mlir::Operation *op);
  /// Makes a rule for an op whose operands are scalars or have the shape of its
  /// results. It has a factor for each dimension that is not in `keptWhole`.
  static ShardingRule getElementwise(mlir::Operation *op,
                                     llvm::ArrayRef<int64_t> keptWhole = {});

  /// The number of a result in a `Dimension`.
  unsigned result(unsigned number = 0) const { return numOperands + number; }
  /// Adds a factor that indexes `dimensions`, with the size of the first.
  void add(llvm::ArrayRef<Dimension> dimensions,
           FactorKind kind = FactorKind::Parallel, bool mustDivide = false);
  /// Adds a factor that is only part of each of `dimensions`, as in a reshape.
  /// It is minor to the factors that those dimensions already have.
  void addPart(llvm::ArrayRef<Dimension> dimensions, int64_t size);

  unsigned numOperands;
  /// The shape of each operand and result.
  llvm::SmallVector<llvm::ArrayRef<int64_t>> shapes;
  llvm::SmallVector<Factor> factors;
  /// `factorsOf[tensor][dimension]` lists a dimension's factors, major first.
  llvm::SmallVector<llvm::SmallVector<llvm::SmallVector<unsigned, 1>, 4>, 3>
      factorsOf;
  llvm::SmallVector<Window, 0> windows;
  /// How the partial results of `Reduced` factors are combined.
  Combiner combiner = Combiner::Add;
  /// The operands whose elements are reduced. The padding of their shards is
  /// replaced by the combiner's identity, so that it does not count.
  llvm::SmallVector<unsigned, 2> folded;
  /// The operands that hold the reduction's initial value. All partitions but
  /// one are given the identity instead, so that it counts once.
  llvm::SmallVector<unsigned, 2> initial;
  Linearity linearity = Linearity::None;
};

/// Returns the rule from the op's interface, or else the elementwise rule if
/// the op has ElementwiseOpInterface.
std::optional<ShardingRule> findShardingRule(mlir::Operation *op);

/// What `buildShards` uses to build one partition's results.
class ShardBuilder {
public:
  using Dimension = ShardingRule::Dimension;

  virtual ~ShardBuilder() = default;

  virtual mlir::OpBuilder &getOpBuilder() = 0;
  /// Clones the op, with `operands` and `resultTypes` in place of its own.
  virtual mlir::Operation *cloneOp() = 0;
  /// The number of shards into which a dimension is split.
  virtual int64_t countShards(Dimension dimension) = 0;
  /// Where this partition's shard starts, as an i64 scalar.
  virtual mlir::Value getOffset(Dimension dimension) = 0;
  /// All-gathers `value` along `cut`, from the partitions that shard it.
  virtual mlir::Value gather(mlir::Value value, Dimension cut) = 0;

  bool isCut(Dimension dimension) { return countShards(dimension) > 1; }

  /// This partition's shards of the operands, and the types of its results.
  llvm::SmallVector<mlir::Value> operands;
  llvm::SmallVector<mlir::Type> resultTypes;
};

} // namespace treadle

#include "treadle/Dialect/Treadle/IR/ShardingRule.h.inc"

#endif // TREADLE_DIALECT_TREADLE_IR_SHARDINGRULE_H
