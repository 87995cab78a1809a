//===- Structure.cpp - Control flow, calls and tuples ---------------------===//

#include "Conversion/StableHLO/Conversions.h"

using namespace mlir;

namespace treadle::stablehlo {

Values unsupported(Converter &c) { return c.fail("is not supported"); }

Values identity(Converter &c) { return c.operands; }

Values barrier(Converter &c) {
  return c.make<BarrierOp>(ValueRange(c.operands)).getResults();
}

/// The operation runs at once, and its future is treated as a tuple of its
/// results.
Values asyncStart(Converter &c) {
  bool hasArguments = c.source->getNumRegions() == 1 &&
                      c.source->getRegion(0).getNumArguments() != 0;
  return c.inlineRegion(hasArguments ? c.operands : Values());
}

Values getTupleElement(Converter &c) {
  TypeRange operands = c.source->getOperandTypes();
  auto tuple =
      operands.size() == 1 ? dyn_cast<TupleType>(operands[0]) : nullptr;
  size_t index = c.integer("index");
  if (!tuple || index >= tuple.size())
    return c.fail("expected a tuple with an element " + Twine(index) +
                  ", but got " + toString(operands));
  ArrayRef<Value> rest = c.operands;
  for (Type earlier : tuple.getTypes().take_front(index))
    rest = rest.drop_front(countLeaves(earlier));
  return Values(rest.take_front(countLeaves(tuple.getType(index))));
}

Values whileLoop(Converter &c) { return c.convertLoop(); }

Values ifElse(Converter &c) {
  return c.withRegions(c.make<IfOp>(TypeRange(c.types), c.operands[0]));
}

Values caseOf(Converter &c) {
  return c.withRegions(
      c.make<CaseOp>(c.types, c.operands[0], c.source->getNumRegions()));
}

Values call(Converter &c) { return c.call(c.string("callee"), c.operands); }

} // namespace treadle::stablehlo
