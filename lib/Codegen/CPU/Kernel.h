//===- Kernel.h - One fusion as a function for the CPU --------------------===//

#ifndef TREADLE_CODEGEN_CPU_KERNEL_H
#define TREADLE_CODEGEN_CPU_KERNEL_H

#include "Codegen/CPU/Extents.h"
#include "Codegen/CPU/Microkernels.h"
#include "Codegen/CPU/Strips.h"
#include "Codegen/CPU/Tuning.h"
#include "Codegen/FusionEmitter.h"
#include "Codegen/Strategies.h"
#include "Codegen/Target.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/BitVector.h"

#include <set>
#include <string>

namespace treadle::codegen::cpu {

/// Which dimensions of a loop nest run in the lanes of a vector.
struct VectorPlan {
  /// The dimensions in [first, last) are collapsed into one, which is
  /// vectorised.
  size_t first, last;
  int64_t lanes;
  /// How many consecutive vectors are built together. If they hold whole rows,
  /// such as the three channels of 16 pixels, each lane is always in the same
  /// column, and loads are shuffles.
  int64_t period = 1;

  int64_t getExtent(llvm::ArrayRef<int64_t> shape) const {
    return llvm::product_of(shape.slice(first, last - first));
  }
  /// Whether padding lies between the needed elements of these dimensions.
  bool crossesPadding(llvm::ArrayRef<Index> extents) const;
  /// The shape with these dimensions replaced by one of `extent`.
  llvm::SmallVector<int64_t> collapse(llvm::ArrayRef<int64_t> shape,
                                      int64_t extent) const;
  /// The same for the extents of `shape`, with this dimension in vectors.
  Indices collapse(llvm::ArrayRef<int64_t> shape,
                   llvm::ArrayRef<Index> extents) const;
  /// Turns an index of the collapsed shape into one of `shape`, with `position`
  /// as its coordinate in the collapsed dimension.
  Indices expand(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<Index> collapsed,
                 const Index &position) const;
};

/// The plans worth trying for `shape` with at most `lanes`. The innermost
/// dimension comes first, and the last plan is scalar.
llvm::SmallVector<VectorPlan> getVectorPlans(llvm::ArrayRef<int64_t> shape,
                                             int64_t lanes);

/// How many of the fusion's widest elements fit in a vector register. An
/// integer counts as at least `minIntegerBytes` wide, and a float as at least
/// 32 bits.
int64_t countLanes(FusionOp fusion, const Target &target,
                   int64_t minIntegerBytes);

/// A function of type TreadleKernel, and how to call it. Its buffers are the
/// fusion's inputs, then its results.
struct Kernel : BuiltKernel {
  mlir::OwningOpRef<mlir::LLVM::LLVMFuncOp> function;
  /// An estimate for all of its work. `cost` allows for threads as well.
  double instructions = 0;
  /// The work units, of which each call of the function runs a range.
  int64_t units = 1;
  /// How many consecutive units are cheaper to run in one call.
  int64_t unitsPerBlock = 1;
  /// How many units it has, or would have if it were built to be parallel.
  int64_t possibleUnits = 1;
  /// The scratch memory that each thread needs.
  int64_t scratchBytes = 0;
  std::set<Microkernel> microkernels;
  /// For a fusion with tiles, the strategy of each inner fusion.
  llvm::SmallVector<std::string> innerStrategies;
};

/// What a kernel depends on, apart from its fusion and the target.
struct KernelOptions {
  /// For an inner fusion, each call computes one of these strips, whose number
  /// it is given in place of its first work unit. If only some tiles are
  /// needed, their count takes the place of the end of its units.
  Strips strips = {};
  /// Bit `i` says that buffer `i` holds only the current strip.
  llvm::BitVector isStripOnly = {};
  /// Whether a loop of the program runs it, so that it is worth more time to
  /// compile.
  bool isInLoop = false;
};

class KernelBuilder : public FusionEmitter {
public:
  /// Unless `isParallel`, all of the work is one unit.
  KernelBuilder(Kernel &kernel, FusionOp fusion, const Target &target,
                bool isParallel, const KernelOptions &options = {});

  const Target &getTarget() const { return target; }
  const Strips &getStrips() const { return strips; }
  bool isInner() const { return strips.isInner(); }
  const KernelExtents &getExtents() const { return extents; }
  /// How much of each dimension of its iteration space this run needs.
  Indices readExtents(llvm::ArrayRef<int64_t> shape) {
    return extents.read(*this, shape);
  }
  /// The first tile of the current strip, and how many tiles that has.
  Index getFirstTile() const;
  Index countTiles();
  /// Whether the code built so far has a gather.
  bool hasGather() const;
  /// Makes each access of a large tensor cost more for each line it touches.
  void chargeCacheLines() { chargesLines = true; }
  mlir::LogicalResult reject(const llvm::Twine &reason) {
    return kernel.reject(reason);
  }
  /// Fails in an inner fusion, for a strategy that cannot compute just a tile.
  mlir::LogicalResult rejectTiles() {
    return isInner() ? reject("cannot compute one tile") : mlir::success();
  }
  /// Builds the parallel loop that an op has supplied through its interface.
  mlir::LogicalResult buildParallelLoop(FusionOp fusion,
                                        llvm::ArrayRef<int64_t> shape,
                                        const KernelStrategies::Body &body);

  // A kernel calls one of the next five, once, for its outermost loops. Given
  // `limits`, they may leave out the indices that are not below those.

  /// A parallel loop over `shape`, or over the part of it in the current strip.
  /// It groups the iterations into work units.
  void forEachIndex(llvm::ArrayRef<int64_t> shape, Body body,
                    llvm::ArrayRef<Index> limits = {});
  /// Like forEachIndex, a vector at a time. Fails if a vector would lie in two
  /// strips.
  mlir::LogicalResult forEachVector(llvm::ArrayRef<int64_t> shape,
                                    const VectorPlan &plan, Body body,
                                    llvm::ArrayRef<Index> limits = {});
  /// The same, but `body` gets an index of the collapsed shape, which has the
  /// number of a vector.
  mlir::LogicalResult forEachVectorNumber(llvm::ArrayRef<int64_t> shape,
                                          const VectorPlan &plan, Body body,
                                          llvm::ArrayRef<Index> limits = {});
  /// A parallel loop in which each iteration is a work unit. It visits all of
  /// `shape`, whatever the current strip.
  void forEachUnit(llvm::ArrayRef<int64_t> shape, Body body,
                   llvm::ArrayRef<Index> limits = {});
  /// Like forEachUnit, but each iteration is a block that threads may divide if
  /// the blocks are few. `body` also gets the range [begin, end) of the block's
  /// `parts` that it must run. The range is constant if it is always all.
  void
  forEachBlock(llvm::ArrayRef<int64_t> shape, int64_t parts,
               llvm::function_ref<void(llvm::ArrayRef<Index>,
                                       const Index &begin, const Index &end)>
                   body,
               llvm::ArrayRef<Index> limits = {});

  /// A sequential loop nest over `shape`, a vector at a time.
  void loopOverVectors(llvm::ArrayRef<int64_t> shape, const VectorPlan &plan,
                       Body body);

  /// Builds vector `number` of a row of `extent` elements, with a mask if it
  /// passes the end. `build` gets each lane's position in the row.
  Elements buildVector(const Index &number, int64_t extent, int64_t lanes,
                       llvm::function_ref<Elements(const Index &)> build);
  /// Like buildVector, without results. If the row is collapsed from dimensions
  /// of which the last has size `run`, a vector that lies within one run gets
  /// code of its own, in which its loads are contiguous.
  void atVector(const Index &number, int64_t extent, int64_t lanes,
                llvm::function_ref<void(const Index &)> body, int64_t run = 0);

  /// Visits the vectors of a block of size `block` in a row of size `extent`.
  /// It begins at `first`, which is a multiple of the lanes. `body` gets the
  /// position in the block, and that in the row.
  void forEachVectorOfBlock(
      const Index &first, const Index &block, int64_t extent, int64_t lanes,
      llvm::function_ref<void(const Index &, const Index &)> body,
      int64_t run = 0);

  /// Does a dry run of `build`, and returns what it would read and write.
  llvm::SmallVector<Place> findAccesses(llvm::function_ref<void()> build);
  /// Does a dry run of `build`, and prefetches what it would read and write in
  /// tensors of `size` elements.
  void prefetchAccesses(int64_t size, llvm::function_ref<void()> build);
  /// Builds `read`, whose results are not used, and prefetches the vectors that
  /// it loads from tensors that exceed L2. As the code is kept, their positions
  /// may depend on other loads.
  void prefetchReads(llvm::function_ref<void()> read);
  void notifyAccess(const Buffer &buffer, const Index &position) override;
  mlir::Value choose(llvm::ArrayRef<Condition> conditions,
                     llvm::function_ref<mlir::Value()> inside,
                     llvm::function_ref<mlir::Value()> outside) override;

  /// Memory on the stack, for a few kilobytes at most.
  Buffer allocateStack(mlir::Type element, int64_t size);
  /// Memory of the calling thread. The first eight bytes of a kernel's first
  /// allocation are zero when a thread begins on the kernel, and last from one
  /// work unit to the next.
  Buffer allocateScratch(mlir::Type element, int64_t size);

  void call(const MicrokernelCall &call);
  /// Writes the transpose of a square of `lanes` vectors to `target`, from
  /// `position` on. The two may be the same buffer.
  void transposeSquare(const Buffer &square, int64_t lanes,
                       const Buffer &target, const Index &position,
                       int64_t rowStride);

private:
  std::pair<Index, Index> getUnitRange(int64_t units);
  void atPlannedVector(llvm::ArrayRef<int64_t> shape, const VectorPlan &plan,
                       llvm::ArrayRef<Index> collapsed, Body body);
  void atPeriod(llvm::ArrayRef<int64_t> shape, const VectorPlan &plan,
                llvm::ArrayRef<Index> collapsed, Body body);
  int64_t getTileStep() const;
  void forEachIndexOfStrip(llvm::ArrayRef<int64_t> shape, int64_t perStep,
                           Body body, llvm::ArrayRef<Index> limits);
  /// The first `numOuter` dimensions make the work units.
  void forEachNeeded(llvm::ArrayRef<int64_t> shape,
                     llvm::ArrayRef<Index> limits, size_t numOuter, Body body);
  /// Builds a loop for each of `limits`, whose coordinates follow `index`.
  void loopsUpTo(llvm::ArrayRef<Index> limits, Indices index, Body body);
  std::pair<int64_t, int64_t>
  findInterior(const Index &number, int64_t extent, int64_t lanes,
               llvm::function_ref<void(const Index &)> body);

  Kernel &kernel;
  const Target &target;
  bool isParallel;
  /// Whether all of the fusion's elements are narrower than 32 bits.
  bool isPacked;
  Strips strips;
  /// The number of the strip, and how many of its tiles are needed.
  Index strip, neededTiles;
  KernelExtents extents;
  /// Whether the fusion has an op, such as a pad, that may call `choose`.
  bool mayChoose = false;
  bool isPrefetching = false, chargesLines = false;
  /// These are non-null during a dry run that records accesses or conditions.
  llvm::SmallVectorImpl<Place> *recordedAccesses = nullptr;
  llvm::SmallVectorImpl<Condition> *recordedConditions = nullptr;
};

/// Every strategy that our own ops add. docs/architecture.md describes them.
inline constexpr llvm::StringLiteral kStrategyNames[] = {
    "loop",
    "loop-transposed",
    "matmul-blocked",
    "matmul-direct",
    "matmul-streamed",
    "reduce-columns",
    "reduce-in-registers",
    "reduce-rows",
    "reduce-rows-in-order",
    "reduce-rows-transposed",
    "scan-across-rows",
    "scan-along-row",
    "scatter-by-columns",
    "scatter-by-pages",
    "scatter-elements",
    "scatter-in-order",
    "sort-bitonic",
    "tile-and-fuse",
    "update-slice"};

/// The strategies for one fusion, and what they need to know of it.
class Strategies : public StrategyList<Kernel, KernelBuilder> {
public:
  Strategies(FusionOp fusion, const Target &target,
             const KernelOptions &options);

  void addParallelLoop(llvm::StringRef name, llvm::ArrayRef<int64_t> shape,
                       Body body) override;

  const Target &target;
  const KernelOptions &options;
  const KernelExtents extents;
  /// How many of the fusion's widest elements fit in a vector register, if each
  /// takes at least the 32 bits of an index.
  const int64_t lanes;
  /// The same without that minimum, which is more if all are narrow integers.
  /// Such vectors suit contiguous accesses.
  const int64_t packedLanes;
};

/// For a fusion that has no anchor op.
void addLoopStrategies(Strategies &strategies);
/// These are our own ops' models of CpuKernelOpInterface.
void addStrategies(Strategies &strategies, ReduceOp op);
void addStrategies(Strategies &strategies, PartialReduceOp op);
void addStrategies(Strategies &strategies, ContractOp op);
void addStrategies(Strategies &strategies, DynamicUpdateSliceOp op);
void addStrategies(Strategies &strategies, ScatterOp op);
void addStrategies(Strategies &strategies, ScanOp op);
void addStrategies(Strategies &strategies, SortOp op);
/// Attaches those models. A pass that builds kernels depends on this.
void registerKernelModels(mlir::DialectRegistry &registry);

/// Reports an error if a forced name is no strategy of the CPU for `root`.
mlir::LogicalResult checkStrategyNames(mlir::Operation *root,
                                       ForcedStrategies forced);

/// Builds the kernel of a fusion that has no `tiles` of its own. Reports an
/// error if no strategy applies.
mlir::FailureOr<Kernel> buildKernel(FusionOp fusion, const Target &target,
                                    ForcedStrategies forced,
                                    const KernelOptions &options = {});

/// Gives the name and the kernel of an inner fusion, or null after reporting an
/// error.
using GetInnerKernel =
    llvm::function_ref<std::pair<llvm::StringRef, const Kernel *>(
        FusionOp, const KernelOptions &)>;
/// Builds the kernel of a fusion with `tiles`, which calls the inner kernels.
mlir::FailureOr<Kernel> buildTileKernel(FusionOp fusion, const Target &target,
                                        GetInnerKernel getInnerKernel);

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_KERNEL_H
