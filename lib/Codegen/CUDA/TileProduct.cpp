//===- TileProduct.cpp - Scalar and tensor-core products of tiles ---------===//

#include "Codegen/CUDA/TileProduct.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

using Elements = ElementBuilder::Elements;

namespace {

/// The threads form a square. Each has a few vectors of rows and of columns,
/// so far apart that a warp reads a contiguous run of shared memory.
class ScalarProduct : public TileProduct {
public:
  explicit ScalarProduct(Type sumType) {
    fetchedType = sumType;
    // Wider sums would not fit the registers.
    if (getElementBytes(sumType) > 4)
      rows = columns = 64;
  }

  int64_t getLeastSide() const override { return kThreadsPerSide; }

  StagedTile allocate(KernelBuilder &builder, int64_t side) const override {
    int64_t stride = side + kMaxLanes;
    return {builder.allocateShared(fetchedType, depth * stride), side, 1,
            stride};
  }

  Elements getZeros(KernelBuilder &builder) const override {
    int64_t lanes = getLanes(columns);
    return Elements(rows * columns / kBlockThreads / lanes,
                    builder.zero(getLaneType(fetchedType, lanes)));
  }

  Elements multiply(KernelBuilder &builder, const StagedTile &lhs,
                    const StagedTile &rhs, ValueRange sums) const override {
    return builder.loop(0, depth, sums, [&](const Index &term, ValueRange old) {
      auto load = [&](const StagedTile &tile, const Index &place) {
        Elements vectors;
        for (const Index &first : getStarts(tile.rows, place))
          vectors.append(builder.buildVector(
              0, getLanes(tile.rows), [&](const Index &lane) {
                return builder.loadEach(tile.buffer,
                                        tile.getSlot(first + lane, term));
              }));
        return vectors;
      };
      Elements columnVectors = load(rhs, getColumnPlace(builder)), next;
      for (Value vector : load(lhs, getRowPlace(builder))) {
        for (int64_t lane : llvm::seq(getNumLanes(vector))) {
          Value factor = getNumLanes(vector) == 1
                             ? vector
                             : builder.create<vector::ExtractOp>(vector, lane);
          factor = builder.splat(factor, getLanes(columns));
          for (Value column : columnVectors)
            next.push_back(
                multiplyAdd(builder, factor, column, old[next.size()]));
        }
      }
      return next;
    });
  }

  void storeSums(KernelBuilder &builder, ValueRange sums,
                 const StagedTile &tile) const override {
    size_t next = 0;
    for (const Index &row : getStarts(rows, getRowPlace(builder)))
      for (int64_t offset : llvm::seq(getLanes(rows)))
        for (const Index &column : getStarts(columns, getColumnPlace(builder)))
          builder.buildVector(0, getLanes(columns), [&](const Index &lane) {
            tile.buffer.store(builder,
                              tile.getSlot(row + offset, column + lane),
                              sums[next++]);
            return Elements();
          });
  }

private:
  static constexpr int64_t kThreadsPerSide = 16, kMaxLanes = 4;

  static Index getRowPlace(const KernelBuilder &builder) {
    return builder.thread.floorDiv(kThreadsPerSide);
  }
  static Index getColumnPlace(const KernelBuilder &builder) {
    return builder.thread.mod(kThreadsPerSide);
  }
  static int64_t getLanes(int64_t side) {
    return std::min(side / kThreadsPerSide, kMaxLanes);
  }
  /// Where the vectors of the thread at `place` begin along one side.
  static Indices getStarts(int64_t side, const Index &place) {
    Indices starts;
    int64_t lanes = getLanes(side);
    for (int64_t first = 0; first < side; first += kThreadsPerSide * lanes)
      starts.push_back(place * lanes + first);
    return starts;
  }
  Value multiplyAdd(KernelBuilder &builder, Value lhs, Value rhs,
                    Value sum) const {
    if (isa<FloatType>(fetchedType))
      return builder.create<math::FmaOp>(lhs, rhs, sum);
    return builder.create<arith::AddIOp>(
        builder.create<arith::MulIOp>(lhs, rhs), sum);
  }
};

/// The warps form a grid of 2 x 4, and each runs `mma.m16n8k16`, or `m16n8k8`
/// for TF32. Counted in 32-bit words, both have the same fragments: the thread
/// numbered 4g + t in its warp has words t and t + 4 of rows g and g + 8 of A
/// and of column g of B, and columns 2t and 2t + 1 of those rows of the sums.
class TensorCoreProduct : public TileProduct {
public:
  explicit TensorCoreProduct(Type element)
      : perWord(4 / getElementBytes(element)) {
    fetchedType = element;
    depth = 2 * kStepWords * perWord;
  }

  int64_t getLeastSide() const override { return 32; }

  StagedTile allocate(KernelBuilder &builder, int64_t side) const override {
    // With 20 words to a row, the threads of a warp read 32 different banks.
    int64_t stride = depth + 4 * perWord;
    Type staged = rounds() ? builder.getOpBuilder().getI32Type() : fetchedType;
    return {builder.allocateShared(staged, side * stride), side, stride, 1};
  }

  bool rounds() const override { return fetchedType.isF32(); }

  Value round(KernelBuilder &builder, Value fetched) const override {
    if (!rounds())
      return fetched;
    return builder.create<NVVM::ConvertFloatToTF32Op>(
        builder.getOpBuilder().getI32Type(), fetched,
        NVVM::FPRoundingMode::RNA);
  }

  Elements getZeros(KernelBuilder &builder) const override {
    return Elements(rows * columns / kBlockThreads,
                    builder.zero(builder.getOpBuilder().getF32Type()));
  }

  Elements multiply(KernelBuilder &builder, const StagedTile &lhs,
                    const StagedTile &rhs, ValueRange sums) const override {
    Elements next(sums);
    for (int64_t step = 0; step < depth / perWord; step += kStepWords) {
      Index word = builder.thread.mod(4) + step;
      SmallVector<Elements> columnFragments;
      for (const Index &column : getColumns(builder))
        columnFragments.push_back(
            {loadWord(builder, rhs, column + getGroup(builder), word),
             loadWord(builder, rhs, column + getGroup(builder), word + 4)});
      MutableArrayRef<Value> rest = next;
      for (const Index &row : getRows(builder)) {
        Elements rowFragment = {loadWord(builder, lhs, row, word),
                                loadWord(builder, lhs, row + 8, word),
                                loadWord(builder, lhs, row, word + 4),
                                loadWord(builder, lhs, row + 8, word + 4)};
        for (const Elements &columnFragment : columnFragments) {
          accumulate(builder, rowFragment, columnFragment, rest.take_front(4));
          rest = rest.drop_front(4);
        }
      }
    }
    return next;
  }

  void storeSums(KernelBuilder &builder, ValueRange sums,
                 const StagedTile &tile) const override {
    size_t next = 0;
    for (const Index &row : getRows(builder))
      for (const Index &column : getColumns(builder))
        for (int64_t part : llvm::seq(4))
          tile.buffer.store(
              builder,
              tile.getSlot(row + part / 2 * 8,
                           column + builder.thread.mod(4) * 2 + part % 2),
              sums[next++]);
  }

private:
  static constexpr int64_t kStepWords = 8, kWarpRows = 2, kWarpColumns = 4;

  static Index getGroup(const KernelBuilder &builder) {
    return builder.thread.floorDiv(4).mod(8);
  }
  /// This thread's first row in each of its warp's fragments.
  Indices getRows(const KernelBuilder &builder) const {
    Index warp = builder.thread.floorDiv(kWarpSize * kWarpColumns);
    Indices starts;
    for (int64_t row = 0; row < rows / kWarpRows; row += 16)
      starts.push_back(warp * (rows / kWarpRows) + row + getGroup(builder));
    return starts;
  }
  /// The first column of each of the warp's fragments.
  Indices getColumns(const KernelBuilder &builder) const {
    Index warp = builder.thread.floorDiv(kWarpSize).mod(kWarpColumns);
    Indices starts;
    for (int64_t column = 0; column < columns / kWarpColumns; column += 8)
      starts.push_back(warp * (columns / kWarpColumns) + column);
    return starts;
  }

  Value loadWord(KernelBuilder &builder, const StagedTile &tile,
                 const Index &row, const Index &word) const {
    Buffer words{tile.buffer.pointer, builder.getOpBuilder().getI32Type()};
    Value bits = words.load(builder, row * (tile.rowStride / perWord) + word);
    if (!fetchedType.isF16())
      return bits;
    return builder.create<LLVM::BitcastOp>(getLaneType(fetchedType, 2), bits);
  }

  void accumulate(KernelBuilder &builder, ValueRange lhs, ValueRange rhs,
                  MutableArrayRef<Value> sums) const {
    using NVVM::MMALayout, NVVM::MMATypes;
    MMATypes type = fetchedType.isF16()    ? MMATypes::f16
                    : fetchedType.isBF16() ? MMATypes::bf16
                                           : MMATypes::tf32;
    Value results = builder.create<NVVM::MmaOp>(
        LLVM::LLVMStructType::getLiteral(
            fetchedType.getContext(),
            llvm::to_vector(ValueRange(sums).getTypes())),
        lhs, rhs, ValueRange(sums),
        ArrayRef<int64_t>{16, 8, kStepWords * perWord}, std::nullopt,
        std::nullopt, std::array{type, type},
        std::array{MMALayout::row, MMALayout::col});
    for (auto [part, sum] : llvm::enumerate(sums))
      sum = builder.create<LLVM::ExtractValueOp>(results,
                                                 static_cast<int64_t>(part));
  }

  int64_t perWord;
};

} // namespace

bool cuda::allowsTF32(ContractOp op) {
  return op.getPrecision() == Precision::High &&
         getElementTypeOrSelf(op.getLhs()).isF32() &&
         op.getType().getElementType().isF32();
}

std::unique_ptr<TileProduct> TileProduct::create(ContractOp op, Type sumType) {
  Type element = getElementTypeOrSelf(op.getLhs());
  if (sumType.isF32() &&
      (element.isF16() || element.isBF16() || allowsTF32(op)))
    return std::make_unique<TensorCoreProduct>(element);
  return std::make_unique<ScalarProduct>(sumType);
}
