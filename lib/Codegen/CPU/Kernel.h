//===- Kernel.h - One fusion as a function for the CPU --------------------===//

#ifndef TREADLE_CODEGEN_CPU_KERNEL_H
#define TREADLE_CODEGEN_CPU_KERNEL_H

#include "Codegen/CPU/Subroutines.h"
#include "Codegen/CPU/Target.h"
#include "Codegen/FusionEmitter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include "llvm/ADT/BitVector.h"

#include <functional>
#include <set>

namespace treadle::codegen::cpu {

/// Which dimensions of a loop nest run in the lanes of a vector.
struct VectorPlan {
  /// Dimensions [first, last), taken as one.
  size_t first, last;
  int64_t lanes;

  int64_t getExtent(llvm::ArrayRef<int64_t> shape) const {
    return llvm::product_of(shape.slice(first, last - first));
  }
  /// The shape with these dimensions replaced by one of `extent`.
  llvm::SmallVector<int64_t> collapse(llvm::ArrayRef<int64_t> shape,
                                      int64_t extent) const;
  /// From an index of the collapsed shape to one of `shape`, with `position`
  /// for the collapsed dimension.
  Indices expand(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<Index> collapsed,
                 const Index &position) const;
};

/// The plans worth trying for `shape` with at most `lanes`, the likeliest
/// first. The last is scalar.
llvm::SmallVector<VectorPlan> getVectorPlans(llvm::ArrayRef<int64_t> shape,
                                             int64_t lanes);

/// The lanes that fit a register for the fusion's widest elements.
int64_t getNativeLanes(FusionOp fusion, const Target &target);

/// A function of type TreadleKernel, and how to call it. Its buffers are the
/// fusion's inputs, then its results.
struct Kernel {
  mlir::OwningOpRef<mlir::LLVM::LLVMFuncOp> function;
  int64_t units = 1;
  int64_t scratchBytes = 0;
  /// Roughly, in instructions.
  double cost = 0;
  std::set<Subroutine> subroutines;
};

/// Makes a kernel a stage of a fusion with tiles. Each call then computes one
/// tile, whose number it is given in place of its first unit.
struct StageOptions {
  int64_t tiles = 1;
  /// Bit `i` says that buffer `i` holds only the current tile.
  llvm::BitVector isTileOnly = {};
};

class KernelBuilder : public FusionEmitter {
public:
  /// Unless `isParallel`, all of the work is one unit.
  KernelBuilder(Kernel &kernel, FusionOp fusion, const Target &target,
                bool isParallel, const StageOptions &stage = {});

  const Target &getTarget() const { return target; }
  int64_t getNumTiles() const { return numTiles; }
  const Index &getTile() const { return tile; }
  /// Says that these loops cannot be used.
  void reject() { addCost(std::numeric_limits<double>::infinity()); }

  /// The outermost loops of the kernel, which threads share. Used once.
  void forEachIndex(llvm::ArrayRef<int64_t> shape, Body body);
  /// The same, with each index a unit of work however many there are.
  void forEachUnit(llvm::ArrayRef<int64_t> shape, Body body);
  /// The same for a caller that has cut its work down to the current tile.
  void forEachUnitOfTile(llvm::ArrayRef<int64_t> shape, Body body);
  /// For a caller with loops of its own: the first and the end of the units,
  /// out of `units`, that this call of the kernel is to do.
  std::pair<Index, Index> shareUnits(int64_t units);
  /// The same as forEachIndex, a vector at a time.
  void forEachVector(llvm::ArrayRef<int64_t> shape, const VectorPlan &plan,
                     Body body);
  /// The same on one thread, inside other loops.
  void loopOverVectors(llvm::ArrayRef<int64_t> shape, const VectorPlan &plan,
                       Body body);

  /// Builds for vector `number` of a row of `extent`, whose last may be
  /// partial. `build` gets the lanes' position in the row.
  Elements buildVector(const Index &number, int64_t extent, int64_t lanes,
                       llvm::function_ref<Elements(const Index &)> build);
  /// If the row is made of runs of `run`, a vector that lies within one gets
  /// code of its own, where an index that is cut at the runs is contiguous.
  void atVector(const Index &number, int64_t extent, int64_t lanes,
                llvm::function_ref<void(const Index &)> body, int64_t run = 0);

  /// Prefetches what `build` would read and write of tensors of that size.
  void prefetchAccesses(int64_t size, llvm::function_ref<void()> build);
  /// Builds `read`, whose results are not used, and prefetches the vectors that
  /// it reads of large tensors. Their positions may themselves be read.
  void prefetchReads(llvm::function_ref<void()> read);
  void noteAccess(const Buffer &buffer, const Index &position) override;
  mlir::Value choose(llvm::ArrayRef<Condition> conditions,
                     llvm::function_ref<mlir::Value()> inside,
                     llvm::function_ref<mlir::Value()> outside) override;

  /// For a few kilobytes at most.
  Buffer allocateStack(mlir::Type element, int64_t size);
  /// The first of these starts with eight bytes that are zero at first.
  Buffer allocateScratch(mlir::Type element, int64_t size);

  void call(const Subroutine &subroutine, mlir::ValueRange arguments);
  /// Writes a tile of `lanes` vectors to `target`, transposed.
  void transposeTile(const Buffer &tile, int64_t lanes, const Buffer &target,
                     const Index &position, int64_t rowStride);

private:
  void atPlannedVector(llvm::ArrayRef<int64_t> shape, const VectorPlan &plan,
                       llvm::ArrayRef<Index> collapsed, Body body);
  void forEachIndexOfTile(llvm::ArrayRef<int64_t> shape, Body body);
  std::pair<int64_t, int64_t>
  findInterior(const Index &number, int64_t extent, int64_t lanes,
               llvm::function_ref<void(const Index &)> body);
  /// Like `branch`, where `then` is taken that share of the times.
  void branchMostly(const Condition &condition, double share,
                    llvm::function_ref<void()> then,
                    llvm::function_ref<void()> otherwise);

  Kernel &kernel;
  const Target &target;
  bool isParallel;
  int64_t numTiles;
  Index tile;
  /// Whether an op of the fusion may choose where to read.
  bool mayChoose = false;
  bool isPrefetching = false;
  /// These are set while a probe listens.
  llvm::SmallVectorImpl<Place> *heardAccesses = nullptr;
  llvm::SmallVectorImpl<Condition> *heardConditions = nullptr;
};

/// One way to build a kernel's loops. The cheapest of a fusion's is kept.
using Strategy = std::function<void(KernelBuilder &)>;
using Strategies = llvm::SmallVector<Strategy>;

Strategies getLoopStrategies(FusionOp fusion, int64_t lanes,
                             const StageOptions &stage);
Strategies getStrategies(ReduceOp op, int64_t lanes);
Strategies getStrategies(PartialReduceOp op, int64_t lanes);
Strategies getStrategies(ContractOp op, int64_t lanes);
Strategies getStrategies(DynamicUpdateSliceOp op, int64_t lanes);
Strategies getStrategies(ScatterOp op, int64_t lanes);
Strategies getStrategies(ScanOp op, int64_t lanes);
Strategies getStrategies(SortOp op, int64_t lanes);

/// Reports an error if the fusion holds an op that no kernel can.
mlir::FailureOr<Kernel> buildKernel(FusionOp fusion, const Target &target,
                                    const StageOptions &stage = {});

/// Gives the name and the kernel of a stage, or null after reporting an error.
using GetStage = llvm::function_ref<std::pair<llvm::StringRef, const Kernel *>(
    FusionOp, const StageOptions &)>;
/// For a fusion with tiles: a kernel that calls those of the stages.
mlir::FailureOr<Kernel> buildTileKernel(FusionOp fusion, const Target &target,
                                        GetStage getStage);

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_KERNEL_H
