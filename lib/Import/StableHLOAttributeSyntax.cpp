//===- StableHLOAttributeSyntax.cpp - StableHLO's attributes --------------===//

#include "Import/StableHLOSyntax.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace treadle {

using Delimiter = AsmParser::Delimiter;

/// One table serves all of the enums that the conversion reads, because no case
/// name has two numbers among them.
static constexpr std::pair<StringRef, int64_t> kCases[] = {
    {"EQ", 0},         {"NE", 1},      {"GE", 2},           {"GT", 3},
    {"LE", 4},         {"LT", 5},      {"NOTYPE", 0},       {"FLOAT", 1},
    {"TOTALORDER", 2}, {"SIGNED", 3},  {"UNSIGNED", 4},     {"FFT", 0},
    {"IFFT", 1},       {"RFFT", 2},    {"IRFFT", 3},        {"DEFAULT", 0},
    {"HIGH", 1},       {"HIGHEST", 2}, {"THREE_FRY", 1},    {"PHILOX", 2},
    {"UNIFORM", 1},    {"NORMAL", 2},  {"NO_TRANSPOSE", 1}, {"TRANSPOSE", 2},
    {"ADJOINT", 3}};

static Attribute parseOptionalCase(AsmParser &parser) {
  for (auto [name, number] : kCases)
    if (succeeded(parser.parseOptionalKeyword(name)))
      return parser.getBuilder().getI64IntegerAttr(number);
  return {};
}

Attribute parseCase(AsmParser &parser) {
  Attribute number = parseOptionalCase(parser);
  if (!number)
    parser.emitError(parser.getCurrentLocation(),
                     "expected the name of a case, such as 'DEFAULT' or 'EQ'");
  return number;
}

Attribute parseList(AsmParser &parser, Delimiter delimiter,
                    Attribute (*element)(AsmParser &)) {
  SmallVector<Attribute> elements;
  if (parser.parseCommaSeparatedList(delimiter, [&] {
        return success(elements.emplace_back(element(parser)) != nullptr);
      }))
    return {};
  return parser.getBuilder().getArrayAttr(elements);
}

/// Parses `name = value, ...>`.
static Attribute parseFields(AsmParser &parser) {
  NamedAttrList fields;
  while (failed(parser.parseOptionalGreater())) {
    StringRef name;
    if ((!fields.empty() && parser.parseComma()) ||
        parser.parseKeyword(&name) || parser.parseEqual())
      return {};
    Attribute value = parseValue(parser);
    if (!value)
      return {};
    fields.set(name, value);
  }
  return fields.getDictionary(parser.getContext());
}

Attribute parseValue(AsmParser &parser) {
  if (Attribute number = parseOptionalCase(parser))
    return number;
  if (succeeded(parser.parseOptionalLess()))
    return parseFields(parser);
  if (*parser.getCurrentLocation().getPointer() == '[')
    return parseList(parser, Delimiter::Square, parseValue);
  // A sub-axis, as in `(1)2`.
  if (succeeded(parser.parseOptionalLParen())) {
    int64_t before = 0, size = 0;
    if (parser.parseInteger(before) || parser.parseRParen() ||
        parser.parseInteger(size))
      return {};
    return parser.getBuilder().getI64ArrayAttr({before, size});
  }
  // Strings and numbers are parsed directly. As attributes, they would consume
  // a following `: type`, which belongs to the op.
  if (std::string text; succeeded(parser.parseOptionalString(&text)))
    return parser.getBuilder().getStringAttr(text);
  int64_t number = 0;
  if (OptionalParseResult found = parser.parseOptionalInteger(number);
      found.has_value())
    return *found ? Attribute() : parser.getBuilder().getI64IntegerAttr(number);
  Attribute value;
  return parser.parseAttribute(value) ? Attribute() : value;
}

/// Parses one layout. `letters` name the two dimensions that are not spatial.
static ParseResult parseLayout(AsmParser &parser, StringRef tensor,
                               std::array<StringRef, 2> letters,
                               std::array<StringRef, 2> names,
                               NamedAttrList &fields) {
  Builder &builder = parser.getBuilder();
  SMLoc start = parser.getCurrentLocation();
  SmallVector<std::pair<int64_t, int64_t>> spatial;
  int64_t position = 0, named = 0;
  auto parseDimension = [&]() -> ParseResult {
    for (int i : {0, 1}) {
      if (failed(parser.parseOptionalKeyword(letters[i])))
        continue;
      named += !fields.set((tensor + names[i] + "_dimension").str(),
                           builder.getI64IntegerAttr(position++));
      return success();
    }
    return parser.parseInteger(spatial.emplace_back(0, position++).first);
  };
  if (parser.parseCommaSeparatedList(Delimiter::Square, parseDimension))
    return failure();
  llvm::sort(spatial);
  if (named != 2 || !llvm::equal(llvm::make_first_range(spatial),
                                 llvm::seq(position - named)))
    return parser.emitError(start)
           << "expected '" << letters[0] << "', '" << letters[1]
           << "' and each spatial dimension once";
  fields.set((tensor + "_spatial_dimensions").str(),
             builder.getDenseI64ArrayAttr(
                 llvm::to_vector(llvm::make_second_range(spatial))));
  return success();
}

Attribute parseConvolutionLayouts(AsmParser &parser) {
  NamedAttrList fields;
  if (parseLayout(parser, "input", {"b", "f"}, {"_batch", "_feature"},
                  fields) ||
      parser.parseKeyword("x") ||
      parseLayout(parser, "kernel", {"i", "o"},
                  {"_input_feature", "_output_feature"}, fields) ||
      parser.parseArrow() ||
      parseLayout(parser, "output", {"b", "f"}, {"_batch", "_feature"}, fields))
    return {};
  return fields.getDictionary(parser.getContext());
}

/// This enum is separate, because its `HIGHEST` has a different number than a
/// precision's.
static Attribute parseAccuracyMode(AsmParser &parser) {
  for (auto [number, name] :
       llvm::enumerate(std::array{"DEFAULT", "HIGHEST", "TOLERANCE"}))
    if (succeeded(parser.parseOptionalKeyword(name)))
      return parser.getBuilder().getI64IntegerAttr(number);
  parser.emitError(parser.getCurrentLocation(),
                   "expected 'DEFAULT', 'HIGHEST' or 'TOLERANCE'");
  return {};
}

Attribute parseStableHLOAttribute(DialectAsmParser &parser) {
  StringRef kind;
  if (parser.parseKeyword(&kind))
    return {};
  bool hasBrackets = succeeded(parser.parseOptionalLess());
  if (kind == "result_accuracy_mode")
    return parseAccuracyMode(parser);
  if (!hasBrackets)
    return parseCase(parser);
  if (kind == "conv" && failed(parser.parseOptionalKeyword("raw")))
    return parseConvolutionLayouts(parser);
  if (llvm::is_contained({"axis_ref", "channel_handle", "conv", "dot",
                          "dot_algorithm", "gather", "mesh", "mesh_axis",
                          "output_operand_alias", "replica_group_mesh_axes",
                          "result_accuracy", "scatter"},
                         kind))
    return parseFields(parser);
  // The conversion reads no other attribute, so the rest are kept as text.
  return parser.getBuilder().getStringAttr(parser.getFullSymbolSpec());
}

} // namespace treadle
