//===- FusionNumbering.cpp - Find the fusions that are equal --------------===//

#include "Dialect/Treadle/Transforms/FusionNumbering.h"

using namespace mlir;
using namespace treadle;

static llvm::hash_code hashBody(FusionOp fusion) {
  llvm::hash_code hash(0);
  fusion.getBody().walk([&](Operation *op) {
    hash = llvm::hash_combine(
        hash,
        OperationEquivalence::computeHash(
            op, [](Value operand) { return hash_value(operand.getType()); },
            OperationEquivalence::ignoreHashValue,
            OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

size_t FusionNumbering::get(FusionOp fusion) {
  auto &candidates = numbersByHash[hashBody(fusion)];
  for (size_t number : candidates)
    if (distinct[number].getTiles() == fusion.getTiles() &&
        OperationEquivalence::isRegionEquivalentTo(
            &distinct[number].getBody(), &fusion.getBody(),
            OperationEquivalence::IgnoreLocations))
      return number;
  distinct.push_back(fusion);
  return candidates.emplace_back(distinct.size() - 1);
}
