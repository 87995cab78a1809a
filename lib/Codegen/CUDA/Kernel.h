//===- Kernel.h - One fusion as kernels for a GPU -------------------------===//

#ifndef TREADLE_CODEGEN_CUDA_KERNEL_H
#define TREADLE_CODEGEN_CUDA_KERNEL_H

#include "Codegen/MainOps.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

#include <functional>

namespace treadle::codegen::cuda {

inline constexpr int64_t kWarpSize = 32;
inline constexpr int64_t kBlockThreads = 256;
/// The widest load or store.
inline constexpr int64_t kVectorBytes = 16;
/// The blocks that keep a large GPU busy.
inline constexpr int64_t kWantedBlocks = 128;
inline constexpr unsigned kGlobalAddressSpace = 1, kSharedAddressSpace = 3;
/// The one array of shared memory, whose size is given at launch.
inline constexpr llvm::StringLiteral kSharedName = "shared_memory";

struct Grid {
  int64_t blocks = 1, threads = 1;
  /// The kernel is launched this many times in a row.
  int64_t steps = 1;

  /// At least `count` threads.
  static Grid covering(int64_t count);
};

/// Its parameters are the fusion's inputs and results, the scratch memory, and
/// the number of the step.
struct Kernel {
  mlir::OwningOpRef<mlir::gpu::GPUFuncOp> function;
  Grid grid;
  int64_t sharedBytes = 0;
};

/// The kernels that compute a fusion, in order.
struct KernelSequence {
  llvm::SmallVector<Kernel, 1> kernels;
  /// Device memory that they share.
  int64_t scratchBytes = 0;
  /// Roughly the time, in instructions.
  double cost = 0;
};

class KernelBuilder : public FusionEmitter {
public:
  KernelBuilder(KernelSequence &sequence, FusionOp fusion, Grid grid);
  /// Ends the kernel and adds it to the sequence.
  ~KernelBuilder() override;

  /// The fusion's inputs, then its results.
  llvm::ArrayRef<Buffer> getParameters() const { return parameters; }

  /// Runs `body` on the first `count` threads of the grid.
  void forEachThread(int64_t count,
                     llvm::function_ref<void(const Index &)> body);
  /// Shares [0, count) between `parts` threads, of which this is `part`.
  void forEachShare(int64_t count, const Index &part, int64_t parts,
                    llvm::function_ref<void(const Index &)> body);
  /// Builds for the `lanes` elements from `number * lanes` on.
  Elements buildVector(const Index &number, int64_t lanes,
                       llvm::function_ref<Elements(const Index &)> build);

  Buffer allocateShared(mlir::Type element, int64_t size);
  /// Lets later allocations take the memory of all earlier ones.
  void releaseShared() { sharedInUse = 0; }
  /// The kernels of a sequence get the same memory if they ask in one order.
  Buffer allocateScratch(mlir::Type element, int64_t size);

  /// Every thread of the block must reach it.
  void barrier();
  /// The elements of the lane `distance` above, or below. Every thread of the
  /// warp must reach it.
  Elements shuffle(mlir::ValueRange elements, mlir::gpu::ShuffleMode mode,
                   int64_t distance);

  void noteAccess(const Buffer &buffer, const Index &position) override;

  Index block, thread, step;

private:
  mlir::Value shuffle(mlir::Value element, mlir::gpu::ShuffleMode mode,
                      int64_t distance);

  KernelSequence &sequence;
  Kernel &kernel;
  llvm::SmallVector<Buffer> parameters;
  mlir::Value shared;
  int64_t sharedInUse = 0, scratchInUse = 0;
};

/// One way to compute a fusion. The cheapest is kept.
using Strategy = std::function<void(KernelSequence &)>;
using Strategies = llvm::SmallVector<Strategy>;

/// The numbers of lanes worth trying for a run of `count` elements.
llvm::SmallVector<int64_t, 2> getLaneCounts(FusionOp fusion, int64_t count);

/// A thread for each element of `shape`, or for each vector of them.
Strategies getElementStrategies(
    FusionOp fusion, llvm::ArrayRef<int64_t> shape,
    const std::function<void(KernelBuilder &, llvm::ArrayRef<Index>)> &body);

Strategies getLoopStrategies(FusionOp fusion);
Strategies getTileStrategies(FusionOp fusion);
Strategies getStrategies(FusionOp fusion, ReduceOp op);
Strategies getStrategies(FusionOp fusion, PartialReduceOp op);
Strategies getStrategies(FusionOp fusion, ContractOp op);
Strategies getStrategies(FusionOp fusion, DynamicUpdateSliceOp op);
Strategies getStrategies(FusionOp fusion, ScatterOp op);
Strategies getStrategies(FusionOp fusion, ScanOp op);
Strategies getStrategies(FusionOp fusion, SortOp op);

/// How the threads of a block share the results of a reduction. From the
/// fastest-changing, a thread's number gives its column, its part and its row.
struct ReductionLayout {
  /// Results that neighbouring threads work on.
  int64_t columns = 1;
  /// The threads that share one result.
  int64_t parts = 1;
  int64_t lanes = 1;

  /// For `numResults` results.
  Grid getGrid(int64_t numResults) const;
  Index getResult(const KernelBuilder &builder, const Grid &grid) const;
  Index getPart(const KernelBuilder &builder) const;
};

/// Every thread of the block must reach it.
void buildReduction(KernelBuilder &builder, ReduceOp op, const Grid &grid,
                    ReductionLayout layout);

/// Marks a scatter in which equal windows are adjacent, and unequal ones do not
/// overlap.
inline constexpr llvm::StringLiteral kSortedAttrName = "treadle.sorted";

/// Reports an error if the fusion holds an op that no kernel can.
mlir::FailureOr<KernelSequence> buildKernels(FusionOp fusion);

} // namespace treadle::codegen::cuda

#endif // TREADLE_CODEGEN_CUDA_KERNEL_H
