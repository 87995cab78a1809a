//===- Signature.cpp - What the attributes of `main` tell its callers -----===//

#include "Dialect/Treadle/IR/Signature.h"

#include "Dialect/Treadle/IR/ShardLayout.h"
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

/// Checks the least shapes of the arguments, or of the results, and returns the
/// number of their dynamic dimensions.
static FailureOr<int64_t> verifyLeastShapes(func::FuncOp function,
                                            ArrayRef<Type> types,
                                            ArrayAttr attributes,
                                            StringRef role) {
  int64_t count = 0;
  bool hasAny = false;
  for (auto [number, type] : llvm::enumerate(types)) {
    auto entries =
        attributes ? cast<DictionaryAttr>(attributes[number]) : nullptr;
    auto least = entries ? entries.getAs<DenseI64ArrayAttr>(kLeastShapeAttrName)
                         : nullptr;
    if (!least)
      continue;
    hasAny = true;
    if (!isTensorType(type) ||
        !llvm::equal(least.asArrayRef(), cast<ShapedType>(type).getShape(),
                     [&](int64_t size, int64_t bound) {
                       count += size < bound;
                       return size >= 0 && size <= bound;
                     }))
      return function.emitError("expected the least shape of ")
             << role << ' ' << number << " to be within " << type
             << ", but got " << least;
    for (StringRef name : {kLayoutAttrName, kAliasesAttrName, kWeightAttrName})
      if (entries.contains(name))
        return function.emitError()
               << role << ' ' << number
               << " has dynamic sizes, so it cannot have '" << name << "'";
  }
  if (hasAny && countPartitions(function) > 1)
    return function.emitError("a program whose ")
           << role << "s have dynamic sizes cannot be divided between devices";
  Type sizes = RankedTensorType::get(
      {count}, IntegerType::get(function.getContext(), 64));
  if (hasAny && (types.back() != sizes || count == 0))
    return function.emitError("expected the last ")
           << role << " to list the " << count << " dynamic sizes, as " << sizes
           << ", but got " << types.back();
  return count;
}

static LogicalResult verifyWeights(func::FuncOp function) {
  for (auto [number, type] : llvm::enumerate(function.getArgumentTypes())) {
    auto weight = function.getArgAttrOfType<TypeAttr>(number, kWeightAttrName);
    if (!weight)
      continue;
    if (!haveSameBytes(weight.getValue(), type))
      return function.emitError("expected the weight of argument ")
             << number << " to have the size of " << type << ", but got "
             << weight;
    if (getAliasedResult(function, number) || countPartitions(function) > 1)
      return function.emitError("argument ")
             << number
             << " is a weight, so it cannot be donated or divided between "
                "devices";
  }
  return success();
}

/// A caller who takes the results by name would lose one of the two.
static LogicalResult verifyResultNames(func::FuncOp function) {
  DenseSet<StringAttr> names;
  for (unsigned result : llvm::seq(function.getNumResults()))
    if (auto name =
            function.getResultAttrOfType<StringAttr>(result, kNameAttrName);
        name && !name.empty() && !names.insert(name).second)
      return function.emitError("two results have the name ") << name;
  return success();
}

static LogicalResult verifyDynamicSizes(func::FuncOp function) {
  // A complex tensor gains a dimension when it is expanded.
  auto declared = function->getAttrOfType<TypeAttr>(kDeclaredTypeAttrName);
  FunctionType type = declared ? cast<FunctionType>(declared.getValue())
                               : function.getFunctionType();
  FailureOr<int64_t> count = verifyLeastShapes(
      function, type.getInputs(), function.getArgAttrsAttr(), "argument");
  if (failed(count) ||
      failed(verifyLeastShapes(function, type.getResults(),
                               function.getResAttrsAttr(), "result")))
    return failure();
  for (unsigned argument : llvm::seq(function.getNumArguments()))
    if (std::optional<unsigned> result = getAliasedResult(function, argument);
        result && function.getResultAttr(*result, kLeastShapeAttrName))
      return function.emitError("result ")
             << *result << " has dynamic sizes, so argument " << argument
             << " cannot alias it";
  auto equal = function->getAttrOfType<DenseI64ArrayAttr>(kEqualSizesAttrName);
  if (equal && (equal.size() != *count ||
                !llvm::all_of(llvm::seq(*count), [&](int64_t position) {
                  return equal[position] >= 0 && equal[position] <= position;
                })))
    return function.emitError("expected '")
           << kEqualSizesAttrName << "' to give each of the " << *count
           << " dynamic sizes its own position or an earlier one, but got "
           << equal;
  return success();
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
  return success(succeeded(verifyDeclaredType(function)) &&
                 succeeded(verifyDynamicSizes(function)) &&
                 succeeded(verifyWeights(function)) &&
                 succeeded(verifyResultNames(function)));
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
