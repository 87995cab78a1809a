//===- Kernel.h - One fusion as kernels for a GPU -------------------------===//

#ifndef TREADLE_CODEGEN_CUDA_KERNEL_H
#define TREADLE_CODEGEN_CUDA_KERNEL_H

#include "Codegen/AnchorOps.h"
#include "Codegen/CUDA/Tuning.h"
#include "Codegen/KernelExtents.h"
#include "Codegen/Strategies.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

#include <functional>

namespace treadle::codegen::cuda {

inline constexpr int64_t kWarpSize = 32;
/// The widest load or store.
inline constexpr int64_t kVectorBytes = 16;
/// The unit in which global memory is read and written.
inline constexpr int64_t kSectorBytes = 32;
/// The shared memory that a block may have on every supported GPU.
inline constexpr int64_t kMaxSharedBytes = int64_t{96} * 1024;
inline constexpr int64_t kMaxBlocks = INT32_MAX;
/// The parameters of a kernel take at most 32,764 bytes.
inline constexpr size_t kMaxTensors = 4000;
inline constexpr unsigned kGlobalAddressSpace = 1, kSharedAddressSpace = 3;
/// The one array of shared memory, whose size is given at launch.
inline constexpr llvm::StringLiteral kSharedName = "shared_memory";

struct Grid {
  int64_t blocks = 1, threads = 1;
  /// The kernel is launched this many times in a row.
  int64_t steps = 1;

  /// A grid with at least `count` threads in all.
  static Grid covering(int64_t count);
};

/// Its parameters are the fusion's inputs and results, the scratch memory, and
/// the number of the launch among the grid's `steps`.
struct Kernel {
  mlir::OwningOpRef<mlir::gpu::GPUFuncOp> function;
  Grid grid;
  int64_t sharedBytes = 0;
};

/// The kernels that compute a fusion, in order.
struct KernelSequence : BuiltKernel {
  llvm::SmallVector<Kernel, 1> kernels;
  /// The device memory through which they pass intermediate results.
  int64_t scratchBytes = 0;
};

/// Builds the code of one thread of one kernel.
class KernelBuilder : public FusionEmitter {
public:
  KernelBuilder(KernelSequence &sequence, FusionOp fusion, Grid grid);
  /// Ends the kernel and adds it to the sequence.
  ~KernelBuilder() override;

  /// The fusion's inputs, then its results.
  llvm::ArrayRef<Buffer> getParameters() const { return parameters; }

  int64_t getThreads() const { return kernel.grid.threads; }

  /// Runs `body` on the first `count` threads of the grid.
  void forEachThread(int64_t count,
                     llvm::function_ref<void(const Index &)> body);
  /// Distributes [0, count) cyclically over `parts` threads, of which this one
  /// is number `part`.
  void distribute(int64_t count, const Index &part, int64_t parts,
                  llvm::function_ref<void(const Index &)> body);
  /// Builds with vectors of `lanes`. `build` gets each lane's position,
  /// counting from `number * lanes`.
  Elements buildVector(const Index &number, int64_t lanes,
                       llvm::function_ref<Elements(const Index &)> build);

  Buffer allocateShared(mlir::Type element, int64_t size);
  /// Lets later allocations take the memory of all earlier ones.
  void releaseShared() { sharedInUse = 0; }
  /// Device memory for the whole grid. The kernels of a sequence get the same
  /// buffers if they allocate in the same order.
  Buffer allocateScratch(mlir::Type element, int64_t size);

  /// Every thread of the block must reach it.
  void barrier();
  /// Returns the elements of the thread that is `distance` above or below this
  /// one in its warp. Every thread of the warp must reach it.
  Elements shuffle(mlir::ValueRange elements, mlir::gpu::ShuffleMode mode,
                   int64_t distance);

  void notifyAccess(const Buffer &buffer, const Index &position) override;

  Index block, thread, step;

private:
  mlir::Value shuffle(mlir::Value element, mlir::gpu::ShuffleMode mode,
                      int64_t distance);
  double estimateTime() const;

  KernelSequence &sequence;
  Kernel &kernel;
  llvm::SmallVector<Buffer> parameters;
  mlir::Value shared;
  int64_t sharedInUse = 0, scratchInUse = 0;
  /// What one warp reads and writes of global memory.
  double numSectors = 0, numAccesses = 0;
};

/// Every strategy that our own ops add. docs/gpu.md describes them.
inline constexpr llvm::StringLiteral kStrategyNames[] = {
    "attention",      "loop",          "loop-transposed",  "matmul-cublaslt",
    "matmul-fma",     "matmul-mma",    "reduce-by-thread", "reduce-columns",
    "reduce-rows",    "scan-by-block", "scan-by-thread",   "scatter-in-order",
    "scatter-sorted", "sort-bitonic",  "tile-and-fuse",    "update-slice"};

/// The strategies for one fusion. Each adds its kernels to a sequence.
class Strategies : public StrategyList<KernelSequence, KernelSequence> {
public:
  using StrategyList::StrategyList;

  void addParallelLoop(llvm::StringRef name, llvm::ArrayRef<int64_t> shape,
                       Body body) override;
  /// Adds kernels with a thread for each element of `shape`, and for each
  /// vector of elements.
  void addElementwise(
      llvm::StringRef name, llvm::ArrayRef<int64_t> shape,
      const std::function<void(KernelBuilder &, llvm::ArrayRef<Index>)> &body);
};

/// The lanes that fill a vector of the widest of the fusion's tensors that have
/// at least `count` elements.
int64_t getMaxLanes(FusionOp fusion, int64_t count);
/// The numbers of lanes worth trying for a run of `count` elements.
llvm::SmallVector<int64_t, 2> getLaneCounts(FusionOp fusion, int64_t count);

/// For a fusion that has no anchor op, and for one with `tiles`.
void addLoopStrategies(Strategies &strategies);
void addTileStrategies(Strategies &strategies);
/// These are our own ops' models of CudaKernelOpInterface.
void addStrategies(Strategies &strategies, ReduceOp op);
void addStrategies(Strategies &strategies, PartialReduceOp op);
void addStrategies(Strategies &strategies, ContractOp op);
void addStrategies(Strategies &strategies, DynamicUpdateSliceOp op);
void addStrategies(Strategies &strategies, ScatterOp op);
void addStrategies(Strategies &strategies, ScanOp op);
void addStrategies(Strategies &strategies, SortOp op);
/// Attaches those models. A pass that builds kernels depends on this.
void registerKernelModels(mlir::DialectRegistry &registry);

/// How the threads of a block are assigned to the results of a reduction. A
/// thread's number is the row-major position of (row, part, column).
struct ReductionLayout {
  /// The number of adjacent results that adjacent threads work on.
  int64_t columns = 1;
  /// The number of threads that work on each result.
  int64_t parts = 1;
  int64_t lanes = 1;

  /// The grid for that many results.
  Grid getGrid(int64_t numResults) const;
  Index getResult(const KernelBuilder &builder, const Grid &grid) const;
  Index getPart(const KernelBuilder &builder) const;
};

/// Builds a reduction and its epilogue. Every thread of the block must reach
/// it.
void buildReduction(KernelBuilder &builder, ReduceOp op, const Grid &grid,
                    ReductionLayout layout);

/// Reports an error if a forced name is no strategy of CUDA for `root`.
mlir::LogicalResult checkStrategyNames(mlir::Operation *root,
                                       ForcedStrategies forced);

/// Reports an error if no strategy applies to the fusion.
mlir::FailureOr<KernelSequence> buildKernels(FusionOp fusion,
                                             ForcedStrategies forced);

} // namespace treadle::codegen::cuda

#endif // TREADLE_CODEGEN_CUDA_KERNEL_H
