//===- KernelBuilder.cpp - The threads and memory of a GPU kernel ---------===//

#include "Codegen/CUDA/Kernel.h"

#include "treadle/Runtime/ExecutableABI.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/SmallSet.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;
using llvm::divideCeilSigned;

Grid Grid::covering(int64_t count) {
  auto threads = std::min<int64_t>(kBlockThreads, std::max<int64_t>(count, 1));
  return {divideCeilSigned(count, threads), threads};
}

int64_t cuda::getMaxLanes(FusionOp fusion, int64_t count) {
  int64_t widest = 2;
  for (Value tensor : getTensors(fusion))
    if (getNumElements(tensor) >= count)
      widest = std::max(widest, getElementBytes(tensor.getType()));
  return kVectorBytes / widest;
}

SmallVector<int64_t, 2> cuda::getLaneCounts(FusionOp fusion, int64_t count) {
  int64_t lanes = std::gcd(getMaxLanes(fusion, count), count);
  if (lanes == 1)
    return {1};
  return {1, lanes};
}

static Block *createBody(KernelSequence &sequence, FusionOp fusion, Grid grid) {
  OpBuilder builder(fusion.getContext());
  SmallVector<Type> types(
      getTensors(fusion).size() + 1,
      builder.getType<LLVM::LLVMPointerType>(kGlobalAddressSpace));
  types.push_back(builder.getI32Type());
  auto function = gpu::GPUFuncOp::create(builder, fusion.getLoc(), "unnamed",
                                         builder.getFunctionType(types, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
  function.setKnownBlockSize({{static_cast<int32_t>(grid.threads), 1, 1}});
  sequence.kernels.push_back({function, grid});
  return &function.front();
}

KernelBuilder::KernelBuilder(KernelSequence &sequence, FusionOp fusion,
                             Grid grid)
    : FusionEmitter(createBody(sequence, fusion, grid), fusion.getLoc(),
                    /*vectorBytes=*/4),
      sequence(sequence), kernel(sequence.kernels.back()) {
  narrowsScalars = true;
  auto readId = [&](Value id, int64_t count) {
    return variable(create<arith::IndexCastOp>(builder.getI32Type(), id), 0,
                    count - 1);
  };
  block = readId(create<gpu::BlockIdOp>(gpu::Dimension::x), grid.blocks);
  thread = readId(create<gpu::ThreadIdOp>(gpu::Dimension::x), grid.threads);
  step = variable(kernel.function->getArguments().back(), 0, grid.steps - 1);
  shared = create<LLVM::AddressOfOp>(
      builder.getType<LLVM::LLVMPointerType>(kSharedAddressSpace), kSharedName);
  for (auto [pointer, tensor] :
       llvm::zip(kernel.function->getArguments(), getTensors(fusion))) {
    parameters.push_back(describeBuffer(pointer, tensor));
    parameters.back().alignment = kVectorBytes;
  }
  enter(fusion, parameters);
}

KernelBuilder::~KernelBuilder() {
  create<gpu::ReturnOp>();
  const Grid &grid = kernel.grid;
  // `ptxas` does not see how much shared memory a launch takes, and would spill
  // to make room for blocks that cannot be resident. With two small blocks,
  // each thread can have all the registers that it can name.
  if (grid.threads <= kBlockThreads / 2 &&
      kernel.sharedBytes > kMaxSharedBytes / 2)
    (*kernel.function)
        ->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                  builder.getI32IntegerAttr(2));
  sequence.cost +=
      (kKernelCost + estimateTime()) * static_cast<double>(grid.steps);
}

/// A kernel takes as long as one warp does, or as its busiest multiprocessor
/// needs to issue the instructions and move the sectors of all its warps.
double KernelBuilder::estimateTime() const {
  auto blocks = static_cast<double>(kernel.grid.blocks);
  auto warps =
      static_cast<double>(divideCeilSigned(kernel.grid.threads, kWarpSize));
  double latency =
      getCost() - numSectors * kSectorCost + numAccesses * kAccessLatency;
  double throughput =
      getCost() * std::ceil(blocks / kMultiprocessors) * warps / kResidentWarps;
  bool isStarved =
      blocks < kMultiprocessors &&
      blocks * warps * numSectors * kSectorBytes >= kMinStreamedBytes;
  return std::max(latency, throughput) * (isStarved ? kStarvedFactor : 1);
}

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

void KernelBuilder::forEachThread(int64_t count,
                                  function_ref<void(const Index &)> body) {
  Index number = block * kernel.grid.threads + thread;
  when({{number, 0, count}}, [&] { body(number); });
}

void KernelBuilder::distribute(int64_t count, const Index &part, int64_t parts,
                               function_ref<void(const Index &)> body) {
  loop(divideCeilSigned(count, parts), [&](const Index &iteration) {
    Index number = iteration * parts + part;
    when({{number, 0, count}}, [&] { body(number); });
  });
}

Elements
KernelBuilder::buildVector(const Index &number, int64_t lanes,
                           function_ref<Elements(const Index &)> build) {
  return withLanes(lanes, 0, 1,
                   [&] { return build(number * lanes + Index::lane(lanes)); });
}

void KernelBuilder::barrier() {
  addCost(kBarrierCost);
  create<gpu::BarrierOp>();
}

/// The instruction moves 32 bits, so other types are widened or split.
Value KernelBuilder::shuffle(Value element, gpu::ShuffleMode mode,
                             int64_t distance) {
  Type type = element.getType(), i32 = builder.getI32Type();
  if (type == i32 || type.isF32()) {
    addCost(kShuffleCost);
    return create<gpu::ShuffleOp>(element, distance, kWarpSize, mode)
        .getShuffleResult();
  }
  auto move = [&](Value value, Type as) {
    return convertWidth(
        *this, shuffle(convertWidth(*this, value, i32, true), mode, distance),
        as, /*isUnsigned=*/true);
  };
  Type integer = builder.getIntegerType(type.getIntOrFloatBitWidth());
  Value bits = builder.createOrFold<arith::BitcastOp>(loc, integer, element);
  Value moved = move(bits, integer);
  if (integer.isInteger(64)) {
    Value half = constant(integer, 32);
    Value high = move(create<arith::ShRUIOp>(bits, half), integer);
    moved = create<arith::OrIOp>(moved, create<arith::ShLIOp>(high, half));
  }
  return builder.createOrFold<arith::BitcastOp>(loc, type, moved);
}

Elements KernelBuilder::shuffle(ValueRange elements, gpu::ShuffleMode mode,
                                int64_t distance) {
  return llvm::map_to_vector(elements, [&](Value element) {
    return shuffle(element, mode, distance);
  });
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// Allocates from the memory at `base`, of which `inUse` bytes are taken.
static Buffer allocateFrom(LoopBuilder &builder, Value base, int64_t &inUse,
                           Type element, int64_t size) {
  Buffer bytes{base, builder.getOpBuilder().getI8Type()};
  Buffer buffer{bytes.getAddress(builder, inUse), element, size, kVectorBytes};
  inUse += static_cast<int64_t>(
      llvm::alignTo(size * getElementBytes(element), kVectorBytes));
  return buffer;
}

Buffer KernelBuilder::allocateShared(Type element, int64_t size) {
  Buffer buffer = allocateFrom(*this, shared, sharedInUse, element, size);
  kernel.sharedBytes = std::max(kernel.sharedBytes, sharedInUse);
  return buffer;
}

Buffer KernelBuilder::allocateScratch(Type element, int64_t size) {
  Buffer buffer =
      allocateFrom(*this, kernel.function->getArgument(parameters.size()),
                   scratchInUse, element, size);
  sequence.scratchBytes = std::max(sequence.scratchBytes, scratchInUse);
  return buffer;
}

/// The value of `index` if the variable `thread` is `number`, and every other
/// variable has its least value.
static int64_t evaluate(const Index &index, const IndexAtom &thread,
                        int64_t number) {
  int64_t sum = index.getConstantTerm();
  for (const auto &[atom, factor] : index.getTerms()) {
    int64_t value = atom->compare(thread) == 0 ? number : atom->min;
    if (atom->kind == IndexAtom::Kind::Quotient)
      value = evaluate(atom->dividend, thread, number) / atom->number;
    else if (atom->kind == IndexAtom::Kind::Remainder)
      value = evaluate(atom->dividend, thread, number) % atom->number;
    sum += value * factor;
  }
  return sum;
}

/// Charges for the sectors of global memory that the first warp touches.
void KernelBuilder::notifyAccess(const Buffer &buffer, const Index &position) {
  if (getMask() || (position.isVarying() && position.getLaneStride() != 1))
    return addCost(kSplitVectorCost);
  auto pointer = cast<LLVM::LLVMPointerType>(buffer.pointer.getType());
  if (pointer.getAddressSpace() == kSharedAddressSpace || thread.isConstant())
    return;
  const IndexAtom &atom = *thread.getTerms().front().atom;
  llvm::SmallSet<int64_t, kWarpSize> sectors;
  for (int64_t lane : llvm::seq(std::min(kWarpSize, kernel.grid.threads)))
    sectors.insert(evaluate(position, atom, lane) *
                   getElementBytes(buffer.element) / kSectorBytes);
  auto count = static_cast<double>(sectors.size());
  addCost(kSectorCost * count);
  numSectors += count * scopes.back().frequency;
  numAccesses += scopes.back().frequency;
}
