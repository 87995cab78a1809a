//===- TileKernel.cpp - The kernel of a fusion with tiles -----------------===//
//
// Each inner fusion has a kernel of its own, which computes one strip of tiles.
// A thread calls them all for one strip before it starts the next, and the
// tensors between them stay in its scratch memory.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Kernel.h"

#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

/// An input of `inner` that has no later use, and that `result` can overwrite
/// in place. Null if there is none.
static Value findDyingInput(FusionOp inner, OpResult result,
                            function_ref<bool(Value)> isCandidate) {
  OverwriteAnalysis analysis(inner);
  for (OpOperand &input : inner->getOpOperands()) {
    Value value = input.get();
    if (isCandidate(value) && llvm::count(inner.getInputs(), value) == 1 &&
        analysis.canOverwrite(result.getResultNumber(),
                              input.getOperandNumber()) &&
        llvm::none_of(value.getUsers(), [&](Operation *user) {
          return inner->isBeforeInBlock(user);
        }))
      return value;
  }
  return {};
}

FailureOr<Kernel> cpu::buildTileKernel(FusionOp fusion, const Target &target,
                                       GetInnerKernel getInnerKernel) {
  auto fusions = llvm::to_vector(fusion.getBody().getOps<FusionOp>());
  Strips strips = chooseStrips(
      fusions, static_cast<int64_t>(*fusion.getTiles()), target.l2Bytes);
  Kernel kernel;
  kernel.strategy = "tile-and-fuse";
  KernelBuilder builder(kernel, fusion, target, /*isParallel=*/true);
  Type i64 = builder.getOpBuilder().getI64Type();
  DenseMap<Value, Value> pointers;
  for (Value input : fusion.getBody().getArguments())
    pointers[input] = builder.getBuffer(input).pointer;
  for (auto [output, buffer] :
       llvm::zip(builder.getOutputs(), builder.getResultBuffers()))
    pointers[output] = buffer.pointer;

  struct Call {
    StringRef name;
    Value table, scratch;
  };
  SmallVector<Call> calls;
  DenseSet<Value> inScratch, overwritten;
  for (FusionOp inner : fusions) {
    for (OpResult result : inner.getResults()) {
      if (pointers.contains(result))
        continue;
      Value dying = findDyingInput(inner, result, [&](Value input) {
        return inScratch.contains(input) && !overwritten.contains(input);
      });
      if (dying)
        overwritten.insert(dying);
      Value pointer =
          dying ? pointers.at(dying)
                : builder
                      .allocateScratch(getScalarType(result.getType()),
                                       getNumElements(result) / strips.tiles *
                                           strips.size)
                      .pointer;
      pointers[result] = pointer;
      inScratch.insert(result);
    }

    SmallVector<Value> tensors = getTensors(inner);
    KernelOptions options{strips};
    Buffer table = builder.allocateStack(pointers.begin()->second.getType(),
                                         std::ssize(tensors));
    for (auto [slot, tensor] : llvm::enumerate(tensors)) {
      options.isStripOnly.push_back(inScratch.contains(tensor));
      table.store(builder, static_cast<int64_t>(slot), pointers.at(tensor));
    }
    auto [name, callee] = getInnerKernel(inner, options);
    if (!callee)
      return failure();
    Buffer scratch = builder.allocateScratch(i64, callee->scratchBytes / 8 + 1);
    // As the runtime does for any kernel, clear the first word of its scratch.
    scratch.store(builder, 0, builder.zero(i64));
    calls.push_back({name, table.pointer, scratch.pointer});
    kernel.innerStrategies.push_back(callee->strategy);
    kernel.instructions +=
        callee->instructions * static_cast<double>(strips.count());
  }

  builder.forEachUnit(strips.count(), [&](ArrayRef<Index> strip) {
    for (const Call &call : calls)
      builder.create<LLVM::CallOp>(
          TypeRange(), call.name,
          ValueRange{call.table, builder.materialize(strip.front()),
                     builder.materialize(strip.front() + 1), call.scratch});
  });
  builder.create<LLVM::ReturnOp>(ValueRange());
  return kernel;
}
