//===- Buffer.cpp - Loads and stores at symbolic positions ----------------===//

#include "Codegen/Buffer.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

/// Up to this stride, a contiguous load and a shuffle are faster than a gather.
static constexpr int64_t kMaxShuffledStride = 4;

Type Buffer::getMemoryType() const {
  return element.isInteger(1) ? IntegerType::get(element.getContext(), 8)
                              : element;
}

static unsigned getAlignment(const Buffer &buffer) {
  return isa<LLVM::LLVMPointerType>(buffer.element)
             ? sizeof(void *)
             : getElementBytes(buffer.element);
}

/// The known alignment of the element that is `position` elements after the
/// pointer.
static unsigned getAlignment(const Buffer &buffer, const Index &position) {
  if (buffer.alignment == 0)
    return getAlignment(buffer);
  int64_t step = position.getConstantTerm();
  for (const Index::Term &term : position.getTerms())
    step |= term.factor;
  return llvm::MinAlign(buffer.alignment,
                        static_cast<uint64_t>(step) * getAlignment(buffer));
}

static Value advance(LoopBuilder &builder, const Buffer &buffer, Value pointer,
                     Value offset) {
  return builder.create<LLVM::GEPOp>(
      getLaneType(pointer.getType(), getNumLanes(offset)),
      buffer.getMemoryType(), pointer, ValueRange(offset));
}

Value Buffer::getAddress(LoopBuilder &builder, const Index &position) const {
  return advance(builder, *this, pointer,
                 builder.materialize(position - origin));
}

void Buffer::prefetch(LoopBuilder &builder, const Index &position) const {
  builder.create<LLVM::Prefetch>(getAddress(builder, position), /*rw=*/0,
                                 /*hint=*/2, /*cache=*/1);
}

/// Builds one address for each lane, from a scalar base and 32-bit offsets if
/// they fit.
static Value getAddresses(LoopBuilder &builder, const Buffer &buffer,
                          const Index &position) {
  Index offsets = position.filter(
      [](const Index::Term &term) { return term.atom->isVarying(); });
  builder.addCost(3.0 * static_cast<double>(builder.getLanes()));
  return advance(builder, buffer,
                 buffer.getAddress(builder, position - offsets),
                 builder.materializeNarrow(offsets));
}

static Value getMaskOrAll(LoopBuilder &builder) {
  if (Value mask = builder.getMask())
    return mask;
  return builder.constant(
      getLaneType(builder.getOpBuilder().getI1Type(), builder.getLanes()), 1);
}

static Value loadContiguous(LoopBuilder &builder, const Buffer &buffer,
                            const Index &first, int64_t lanes, Value mask) {
  Type type = getLaneType(buffer.getMemoryType(), lanes);
  Value address = buffer.getAddress(builder, first);
  builder.addCost(lanes == 1 ? 1 : 2);
  if (!mask)
    return builder.create<LLVM::LoadOp>(
        type, address, getAlignment(buffer, first - buffer.origin));
  return builder.create<LLVM::MaskedLoadOp>(
      type, address, mask, builder.zero(type), getAlignment(buffer));
}

/// Loads the whole span that the lanes cover, and shuffles their elements out
/// of it.
static Value loadStrided(LoopBuilder &builder, const Buffer &buffer,
                         const Index &position, int64_t stride) {
  int64_t lanes = builder.getLanes();
  Index spread = Index::lane(lanes) * stride;
  Index lowest = position - spread + spread.getMin();
  auto span =
      static_cast<int64_t>(llvm::PowerOf2Ceil(std::abs(stride))) * lanes;
  SmallVector<int64_t> picks, spanMask(span, lanes);
  for (int64_t lane : llvm::seq(lanes)) {
    picks.push_back(lane * stride - spread.getMin());
    spanMask[picks.back()] = lane;
  }
  Value mask;
  if (Index local = lowest - buffer.origin;
      builder.getMask() || local.getMin() < 0 ||
      local.getMax() + span > buffer.size) {
    Value active = getMaskOrAll(builder);
    mask = builder.create<vector::ShuffleOp>(
        active, builder.zero(active.getType()), spanMask);
  }
  builder.addCost(2.0 * static_cast<double>(std::abs(stride)));
  Value all = loadContiguous(builder, buffer, lowest, span, mask);
  return builder.create<vector::ShuffleOp>(all, all, picks);
}

static Value loadRaw(LoopBuilder &builder, const Buffer &buffer,
                     Index position) {
  int64_t lanes = builder.getLanes();
  std::optional<int64_t> stride = position.getLaneStride();
  if (stride == 0) {
    // A scalar load has no mask, so clamp it to the buffer in case no lane is
    // active.
    if (builder.isMaskConditional())
      position = buffer.origin +
                 builder.min(builder.min(buffer.origin - position, 0) * -1,
                             buffer.size - 1);
    return loadContiguous(builder, buffer, position, 1, {});
  }
  if (stride == 1)
    return loadContiguous(builder, buffer, position - Index::lane(lanes), lanes,
                          builder.getMask());
  if (stride && std::abs(*stride) <= kMaxShuffledStride)
    return loadStrided(builder, buffer, position, *stride);
  Type type = getLaneType(buffer.getMemoryType(), lanes);
  return builder.create<LLVM::masked_gather>(
      type, getAddresses(builder, buffer, position), getMaskOrAll(builder),
      ValueRange(builder.zero(type)), getAlignment(buffer));
}

Value Buffer::load(LoopBuilder &builder, const Index &position) const {
  builder.notifyAccess(*this, position);
  Value raw = loadRaw(builder, *this, position);
  if (!element.isInteger(1))
    return raw;
  return builder.create<arith::CmpIOp>(arith::CmpIPredicate::ne, raw,
                                       builder.zero(raw.getType()));
}

void Buffer::store(LoopBuilder &builder, const Index &position,
                   Value value) const {
  builder.notifyAccess(*this, position);
  int64_t lanes = position.isVarying() ? builder.getLanes() : 1;
  if (element.isInteger(1))
    value = builder.create<arith::ExtUIOp>(
        getLaneType(getMemoryType(), getNumLanes(value)), value);
  value = builder.splat(value, lanes);
  assert(getNumLanes(value) == lanes && "several lanes store to one place");

  if (lanes != 1 && position.getLaneStride() != 1) {
    builder.addCost(2.0 * static_cast<double>(lanes));
    builder.create<LLVM::masked_scatter>(
        value, getAddresses(builder, *this, position), getMaskOrAll(builder),
        getAlignment(*this));
    return;
  }
  builder.addCost(lanes == 1 ? 1 : 3);
  Index first = position - Index::lane(lanes);
  Value address = getAddress(builder, first);
  if (lanes != 1 && builder.getMask())
    builder.create<LLVM::MaskedStoreOp>(value, address, builder.getMask(),
                                        getAlignment(*this));
  else
    builder.create<LLVM::StoreOp>(value, address,
                                  getAlignment(*this, first - origin));
}
