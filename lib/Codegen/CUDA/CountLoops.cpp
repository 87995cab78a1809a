//===- CountLoops.cpp - Find the loops whose trips are known --------------===//

#include "Codegen/CUDA/Passes.h"
#include "Codegen/HostProgram.h"

namespace treadle::codegen::cuda {
#define GEN_PASS_DEF_COUNTLOOPSPASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::codegen::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

/// Far from the limits of its type, so that no count can overflow.
static std::optional<int64_t> getSmallConstant(Value value) {
  DenseIntElementsAttr constant;
  if (!matchPattern(value, m_Constant(&constant)) || !constant.isSplat() ||
      !constant.getElementType().isSignlessInteger())
    return std::nullopt;
  auto number = constant.getSplatValue<APInt>();
  if (number.getSignificantBits() >= number.getBitWidth())
    return std::nullopt;
  return number.getSExtValue();
}

/// For a loop of the form `for (i = first; i < end; i += step)`.
static std::optional<int64_t> countTrips(WhileOp loop) {
  Block &condition = loop.getCond().front(), &body = loop.getBody().front();
  auto test = condition.back().getOperand(0).getDefiningOp<CompareOp>();
  if (!test || test.getDirection() != Direction::LT ||
      !llvm::all_of(condition,
                    [](Operation &op) { return isMemoryEffectFree(&op); }))
    return std::nullopt;
  auto counter = dyn_cast<BlockArgument>(test.getLhs());
  if (!counter || counter.getOwner() != &condition)
    return std::nullopt;
  unsigned slot = counter.getArgNumber();
  auto next = body.back().getOperand(slot).getDefiningOp<AddOp>();
  if (!next || next.getLhs() != body.getArgument(slot))
    return std::nullopt;
  std::optional<int64_t> first = getSmallConstant(loop.getInits()[slot]);
  std::optional<int64_t> end = getSmallConstant(test.getRhs());
  std::optional<int64_t> step = getSmallConstant(next.getRhs());
  if (!first || !end || !step || *step <= 0)
    return std::nullopt;
  return std::max<int64_t>(llvm::divideCeilSigned(*end - *first, *step), 0);
}

namespace {
struct CountLoops : cuda::impl::CountLoopsPassBase<CountLoops> {
  void runOnOperation() override {
    getOperation().walk([](WhileOp loop) {
      if (std::optional<int64_t> trips = countTrips(loop))
        loop->setAttr(kTripsAttrName, Builder(loop).getI64IntegerAttr(*trips));
    });
  }
};
} // namespace
