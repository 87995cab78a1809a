//===- KernelInterfaceTest.cpp - Ops that supply their own kernels --------===//
//
// This file is compiled twice, for the CPU and for the emulated GPU.
//
//===----------------------------------------------------------------------===//

#include "treadle/Client/Client.h"
#include "treadle/Dialect/Treadle/IR/Kernels.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <algorithm>
#include <cstdlib>
#include <gtest/gtest.h>
#include <numeric>

namespace kernel_test {

using namespace mlir;
using namespace treadle;
using Numbers = std::vector<int64_t>;

/// Each test says here what its op does.
Indexing testIndexing;
std::function<void(Operation *, KernelStrategies &)> addTestStrategies;

template <typename Self, template <typename> class... Traits>
struct TestOp : Op<Self, OpTrait::VariadicOperands, OpTrait::VariadicResults,
                   MemoryEffectOpInterface::Trait, IndexingOpInterface::Trait,
                   Traits...> {
  using TestOp::Op::Op;

  static ArrayRef<StringRef> getAttributeNames() { return {}; }
  void getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &) {}
  Indexing getIndexing() { return testIndexing; }
  void addCpuStrategies(KernelStrategies &strategies) {
    addTestStrategies(*this, strategies);
  }
  void addCudaStrategies(KernelStrategies &strategies) {
    addTestStrategies(*this, strategies);
  }
};

struct PlainOp : TestOp<PlainOp, CpuKernelOpInterface::Trait,
                        CudaKernelOpInterface::Trait> {
  using TestOp::TestOp;
  static StringRef getOperationName() { return "test.plain"; }
};

struct InPlaceOp
    : TestOp<InPlaceOp, CpuKernelOpInterface::Trait,
             CudaKernelOpInterface::Trait, DestinationStyleOpInterface::Trait> {
  using TestOp::TestOp;
  static StringRef getOperationName() { return "test.in_place"; }
  MutableOperandRange getDpsInitsMutable() { return {*this, 0, 1}; }
};

struct CpuOnlyOp : TestOp<CpuOnlyOp, CpuKernelOpInterface::Trait> {
  using TestOp::TestOp;
  static StringRef getOperationName() { return "test.cpu_only"; }
};

struct CudaOnlyOp : TestOp<CudaOnlyOp, CudaKernelOpInterface::Trait> {
  using TestOp::TestOp;
  static StringRef getOperationName() { return "test.cuda_only"; }
};

struct TestDialect : Dialect {
  explicit TestDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<TestDialect>()) {
    addOperations<CpuOnlyOp, CudaOnlyOp, InPlaceOp, PlainOp>();
  }
  static StringRef getDialectNamespace() { return "test"; }
};

Numbers countFromZero(size_t size) {
  Numbers numbers(size);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// Runs a program that takes 0, 1, 2 and so on, and has one result.
absl::StatusOr<Numbers> run(const std::string &text,
                            const char *strategies = "") {
  static auto client = Client::create(TEST_PLATFORM).value();
  auto dialects = std::make_shared<DialectRegistry>();
  dialects->insert<TestDialect>();
  setenv("TREADLE_STRATEGY", strategies, /*overwrite=*/1);
  auto program = client->compile(text, {.dialects = dialects});
  unsetenv("TREADLE_STRATEGY");
  if (!program.ok())
    return program.status();
  Numbers input = countFromZero(
      (*program)->getArgumentShapes()[0].getByteSize() / sizeof(int64_t));
  Numbers result((*program)->getResultShape().getByteSize() / sizeof(int64_t));
  if (absl::Status status = (*program)->call({input.data()}, {result.data()});
      !status.ok())
    return status;
  EXPECT_EQ(input, countFromZero(input.size()));
  return result;
}

#define EXPECT_REFUSED(outcome, text)                                          \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, text,                              \
                      std::string((outcome).status().message()))

/// Adds a strategy that stores `compute(builder, i)` at each i of 7.
void addMap(
    Operation *op, KernelStrategies &strategies, StringRef name,
    const std::function<Value(ElementBuilder &, const Index &)> &compute) {
  strategies.addParallelLoop(
      name, 7, [=](LoopNestBuilder &builder, ArrayRef<Index> index) {
        builder.storeResult(op->getResult(0), index,
                            compute(builder.getElementBuilder(), index[0]));
        return success();
      });
}

void addReverse(Operation *op, KernelStrategies &strategies) {
  addMap(op, strategies, "test.reverse",
         [=](ElementBuilder &builder, const Index &i) {
           return builder.read(op->getOperand(0), 6 - i);
         });
}

/// The barriers keep the squares and the differences in the arena, where one
/// could take the other's memory.
std::string getReversal(const std::string &op = "test.plain") {
  return R"(func.func @main(%x: tensor<7xi64>) -> tensor<7xi64> {
    %0 = treadle.mul %x, %x : tensor<7xi64>
    %1 = treadle.barrier (%0) : (tensor<7xi64>) -> tensor<7xi64>
    %2 = ")" +
         op + R"("(%1) : (tensor<7xi64>) -> tensor<7xi64>
    %3 = treadle.sub %2, %1 : tensor<7xi64>
    %4 = treadle.barrier (%3) : (tensor<7xi64>) -> tensor<7xi64>
    %5 = treadle.add %4, %x : tensor<7xi64>
    return %5 : tensor<7xi64>
  })";
}
const Numbers reversed = {36, 25, 14, 3, -8, -19, -30};

TEST(KernelInterface, EachLoopKindReadsAnOperandThatIsStillWhole) {
  addTestStrategies = addReverse;
  for (LoopKind kind : {LoopKind::Sequence, LoopKind::Scan,
                        LoopKind::Contraction, LoopKind::Reduction}) {
    testIndexing = {kind, 1, {Access::Partial}};
    EXPECT_EQ(run(getReversal()).value(), reversed);
  }
}

TEST(KernelInterface, AnOpWithoutOperandsGetsAKernel) {
  testIndexing = {LoopKind::Sequence, 1, {}};
  addTestStrategies = [](Operation *op, KernelStrategies &strategies) {
    addMap(op, strategies, "test.triples",
           [](ElementBuilder &builder, const Index &i) {
             return builder.materialize(i * 3);
           });
  };
  EXPECT_EQ(run(R"(func.func @main(%x: tensor<7xi64>) -> tensor<7xi64> {
    %0 = "test.plain"() : () -> tensor<7xi64>
    %1 = treadle.add %0, %x : tensor<7xi64>
    return %1 : tensor<7xi64>
  })")
                .value(),
            (Numbers{0, 4, 8, 12, 16, 20, 24}));
}

TEST(KernelInterface, AnUpdateKeepsTheRestAndTheOldValue) {
  testIndexing = {LoopKind::Update, 1, {Access::Partial}};
  addTestStrategies = [](Operation *op, KernelStrategies &strategies) {
    strategies.addParallelLoop(
        "test.diagonal", 3, [=](LoopNestBuilder &builder, ArrayRef<Index> i) {
          builder.storeResult(op->getResult(0), {i[0], i[0]},
                              builder.getElementBuilder().materialize(100));
          return success();
        });
  };
  EXPECT_EQ(run(R"(func.func @main(%x: tensor<3x3xi64>) -> tensor<3x3xi64> {
    %0 = treadle.mul %x, %x : tensor<3x3xi64>
    %1 = "test.in_place"(%0) : (tensor<3x3xi64>) -> tensor<3x3xi64>
    %2 = treadle.add %1, %0 : tensor<3x3xi64>
    return %2 : tensor<3x3xi64>
  })")
                .value(),
            (Numbers{100, 2, 8, 18, 116, 50, 72, 98, 164}));
}

/// For each row, counts the elements in each of 5 bins, and gives the last.
LogicalResult buildHistogram(Operation *op, LoopNestBuilder &builder,
                             const Index &row) {
  ElementBuilder &elements = builder.getElementBuilder();
  OpBuilder &b = elements.getOpBuilder();
  auto forEach = [&](int64_t count, function_ref<void(const Index &)> body) {
    builder.loop(0, count, {}, [&](const Index &i, ValueRange) {
      body(i);
      return Elements();
    });
  };
  auto counts = builder.allocateScratch(b.getI64Type(), 5);
  forEach(5, [&](const Index &bin) {
    builder.store(counts, bin, elements.materialize(0));
  });
  forEach(31, [&](const Index &i) {
    Index bin =
        builder.toIndex(elements.read(op->getOperand(0), {row, i}), 0, 4);
    Value old = builder.load(counts, bin);
    builder.store(
        counts, bin,
        arith::AddIOp::create(b, op->getLoc(), old, elements.materialize(1)));
  });
  forEach(5, [&](const Index &bin) {
    builder.storeResult(op->getResult(0), {row, bin},
                        builder.load(counts, bin));
  });
  builder.storeResult(op->getResult(1), {row, 0},
                      elements.read(op->getOperand(0), {row, 30}));
  return success();
}

TEST(KernelInterface, ParallelIterationsHaveTheirOwnScratch) {
  addTestStrategies = [](Operation *op, KernelStrategies &strategies) {
    strategies.addParallelLoop(
        "test.histogram", 1009,
        [=](LoopNestBuilder &builder, ArrayRef<Index> index) {
          return buildHistogram(op, builder, index[0]);
        });
  };
  constexpr char program[] = R"(
  func.func @main(%x: tensor<1009x31xi64>) -> tensor<1009x6xi64> {
    %modulus = treadle.constant dense<11> : tensor<1009x31xi64>
    %shift = treadle.constant dense<3> : tensor<1009x31xi64>
    %0 = treadle.rem %x, %modulus : tensor<1009x31xi64>
    %1 = treadle.sub %0, %shift : tensor<1009x31xi64>
    %2:2 = "test.plain"(%1) : (tensor<1009x31xi64>) -> (tensor<1009x5xi64>, tensor<1009x1xi64>)
    %3 = treadle.concatenate %2#0, %2#1 dimension 1 : (tensor<1009x5xi64>, tensor<1009x1xi64>) -> tensor<1009x6xi64>
    return %3 : tensor<1009x6xi64>
  })";
  Numbers expected(size_t{1009} * 6);
  for (int64_t x : countFromZero(size_t{1009} * 31)) {
    ++expected[x / 31 * 6 + std::clamp<int64_t>(x % 11 - 3, 0, 4)];
    expected[x / 31 * 6 + 5] = x % 11 - 3;
  }
  testIndexing = {LoopKind::Sequence, 1, {Access::Repeated}};
  EXPECT_EQ(run(program).value(), expected);
}

TEST(KernelInterface, AnOpWithAnEpilogueHasOneResult) {
  testIndexing = {LoopKind::Scan, 1, {Access::Partial}};
  addTestStrategies = addReverse;
  constexpr char program[] = R"(
  func.func @main(%x: tensor<7xi64>) -> tensor<7xi64> {
    %0:2 = "test.plain"(%x) : (tensor<7xi64>) -> (tensor<7xi64>, tensor<7xi64>)
    return %0#0 : tensor<7xi64>
  })";
  EXPECT_REFUSED(run(program), "as the op has several results");
}

TEST(KernelInterface, AReductionCannotPromiseToVisitItsOperand) {
  testIndexing = {LoopKind::Reduction, 1, {Access::Permuted}};
  addTestStrategies = addReverse;
  EXPECT_REFUSED(run(getReversal()), "needs the access Partial");
}

TEST(KernelInterface, ATargetWithoutAKernelIsALocatedError) {
  testIndexing = {LoopKind::Sequence, 1, {Access::Partial}};
  addTestStrategies = addReverse;
  bool isCpu = StringRef(TEST_PLATFORM) == "cpu";
  EXPECT_EQ(
      run(getReversal(isCpu ? "test.cpu_only" : "test.cuda_only")).value(),
      reversed);
  auto outcome = run(getReversal(isCpu ? "test.cuda_only" : "test.cpu_only"));
  EXPECT_REFUSED(outcome, "program:4:");
  EXPECT_REFUSED(outcome, isCpu
                              ? "'test.cuda_only' op has no kernel for the CPU"
                              : "'test.cpu_only' op has no kernel for CUDA");
}

void addRefusal(Operation *, KernelStrategies &strategies) {
  strategies.addParallelLoop("test.never", 7,
                             [](LoopNestBuilder &builder, ArrayRef<Index>) {
                               return builder.reject("needs an even size");
                             });
}

TEST(KernelInterface, ARejectedStrategyIsNeverKept) {
  testIndexing = {LoopKind::Sequence, 1, {Access::Partial}};
  addTestStrategies = addRefusal;
  EXPECT_REFUSED(run(getReversal()),
                 "; the strategy 'test.never' needs an even size");
}

TEST(KernelInterface, TheCheapestStrategyIsKeptUnlessAnotherIsForced) {
  testIndexing = {LoopKind::Sequence, 1, {Access::Partial}};
  addTestStrategies = [](Operation *op, KernelStrategies &strategies) {
    addRefusal(op, strategies);
    // It gives other values, so that the result shows which one ran.
    addMap(op, strategies, "test.dear",
           [=](ElementBuilder &builder, const Index &i) {
             Value x = builder.read(op->getOperand(0), i);
             Value one = builder.materialize(1);
             for (int step = 0; step < 20; ++step)
               x = arith::AddIOp::create(builder.getOpBuilder(), op->getLoc(),
                                         x, one);
             return x;
           });
    addReverse(op, strategies);
  };
  EXPECT_EQ(run(getReversal()).value(), reversed);
  EXPECT_EQ(run(getReversal(), "test.never").value(), reversed);
  EXPECT_EQ(run(getReversal(), "loop,test.dear").value(),
            (Numbers{20, 21, 22, 23, 24, 25, 26}));
  EXPECT_REFUSED(run(getReversal(), "test.deer"),
                 "sort-bitonic, test.dear, test.never, test.reverse, ");
}

} // namespace kernel_test
