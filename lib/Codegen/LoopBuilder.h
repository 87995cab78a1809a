//===- LoopBuilder.h - Loops, lanes and index arithmetic ------------------===//
//
// The lowest layer of a kernel's builder. ElementEmitter adds reading the
// values of a fusion, FusionEmitter its inputs and results, and each target's
// KernelBuilder its threads and memory.
//
// This layer keeps a stack of scopes, one for each loop or branch that is open.
// Each value is built once, in the outermost scope where its operands are
// known, so the code needs no later CSE or loop-invariant code motion. It also
// counts the instructions that it builds, which is how strategies are compared.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_LOOPBUILDER_H
#define TREADLE_CODEGEN_LOOPBUILDER_H

#include "treadle/Dialect/Treadle/IR/Indexing.h"

#include "llvm/ADT/DenseMap.h"

#include <map>
#include <tuple>
#include <vector>

namespace treadle::codegen {

struct Buffer;

class LoopBuilder : public ElementBuilder, private mlir::OpBuilder::Listener {
public:
  using Build = llvm::function_ref<Elements()>;
  using Step = llvm::function_ref<Elements(const Index &, mlir::ValueRange)>;

  /// Builds at the end of `block`. Costs assume vector registers of
  /// `vectorBytes`.
  LoopBuilder(mlir::Block *block, mlir::Location loc, int64_t vectorBytes);
  ~LoopBuilder() override;

  mlir::OpBuilder &getOpBuilder() override { return builder; }
  void unify(llvm::MutableArrayRef<mlir::Value> elements) override;
  mlir::Value materialize(const Index &index) override;
  mlir::Value choose(llvm::ArrayRef<Condition> conditions,
                     llvm::function_ref<mlir::Value()> inside,
                     llvm::function_ref<mlir::Value()> outside) override;
  Elements
  fold(llvm::ArrayRef<int64_t> shape, mlir::ValueRange initial,
       llvm::function_ref<Elements(llvm::ArrayRef<Index>, mlir::ValueRange)>
           step) override;

  template <typename Op, typename... Args>
  Op create(Args &&...args) {
    return Op::create(builder, loc, std::forward<Args>(args)...);
  }
  mlir::Value constant(mlir::Type type, int64_t value);
  mlir::Value zero(mlir::Type type);
  /// Broadcasts a scalar to a vector of `lanes`. With one lane, or given a
  /// vector, it returns `element`.
  mlir::Value splat(mlir::Value element, int64_t lanes);
  mlir::Value select(mlir::Value condition, mlir::Value ifTrue,
                     mlir::Value ifFalse);

  /// Wraps an integer in [min, max] as an index. It must have been built in the
  /// innermost scope.
  Index variable(mlir::Value value, int64_t min, int64_t max);
  /// Builds the index, and returns it as a variable that hides how it was made.
  /// Equal indices give the same variable.
  Index makeOpaque(const Index &index);
  Index min(const Index &lhs, const Index &rhs);
  /// These two take indices that are not negative, and the same in all lanes.
  Index multiply(const Index &lhs, const Index &rhs);
  Index divide(const Index &lhs, const Index &rhs);
  /// Returns the index with a range that the caller knows it to lie in.
  Index narrow(const Index &index, int64_t min, int64_t max);
  /// Builds the index as an i32 if it fits and that is cheaper, and otherwise
  /// as an i64.
  mlir::Value materializeNarrow(const Index &index);
  /// The depth of the outermost scope in which the index is known.
  unsigned getDepth(const Index &index) const;

  /// Runs `step` for each index in [begin, end).
  Elements loop(const Index &begin, const Index &end, mlir::ValueRange initial,
                Step step);
  void loop(const Index &count, llvm::function_ref<void(const Index &)> body);
  /// Runs `step` from `begin` for as long as `holds` returns true, which it
  /// must not do at `end`.
  Elements loopWhile(const Index &begin, int64_t end, mlir::ValueRange initial,
                     llvm::function_ref<mlir::Value(const Index &)> holds,
                     Step step);
  /// Builds a loop nest with one loop for each dimension.
  void loops(llvm::ArrayRef<int64_t> shape,
             llvm::function_ref<void(llvm::ArrayRef<Index>)> body);
  /// Builds the loops for the dimensions that `index` still lacks, and carries
  /// `initial` through them.
  Elements
  loops(llvm::ArrayRef<int64_t> shape, Indices index, mlir::ValueRange initial,
        llvm::function_ref<Elements(llvm::ArrayRef<Index>, mlir::ValueRange)>
            step);

  /// Builds an `scf.if`. If `otherwise` is null, that side yields zeros. If
  /// `guardsReads`, no read is hoisted out of either side, where it could be
  /// out of bounds.
  Elements branch(mlir::Value condition, Build then, Build otherwise,
                  bool guardsReads = true);
  /// Like `branch`, but weighs the cost of each side by its probability. Reads
  /// may be hoisted out of it.
  Elements branchMostly(const Condition &condition, double probability,
                        Build then, Build otherwise);
  /// An i1 element that tells whether all conditions hold.
  mlir::Value test(llvm::ArrayRef<Condition> conditions);
  /// Runs `body` if all conditions, which are the same for all lanes, hold.
  void when(llvm::ArrayRef<Condition> conditions,
            llvm::function_ref<void()> body);
  /// Like the above, but returns what `build` does, or `otherwise` if a
  /// condition fails.
  Elements when(llvm::ArrayRef<Condition> conditions,
                mlir::ValueRange otherwise, Build build);

  /// Runs `build` with vectors of `lanes`. Lanes whose `position` is not below
  /// `limit` are masked off, but the first lane must be active.
  Elements withLanes(int64_t lanes, const Index &position, int64_t limit,
                     Build build);
  int64_t getLanes() const { return scopes.back().lanes; }
  /// The mask of the active lanes, or null if all are active.
  mlir::Value getMask() const { return scopes.back().mask; }
  /// Whether the mask comes from a `choose`. It can then be all false, so even
  /// an index that all lanes agree on can be out of bounds.
  bool isMaskConditional() const { return scopes.back().isMaskConditional; }

  /// Roughly the instructions that the code built so far executes.
  double getCost() const { return cost; }
  void addCost(double instructions) {
    cost += instructions * scopes.back().frequency;
  }
  /// The vector registers that an element of this type takes.
  double countRegisters(mlir::Type type) const;
  /// Builds code that is then thrown away, and returns its cost. This is how an
  /// analysis learns what the fused ops do to an index.
  double dryRun(llvm::function_ref<void()> build);
  /// An index that stands for any value below `extent`, for use in a dry run.
  Index makeUnknown(int64_t extent);
  /// Called for each load and store that is built.
  virtual void notifyAccess(const Buffer &, const Index & /*position*/) {}

protected:
  struct Scope {
    /// The loop or branch, if the scope has a block of its own.
    mlir::Operation *op = nullptr;
    bool guardsReads = false;
    bool isMaskConditional = false;
    int64_t lanes = 1;
    /// The depth of the scope that set `lanes`.
    unsigned laneDepth = 0;
    mlir::Value mask;
    /// An estimate of how often the scope runs in one call of the kernel.
    double frequency = 1;
    /// The indices that have been built in this scope.
    std::map<Index, mlir::Value> indices;
    /// The results of `makeOpaque`.
    std::map<Index, Index> opaqueIndices;
    /// The elements that have been built, by tensor and row-major position.
    std::map<std::pair<void *, Index>, mlir::Value> elements;
    /// The results of `readIndex`, by element, type and clamping range.
    llvm::DenseMap<std::tuple<mlir::Value, mlir::Type, int64_t, int64_t>, Index>
        readIndices;
  };

  /// Opens a copy of the innermost scope, lets `adjust` change it, and builds
  /// in it.
  Elements nest(llvm::function_ref<void(Scope &)> adjust, Build build);
  /// Builds in the scope at `depth`, just before the loop or branch that is
  /// open there.
  void hoist(unsigned depth, llvm::function_ref<void()> build);
  unsigned getInnermostDepth() const { return scopes.size() - 1; }

  mlir::OpBuilder builder;
  mlir::Location loc;
  std::vector<Scope> scopes;
  /// Whether 32-bit arithmetic is cheaper for scalars too, as it is on a GPU.
  bool narrowsScalars = false;

private:
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint) override;
  mlir::Value materializeAtom(const IndexAtom &atom);
  mlir::Value materializeSum(const Index &index);
  mlir::Value resize(mlir::Value integer, unsigned bits);
  unsigned getVariableDepth(const Index &index) const;
  mlir::Value buildMasked(mlir::Value mask, mlir::Value isAnyActive,
                          llvm::function_ref<mlir::Value()> build);

  int64_t vectorBytes;
  double cost = 0;
  /// For each variable id, the depth of the scope that defines it.
  llvm::SmallVector<unsigned> variableDepths;
  /// The code of dry runs. It is erased only at the end, because caches are
  /// keyed by the addresses of values.
  llvm::SmallVector<mlir::Operation *> dryRuns;
};

/// Converts between floats, or between integers, of any widths.
mlir::Value convertWidth(LoopBuilder &builder, mlir::Value value,
                         mlir::Type element, bool isUnsigned = false);

/// The length of a vector, or 1 for a scalar.
int64_t getNumLanes(mlir::Value element);
/// A vector of `scalar`, or `scalar` itself for one lane.
mlir::Type getLaneType(mlir::Type scalar, int64_t lanes);
/// Puts vectors of one length end to end. The last is repeated until their
/// number is a power of two.
mlir::Value joinVectors(mlir::OpBuilder &builder, mlir::Location loc,
                        Elements parts);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_LOOPBUILDER_H
