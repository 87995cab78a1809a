//===- Microkernels.cpp - How a block multiplies panels in shared memory --===//

#include "Codegen/CUDA/Microkernels.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <array>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

namespace {

/// The threads form a 16 x 16 square. Each accumulates the outer product of a
/// few short vectors of A's rows and of B's columns. Adjacent threads have
/// adjacent vectors, so that a warp reads a contiguous run of shared memory.
class FmaMicrokernel : public Microkernel {
public:
  explicit FmaMicrokernel(Type accumulatorType) {
    fetchedType = accumulatorType;
    if (getElementBytes(accumulatorType) > 4)
      bm = bn = kMaxWideMatmulSide;
  }

  int64_t getMinSide() const override { return kThreadsPerSide; }

  SharedPanel allocate(KernelBuilder &builder, int64_t side) const override {
    int64_t stride = side + kMaxLanes;
    return {builder.allocateShared(fetchedType, bk * stride), side, 1, stride};
  }

  Elements getZeros(KernelBuilder &builder) const override {
    int64_t lanes = getLanes(bn);
    return Elements(bm * bn / kBlockThreads / lanes,
                    builder.zero(getLaneType(fetchedType, lanes)));
  }

  Elements multiply(KernelBuilder &builder, const SharedPanel &lhs,
                    const SharedPanel &rhs,
                    ValueRange accumulators) const override {
    return builder.loop(
        0, bk, accumulators, [&](const Index &k, ValueRange old) {
          auto load = [&](const SharedPanel &panel, const Index &place) {
            Elements vectors;
            for (const Index &first : getStarts(panel.rows, place))
              vectors.append(builder.buildVector(
                  0, getLanes(panel.rows), [&](const Index &lane) {
                    return builder.loadEach(panel.buffer,
                                            panel.getSlot(first + lane, k));
                  }));
            return vectors;
          };
          Elements columnVectors = load(rhs, getColumnPlace(builder)), next;
          for (Value vector : load(lhs, getRowPlace(builder))) {
            for (int64_t lane : llvm::seq(getNumLanes(vector))) {
              Value factor =
                  getNumLanes(vector) == 1
                      ? vector
                      : builder.create<vector::ExtractOp>(vector, lane);
              factor = builder.splat(factor, getLanes(bn));
              for (Value column : columnVectors)
                next.push_back(
                    multiplyAdd(builder, factor, column, old[next.size()]));
            }
          }
          return next;
        });
  }

  void storeAccumulators(KernelBuilder &builder, ValueRange accumulators,
                         const SharedPanel &panel) const override {
    size_t next = 0;
    for (const Index &row : getStarts(bm, getRowPlace(builder)))
      for (int64_t offset : llvm::seq(getLanes(bm)))
        for (const Index &column : getStarts(bn, getColumnPlace(builder)))
          builder.buildVector(0, getLanes(bn), [&](const Index &lane) {
            panel.buffer.store(builder,
                               panel.getSlot(row + offset, column + lane),
                               accumulators[next++]);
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
  /// Where the vectors of the thread at `place` in the square begin, along a
  /// side of that length.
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

/// The warps form a 2 x 4 grid, and each runs `mma.m16n8k16`, or `m16n8k8` for
/// TF32. Counted in 32-bit words, both instructions have the same fragments.
/// Thread 4g + t of a warp holds words t and t + 4 of rows g and g + 8 of A,
/// and of column g of B. It accumulates columns 2t and 2t + 1 of those two
/// rows.
class MmaMicrokernel : public Microkernel {
public:
  explicit MmaMicrokernel(Type element)
      : perWord(4 / getElementBytes(element)) {
    fetchedType = element;
    bk = 2 * kStepWords * perWord;
  }

  int64_t getMinSide() const override { return 32; }

  SharedPanel allocate(KernelBuilder &builder, int64_t side) const override {
    // With 20 words to a row, the threads of a warp read 32 different banks.
    int64_t stride = bk + 4 * perWord;
    Type stored = rounds() ? builder.getOpBuilder().getI32Type() : fetchedType;
    return {builder.allocateShared(stored, side * stride), side, stride, 1};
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
    return Elements(bm * bn / kBlockThreads,
                    builder.zero(builder.getOpBuilder().getF32Type()));
  }

  Elements multiply(KernelBuilder &builder, const SharedPanel &lhs,
                    const SharedPanel &rhs,
                    ValueRange accumulators) const override {
    Elements next(accumulators);
    for (int64_t step = 0; step < bk / perWord; step += kStepWords) {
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

  void storeAccumulators(KernelBuilder &builder, ValueRange accumulators,
                         const SharedPanel &panel) const override {
    size_t next = 0;
    for (const Index &row : getRows(builder))
      for (const Index &column : getColumns(builder))
        for (int64_t part : llvm::seq(4))
          panel.buffer.store(
              builder,
              panel.getSlot(row + part / 2 * 8,
                            column + builder.thread.mod(4) * 2 + part % 2),
              accumulators[next++]);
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
    for (int64_t row = 0; row < bm / kWarpRows; row += 16)
      starts.push_back(warp * (bm / kWarpRows) + row + getGroup(builder));
    return starts;
  }
  /// The first column of each of the warp's fragments.
  Indices getColumns(const KernelBuilder &builder) const {
    Index warp = builder.thread.floorDiv(kWarpSize).mod(kWarpColumns);
    Indices starts;
    for (int64_t column = 0; column < bn / kWarpColumns; column += 8)
      starts.push_back(warp * (bn / kWarpColumns) + column);
    return starts;
  }

  Value loadWord(KernelBuilder &builder, const SharedPanel &panel,
                 const Index &row, const Index &word) const {
    Buffer words{panel.buffer.pointer, builder.getOpBuilder().getI32Type()};
    Value bits = words.load(builder, row * (panel.rowStride / perWord) + word);
    if (!fetchedType.isF16())
      return bits;
    return builder.create<LLVM::BitcastOp>(getLaneType(fetchedType, 2), bits);
  }

  void accumulate(KernelBuilder &builder, ValueRange lhs, ValueRange rhs,
                  MutableArrayRef<Value> accumulators) const {
    using NVVM::MMALayout, NVVM::MMATypes;
    MMATypes type = fetchedType.isF16()    ? MMATypes::f16
                    : fetchedType.isBF16() ? MMATypes::bf16
                                           : MMATypes::tf32;
    Value results = builder.create<NVVM::MmaOp>(
        LLVM::LLVMStructType::getLiteral(
            fetchedType.getContext(),
            llvm::to_vector(ValueRange(accumulators).getTypes())),
        lhs, rhs, ValueRange(accumulators),
        ArrayRef<int64_t>{16, 8, kStepWords * perWord}, std::nullopt,
        std::nullopt, std::array{type, type},
        std::array{MMALayout::row, MMALayout::col});
    for (auto [part, sum] : llvm::enumerate(accumulators))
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

std::unique_ptr<Microkernel> cuda::createFmaMicrokernel(Type accumulatorType) {
  return std::make_unique<FmaMicrokernel>(accumulatorType);
}

std::unique_ptr<Microkernel> cuda::createMmaMicrokernel(Type element) {
  return std::make_unique<MmaMicrokernel>(element);
}
