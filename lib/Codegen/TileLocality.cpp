//===- TileLocality.cpp - Which tensors a fusion uses tile by tile --------===//
//
// One element of the fusion is built, at a symbolic index, and thrown away. The
// ranges of its loads and stores give the answer, for any ops that have the
// indexing interface.
//
//===----------------------------------------------------------------------===//

#include "Codegen/TileLocality.h"

#include "Codegen/MainOps.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

namespace {

class LocalityProbe : public FusionEmitter {
public:
  LocalityProbe(Block &block, FusionOp fusion, int64_t tiles)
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

  /// Any index in the tile.
  Indices makeIndex(ArrayRef<int64_t> shape) {
    int64_t size = llvm::product_of(shape) / tiles;
    return delinearize(tile * size + makeUnknown(size), shape);
  }

  void noteAccess(const Buffer &buffer, const Index &position) override {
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
  Operation *main = getMainOp(fusion);
  bool divides = llvm::all_of(fusion.getResults(), [&](Value result) {
    return getNumElements(result) != 0 && getNumElements(result) % tiles == 0;
  });
  if (!divides || fusion.getTiles() ||
      (main && !isa<ReduceOp, ContractOp>(main)) ||
      (main && (getNumElements(main->getOperand(0)) == 0 ||
                getNumElements(main->getResult(0)) % tiles != 0)))
    return llvm::BitVector(getTensors(fusion).size());

  OwningOpRef<ModuleOp> scratch = ModuleOp::create(fusion.getLoc());
  LocalityProbe probe(*scratch->getBody(), fusion, tiles);
  if (!main) {
    ArrayRef<int64_t> shape = getShape(fusion.getResult(0));
    probe.storeOutputs(probe.makeIndex(shape), shape);
    return probe.isLocal;
  }
  if (auto contract = dyn_cast<ContractOp>(main)) {
    ProductIndexing product(contract);
    const ContractionFactors &factors = product.factors;
    std::array rows = {factors.getSize(factors.batch),
                       factors.getSize(factors.m)};
    if (llvm::product_of(rows) % tiles != 0)
      return llvm::BitVector(probe.isLocal.size());
    Indices row = probe.makeIndex(rows);
    ProductPoint point{row[0], row[1],
                       probe.makeUnknown(factors.getSize(factors.n)),
                       probe.makeUnknown(factors.getSize(factors.k))};
    product.read(probe, product.rhs, point);
    product.finish(probe, point, product.read(probe, product.lhs, point));
    return probe.isLocal;
  }
  ReductionIndexing reduction(main);
  Indices kept = probe.makeIndex(reduction.keptShape), reduced;
  for (int64_t size : reduction.reducedShape)
    reduced.push_back(probe.makeUnknown(size));
  ElementBuilder::Elements inputs = reduction.readInputs(probe, kept, reduced);
  reduction.finish(probe, kept, reduction.applyInits(probe, inputs));
  return probe.isLocal;
}
