//===- LoopBuilder.h - Loops, lanes and index arithmetic ------------------===//
//
// Keeps a stack of the loops and branches that are open. Each value is built
// once, in the outermost of them that it can be, so the code needs no further
// optimisation.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_LOOPBUILDER_H
#define TREADLE_CODEGEN_LOOPBUILDER_H

#include "treadle/Dialect/Treadle/IR/Indexing.h"

#include <map>

namespace treadle::codegen {

struct Buffer;

class LoopBuilder : public ElementBuilder, private mlir::OpBuilder::Listener {
public:
  using Build = llvm::function_ref<Elements()>;
  using Step = llvm::function_ref<Elements(const Index &, mlir::ValueRange)>;

  /// Builds at the end of `block`, for registers of `vectorBytes`.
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
  /// Repeats a scalar for each lane, if there are several.
  mlir::Value splat(mlir::Value element, int64_t lanes);
  mlir::Value select(mlir::Value condition, mlir::Value ifTrue,
                     mlir::Value ifFalse);

  /// An index for a value that was built in the innermost scope.
  Index variable(mlir::Value value, int64_t min, int64_t max);
  Index min(const Index &lhs, const Index &rhs);
  /// The index in 32 bits if it fits and that is cheaper, else in 64.
  mlir::Value materializeNarrow(const Index &index);
  /// The outermost scope in which the index is known.
  unsigned getDepth(const Index &index) const;

  /// Runs `step` for each index in [begin, end).
  Elements loop(const Index &begin, const Index &end, mlir::ValueRange initial,
                Step step);
  void loop(const Index &count, llvm::function_ref<void(const Index &)> body);
  /// The same for as long as `holds`, which is also asked about `end`.
  Elements loopWhile(const Index &begin, int64_t end, mlir::ValueRange initial,
                     llvm::function_ref<mlir::Value(const Index &)> holds,
                     Step step);
  /// One loop inside another for each dimension.
  void loops(llvm::ArrayRef<int64_t> shape,
             llvm::function_ref<void(llvm::ArrayRef<Index>)> body);
  /// The same with a state, for the dimensions that `index` still lacks.
  Elements
  loops(llvm::ArrayRef<int64_t> shape, Indices index, mlir::ValueRange initial,
        llvm::function_ref<Elements(llvm::ArrayRef<Index>, mlir::ValueRange)>
            step);

  /// Builds both sides of a branch. Without `otherwise` that side gives zeros.
  /// If `guardsReads`, no read is moved out of either side.
  Elements branch(mlir::Value condition, Build then, Build otherwise,
                  bool guardsReads = true);
  /// An i1 element that tells whether all conditions hold.
  mlir::Value test(llvm::ArrayRef<Condition> conditions);
  /// Runs `body` if all conditions, which are the same for all lanes, hold.
  void when(llvm::ArrayRef<Condition> conditions,
            llvm::function_ref<void()> body);
  /// The same with results, which are `otherwise` if a condition fails.
  Elements when(llvm::ArrayRef<Condition> conditions,
                mlir::ValueRange otherwise, Build build);

  /// Builds with vectors of `lanes`, of which only those count where `position`
  /// is below `limit`. The first lane always does.
  Elements withLanes(int64_t lanes, const Index &position, int64_t limit,
                     Build build);
  int64_t getLanes() const { return scopes.back().lanes; }
  /// The lanes that count, or null if all do.
  mlir::Value getMask() const { return scopes.back().mask; }
  /// Whether the mask can be all false, and even a scalar index out of bounds.
  bool isMaskConditional() const { return scopes.back().isMaskConditional; }

  /// Roughly the instructions that the code built so far executes.
  double getCost() const { return cost; }
  void addCost(double instructions) {
    cost += instructions * scopes.back().trips;
  }
  /// Builds code that is then thrown away, and returns its cost.
  double probe(llvm::function_ref<void()> build);
  /// Stands for any index below `extent`, in code that never runs.
  Index makeUnknown(int64_t extent);
  /// Hears of each load and store.
  virtual void noteAccess(const Buffer &, const Index & /*position*/) {}

protected:
  struct Scope {
    /// The loop or branch, if the scope has a block of its own.
    mlir::Operation *op = nullptr;
    bool guardsReads = false;
    bool isMaskConditional = false;
    int64_t lanes = 1;
    /// The scope that set `lanes`.
    unsigned laneDepth = 0;
    mlir::Value mask;
    double trips = 1;
    std::map<Index, mlir::Value> indices;
    /// By tensor and row-major position.
    std::map<std::pair<void *, Index>, mlir::Value> elements;
    /// By the element read, and the range that it was clamped to.
    llvm::DenseMap<std::tuple<mlir::Value, mlir::Type, int64_t, int64_t>, Index>
        readIndices;
  };

  /// Opens a scope like the innermost, and builds in it.
  Elements nest(llvm::function_ref<void(Scope &)> adjust, Build build);
  /// Builds in an outer scope, just before the ops that are open in it.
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
  /// By variable id.
  llvm::SmallVector<unsigned> variableDepths;
  /// Kept to the end, as caches are keyed by the addresses of values.
  llvm::SmallVector<mlir::Operation *> probes;
};

/// Converts between floats, or between integers, of any widths.
mlir::Value convertWidth(LoopBuilder &builder, mlir::Value value,
                         mlir::Type element, bool isUnsigned = false);

/// The length of a vector, or 1 for a scalar.
int64_t getNumLanes(mlir::Value element);
/// A vector of `scalar`, or `scalar` itself for one lane.
mlir::Type getLaneType(mlir::Type scalar, int64_t lanes);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_LOOPBUILDER_H
