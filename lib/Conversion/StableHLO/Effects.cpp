//===- Effects.cpp - Tokens and transfers ---------------------------------===//
//
// Ops with effects keep their order by themselves, so a token needs to carry
// nothing. Between launches, its definition event does the ordering.
//
//===----------------------------------------------------------------------===//

#include "Conversion/StableHLO/Conversions.h"

#include "Dialect/Treadle/IR/ShardLayout.h"
#include "treadle/CallTargets.h"

using namespace mlir;

namespace treadle::stablehlo {

bool isToken(Type type) {
  auto opaque = dyn_cast<OpaqueType>(type);
  return opaque && opaque.getTypeData() == "token";
}

Type getTokenTensor(MLIRContext *context) {
  return RankedTensorType::get({0}, IntegerType::get(context, 1));
}

Values token(Converter &c) {
  return {c.zeros(getTokenTensor(c.source->getContext()))};
}

/// Converts a transfer whose last operand and last result are tokens.
static Values transfer(Converter &c, StringRef target,
                       ArrayRef<NamedAttribute> config = {}) {
  Type tokenType = getTokenTensor(c.source->getContext());
  if (c.operands.back().getType() != tokenType || c.types.empty() ||
      c.types.back() != tokenType)
    return c.fail("expected the last operand and result to be tokens");
  Values results =
      c.make<ExternalCallOp>(TypeRange(c.types).drop_back(), target,
                             ValueRange(c.operands).drop_back(), config,
                             ArrayRef<int64_t>(), /*has_effects=*/true)
          .getResults();
  results.push_back(c.operands.back());
  return results;
}

static Values transferOnChannel(Converter &c, StringRef target) {
  if (c.integer("is_host_transfer") == 0)
    return c.fail("is not supported between devices");
  return transfer(c, target,
                  NamedAttribute("channel", c.getBuilder().getI64IntegerAttr(
                                                c.integer("channel_id"))));
}

Values infeed(Converter &c) { return transfer(c, TREADLE_INFEED); }
Values outfeed(Converter &c) { return transfer(c, TREADLE_OUTFEED); }
Values receive(Converter &c) { return transferOnChannel(c, TREADLE_RECEIVE); }
Values send(Converter &c) { return transferOnChannel(c, TREADLE_SEND); }

Values replicaId(Converter &c) {
  if (countReplicas(c.source) == 1)
    return zero(c);
  Type type = getRankZeroType(c.getBuilder().getIntegerType(32, false));
  return c
      .make<ExternalCallOp>(TypeRange(type), TREADLE_REPLICA_ID, ValueRange())
      .getResults();
}

} // namespace treadle::stablehlo
