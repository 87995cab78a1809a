//===- StableHLOOpSyntax.cpp - The pretty syntax of ops -------------------===//
//
// Most ops are written as a list of operands and keyed attributes, whose keys
// are in the op table. The rest have a parser each.
//
//===----------------------------------------------------------------------===//

#include "Import/StableHLO.h"
#include "Import/StableHLOSyntax.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace treadle {
namespace {

using Delimiter = AsmParser::Delimiter;

class OpSyntax {
public:
  OpSyntax(OpAsmParser &parser, OperationState &state, const ImportedOp &row)
      : parser(parser), builder(parser.getBuilder()), state(state), row(row),
        name(state.name.stripDialect()) {}

  ParseResult parse();

private:
  // Parts of an op.
  ParseResult set(StringRef attribute, Attribute value);
  ParseResult setKeyed(StringRef key, Attribute (*parseAttr)(AsmParser &));
  ParseResult parseOperand() {
    return parser.parseOperand(operands.emplace_back());
  }
  ParseResult parseItem();
  ParseResult parseItems();
  ParseResult parsePairedDimensions(StringRef kind);
  ParseResult parseFormat();
  ParseResult parseTypes();
  ParseResult resolve(TypeRange inputs, TypeRange results);
  /// The other attributes, and the types.
  ParseResult parseEnd();
  ParseResult parseAppliedOp(StringRef applied);

  // Whole ops.
  ParseResult parsePlain();
  ParseResult parseBarrier();
  ParseResult parseCompare();
  ParseResult parseComposite();
  ParseResult parseConstant();
  ParseResult parseConvolution();
  ParseResult parseCustomCall();
  ParseResult parseGetTupleElement();
  ParseResult parseReduce();
  ParseResult parseSlice();
  ParseResult parseTopK();
  ParseResult parseWhile();
  ParseResult parseMeshOp();
  ParseResult parseConstraint();
  ParseResult parseGroup();
  ParseResult parseManualComputation();

  OpAsmParser &parser;
  Builder &builder;
  OperationState &state;
  const ImportedOp &row;
  StringRef name;
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
};

} // namespace

//===----------------------------------------------------------------------===//
// Parts of an op
//===----------------------------------------------------------------------===//

ParseResult OpSyntax::set(StringRef attribute, Attribute value) {
  if (value)
    state.attributes.set(attribute, value);
  return success(value != nullptr);
}

ParseResult OpSyntax::setKeyed(StringRef key,
                               Attribute (*parseAttr)(AsmParser &)) {
  return failure(parser.parseKeyword(key) || parser.parseEqual() ||
                 set(key, parseAttr(parser)));
}

/// `[0] x [1]`
ParseResult OpSyntax::parsePairedDimensions(StringRef kind) {
  return failure(
      set(("lhs_" + kind + "_dimensions").str(), parseValue(parser)) ||
      parser.parseKeyword("x") ||
      set(("rhs_" + kind + "_dimensions").str(), parseValue(parser)));
}

/// `e5m10`
ParseResult OpSyntax::parseFormat() {
  SMLoc start = parser.getCurrentLocation();
  StringRef format;
  int32_t exponent = 0, mantissa = 0;
  if (parser.parseKeyword(&format))
    return failure();
  if (!format.consume_front("e") || format.consumeInteger(10, exponent) ||
      !format.consume_front("m") || format.getAsInteger(10, mantissa))
    return parser.emitError(start, "expected a format, such as 'e5m10'");
  return failure(set("exponent_bits", builder.getI32IntegerAttr(exponent)) ||
                 set("mantissa_bits", builder.getI32IntegerAttr(mantissa)));
}

/// An operand, a list of them, or `key = value`.
ParseResult OpSyntax::parseItem() {
  SMLoc start = parser.getCurrentLocation();
  if (*start.getPointer() == '[')
    return parser.parseOperandList(operands, Delimiter::Square);
  StringRef key;
  if (failed(parser.parseOptionalKeyword(&key)))
    return parseOperand();
  if (parser.parseEqual())
    return failure();
  for (const ImportedAttribute &attribute : row.attributes)
    if (attribute.key == key)
      return set(attribute.name, parseValue(parser));
  if (name == "dot_general" && key == "algorithm")
    return set(key, parseValue(parser));
  if (name == "dot_general" &&
      (key == "batching_dims" || key == "contracting_dims"))
    return parsePairedDimensions(key.split('_').first);
  if (name == "reduce_precision" && key == "format")
    return parseFormat();
  return parser.emitError(start) << "has no attribute '" << key << "'";
}

ParseResult OpSyntax::parseItems() {
  if (StringRef(":{}").contains(*parser.getCurrentLocation().getPointer()))
    return success();
  return parser.parseCommaSeparatedList([&] { return parseItem(); });
}

ParseResult OpSyntax::resolve(TypeRange inputs, TypeRange results) {
  state.addTypes(results);
  return parser.resolveOperands(operands, inputs, parser.getNameLoc(),
                                state.operands);
}

/// A function type, or only the types that the others follow from.
ParseResult OpSyntax::parseTypes() {
  SmallVector<Type> types, results;
  if (parser.parseColonTypeList(types) ||
      parser.parseOptionalArrowTypeList(results))
    return failure();
  Type last = types.back();
  if (auto function = dyn_cast<FunctionType>(last);
      function && types.size() == 1)
    return resolve(function.getInputs(), function.getResults());
  if (!results.empty() || name == "return")
    return resolve(types, results);
  if (name == "optimization_barrier")
    return resolve(types, types);
  if (name == "select" && types.size() == 2)
    return resolve({types[0], last, last}, last);
  if (types.size() != 1)
    return parser.emitError(parser.getNameLoc())
           << "expected one type or a function type, but got " << types.size()
           << " types";
  if (auto tuple = dyn_cast<TupleType>(last); tuple && name == "tuple")
    return resolve(tuple.getTypes(), last);
  Type input = last;
  if (auto complex = dyn_cast<ComplexType>(getElementTypeOrSelf(last));
      complex && name == "complex" && isa<TensorType>(last))
    input = cast<ShapedType>(last).clone(complex.getElementType());
  return resolve(SmallVector<Type>(operands.size(), input),
                 name == "sharding_group" ? TypeRange() : TypeRange(last));
}

ParseResult OpSyntax::parseEnd() {
  return failure(parser.parseOptionalAttrDict(state.attributes) ||
                 parseTypes());
}

//===----------------------------------------------------------------------===//
// StableHLO and CHLO
//===----------------------------------------------------------------------===//

/// `%x, %y, key = value {attributes} : types`
ParseResult OpSyntax::parsePlain() {
  if (name == "return")
    return failure(parser.parseOperandList(operands) ||
                   parser.parseOptionalAttrDict(state.attributes) ||
                   (!operands.empty() && parseTypes()));
  return failure(parseItems() || parseEnd());
}

ParseResult OpSyntax::parseBarrier() {
  if (parser.parseOptionalAttrDict(state.attributes))
    return failure();
  if (succeeded(parser.parseOptionalLParen()))
    return parser.parseRParen();
  return failure(parser.parseOperandList(operands) || parseTypes());
}

/// `LT, %x, %y, FLOAT`
ParseResult OpSyntax::parseCompare() {
  return failure(set("comparison_direction", parseCase(parser)) ||
                 parser.parseComma() || parseOperand() || parser.parseComma() ||
                 parseOperand() ||
                 (succeeded(parser.parseOptionalComma()) &&
                  set("compare_type", parseCase(parser))) ||
                 parseEnd());
}

/// `"name" %x, %y ({regions})`
ParseResult OpSyntax::parseComposite() {
  StringAttr label;
  return failure(parser.parseAttribute(label, builder.getNoneType()) ||
                 set("name", builder.getStringAttr(label.getValue())) ||
                 parser.parseOperandList(operands) ||
                 parser.parseCommaSeparatedList(
                     Delimiter::OptionalParen,
                     [&] { return parser.parseRegion(*state.addRegion()); }) ||
                 parseEnd());
}

/// A quantised constant has another type than its value, and is written as
/// `() <{value = ...}> : () -> type`, with or without the angle brackets.
ParseResult OpSyntax::parseConstant() {
  if (succeeded(parser.parseOptionalLParen()))
    return failure(parser.parseRParen() ||
                   (succeeded(parser.parseOptionalLess()) &&
                    (parser.parseOptionalAttrDict(state.attributes) ||
                     parser.parseGreater())) ||
                   parseEnd());
  ElementsAttr value;
  return failure(parser.parseOptionalAttrDict(state.attributes) ||
                 parser.parseAttribute(value) || set("value", value) ||
                 resolve({}, value.getType()));
}

/// `(%x, %k) dim_numbers = layouts, window = {key = value, ...}`
ParseResult OpSyntax::parseConvolution() {
  return failure(parser.parseOperandList(operands, Delimiter::Paren) ||
                 parser.parseKeyword("dim_numbers") || parser.parseEqual() ||
                 set("dimension_numbers", parseConvolutionLayouts(parser)) ||
                 parser.parseComma() || parser.parseKeyword("window") ||
                 parser.parseEqual() || parser.parseLBrace() || parseItems() ||
                 parser.parseRBrace() || parseEnd());
}

/// `@target(%x)`
ParseResult OpSyntax::parseCustomCall() {
  StringAttr target;
  return failure(
      parser.parseSymbolName(target) || set("call_target_name", target) ||
      parser.parseOperandList(operands, Delimiter::Paren) || parseEnd());
}

/// `%x[0]`
ParseResult OpSyntax::parseGetTupleElement() {
  return failure(parseOperand() || parser.parseLSquare() ||
                 set("index", parseValue(parser)) || parser.parseRSquare() ||
                 parseEnd());
}

/// Builds a body that is one op on two scalars of the init's type.
ParseResult OpSyntax::parseAppliedOp(StringRef applied) {
  if (state.operands.size() != 2 || !getImportedOps().contains(applied))
    return parser.emitError(parser.getNameLoc())
           << "expected to apply a known op to one input, but got '" << applied
           << "' and " << state.operands.size() / 2;
  Type scalar = state.operands[1].getType();
  Location loc = state.location;
  OpBuilder body(builder.getContext());
  Block *block =
      body.createBlock(state.addRegion(), {}, {scalar, scalar}, {loc, loc});
  Operation *op = body.create(loc, body.getStringAttr(applied),
                              block->getArguments(), scalar);
  body.create(loc, body.getStringAttr("stablehlo.return"), op->getResults());
  return success();
}

/// `(%x init: %a), (%y init: %b) across dimensions = [0] : types`, and then
/// `reducer(%p: type, %q: type) (...) {body}` unless `applies op` came before
/// `across`.
ParseResult OpSyntax::parseReduce() {
  SmallVector<OpAsmParser::UnresolvedOperand> inits;
  if (parser.parseCommaSeparatedList([&] {
        return failure(parser.parseLParen() || parseOperand() ||
                       parser.parseKeyword("init") || parser.parseColon() ||
                       parser.parseOperand(inits.emplace_back()) ||
                       parser.parseRParen());
      }))
    return failure();
  operands.append(inits);
  StringRef applied;
  if ((succeeded(parser.parseOptionalKeyword("applies")) &&
       parser.parseKeyword(&applied)) ||
      parser.parseKeyword("across") || setKeyed("dimensions", parseValue) ||
      parseEnd())
    return failure();
  if (!applied.empty())
    return parseAppliedOp(applied);

  SmallVector<OpAsmParser::Argument> arguments(2 * inits.size());
  if (parser.parseKeyword("reducer"))
    return failure();
  for (size_t i : llvm::seq(inits.size()))
    if (parser.parseLParen() ||
        parser.parseArgument(arguments[i], /*allowType=*/true) ||
        parser.parseComma() ||
        parser.parseArgument(arguments[inits.size() + i], /*allowType=*/true) ||
        parser.parseRParen())
      return failure();
  return parser.parseRegion(*state.addRegion(), arguments);
}

/// `%x [0:4, 1:8:2]`
ParseResult OpSyntax::parseSlice() {
  SmallVector<int64_t> starts, limits, strides;
  auto parseRange = [&] {
    strides.push_back(1);
    return failure(parser.parseInteger(starts.emplace_back()) ||
                   parser.parseColon() ||
                   parser.parseInteger(limits.emplace_back()) ||
                   (succeeded(parser.parseOptionalColon()) &&
                    parser.parseInteger(strides.back())));
  };
  return failure(
      parseOperand() ||
      parser.parseCommaSeparatedList(Delimiter::Square, parseRange) ||
      set("start_indices", builder.getDenseI64ArrayAttr(starts)) ||
      set("limit_indices", builder.getDenseI64ArrayAttr(limits)) ||
      set("strides", builder.getDenseI64ArrayAttr(strides)) || parseEnd());
}

/// `(%x, k = 3)`
ParseResult OpSyntax::parseTopK() {
  return failure(parser.parseLParen() || parseItems() || parser.parseRParen() ||
                 parseEnd());
}

/// `(%i = %start) : types cond {...} do {...}`
ParseResult OpSyntax::parseWhile() {
  SmallVector<OpAsmParser::Argument> arguments;
  SmallVector<Type> types;
  if (parser.parseAssignmentList(arguments, operands) ||
      parser.parseOptionalColonTypeList(types) || resolve(types, types))
    return failure();
  for (auto [argument, type] : llvm::zip(arguments, types))
    argument.type = type;
  return failure(parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                 parser.parseKeyword("cond") ||
                 parser.parseRegion(*state.addRegion(), arguments) ||
                 parser.parseKeyword("do") ||
                 parser.parseRegion(*state.addRegion(), arguments));
}

//===----------------------------------------------------------------------===//
// Shardy
//===----------------------------------------------------------------------===//

/// `@name = <mesh>`
ParseResult OpSyntax::parseMeshOp() {
  StringAttr symbol;
  return failure(parser.parseSymbolName(symbol) || set("sym_name", symbol) ||
                 parser.parseEqual() || set("mesh", parseMesh(parser)) ||
                 parser.parseOptionalAttrDict(state.attributes));
}

/// `%x <sharding>`
ParseResult OpSyntax::parseConstraint() {
  return failure(parseOperand() || set("sharding", parseSharding(parser)) ||
                 parseEnd());
}

/// `%x group_id=0`
ParseResult OpSyntax::parseGroup() {
  int64_t group = 0;
  return failure(parseOperand() || parser.parseKeyword("group_id") ||
                 parser.parseEqual() || parser.parseInteger(group) ||
                 set("group_id", builder.getI64IntegerAttr(group)) ||
                 parseEnd());
}

ParseResult OpSyntax::parseManualComputation() {
  SmallVector<OpAsmParser::Argument> arguments;
  return failure(parser.parseOperandList(operands, Delimiter::Paren) ||
                 setKeyed("in_shardings", parseShardings) ||
                 setKeyed("out_shardings", parseShardings) ||
                 setKeyed("manual_axes", parseManualAxes) ||
                 parser.parseArgumentList(arguments, Delimiter::Paren,
                                          /*allowType=*/true) ||
                 parser.parseRegion(*state.addRegion(), arguments) ||
                 parseEnd());
}

ParseResult OpSyntax::parse() {
  auto method =
      llvm::StringSwitch<ParseResult (OpSyntax::*)()>(name)
          .Case("compare", &OpSyntax::parseCompare)
          .Case("composite", &OpSyntax::parseComposite)
          .Case("constant", &OpSyntax::parseConstant)
          .Case("convolution", &OpSyntax::parseConvolution)
          .Case("custom_call", &OpSyntax::parseCustomCall)
          .Case("get_tuple_element", &OpSyntax::parseGetTupleElement)
          .Case("manual_computation", &OpSyntax::parseManualComputation)
          .Case("mesh", &OpSyntax::parseMeshOp)
          .Case("optimization_barrier", &OpSyntax::parseBarrier)
          .Case("reduce", &OpSyntax::parseReduce)
          .Cases({"reshard", "sharding_constraint"}, &OpSyntax::parseConstraint)
          .Case("sharding_group", &OpSyntax::parseGroup)
          .Case("slice", &OpSyntax::parseSlice)
          .Cases({"top_k", "topk"}, &OpSyntax::parseTopK)
          .Case("while", &OpSyntax::parseWhile)
          .Default(&OpSyntax::parsePlain);
  return (this->*method)();
}

ParseResult parseImportedOp(OpAsmParser &parser, OperationState &state) {
  auto row = getImportedOps().find(state.name.getStringRef());
  if (row == getImportedOps().end())
    return parser.emitError(parser.getNameLoc(), "is not supported");
  return OpSyntax(parser, state, row->second).parse();
}

} // namespace treadle
