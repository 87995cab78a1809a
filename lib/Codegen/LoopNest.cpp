//===- LoopNest.cpp - The public LoopNestBuilder, over any target ---------===//

#include "Codegen/LoopNest.h"

#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

namespace {

class LoopNest : public LoopNestBuilder {
public:
  LoopNest(FusionEmitter &builder, BuiltKernel &kernel, bool hasEpilogue,
           function_ref<Buffer(Type, int64_t)> allocate)
      : builder(builder), kernel(kernel), hasEpilogue(hasEpilogue),
        allocate(allocate) {}

  ElementBuilder &getElementBuilder() override { return builder; }

  Elements loop(const Index &begin, const Index &end, ValueRange initial,
                LoopBuilder::Step step) override {
    return builder.loop(begin, end, initial, step);
  }

  Index toIndex(Value integer, int64_t min, int64_t max) override {
    integer = builder.create<arith::MinSIOp>(integer, builder.materialize(max));
    integer = builder.create<arith::MaxSIOp>(integer, builder.materialize(min));
    return builder.variable(integer, min, max);
  }

  void storeResult(Value result, ArrayRef<Index> index,
                   Value element) override {
    if (hasEpilogue) {
      builder.bind(result.getDefiningOp(), index, element);
      return builder.storeOutputs(index, getShape(result));
    }
    // checkFusion has made sure that the outputs are the op's own results.
    builder.getResultBuffers()[cast<OpResult>(result).getResultNumber()].store(
        builder, linearize(index, getShape(result)), element);
  }

  Scratch allocateScratch(Type element, int64_t size) override {
    arrays.push_back(allocate(element, size));
    return {arrays.size() - 1};
  }
  Value load(Scratch scratch, const Index &position) override {
    return arrays[scratch.number].load(builder, position);
  }
  void store(Scratch scratch, const Index &position, Value element) override {
    arrays[scratch.number].store(builder, position, element);
  }

  LogicalResult reject(const Twine &reason) override {
    return kernel.reject(reason);
  }

private:
  FusionEmitter &builder;
  BuiltKernel &kernel;
  bool hasEpilogue;
  function_ref<Buffer(Type, int64_t)> allocate;
  SmallVector<Buffer> arrays;
};

} // namespace

LogicalResult
codegen::buildLoopNest(FusionEmitter &builder, BuiltKernel &kernel,
                       FusionOp fusion, const KernelStrategies::Body &body,
                       ArrayRef<Index> index,
                       function_ref<Buffer(Type, int64_t)> allocate) {
  IndexingOpInterface anchor = getAnchorOp(fusion);
  Indexing indexing = anchor.getIndexing();
  bool hasEpilogue =
      indexing.kind != LoopKind::Sequence && indexing.kind != LoopKind::Update;
  if (hasEpilogue && anchor->getNumResults() != 1)
    return kernel.reject("needs the loop kind Sequence or Update, as the op "
                         "has several results");
  // The fusion planner would count on the kernel to store that operand too.
  if (indexing.kind == LoopKind::Reduction &&
      llvm::is_contained(indexing.accesses, Access::Permuted))
    return kernel.reject("needs the access Partial in place of Permuted, as "
                         "the op's loop kind is Reduction");
  LoopNest nest(builder, kernel, hasEpilogue, allocate);
  return body(nest, index);
}
