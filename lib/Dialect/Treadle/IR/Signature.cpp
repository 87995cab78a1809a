//===- Signature.cpp - What the attributes of `main` tell its callers -----===//

#include "Dialect/Treadle/IR/Signature.h"

#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace treadle {

int64_t countBytes(Type tensor) {
  return cast<ShapedType>(tensor).getNumElements() * getElementBytes(tensor);
}

bool haveSameBytes(TypeRange lhs, TypeRange rhs) {
  return llvm::equal(lhs, rhs, [](Type first, Type second) {
    return isTensorType(first) && isTensorType(second) &&
           countBytes(first) == countBytes(second);
  });
}

static LogicalResult verifyDeclaredType(func::FuncOp function) {
  auto kept = function->getAttrOfType<TypeAttr>(kDeclaredTypeAttrName);
  auto type = kept ? dyn_cast<FunctionType>(kept.getValue()) : FunctionType();
  if (!kept ||
      (type && haveSameBytes(type.getInputs(), function.getArgumentTypes()) &&
       haveSameBytes(type.getResults(), function.getResultTypes())))
    return success();
  return function.emitError("expected '")
         << kDeclaredTypeAttrName
         << "' to have the sizes of the arguments and results, but got "
         << kept;
}

static LogicalResult verifyLayout(func::FuncOp function, Type type,
                                  Attribute attribute) {
  auto layout = dyn_cast_or_null<DenseI64ArrayAttr>(attribute);
  if (!attribute || (layout && isTensorType(type) &&
                     layout.size() == cast<ShapedType>(type).getRank() &&
                     isPermutationVector(layout.asArrayRef())))
    return success();
  return function.emitError("expected an order of the dimensions of ")
         << type << " in '" << kLayoutAttrName << "', but got " << attribute;
}

LogicalResult verifySignature(func::FuncOp function) {
  ArrayRef<Type> results = function.getResultTypes();
  BitVector isTaken(results.size());
  for (auto [number, type] : llvm::enumerate(function.getArgumentTypes())) {
    if (failed(verifyLayout(function, type,
                            function.getArgAttr(number, kLayoutAttrName))))
      return failure();
    Attribute attribute = function.getArgAttr(number, kAliasesAttrName);
    if (!attribute)
      continue;
    auto alias = dyn_cast<IntegerAttr>(attribute);
    uint64_t result = alias ? alias.getValue().getLimitedValue() : UINT64_MAX;
    if (result >= results.size() || isTaken[result])
      return function.emitError("expected argument ")
             << number << " to alias a result of its own among "
             << results.size() << ", but got " << attribute;
    if (!isTensorType(type) || !isTensorType(results[result]) ||
        countBytes(type) != countBytes(results[result]))
      return function.emitError("expected argument ")
             << number << " to have the size of the result " << results[result]
             << " that it aliases, but got " << type;
    isTaken.set(result);
  }
  for (auto [number, type] : llvm::enumerate(results))
    if (failed(verifyLayout(function, type,
                            function.getResultAttr(number, kLayoutAttrName))))
      return failure();
  return verifyDeclaredType(function);
}

std::optional<unsigned> getAliasedResult(func::FuncOp function,
                                         unsigned argument) {
  if (auto alias =
          function.getArgAttrOfType<IntegerAttr>(argument, kAliasesAttrName))
    return alias.getValue().getZExtValue();
  return std::nullopt;
}

void aliasBySize(func::FuncOp function, ArrayRef<unsigned> donors) {
  DenseSet<unsigned> isDonor(donors.begin(), donors.end()), isTaken;
  for (unsigned argument : llvm::seq(function.getNumArguments()))
    if (std::optional<unsigned> result = getAliasedResult(function, argument);
        result && !isDonor.contains(argument))
      isTaken.insert(*result);
  DenseMap<int64_t, SmallVector<unsigned>> freeBySize;
  for (unsigned result : llvm::reverse(llvm::seq(function.getNumResults())))
    if (!isTaken.contains(result))
      freeBySize[countBytes(function.getResultTypes()[result])].push_back(
          result);

  // Setting one argument's attributes at a time would be quadratic.
  SmallVector<DictionaryAttr> attributes;
  function.getAllArgAttrs(attributes);
  Builder builder(function);
  for (unsigned donor : donors) {
    NamedAttrList list(attributes[donor]);
    list.erase(kAliasesAttrName);
    if (auto &free = freeBySize[countBytes(function.getArgumentTypes()[donor])];
        !free.empty())
      list.set(kAliasesAttrName,
               builder.getI64IntegerAttr(free.pop_back_val()));
    attributes[donor] = list.getDictionary(builder.getContext());
  }
  function.setAllArgAttrs(attributes);
}

static void updateType(func::FuncOp function) {
  Block &body = function.front();
  function.setType(FunctionType::get(function.getContext(),
                                     body.getArgumentTypes(),
                                     body.getTerminator()->getOperandTypes()));
}

void setArgumentLayout(func::FuncOp function, unsigned argument,
                       ArrayRef<int64_t> layout) {
  auto order = llvm::to_vector(llvm::reverse(layout));
  BlockArgument stored = function.getArgument(argument);
  stored.setType(
      getTypeLike(stored, applyPermutation(getShape(stored), order)));
  OpBuilder builder(function.getBody());
  Value logical = TensorBuilder(builder, stored.getLoc())
                      .transpose(stored, invertPermutationVector(order));
  if (logical != stored)
    stored.replaceAllUsesExcept(logical, logical.getDefiningOp());
  updateType(function);
  function.setArgAttr(argument, kLayoutAttrName,
                      builder.getDenseI64ArrayAttr(layout));
}

void setResultLayout(func::FuncOp function, unsigned result,
                     ArrayRef<int64_t> layout) {
  Operation *terminator = function.front().getTerminator();
  OpBuilder builder(terminator);
  terminator->setOperand(
      result, TensorBuilder(builder, terminator->getLoc())
                  .transpose(terminator->getOperand(result),
                             llvm::to_vector(llvm::reverse(layout))));
  updateType(function);
  function.setResultAttr(result, kLayoutAttrName,
                         builder.getDenseI64ArrayAttr(layout));
}

} // namespace treadle
