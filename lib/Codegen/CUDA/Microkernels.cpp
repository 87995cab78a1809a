//===- Microkernels.cpp - How a warp multiplies panels in shared memory ---===//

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

bool cuda::allowsTF32(ContractOp op) {
  return op.getPrecision() == Precision::High &&
         getElementTypeOrSelf(op.getLhs()).isF32() &&
         op.getType().getElementType().isF32();
}

bool cuda::allowsMma(ContractOp op) {
  Type element = getElementTypeOrSelf(op.getLhs());
  return MatmulIndexing(op).accumulatorType.isF32() &&
         (element.isF16() || element.isBF16() || allowsTF32(op));
}

bool cuda::isCoarse(ContractOp op) {
  return allowsTF32(op) || getElementBytes(op.getType()) < 4;
}

//===----------------------------------------------------------------------===//
// Accumulators
//===----------------------------------------------------------------------===//

/// The g and the t of thread 4g + t of a warp.
static Index getGroup(const KernelBuilder &builder) {
  return builder.thread.floorDiv(WarpTile::kThreadsPerRow).mod(8);
}
static Index getMember(const KernelBuilder &builder) {
  return builder.thread.mod(WarpTile::kThreadsPerRow);
}

static Value makePair(KernelBuilder &builder, ValueRange pair) {
  return builder.create<vector::FromElementsOp>(
      getLaneType(pair.front().getType(), 2), pair);
}

Indices WarpTile::getRows(const KernelBuilder &builder) const {
  Indices all;
  for (int64_t row = 0; row < rows; row += 8)
    all.push_back(firstRow + row + getGroup(builder));
  return all;
}

Indices WarpTile::getColumns(const KernelBuilder &builder) const {
  Indices all;
  for (int64_t column = 0; column < columns; column += 8)
    for (int64_t second : {0, 1})
      all.push_back(firstColumn + column + getMember(builder) * 2 + second);
  return all;
}

void WarpTile::store(KernelBuilder &builder, ValueRange accumulators,
                     const Panel &panel) const {
  int64_t lanes = panel.isRowMajor ? 2 : 1;
  Indices ownColumns = getColumns(builder);
  for (auto [i, row] : llvm::enumerate(getRows(builder)))
    for (size_t j = 0; j < ownColumns.size(); j += lanes)
      builder.buildVector(0, lanes, [&](const Index &lane) {
        ValueRange own = accumulators.slice(getNumber(i, j), lanes);
        panel.buffer.store(
            builder, panel.getSlot(row, ownColumns[j]) + lane,
            convertWidth(builder,
                         lanes == 1 ? own.front() : makePair(builder, own),
                         panel.element));
        return Elements();
      });
}

void cuda::buildEpilogue(
    KernelBuilder &builder, const WarpTile &tile, ValueRange accumulators,
    int64_t rows, int64_t columns, const MatrixPart &part, int64_t maxLanes,
    function_ref<void(const Index &, const Index &, Value)> finish) {
  Type element = accumulators.front().getType();
  Panel panel = describeProductPanel(element, rows, columns);
  int64_t perVector = kVectorBytes / getElementBytes(element);
  Walk walk = Walk::choose(
      builder, panel, part, std::min(maxLanes, perVector),
      [&](const Index &row, const Index &column, const Index &) {
        finish(row, column,
               builder.zero(getLaneType(element, builder.getLanes())));
        return Elements();
      });
  panel.isRowMajor = walk.isRowMajor;
  if (!walk.isRowMajor)
    panel.padding = perVector;

  builder.barrier();
  builder.releaseShared();
  panel.allocate(builder);
  tile.store(builder, accumulators, panel);
  builder.barrier();
  builder.distribute(rows * columns / walk.lanes, builder.thread,
                     builder.getThreads(), [&](const Index &number) {
                       walk.build(builder, panel, part, number, {},
                                  [&](const Index &row, const Index &column,
                                      const Index &slot) {
                                    finish(row, column,
                                           panel.buffer.load(builder, slot));
                                    return Elements();
                                  });
                     });
}

//===----------------------------------------------------------------------===//
// Scalar instructions
//===----------------------------------------------------------------------===//

/// Loads `depth` columns of each row, from `k` on. The rows come in runs of
/// `adjacent`.
static SmallVector<Elements> loadRows(KernelBuilder &builder,
                                      const Panel &panel, ArrayRef<Index> rows,
                                      int64_t adjacent, const Index &k,
                                      int64_t depth) {
  SmallVector<Elements> loaded(rows.size(), Elements(depth));
  int64_t down = panel.isRowMajor ? 1 : adjacent;
  int64_t along = panel.isRowMajor ? depth : 1, lanes = down * along;
  for (int64_t step = 0; step < depth; step += along) {
    for (size_t row = 0; row < rows.size(); row += down) {
      Elements vector = builder.buildVector(0, lanes, [&](const Index &lane) {
        return builder.loadEach(panel.buffer,
                                panel.getSlot(rows[row], k + step) + lane);
      });
      for (int64_t lane : llvm::seq(lanes))
        loaded[row + lane % down][step + lane % along] =
            lanes == 1
                ? vector.front()
                : builder.create<vector::ExtractOp>(vector.front(), lane);
    }
  }
  return loaded;
}

static Value multiplyAdd(KernelBuilder &builder, Value lhs, Value rhs,
                         Value sum) {
  if (isa<FloatType>(sum.getType()))
    return builder.create<math::FmaOp>(lhs, rhs, sum);
  return builder.create<arith::AddIOp>(builder.create<arith::MulIOp>(lhs, rhs),
                                       sum);
}

static Elements multiplyScalars(KernelBuilder &builder, const WarpTile &tile,
                                const Panel &lhs, const Panel &rhs,
                                ValueRange accumulators) {
  int64_t depth = kVectorBytes / getElementBytes(lhs.element);
  return builder.loop(
      0, lhs.columns / depth, accumulators,
      [&](const Index &trip, ValueRange before) {
        SmallVector<Elements> rows = loadRows(
            builder, lhs, tile.getRows(builder), 1, trip * depth, depth);
        SmallVector<Elements> columns = loadRows(
            builder, rhs, tile.getColumns(builder), 2, trip * depth, depth);
        Elements sums(before);
        for (int64_t k : llvm::seq(depth))
          for (auto [i, row] : llvm::enumerate(rows))
            for (auto [j, column] : llvm::enumerate(columns)) {
              Value &sum = sums[tile.getNumber(i, j)];
              sum = multiplyAdd(builder, row[k], column[k], sum);
            }
        return sums;
      });
}

//===----------------------------------------------------------------------===//
// Tensor cores
//===----------------------------------------------------------------------===//

namespace {

/// Builds `mma.m16n8k16`, or `m16n8k8` for TF32. Counted in 32-bit words, both
/// have the same fragments. Of 16 rows of 8 words, thread 4g + t holds words t
/// and t + 4 of rows g and g + 8. That is an A, or two of B.
class TensorCores {
public:
  enum class Operand : uint8_t {
    Lhs,
    Rhs,
    /// B for an A of TF32 that was a WarpTile. Its thread has columns 2t and
    /// 2t + 1, which it passes as words t and t + 4, so B must do the same.
    PairedRhs,
  };

  TensorCores(KernelBuilder &builder, Type element)
      : builder(builder), element(element),
        i32(builder.getOpBuilder().getI32Type()),
        depth(32 / getElementBytes(element)) {}

  /// Loads 16 rows from `row` on, and one instruction's columns from `k` on.
  Elements load(const Panel &panel, const Index &row, int64_t k,
                Operand operand);
  /// Makes an A from rows `row` and `row + 1` of a thread's `values`.
  Elements pack(const WarpTile &tile, ValueRange values, size_t row, int64_t k);
  /// `getLhs` gives the A at a row of the tile and a column of the panels.
  Elements multiply(const WarpTile &tile,
                    function_ref<Elements(int64_t, int64_t)> getLhs,
                    const Panel &rhs, Operand kind, ValueRange accumulators);

private:
  Value toOperand(Value word);
  void accumulate(ValueRange lhs, ValueRange rhs, ArrayRef<Value *> sums);

  KernelBuilder &builder;
  Type element, i32;
  int64_t depth;
};

} // namespace

/// Takes 32 bits of any type, and gives them as the instruction wants them.
Value TensorCores::toOperand(Value word) {
  Type type = element.isF16()    ? getLaneType(element, 2)
              : element.isBF16() ? i32
                                 : element;
  if (word.getType() != type)
    word = builder.create<LLVM::BitcastOp>(type, word);
  // The instruction would truncate.
  return element.isF32() ? builder.create<NVVM::ConvertFloatToTF32Op>(
                               i32, word, NVVM::FPRoundingMode::RNA)
                         : word;
}

Elements TensorCores::load(const Panel &panel, const Index &row, int64_t k,
                           Operand operand) {
  // Which half of the rows, and of the words, each of the four registers has.
  auto getHalves = [&](const Index &number) {
    return operand == Operand::Lhs
               ? std::pair(number.mod(2), number.floorDiv(2))
               : std::pair(number.floorDiv(2), number.mod(2));
  };
  Elements words;
  // `ldmatrix` can transpose only elements of 16 bits.
  if (operand == Operand::PairedRhs || (element.isF32() && !panel.isRowMajor)) {
    for (int64_t number : llvm::seq(4)) {
      auto [lower, later] = getHalves(number);
      Index word = operand == Operand::PairedRhs
                       ? getMember(builder) * 2 + later
                       : getMember(builder) + later * 4;
      words.push_back(toOperand(panel.buffer.load(
          builder,
          panel.getSlot(row + lower * 8 + getGroup(builder), word + k))));
    }
    return words;
  }

  // Each eight threads name the lines of one register's 8 x 16 bytes.
  auto [lower, later] = getHalves(builder.thread.floorDiv(8).mod(4));
  Index line = builder.thread.mod(8);
  Index first = row + lower * 8, column = later * (depth / 2) + k;
  Value matrices = builder.create<NVVM::LdMatrixOp>(
      LLVM::LLVMStructType::getLiteral(i32.getContext(), {i32, i32, i32, i32}),
      panel.buffer.getAddress(
          builder, panel.isRowMajor ? panel.getSlot(first + line, column)
                                    : panel.getSlot(first, column + line)),
      4, panel.isRowMajor ? NVVM::MMALayout::row : NVVM::MMALayout::col,
      NVVM::LdStMatrixShapeAttr::get(i32.getContext(), 8, 8),
      NVVM::LdStMatrixEltType::B16);
  for (int64_t number : llvm::seq(4))
    words.push_back(
        toOperand(builder.create<LLVM::ExtractValueOp>(matrices, number)));
  return words;
}

Elements TensorCores::pack(const WarpTile &tile, ValueRange values, size_t row,
                           int64_t k) {
  int64_t perWord = depth / 8;
  Elements words;
  for (int64_t number : llvm::seq(4)) {
    ValueRange own = values.slice(
        tile.getNumber(row + number % 2,
                       k / WarpTile::kThreadsPerRow + number / 2 * perWord),
        perWord);
    words.push_back(
        toOperand(perWord == 1 ? own.front() : makePair(builder, own)));
  }
  return words;
}

void TensorCores::accumulate(ValueRange lhs, ValueRange rhs,
                             ArrayRef<Value *> sums) {
  using NVVM::MMALayout, NVVM::MMATypes;
  MMATypes type = element.isF16()    ? MMATypes::f16
                  : element.isBF16() ? MMATypes::bf16
                                     : MMATypes::tf32;
  Elements before = llvm::to_vector(llvm::make_pointee_range(sums));
  Value results = builder.create<NVVM::MmaOp>(
      LLVM::LLVMStructType::getLiteral(
          element.getContext(), llvm::to_vector(ValueRange(before).getTypes())),
      lhs, rhs, before, ArrayRef<int64_t>{16, 8, depth}, std::nullopt,
      std::nullopt, std::array{type, type},
      std::array{MMALayout::row, MMALayout::col});
  for (auto [part, sum] : llvm::enumerate(sums))
    *sum = builder.create<LLVM::ExtractValueOp>(results,
                                                static_cast<int64_t>(part));
}

Elements TensorCores::multiply(const WarpTile &tile,
                               function_ref<Elements(int64_t, int64_t)> getLhs,
                               const Panel &rhs, Operand kind,
                               ValueRange accumulators) {
  Elements sums(accumulators);
  for (int64_t k = 0; k < rhs.columns; k += depth) {
    SmallVector<Elements> rows;
    for (int64_t row = 0; row < tile.rows; row += kFragmentSide)
      rows.push_back(getLhs(row, k));
    for (int64_t column = 0; column < tile.columns; column += kFragmentSide) {
      Elements both = load(rhs, tile.firstColumn + column, k, kind);
      for (auto [i, lhs] : llvm::enumerate(rows)) {
        for (size_t half : {0, 2}) {
          size_t j = column / WarpTile::kThreadsPerRow + half;
          Value *upper = &sums[tile.getNumber(2 * i, j)];
          Value *lower = &sums[tile.getNumber(2 * i + 1, j)];
          accumulate(lhs, ArrayRef(both).slice(half, 2),
                     {upper, upper + 1, lower, lower + 1});
        }
      }
    }
  }
  return sums;
}

//===----------------------------------------------------------------------===//
// Microkernel
//===----------------------------------------------------------------------===//

Microkernel::Microkernel(ContractOp op, bool usesMma)
    : usesMma(usesMma), accumulatorType(MatmulIndexing(op).accumulatorType),
      panelType(usesMma ? getElementTypeOrSelf(op.getLhs()) : accumulatorType) {
}

Panel Microkernel::describePanel(int64_t rows, int64_t columns) const {
  return {panelType, rows, columns, /*isRowMajor=*/true,
          kVectorBytes / getElementBytes(panelType)};
}

/// A warp reads such a panel of TF32 as eight words from each of four lines.
int64_t Microkernel::getColumnPadding() const {
  return usesMma ? 8 : kVectorBytes / getElementBytes(panelType);
}

Elements Microkernel::multiply(KernelBuilder &builder, const WarpTile &tile,
                               const Panel &lhs, const Panel &rhs,
                               ValueRange accumulators) const {
  if (!usesMma)
    return multiplyScalars(builder, tile, lhs, rhs, accumulators);
  TensorCores cores(builder, panelType);
  auto load = [&](int64_t row, int64_t k) {
    return cores.load(lhs, tile.firstRow + row, k, TensorCores::Operand::Lhs);
  };
  return cores.multiply(tile, load, rhs, TensorCores::Operand::Rhs,
                        accumulators);
}

Elements Microkernel::multiply(KernelBuilder &builder, const WarpTile &tile,
                               ValueRange lhs, const Panel &rhs,
                               ValueRange accumulators) const {
  assert(usesMma && "a thread would need the registers of others");
  TensorCores cores(builder, panelType);
  WarpTile lhsTile{tile.rows, rhs.columns, 0, 0};
  auto pack = [&](int64_t row, int64_t k) {
    return cores.pack(lhsTile, lhs, row / 8, k);
  };
  return cores.multiply(tile, pack, rhs,
                        panelType.isF32() ? TensorCores::Operand::PairedRhs
                                          : TensorCores::Operand::Rhs,
                        accumulators);
}
