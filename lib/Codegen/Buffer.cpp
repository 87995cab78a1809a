//===- Buffer.cpp - Loads and stores at symbolic positions ----------------===//

#include "Codegen/Buffer.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

/// Contiguous loads and shuffles beat a gather if they load at most this many
/// elements for each lane. A gather of many lanes is slower, so it has a higher
/// limit.
static constexpr int64_t kMaxShuffledStride = 4, kMaxWideShuffledStride = 12,
                         kMinWideLanes = 16;

/// In a buffer of this many vectors, few loads reach past an end.
static constexpr int64_t kMinUnmaskedSpans = 64;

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
  // No CPU gathers narrow elements, so each is extracted, loaded and inserted.
  double perLane = getElementBytes(buffer.element) < 4 ? 10 : 3;
  builder.addCost(perLane * static_cast<double>(builder.getLanes()));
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
  builder.addCost(lanes == 1 ? 1 : 2 * builder.countRegisters(type));
  if (!mask)
    return builder.create<LLVM::LoadOp>(
        type, address, getAlignment(buffer, first - buffer.origin));
  return builder.create<LLVM::MaskedLoadOp>(
      type, address, mask, builder.zero(type), getAlignment(buffer));
}

static Index clamp(LoopBuilder &builder, const Buffer &buffer,
                   const Index &position) {
  return buffer.origin +
         builder.min(builder.min(buffer.origin - position, 0) * -1,
                     buffer.size - 1);
}

/// Loads a vector an element at a time, each from the nearest place in the
/// buffer.
static Value loadClamped(LoopBuilder &builder, const Buffer &buffer,
                         const Index &position) {
  Value positions = builder.materializeNarrow(position);
  auto insert = [&](const Index &number, ValueRange vector) {
    Value lane = builder.materialize(number);
    Index own = builder.variable(
        builder.create<LLVM::ExtractElementOp>(positions, lane),
        position.getMin(), position.getMax());
    Value element =
        loadContiguous(builder, buffer, clamp(builder, buffer, own), 1, {});
    return Elements{
        builder.create<LLVM::InsertElementOp>(vector.front(), element, lane)};
  };
  int64_t lanes = builder.getLanes();
  Value zeros = builder.zero(getLaneType(buffer.getMemoryType(), lanes));
  return builder.loop(0, lanes, zeros, insert).front();
}

/// Builds a load at `position` that reads up to `count` elements from `first`
/// on. `load` is told whether all of those are in the buffer. If not, it needs
/// a mask.
static Value loadWithin(LoopBuilder &builder, const Buffer &buffer,
                        const Index &position, const Index &first,
                        int64_t count, function_ref<Value(bool)> load) {
  Index local = first - buffer.origin;
  int64_t end = buffer.size - count + 1;
  bool isInside = local.getMin() >= 0 && local.getMax() < end;
  // AVX2 has no masked load of narrow elements, so LLVM would branch on each
  // lane. And many masks cost more than one branch does.
  bool hasCheapMasks = getElementBytes(buffer.element) >= 4 &&
                       count <= kMaxShuffledStride * builder.getLanes();
  if (isInside || hasCheapMasks || buffer.size < kMinUnmaskedSpans * count)
    return load(isInside);
  return builder
      .branchMostly(
          {local, 0, end}, 1, [&] { return Elements{load(true)}; },
          [&] { return Elements{loadClamped(builder, buffer, position)}; })
      .front();
}

/// Loads the elements at these distances from `base`. It loads whole vectors,
/// and merges each into those before it.
static Value loadPicks(LoopBuilder &builder, const Buffer &buffer,
                       const Index &base, ArrayRef<int64_t> picks,
                       bool isInside) {
  int64_t width = std::ssize(picks);
  int64_t end = *llvm::max_element(picks) + 1;
  Value picked;
  for (int64_t start = *llvm::min_element(picks); start < end; start += width) {
    // Unless some lanes are masked off, all that they reach is in the buffer.
    Index first = base + start, lane = Index::lane(width);
    Value mask;
    if (!isInside && builder.getMask())
      mask = builder.test({{first - buffer.origin + lane, 0, buffer.size}});
    else if (!isInside && start + width > end)
      mask = builder.test({{lane, 0, end - start}});
    Value piece = loadContiguous(builder, buffer, first, width,
                                 mask ? builder.splat(mask, width) : mask);

    SmallVector<int64_t> sources(width, vector::ShuffleOp::kPoisonIndex);
    for (auto [number, pick] : llvm::enumerate(picks))
      if (pick < start + width)
        sources[number] =
            pick >= start ? pick - start : width + static_cast<int64_t>(number);
    picked = builder.create<vector::ShuffleOp>(piece, picked ? picked : piece,
                                               sources);
  }
  return picked;
}

/// If the lanes read at fixed distances from each other, and close together,
/// loads all that they cover, and shuffles their elements out of it. That
/// serves strides, reversals, and rows that are shorter than a vector.
/// Otherwise returns null.
static Value loadShuffled(LoopBuilder &builder, const Buffer &buffer,
                          const Index &position) {
  int64_t lanes = builder.getLanes();
  Index offsets = position.filter(
      [](const Index::Term &term) { return term.atom->isVarying(); });
  if (!offsets.getValueInLane(0) || !llvm::isPowerOf2_64(lanes))
    return {};
  auto picks = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
    return offsets.getValueInLane(lane).value_or(0);
  });

  // Shuffles of narrow elements stay within 16 bytes, as LLVM 22 never finishes
  // some wider ones.
  int64_t bytes = getElementBytes(buffer.element);
  int64_t width = bytes < 4 ? std::min(lanes, 16 / bytes) : lanes;
  int64_t maxReach = width * (width < kMinWideLanes ? kMaxShuffledStride
                                                    : kMaxWideShuffledStride);
  SmallVector<ArrayRef<int64_t>> groups;
  int64_t least = *llvm::min_element(picks), end = least;
  for (int64_t lane = 0; lane < lanes; lane += width) {
    groups.push_back(ArrayRef(picks).slice(lane, width));
    auto [low, high] = std::ranges::minmax(groups.back());
    if (high - low >= maxReach)
      return {};
    end = std::max(end, low + ((high - low) / width + 1) * width);
  }
  Index base = position - offsets;
  return loadWithin(
      builder, buffer, position, base + least, end - least, [&](bool isInside) {
        auto load = [&](ArrayRef<int64_t> group) {
          return loadPicks(builder, buffer, base, group, isInside);
        };
        return joinVectors(builder.getOpBuilder(), buffer.pointer.getLoc(),
                           llvm::map_to_vector(groups, load));
      });
}

static Value loadRaw(LoopBuilder &builder, const Buffer &buffer,
                     Index position) {
  int64_t lanes = builder.getLanes();
  std::optional<int64_t> stride = position.getLaneStride();
  if (stride == 0) {
    // A scalar load has no mask, so clamp it to the buffer in case no lane is
    // active.
    if (builder.isMaskConditional())
      position = clamp(builder, buffer, position);
    return loadContiguous(builder, buffer, position, 1, {});
  }
  if (stride == 1) {
    Index first = position - Index::lane(lanes);
    auto load = [&](bool isInside) {
      return loadContiguous(builder, buffer, first, lanes,
                            isInside ? Value() : builder.getMask());
    };
    // A `choose` discards the lanes that it has masked off, so they need not be
    // zero.
    return builder.isMaskConditional()
               ? loadWithin(builder, buffer, position, first, lanes, load)
               : load(false);
  }
  if (Value shuffled = loadShuffled(builder, buffer, position))
    return shuffled;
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
  builder.addCost(lanes == 1 ? 1 : 3 * builder.countRegisters(value.getType()));
  Index first = position - Index::lane(lanes);
  Value address = getAddress(builder, first);
  if (lanes != 1 && builder.getMask())
    builder.create<LLVM::MaskedStoreOp>(value, address, builder.getMask(),
                                        getAlignment(*this));
  else
    builder.create<LLVM::StoreOp>(value, address,
                                  getAlignment(*this, first - origin));
}
