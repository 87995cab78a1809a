//===- EffectOps.cpp - Calls out of the program ---------------------------===//

#include "Dialect/BytecodeVersion.h"
#include "Dialect/Treadle/IR/CallConfig.h"
#include "Dialect/Treadle/IR/Constraints.h"
#include "Dialect/Treadle/IR/Signature.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "treadle/Dialect/Treadle/IR/EffectOps.cpp.inc"

namespace treadle {

void TreadleDialect::addEffectOps() {
  addOperations<
#define GET_OP_LIST
#include "treadle/Dialect/Treadle/IR/EffectOps.cpp.inc"
      >();
}

void ExternalCallOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (!getHasEffects())
    return;
  effects.emplace_back(MemoryEffects::Read::get());
  effects.emplace_back(MemoryEffects::Write::get());
}

void ExternalCallOp::build(OpBuilder &builder, OperationState &state,
                           TypeRange types, StringRef target, ValueRange inputs,
                           ArrayRef<NamedAttribute> config,
                           ArrayRef<int64_t> aliases, bool hasEffects) {
  state.addTypes(types);
  state.addOperands(inputs);
  Properties &own = state.getOrAddProperties<Properties>();
  own.target = builder.getStringAttr(target);
  own.aliases = builder.getDenseI64ArrayAttr(aliases);
  if (!config.empty())
    own.config = builder.getDictionaryAttr(config);
  if (hasEffects)
    own.has_effects = builder.getUnitAttr();
}

LogicalResult ExternalCallOp::readProperties(DialectBytecodeReader &reader,
                                             OperationState &state) {
  Properties &own = state.getOrAddProperties<Properties>();
  if (failed(reader.readOptionalAttribute(own.aliases)) ||
      failed(reader.readOptionalAttribute(own.config)) ||
      failed(reader.readOptionalAttribute(own.has_effects)) ||
      failed(reader.readAttribute(own.target)))
    return failure();
  if (getStoredVersion<TreadleDialect>(reader) > 1)
    return success(succeeded(reader.readOptionalAttribute(own.batch_rank)) &&
                   succeeded(reader.readOptionalAttribute(own.declared_type)));
  if (own.config == StringAttr::get(state.getContext()))
    own.config = nullptr;
  return success();
}

void ExternalCallOp::writeProperties(DialectBytecodeWriter &writer) {
  Properties &own = getProperties();
  writer.writeOptionalAttribute(own.aliases);
  writer.writeOptionalAttribute(own.config);
  writer.writeOptionalAttribute(own.has_effects);
  writer.writeAttribute(own.target);
  writer.writeOptionalAttribute(own.batch_rank);
  writer.writeOptionalAttribute(own.declared_type);
}

static bool isConfigValue(Attribute value) {
  Type number;
  if (auto array = dyn_cast<DenseArrayAttr>(value))
    number = array.getElementType();
  else if (isa<IntegerAttr, FloatAttr>(value))
    number = cast<TypedAttr>(value).getType();
  else
    return isa<StringAttr>(value);
  return number.isF32() || number.isF64() ||
         (number.isInteger() && isElementType(number) && !isSmall(number));
}

LogicalResult verifyCallConfig(Operation *call, DictionaryAttr config) {
  for (NamedAttribute entry : config)
    if (!isConfigValue(entry.getValue()))
      return call->emitOpError("expected ")
             << entry.getName()
             << " to be a string, a number or an array of numbers, but got "
             << entry.getValue() << " (external_call_c4)";
  return success();
}

LogicalResult ExternalCallOp::verify() {
  if (auto config = dyn_cast_or_null<DictionaryAttr>(getConfigAttr());
      config && failed(verifyCallConfig(*this, config)))
    return failure();
  if (std::optional<FunctionType> type = getDeclaredType();
      type && !(haveSameBytes(type->getInputs(), getOperandTypes()) &&
                haveSameBytes(type->getResults(), getResultTypes())))
    return emitOpError("expected a declared type with the sizes of its "
                       "operands and results, but got ")
           << *type << " (external_call_c5)";
  ArrayRef<int64_t> aliases = getAliases();
  if (aliases.empty())
    return success();
  auto taken =
      llvm::filter_to_vector(aliases, [](int64_t entry) { return entry >= 0; });
  if (!Constraint(*this, "external_call_c1")
           .entries("aliases", aliases, getNumResults(), -1) ||
      !Constraint(*this, "external_call_c2")
           .dimensions("aliases", taken, getNumOperands()))
    return failure();
  for (auto [type, operand] : llvm::zip(getResultTypes(), aliases))
    if (operand >= 0 &&
        !Constraint(*this, "external_call_c3")
             .equal("an aliased operand", getOperand(operand).getType(), type))
      return failure();
  return success();
}

} // namespace treadle
