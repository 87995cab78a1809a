//===- TileLocality.cpp - Which tensors a fusion uses tile by tile --------===//
//
// One element of the fusion is built, at a symbolic index, and thrown away. The
// ranges of its loads and stores give the answer, for any ops that have the
// indexing interface.
//
//===----------------------------------------------------------------------===//

#include "Codegen/TileLocality.h"

#include "Codegen/AnchorOps.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

#include <array>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

namespace {

class LocalityDryRun : public FusionEmitter {
public:
  LocalityDryRun(Block &block, FusionOp fusion, int64_t tiles)
      : FusionEmitter(&block, fusion.getLoc(), /*vectorBytes=*/4), tiles(tiles),
        tile(makeUnknown(tiles)) {
    SmallVector<Buffer> buffers;
    for (Value tensor : getTensors(fusion))
      buffers.push_back(describeBuffer(
          block.addArgument(builder.getType<LLVM::LLVMPointerType>(), loc),
          tensor));
    isLocal.resize(buffers.size(), true);
    enter(fusion, buffers);
  }

  /// An index of `shape` that stands for any element of the current tile.
  Indices makeIndex(ArrayRef<int64_t> shape) {
    int64_t size = llvm::product_of(shape) / tiles;
    return delinearize(tile * size + makeUnknown(size), shape);
  }

  void notifyAccess(const Buffer &buffer, const Index &position) override {
    int64_t size = buffer.size / tiles;
    Index local = position - tile * size;
    if (buffer.size % tiles != 0 || local.getMin() < 0 ||
        local.getMax() >= size)
      isLocal.reset(cast<BlockArgument>(buffer.pointer).getArgNumber());
  }

  llvm::BitVector isLocal;

private:
  int64_t tiles;
  Index tile;
};

} // namespace

llvm::BitVector codegen::findLocalTensors(FusionOp fusion, int64_t tiles) {
  Operation *anchor = getAnchorOp(fusion);
  bool divides = llvm::all_of(fusion.getResults(), [&](Value result) {
    return getNumElements(result) != 0 && getNumElements(result) % tiles == 0;
  });
  if (!divides || fusion.getTiles() ||
      (anchor && !isa<ReduceOp, ContractOp>(anchor)) ||
      (anchor && (getNumElements(anchor->getOperand(0)) == 0 ||
                  getNumElements(anchor->getResult(0)) % tiles != 0)))
    return llvm::BitVector(getTensors(fusion).size());

  OwningOpRef<ModuleOp> scratch = ModuleOp::create(fusion.getLoc());
  LocalityDryRun dryRun(*scratch->getBody(), fusion, tiles);
  if (!anchor) {
    ArrayRef<int64_t> shape = getShape(fusion.getResult(0));
    dryRun.storeOutputs(dryRun.makeIndex(shape), shape);
    return dryRun.isLocal;
  }
  if (auto contract = dyn_cast<ContractOp>(anchor)) {
    MatmulIndexing matmul(contract);
    const ContractionFactors &factors = matmul.factors;
    std::array rows = {factors.getSize(factors.batch),
                       factors.getSize(factors.m)};
    if (llvm::product_of(rows) % tiles != 0)
      return llvm::BitVector(dryRun.isLocal.size());
    Indices row = dryRun.makeIndex(rows);
    MatmulPoint point{row[0], row[1],
                      dryRun.makeUnknown(factors.getSize(factors.n)),
                      dryRun.makeUnknown(factors.getSize(factors.k))};
    matmul.read(dryRun, matmul.rhs, point);
    matmul.finish(dryRun, point, matmul.read(dryRun, matmul.lhs, point));
    return dryRun.isLocal;
  }
  ReductionIndexing reduction(anchor);
  Indices kept = dryRun.makeIndex(reduction.keptShape), reduced;
  for (int64_t size : reduction.reducedShape)
    reduced.push_back(dryRun.makeUnknown(size));
  Elements inputs = reduction.readInputs(dryRun, kept, reduced);
  reduction.finish(dryRun, kept, reduction.applyInits(dryRun, inputs));
  return dryRun.isLocal;
}
