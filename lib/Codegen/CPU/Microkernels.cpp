//===- Microkernels.cpp - Inner loops that kernels of any shape call ------===//

#include "Codegen/CPU/Microkernels.h"

#include "Codegen/CPU/Tuning.h"
#include "Codegen/ElementEmitter.h"
#include "Codegen/LLVMLowering.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

#include <array>
#include <bit>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

/// `Arguments` is a struct of values alone. Its fields, in order, are both the
/// operands of the call and the parameters that `body` gets.
template <typename Arguments, typename Body>
static MicrokernelCall makeCall(std::string name, const Arguments &arguments,
                                int64_t lanes, Body body) {
  using Fields = std::array<Value, sizeof(Arguments) / sizeof(Value)>;
  auto operands = llvm::to_vector_of<Value>(std::bit_cast<Fields>(arguments));
  auto build = [=, types = llvm::to_vector(TypeRange(ValueRange(operands)))](
                   Location loc, const Target &target) {
    LLVM::LLVMFuncOp function = createFunction(loc, {}, types);
    Fields parameters;
    llvm::copy(function.getArguments(), parameters.begin());
    ElementEmitter builder(&function.front(), loc, target.vectorBytes);
    builder.withLanes(lanes, 0, 1, [&] {
      body(builder, std::bit_cast<Arguments>(parameters), target);
      return Elements();
    });
    builder.create<LLVM::ReturnOp>(ValueRange());
    return function;
  };
  return {{std::move(name), build}, operands};
}

/// Moves the start of a buffer by an offset that is a value, and not an Index.
static Buffer advance(LoopBuilder &builder, Buffer buffer, Value offset) {
  buffer.pointer = builder.create<LLVM::GEPOp>(
      buffer.pointer.getType(), buffer.element, buffer.pointer, offset);
  return buffer;
}

MicrokernelCall cpu::getTransposeCall(int64_t elementBytes, int64_t lanes,
                                      const TransposeArguments &arguments) {
  auto body = [=](LoopBuilder &builder, TransposeArguments in, const Target &) {
    Type element = builder.getOpBuilder().getIntegerType(elementBytes * 8);
    Buffer source{in.source, element}, target{in.target, element};
    Index lane = Index::lane(lanes);
    Elements rows;
    for (int64_t row : llvm::seq(lanes))
      rows.push_back(source.load(builder, row * lanes + lane));
    // Each round exchanges one bit of the row with that bit of the column.
    for (int64_t bit = 1; bit < lanes; bit *= 2) {
      Elements before = rows;
      for (int64_t row : llvm::seq(lanes)) {
        auto picks = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t column) {
          return ((column & bit) != 0 ? lanes : 0) + (column & ~bit) +
                 (row & bit);
        });
        rows[row] = builder.create<vector::ShuffleOp>(before[row & ~bit],
                                                      before[row | bit], picks);
      }
    }
    for (Value row : rows) {
      target.store(builder, lane, row);
      target = advance(builder, target, in.targetStride);
    }
  };
  return makeCall(
      llvm::formatv("transpose_{0}x{0}xi{1}", lanes, elementBytes * 8),
      arguments, lanes, body);
}

static std::string getName(const MatmulVariant &variant) {
  std::string name =
      llvm::formatv("matmul_{0}x{1}x{2}", variant.block.mr,
                    variant.block.getNr(), variant.accumulatorType);
  if (variant.dot)
    name += llvm::formatv("_{0}", variant.dot->name);
  if (variant.lhsStep != 0)
    name += llvm::formatv("_step{0}", variant.lhsStep);
  if (variant.isRhsDense)
    name += "_dense";
  if (variant.prefetchInterval != 0)
    name += llvm::formatv("_prefetch{0}", variant.prefetchInterval);
  return name;
}

MicrokernelCall cpu::getMatmulCall(const MatmulVariant &variant,
                                   const MatmulArguments &arguments) {
  Type type = variant.accumulatorType;
  RegisterBlock block = variant.block;
  Type element = variant.dot ? IntegerType::get(type.getContext(), 32) : type;
  auto body = [=](LoopBuilder &builder, MatmulArguments in,
                  const Target &target) {
    Buffer rowTable{in.lhsRows, in.lhsRows.getType()};
    Buffer offsets{in.offsets, builder.getOpBuilder().getI64Type()};
    Buffer prefetched{in.prefetchBase, builder.getOpBuilder().getI8Type()};
    Index kCount = builder.variable(in.kCount, 1, kElementLimit);
    Value rhsStride =
        variant.isRhsDense ? builder.materialize(block.getNr()) : in.rhsStride;
    auto at = [&](int64_t vector) {
      return vector * block.lanes + Index::lane(block.lanes);
    };
    SmallVector<Buffer> rows;
    for (int64_t row : llvm::seq(block.mr))
      rows.push_back({rowTable.load(builder, row), element});

    // Adds `count` outer products of a column of A and a row of B. The state is
    // the accumulators, followed by the address of the next row of B.
    auto addSteps = [&](const Index &first, int64_t count, Elements state) {
      Value offset = offsets.load(builder, first * 2);
      for (int64_t step : llvm::seq(count)) {
        Buffer rhs{state.back(), element};
        Elements columns;
        for (int64_t vector : llvm::seq(block.vectors))
          columns.push_back(rhs.load(builder, at(vector)));
        if (variant.prefetchInterval != 0 &&
            step % variant.prefetchInterval == 0)
          advance(builder, prefetched,
                  offsets.load(builder, (first + step) * 2 + 1))
              .prefetch(builder, 0);
        Value *accumulator = state.begin();
        for (const Buffer &row : rows) {
          Value lhs = builder.splat(advance(builder, row, offset)
                                        .load(builder, step * variant.lhsStep),
                                    block.lanes);
          for (Value column : columns) {
            *accumulator = multiplyAdd(builder, target, variant.dot, lhs,
                                       column, *accumulator);
            ++accumulator;
          }
        }
        state.back() = advance(builder, rhs, rhsStride).pointer;
      }
      return state;
    };
    Elements state(block.mr * block.vectors,
                   builder.zero(getLaneType(type, block.lanes)));
    state.push_back(in.rhs);
    Index unrolled = variant.lhsStep != 0 ? kCount.floorDiv(kUnrollK) : 0;
    state =
        builder.loop(0, unrolled, state, [&](const Index &i, ValueRange old) {
          return addSteps(i * kUnrollK, kUnrollK, old);
        });
    state = builder.loop(
        unrolled * kUnrollK, kCount, state,
        [&](const Index &k, ValueRange old) { return addSteps(k, 1, old); });

    Buffer result{in.result, type}, addend{in.addend, type};
    for (int64_t row : llvm::seq(block.mr)) {
      for (int64_t vector : llvm::seq(block.vectors))
        result.store(builder, at(vector),
                     add(builder, state[row * block.vectors + vector],
                         addend.load(builder, at(vector))));
      result = advance(builder, result, in.resultStride);
      addend = advance(builder, addend, in.addendStride);
    }
  };
  return makeCall(getName(variant), arguments, block.lanes, body);
}
