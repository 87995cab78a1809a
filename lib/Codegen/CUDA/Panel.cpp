//===- Panel.cpp - Matrices in shared memory, and how they get there ------===//

#include "Codegen/CUDA/Panel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

#include <limits>
#include <numeric>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

/// The 32 banks of shared memory have four bytes each.
static constexpr int64_t kAllBanksBytes = 128;
/// `cp.async` moves no less.
static constexpr int64_t kMinAsyncBytes = 4;

Index Panel::getSlot(const Index &row, const Index &column) const {
  const Index &line = isRowMajor ? row : column;
  int64_t length = isRowMajor ? columns : rows;
  int64_t bytes = length * getElementBytes(element);
  int64_t group = kAllBanksBytes % bytes == 0 ? kAllBanksBytes / bytes : 1;
  return first + line * length + line.floorDiv(group) * padding +
         (isRowMajor ? column : row);
}

int64_t Panel::getSize() const {
  return (getSlot(rows - 1, columns - 1) - first).getConstantTerm() + 1 +
         padding;
}

//===----------------------------------------------------------------------===//
// Walks
//===----------------------------------------------------------------------===//

static std::pair<Index, Index> getPlace(const Panel &panel,
                                        const Index &position) {
  if (panel.isRowMajor)
    return {position.floorDiv(panel.columns), position.mod(panel.columns)};
  return {position.mod(panel.rows), position.floorDiv(panel.rows)};
}

Index Walk::getSlot(const Panel &panel, const Index &number) const {
  auto [row, column] = getPlace(panel, number * lanes);
  return panel.getSlot(row, column);
}

Elements Walk::build(KernelBuilder &builder, const Panel &panel,
                     const MatrixPart &part, const Index &number,
                     ValueRange outside, Visit visit) const {
  auto [row, column] = getPlace(panel, number * lanes);
  row = row + part.firstRow;
  column = column + part.firstColumn;
  return builder.when(
      {{row, 0, part.rows}, {column, 0, part.columns}}, outside, [&] {
        return builder.buildVector(0, lanes, [&](const Index &lane) {
          Index slot = getSlot(panel, number) + lane;
          return isRowMajor ? visit(row, column + lane, slot)
                            : visit(row + lane, column, slot);
        });
      });
}

Walk Walk::choose(KernelBuilder &builder, Panel panel, const MatrixPart &part,
                  int64_t maxLanes, Visit visit) {
  Walk best = {};
  double leastCost = std::numeric_limits<double>::infinity();
  for (bool isRowMajor : {true, false}) {
    panel.isRowMajor = isRowMajor;
    for (int64_t lanes :
         {int64_t{1},
          std::gcd(maxLanes, isRowMajor ? part.columns : part.rows)}) {
      Walk walk{isRowMajor, lanes};
      double cost = builder.dryRun([&] {
        walk.build(
            builder, panel, part, builder.thread, {},
            [&](const Index &row, const Index &column, const Index &slot) {
              visit(row, column, slot);
              return Elements();
            });
      }) / static_cast<double>(lanes);
      if (cost < leastCost) {
        leastCost = cost;
        best = walk;
      }
    }
  }
  return best;
}

//===----------------------------------------------------------------------===//
// Asynchronous copies
//===----------------------------------------------------------------------===//

/// Whether the vector is an aligned load or zero, or a choice between such, as
/// the padding of a convolution gives.
static bool isLoadOrZero(Value vector, uint64_t bytes) {
  if (auto load = vector.getDefiningOp<LLVM::LoadOp>())
    return load.getAlignment() >= bytes;
  if (auto choice = vector.getDefiningOp<scf::IfOp>())
    return choice.getNumResults() == 1 &&
           isLoadOrZero(choice.thenYield().getOperand(0), bytes) &&
           isLoadOrZero(choice.elseYield().getOperand(0), bytes);
  return matchPattern(vector, m_PosZeroFloat()) ||
         matchPattern(vector, m_Zero());
}

/// Builds the address that such a vector is loaded from, which is null for
/// zero. The loads themselves are left without a use.
static Value getSource(OpBuilder &builder, Value vector, Type pointer) {
  if (auto load = vector.getDefiningOp<LLVM::LoadOp>())
    return load.getAddr();
  if (!vector.getDefiningOp<scf::IfOp>())
    return LLVM::ZeroOp::create(builder, vector.getLoc(), pointer);
  auto choice = cast<scf::IfOp>(builder.clone(*vector.getDefiningOp()));
  OpBuilder::InsertionGuard guard(builder);
  for (scf::YieldOp yield : {choice.thenYield(), choice.elseYield()}) {
    builder.setInsertionPoint(yield);
    yield.setOperand(0, getSource(builder, yield.getOperand(0), pointer));
  }
  choice.getResult(0).setType(pointer);
  return choice.getResult(0);
}

/// Stores the vector in the panel with `cp.async`, if that can bring it.
static bool copyAsync(KernelBuilder &builder, Value vector, const Panel &panel,
                      const Index &slot) {
  int64_t bytes = getNumLanes(vector) * getElementBytes(panel.element);
  if (bytes < kMinAsyncBytes || !isLoadOrZero(vector, bytes))
    return false;
  OpBuilder &b = builder.getOpBuilder();
  Type pointer = b.getType<LLVM::LLVMPointerType>(kGlobalAddressSpace);
  Value source = getSource(b, vector, pointer), bytesToRead;
  // What the instruction does not read, it fills with zeros.
  if (!vector.getDefiningOp<LLVM::LoadOp>())
    bytesToRead = builder.select(
        builder.create<LLVM::ICmpOp>(LLVM::ICmpPredicate::eq, source,
                                     builder.create<LLVM::ZeroOp>(pointer)),
        builder.constant(b.getI32Type(), 0),
        builder.constant(b.getI32Type(), bytes));
  // Only whole vectors may bypass L1.
  builder.create<NVVM::CpAsyncOp>(
      panel.buffer.getAddress(builder, slot), source, bytes,
      bytes == kVectorBytes ? NVVM::LoadCacheModifierKind::CG
                            : NVVM::LoadCacheModifierKind::CA,
      bytesToRead);
  return true;
}

//===----------------------------------------------------------------------===//
// Pipeline
//===----------------------------------------------------------------------===//

Value Pipeline::read(const Stream &stream, const Index &row,
                     const Index &column) {
  Value tensor = stream.matrix.tensor;
  Value element = builder.read(tensor, stream.matrix.getIndex(row, column));
  return builder.splat(
      convertWidth(builder, element, stream.panel.element,
                   getElementTypeOrSelf(tensor).isUnsignedInteger()),
      builder.getLanes());
}

void Pipeline::add(const Matrix &matrix, const Index &firstRow, Panel panel,
                   int64_t columnPadding) {
  Stream stream{matrix, firstRow, std::move(panel), {}};
  MatrixPart part{matrix.rows, matrix.columns, firstRow,
                  builder.makeUnknown(steps) * stream.panel.columns};
  stream.walk =
      Walk::choose(builder, stream.panel, part,
                   kVectorBytes / getElementBytes(stream.panel.element),
                   [&](const Index &row, const Index &column, const Index &) {
                     return Elements{read(stream, row, column)};
                   });
  stream.panel.isRowMajor = stream.walk.isRowMajor;
  if (!stream.walk.isRowMajor)
    stream.panel.padding = columnPadding;
  stream.panel.allocate(builder, stages);
  streams.push_back(std::move(stream));
}

Panel Pipeline::getPanel(const Stream &stream, const Index &step) const {
  Panel panel = stream.panel;
  panel.first = step.mod(stages) * panel.getSize();
  return panel;
}

SmallVector<Panel> Pipeline::getPanels(const Index &step) const {
  return llvm::map_to_vector(
      streams, [&](const Stream &stream) { return getPanel(stream, step); });
}

static int64_t countVectors(const Panel &panel, const Walk &walk) {
  return panel.rows * panel.columns / walk.lanes;
}

/// Begins this thread's copies. It returns the vectors that go through
/// registers, and lists them in `fetched`.
Elements Pipeline::fetch(const Index &step, SmallVectorImpl<Fetched> &fetched) {
  Elements vectors;
  for (const Stream &stream : streams) {
    const Walk &walk = stream.walk;
    Panel panel = getPanel(stream, step);
    MatrixPart part{stream.matrix.rows, stream.matrix.columns, stream.firstRow,
                    step * panel.columns};
    Value zero = builder.zero(getLaneType(panel.element, walk.lanes));
    int64_t count = countVectors(panel, walk);
    for (int64_t first = 0; first < count; first += builder.getThreads()) {
      Index number = builder.thread + first;
      auto fetchVector = [&] {
        Elements vector = walk.build(
            builder, panel, part, number, zero,
            [&](const Index &row, const Index &column, const Index &) {
              return Elements{read(stream, row, column)};
            });
        if (copyAsync(builder, vector.front(), panel,
                      walk.getSlot(panel, number)))
          return Elements();
        fetched.push_back({stream, number});
        return vector;
      };
      vectors.append(builder.when({{number, 0, count}}, {}, fetchVector));
    }
  }
  return vectors;
}

void Pipeline::copy(const Index &step, function_ref<void()> meanwhile) {
  SmallVector<Fetched> fetched;
  Elements vectors = builder.when({{step, 0, steps}}, {}, [&] {
    // The tighter range saves a test of each vector's column.
    return fetch(step.getMax() < steps
                     ? step
                     : builder.variable(builder.materializeNarrow(step),
                                        step.getMin(), steps - 1),
                 fetched);
  });
  // Every step commits a group, even an empty one, as waits count groups.
  builder.create<NVVM::CpAsyncCommitGroupOp>();
  meanwhile();
  builder.when({{step, 0, steps}}, [&] {
    for (auto [place, vector] : llvm::zip_equal(fetched, vectors)) {
      const Walk &walk = place.stream.walk;
      Panel panel = getPanel(place.stream, step);
      builder.when({{place.number, 0, countVectors(panel, walk)}}, [&] {
        builder.buildVector(0, walk.lanes, [&](const Index &lane) {
          panel.buffer.store(builder, walk.getSlot(panel, place.number) + lane,
                             vector);
          return Elements();
        });
      });
    }
  });
}

void Pipeline::start() {
  builder.loop(ahead, [&](const Index &step) { copy(step, [] {}); });
}

/// The one barrier both publishes this step's panels and frees those of the
/// step before, which the next copies overwrite.
Elements Pipeline::run(const Index &step,
                       function_ref<Elements(ArrayRef<Panel>)> compute) {
  builder.create<NVVM::CpAsyncWaitGroupOp>(ahead - 1);
  builder.barrier();
  Elements results;
  copy(step + ahead, [&] { results = compute(getPanels(step)); });
  return results;
}
