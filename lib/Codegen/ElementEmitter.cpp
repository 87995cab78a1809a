//===- ElementEmitter.cpp - Index in, value out ---------------------------===//

#include "Codegen/ElementEmitter.h"

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

/// Each reshape after a transpose repeats an index in every coordinate, so a
/// chain of them would grow it exponentially. One with more atoms than this is
/// made opaque. Nothing could have been proved about it anyway.
static constexpr int64_t kMaxIndexAtoms = 128;

void ElementEmitter::pin(Value tensor) {
  if (!pinned.insert(tensor).second)
    return;
  Block *block = tensor.getParentBlock();
  for (Operation *user : tensor.getUsers())
    for (; user != block->getParentOp(); user = user->getParentOp())
      for (Value result : user->getResults())
        pin(result);
}

void ElementEmitter::remember(ValueRange tensors, const Index &position,
                              ValueRange elements) {
  for (auto [tensor, element] : llvm::zip_equal(tensors, elements))
    scopes.back().elements[{tensor.getAsOpaquePointer(), position}] = element;
}

void ElementEmitter::bind(Operation *op, ArrayRef<Index> index,
                          ValueRange elements) {
  for (Value result : op->getResults())
    pin(result);
  remember(op->getResults(), linearize(index, getShape(op->getResult(0))),
           elements);
}

unsigned ElementEmitter::getOutermostDepth(Value tensor,
                                           ArrayRef<Index> index) {
  if (pinned.contains(tensor))
    return getInnermostDepth();
  // The only element of a tensor is in bounds wherever it is read.
  if (getNumElements(tensor) == 1)
    return 0;
  unsigned depth = getInnermostDepth();
  while (depth != 0 && !scopes[depth].guardsReads)
    --depth;
  for (const Index &coordinate : index)
    depth = std::max(depth, getDepth(coordinate));
  return depth;
}

void ElementEmitter::build(Value tensor, ArrayRef<Index> index,
                           const Index &position) {
  if (getNumElements(tensor) == 0)
    return remember(tensor, position, zero(getScalarType(tensor.getType())));
  if (auto buffer = buffers.find(tensor); buffer != buffers.end()) {
    Value element = buffer->second.load(*this, position);
    places[element] = {buffer->second, position};
    return remember(tensor, position, element);
  }
  auto op = cast<IndexingOpInterface>(tensor.getDefiningOp());
  llvm::SaveAndRestore located(loc, op.getLoc());
  remember(op->getResults(), position, op.buildElements(*this, index));
}

std::pair<Value, unsigned> ElementEmitter::find(Value tensor,
                                                ArrayRef<Index> index) {
  ArrayRef<int64_t> shape = getShape(tensor);
  std::pair key(tensor.getAsOpaquePointer(), linearize(index, shape));
  for (unsigned depth = scopes.size(); depth-- > 0;)
    if (auto known = scopes[depth].elements.find(key);
        known != scopes[depth].elements.end())
      return {known->second, depth};

  Indices plain(index);
  bool isHuge = key.second.countAtoms() > kMaxIndexAtoms;
  for (auto [coordinate, size] : llvm::zip_equal(plain, shape))
    if (size == 1)
      coordinate = 0;
    else if (isHuge &&
             coordinate.countAtoms() > std::ssize(coordinate.getTerms()))
      coordinate = makeOpaque(coordinate);
  unsigned depth = getOutermostDepth(tensor, plain);
  hoist(depth, [&] { build(tensor, plain, key.second); });
  return {scopes[depth].elements.at(key), depth};
}

Value ElementEmitter::read(Value tensor, ArrayRef<Index> index) {
  return find(tensor, index).first;
}

Index ElementEmitter::readIndex(Value tensor, ArrayRef<Index> index,
                                int64_t min, int64_t max) {
  if (min >= max)
    return min;
  auto [element, depth] = find(tensor, index);
  Type type = getElementTypeOrSelf(tensor);
  std::tuple key(element, type, min, max);
  if (auto known = scopes[depth].readIndices.find(key);
      known != scopes[depth].readIndices.end())
    return known->second;

  Index clamped;
  hoist(depth, [&] {
    int64_t lanes = getNumLanes(element);
    unsigned bits = type.getIntOrFloatBitWidth();
    bool isNarrow = lanes != 1 && bits <= 32 && llvm::isInt<32>(max);
    Type wide = getLaneType(builder.getIntegerType(isNarrow ? 32 : 64), lanes);
    Value value = element;
    if (type.isUnsignedInteger()) {
      if (value.getType() != wide)
        value = create<arith::ExtUIOp>(wide, value);
      value = create<arith::MinUIOp>(value, constant(wide, max));
    } else {
      if (value.getType() != wide)
        value = create<arith::ExtSIOp>(wide, value);
      value = create<arith::MinSIOp>(value, constant(wide, max));
    }
    clamped =
        variable(create<arith::MaxSIOp>(value, constant(wide, min)), min, max);
  });
  return scopes[depth].readIndices[key] = clamped;
}

Elements ElementEmitter::apply(Region &body, ValueRange arguments) {
  for (Value argument : body.getArguments())
    pin(argument);
  return nest([](Scope &) {},
              [&] {
                remember(body.getArguments(), 0, arguments);
                Elements results;
                for (Value result : body.front().getTerminator()->getOperands())
                  results.push_back(read(result, {}));
                return results;
              });
}

std::optional<ElementEmitter::Place>
ElementEmitter::locate(Value tensor, ArrayRef<Index> index) {
  return locate(read(tensor, index));
}

std::optional<ElementEmitter::Place> ElementEmitter::locate(Value element) {
  auto place = places.find(element);
  if (place == places.end())
    return std::nullopt;
  return place->second;
}
