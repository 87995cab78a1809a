//===- SlowInstructions.cpp - Steer LLVM away from poor choices -----------===//

#include "Codegen/Host/SlowInstructions.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

/// LLVM orders the zeros of a scalar maximum by branching on a sign. Here it is
/// taken both ways round, which differ only for zeros and NaNs.
static void expandScalarExtreme(IntrinsicInst &call) {
  Value *lhs = call.getArgOperand(0), *rhs = call.getArgOperand(1);
  Type *type = call.getType();
  if ((!type->isFloatTy() && !type->isDoubleTy()) || isa<Constant>(lhs) ||
      isa<Constant>(rhs))
    return;
  bool isMaximum = call.getIntrinsicID() == Intrinsic::maximum;
  IRBuilder<> b(&call);
  auto pickBits = [&](Value *first, Value *second) {
    Value *wins = isMaximum ? b.CreateFCmpOGT(first, second)
                            : b.CreateFCmpOLT(first, second);
    return b.CreateBitCast(b.CreateSelect(wins, first, second),
                           b.getIntNTy(type->getScalarSizeInBits()));
  };
  Value *one = pickBits(lhs, rhs), *other = pickBits(rhs, lhs);
  Value *ordered = b.CreateBitCast(
      isMaximum ? b.CreateAnd(one, other) : b.CreateOr(one, other), type);
  call.replaceAllUsesWith(b.CreateSelect(b.CreateFCmpUNO(lhs, rhs),
                                         ConstantFP::getNaN(type), ordered));
  call.eraseFromParent();
}

/// Stores the first lanes of a vector as pieces of 4, 2 and 1.
static void splitMaskedStore(IntrinsicInst &call) {
  Value *vector = call.getArgOperand(0);
  auto *mask = dyn_cast<Constant>(call.getArgOperand(2));
  if (!mask)
    return;
  auto *type = cast<FixedVectorType>(vector->getType());
  auto lanes = seq(type->getNumElements());
  auto isStored = [&](unsigned lane) {
    return mask->getAggregateElement(lane)->isOneValue();
  };
  if (!std::is_partitioned(lanes.begin(), lanes.end(), isStored))
    return;
  IRBuilder<> b(&call);
  for (unsigned done = 0, count = count_if(lanes, isStored); done < count;) {
    unsigned piece = bit_floor(count - done);
    b.CreateAlignedStore(
        b.CreateShuffleVector(vector, createSequentialMask(done, piece, 0)),
        b.CreateConstGEP1_32(type->getElementType(), call.getArgOperand(1),
                             done),
        Align(1));
    done += piece;
  }
  call.eraseFromParent();
}

/// A masked load cannot take its value from a store that is still in flight, so
/// one whose lanes make up a narrower vector becomes a load of that.
static void narrowMaskedLoad(IntrinsicInst &call) {
  auto *mask = dyn_cast<Constant>(call.getArgOperand(1));
  if (!mask)
    return;
  auto *type = cast<FixedVectorType>(call.getType());
  auto lanes = seq<int>(type->getNumElements());
  auto loaded = filter_to_vector(lanes, [&](int lane) {
    return mask->getAggregateElement(lane)->isOneValue();
  });
  if (!isPowerOf2_64(loaded.size()) ||
      loaded.back() - loaded.front() + 1 != std::ssize(loaded))
    return;
  IRBuilder<> b(&call);
  Value *part = b.CreateAlignedLoad(
      FixedVectorType::get(type->getElementType(), loaded.size()),
      b.CreateConstGEP1_32(type->getElementType(), call.getArgOperand(0),
                           loaded.front()),
      Align(1));
  auto picks = map_to_vector(lanes, [&](int lane) {
    return is_contained(loaded, lane) ? lane - loaded.front() : PoisonMaskElem;
  });
  call.replaceAllUsesWith(b.CreateSelect(
      mask, b.CreateShuffleVector(part, picks), call.getArgOperand(2)));
  call.eraseFromParent();
}

/// LLVM masks a store of a choice between a new value and what was there,
/// unless the store is volatile.
static void keepWhole(StoreInst &store) {
  auto *choice = dyn_cast<SelectInst>(store.getValueOperand());
  if (choice && choice->getType()->isVectorTy() &&
      any_of(choice->operands(), IsaPred<LoadInst>))
    store.setVolatile(true);
}

void treadle::codegen::host::avoidSlowInstructions(Function &function,
                                                   bool hasMaskRegisters) {
  for (Instruction &instruction :
       make_early_inc_range(instructions(function))) {
    auto *call = dyn_cast<IntrinsicInst>(&instruction);
    Intrinsic::ID id = call ? call->getIntrinsicID() : Intrinsic::not_intrinsic;
    if (id == Intrinsic::maximum || id == Intrinsic::minimum)
      expandScalarExtreme(*call);
    else if (id == Intrinsic::masked_load)
      narrowMaskedLoad(*call);
    else if (id == Intrinsic::masked_store && !hasMaskRegisters)
      splitMaskedStore(*call);
    else if (isa<StoreInst>(instruction) && !hasMaskRegisters)
      keepWhole(cast<StoreInst>(instruction));
  }
}
