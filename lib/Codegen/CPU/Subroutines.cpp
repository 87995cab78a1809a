//===- Subroutines.cpp - Code that kernels of any shape share -------------===//

#include "Codegen/CPU/Subroutines.h"

#include "Codegen/ElementEmitter.h"
#include "Codegen/HostProgram.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

using Elements = ElementBuilder::Elements;

/// `signature` has a 'p' for each pointer and an 'i' for each integer.
template <typename Body>
static Subroutine define(std::string name, StringRef signature, int64_t lanes,
                         Body body) {
  return {std::move(name), [=](Location loc, const Target &target) {
            Builder types(loc.getContext());
            auto arguments = llvm::map_to_vector(signature, [&](char kind) {
              return kind == 'p' ? types.getType<LLVM::LLVMPointerType>()
                                 : Type(types.getI64Type());
            });
            LLVM::LLVMFuncOp function = createFunction(loc, {}, arguments);
            ElementEmitter builder(&function.front(), loc, target.vectorBytes);
            builder.withLanes(lanes, 0, 1, [&] {
              body(builder, function.getArguments(), target);
              return Elements();
            });
            builder.create<LLVM::ReturnOp>(ValueRange());
            return function;
          }};
}

/// The same memory, from an offset that is known only when the code runs.
static Buffer advance(LoopBuilder &builder, Buffer buffer, Value offset) {
  buffer.pointer = builder.create<LLVM::GEPOp>(
      buffer.pointer.getType(), buffer.element, buffer.pointer, offset);
  return buffer;
}

Subroutine cpu::getTileTranspose(int64_t elementBytes, int64_t lanes) {
  auto body = [=](LoopBuilder &builder, ValueRange arguments, const Target &) {
    Type element = builder.getOpBuilder().getIntegerType(elementBytes * 8);
    Buffer tile{arguments[0], element}, target{arguments[1], element};
    Index lane = Index::lane(lanes);
    Elements rows;
    for (int64_t row : llvm::seq(lanes))
      rows.push_back(tile.load(builder, row * lanes + lane));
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
      target = advance(builder, target, arguments[2]);
    }
  };
  return define(
      llvm::formatv("transpose_{0}x{0}xi{1}", lanes, elementBytes * 8), "ppi",
      lanes, body);
}

static Value add(LoopBuilder &builder, Value lhs, Value rhs) {
  if (isa<FloatType>(getElementTypeOrSelf(lhs)))
    return builder.create<arith::AddFOp>(lhs, rhs);
  return builder.create<arith::AddIOp>(lhs, rhs);
}

static Value multiplyAdd(LoopBuilder &builder, const Target &target, Value lhs,
                         Value rhs, Value sum) {
  if (!isa<FloatType>(getElementTypeOrSelf(lhs)))
    return add(builder, builder.create<arith::MulIOp>(lhs, rhs), sum);
  if (target.hasFma)
    return builder.create<math::FmaOp>(lhs, rhs, sum);
  return add(builder, builder.create<arith::MulFOp>(lhs, rhs), sum);
}

static Value multiplyAddPairs(LoopBuilder &builder, Value lhs, Value rhs,
                              Value sum) {
  OpBuilder &b = builder.getOpBuilder();
  int64_t lanes = getNumLanes(sum);
  bool isFloat = getElementTypeOrSelf(sum).isF32();
  Type pairs =
      getLaneType(isFloat ? Type(b.getBF16Type()) : b.getI16Type(), 2 * lanes);
  Elements operands = {builder.create<LLVM::BitcastOp>(pairs, lhs),
                       builder.create<LLVM::BitcastOp>(pairs, rhs)};
  auto call = [&](StringRef name, ValueRange arguments) {
    return builder
        .create<LLVM::CallIntrinsicOp>(
            sum.getType(), b.getStringAttr("llvm.x86." + name), arguments)
        .getResults();
  };
  if (isFloat)
    return call("avx512bf16.dpbf16ps.512", {sum, operands[0], operands[1]});
  return add(builder, sum,
             call(lanes == 16  ? "avx512.pmaddw.d.512"
                  : lanes == 8 ? "avx2.pmadd.wd"
                               : "sse2.pmadd.wd",
                  operands));
}

static std::string getName(const TileProduct &product) {
  std::string name = llvm::formatv("product_{0}x{1}x{2}", product.tile.rows,
                                   product.tile.getColumns(), product.sum);
  if (product.isPaired)
    name += "_paired";
  if (product.lhsStep != 0)
    name += llvm::formatv("_step{0}", product.lhsStep);
  if (product.isRhsDense)
    name += "_dense";
  if (product.prefetchInterval != 0)
    name += llvm::formatv("_prefetch{0}", product.prefetchInterval);
  return name;
}

Subroutine cpu::getTileProduct(const TileProduct &product) {
  Type sum = product.sum;
  RegisterTile tile = product.tile;
  Type element =
      product.isPaired ? IntegerType::get(sum.getContext(), 32) : sum;
  auto body = [=](LoopBuilder &builder, ValueRange arguments,
                  const Target &target) {
    Buffer rowTable{arguments[0], arguments[0].getType()};
    Buffer offsets{arguments[1], arguments[2].getType()};
    Buffer ahead{arguments[9], builder.getOpBuilder().getI8Type()};
    Index depth = builder.variable(arguments[2], 1, kElementLimit);
    Value rhsStride = product.isRhsDense
                          ? builder.materialize(tile.getColumns())
                          : arguments[4];
    auto at = [&](int64_t vector) {
      return vector * tile.lanes + Index::lane(tile.lanes);
    };
    SmallVector<Buffer> rows;
    for (int64_t row : llvm::seq(tile.rows))
      rows.push_back({rowTable.load(builder, row), element});

    // The sums are followed by the address of B's next row.
    auto addRun = [&](const Index &first, int64_t terms, Elements state) {
      Value offset = offsets.load(builder, first * 2);
      for (int64_t term : llvm::seq(terms)) {
        Buffer rhs{state.back(), element};
        Elements columns;
        for (int64_t vector : llvm::seq(tile.vectors))
          columns.push_back(rhs.load(builder, at(vector)));
        if (product.prefetchInterval != 0 &&
            term % product.prefetchInterval == 0)
          advance(builder, ahead, offsets.load(builder, (first + term) * 2 + 1))
              .prefetch(builder, 0);
        Value *total = state.begin();
        for (const Buffer &row : rows) {
          Value lhs = builder.splat(advance(builder, row, offset)
                                        .load(builder, term * product.lhsStep),
                                    tile.lanes);
          for (Value column : columns) {
            *total = product.isPaired
                         ? multiplyAddPairs(builder, lhs, column, *total)
                         : multiplyAdd(builder, target, lhs, column, *total);
            ++total;
          }
        }
        state.back() = advance(builder, rhs, rhsStride).pointer;
      }
      return state;
    };
    Elements state(tile.rows * tile.vectors,
                   builder.zero(getLaneType(sum, tile.lanes)));
    state.push_back(arguments[3]);
    Index runs = product.lhsStep != 0 ? depth.floorDiv(kRunTerms) : 0;
    if (product.lhsStep != 0)
      state =
          builder.loop(0, runs, state, [&](const Index &run, ValueRange old) {
            return addRun(run * kRunTerms, kRunTerms, old);
          });
    state = builder.loop(
        runs * kRunTerms, depth, state,
        [&](const Index &k, ValueRange old) { return addRun(k, 1, old); });

    Buffer result{arguments[5], sum}, addend{arguments[7], sum};
    for (int64_t row : llvm::seq(tile.rows)) {
      for (int64_t vector : llvm::seq(tile.vectors))
        result.store(builder, at(vector),
                     add(builder, state[row * tile.vectors + vector],
                         addend.load(builder, at(vector))));
      result = advance(builder, result, arguments[6]);
      addend = advance(builder, addend, arguments[8]);
    }
  };
  return define(getName(product), "ppipipipip", tile.lanes, body);
}
