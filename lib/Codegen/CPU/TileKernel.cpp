//===- TileKernel.cpp - The kernel of a fusion with tiles -----------------===//
//
// Each inner fusion has a kernel of its own, which computes one strip of tiles.
// A thread calls them all for one strip before it starts the next, and the
// tensors between them stay in its scratch memory.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Kernel.h"

#include "Dialect/Treadle/Arrays/Sizes.h"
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

/// Gives `body` each strip that has needed tiles, and how many it has. The
/// tiles have `shape`, of which `last` is the last dimension with an extent.
static void
forEachNeededStrip(KernelBuilder &builder, const Strips &strips,
                   ArrayRef<int64_t> shape, size_t last,
                   function_ref<void(const Index &, const Index &)> body) {
  Indices limits = builder.readExtents(shape);
  int64_t period = product(shape.drop_front(last));
  Index needed =
      countLeading(ArrayRef(limits).drop_front(last), shape.drop_front(last));
  int64_t section = std::min(strips.section, period);
  int64_t perSection = llvm::divideCeilSigned(section, strips.size);
  Integers counts = join(shape.take_front(last), period / section * perSection);
  limits.truncate(last);
  limits.push_back(
      builder.narrow((needed - 1).floorDiv(section) * perSection +
                         (needed - 1).mod(section).floorDiv(strips.size) + 1,
                     1, counts.back()));
  builder.forEachUnit(
      counts,
      [&](ArrayRef<Index> index) {
        Index within = index.back().mod(perSection) * strips.size;
        Index first = index.back().floorDiv(perSection) * section + within;
        body(linearize(index, counts),
             builder.min(builder.min(strips.size, section - within),
                         needed - first));
      },
      limits);
}

FailureOr<Kernel> cpu::buildTileKernel(FusionOp fusion, const Target &target,
                                       GetInnerKernel getInnerKernel) {
  auto fusions = llvm::to_vector(fusion.getBody().getOps<FusionOp>());
  auto tiles = static_cast<int64_t>(*fusion.getTiles());
  // The tiles that a run needs are the first of each period.
  KernelExtents extents(fusion);
  ArrayRef<int64_t> shape = extents.getShape();
  bool isPartlyNeeded = extents.isAnyLimited() && product(shape) == tiles;
  size_t last = 0;
  while (isPartlyNeeded && extents.isAnyLimited(last + 1))
    ++last;
  int64_t period = isPartlyNeeded ? product(shape.drop_front(last)) : tiles;
  Strips strips = chooseStrips(fusions, tiles, period, target.l2Bytes);
  strips.isPartlyNeeded = isPartlyNeeded;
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

  auto buildStrip = [&](const Index &strip, const Index &second) {
    for (const Call &call : calls)
      builder.create<LLVM::CallOp>(
          TypeRange(), call.name,
          ValueRange{call.table, builder.materialize(strip),
                     builder.materialize(second), call.scratch});
  };
  if (isPartlyNeeded)
    forEachNeededStrip(builder, strips, shape, last, buildStrip);
  else
    builder.forEachUnit(strips.count(), [&](ArrayRef<Index> strip) {
      buildStrip(strip.front(), strip.front() + 1);
    });
  builder.create<LLVM::ReturnOp>(ValueRange());
  return kernel;
}
