//===- ShardySyntax.cpp - Shardy's attributes -----------------------------===//

#include "Import/StableHLOSyntax.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace treadle {

using Delimiter = AsmParser::Delimiter;

static Attribute parseName(AsmParser &parser) {
  std::string name;
  return parser.parseString(&name) ? Attribute()
                                   : parser.getBuilder().getStringAttr(name);
}

static Attribute parseNumber(AsmParser &parser) {
  int64_t number = 0;
  return parser.parseInteger(number)
             ? Attribute()
             : parser.getBuilder().getI64IntegerAttr(number);
}

/// Returns the array of the fields, or null if any of them is null.
static Attribute getRecord(ArrayRef<Attribute> fields) {
  return llvm::is_contained(fields, Attribute())
             ? Attribute()
             : ArrayAttr::get(fields[0].getContext(), fields);
}

/// `"x"=2`
static Attribute parseMeshAxis(AsmParser &parser) {
  Attribute name = parseName(parser);
  return !name || parser.parseEqual() ? Attribute()
                                      : getRecord({name, parseNumber(parser)});
}

/// `<["x"=2], device_ids=[1, 0]>`
Attribute parseMesh(AsmParser &parser) {
  if (parser.parseLess())
    return {};
  Attribute axes = parseList(parser, Delimiter::Square, parseMeshAxis);
  SmallVector<int64_t> devices;
  if (!axes ||
      (succeeded(parser.parseOptionalComma()) &&
       (parser.parseKeyword("device_ids") || parser.parseEqual() ||
        parser.parseCommaSeparatedList(
            Delimiter::Square,
            [&] { return parser.parseInteger(devices.emplace_back()); }))) ||
      parser.parseGreater())
    return {};
  return getRecord({axes, parser.getBuilder().getDenseI64ArrayAttr(devices)});
}

/// `"x"` or `"x":(1)2`
static Attribute parseAxis(AsmParser &parser) {
  Attribute name = parseName(parser);
  if (!name || failed(parser.parseOptionalColon()))
    return getRecord({name, parser.getBuilder().getUnitAttr()});
  Attribute before = parser.parseLParen() ? Attribute() : parseNumber(parser);
  if (!before || parser.parseRParen())
    return {};
  return getRecord({name, getRecord({before, parseNumber(parser)})});
}

/// `{"x", ?}p1`
static Attribute parseDimension(AsmParser &parser) {
  SmallVector<Attribute> axes;
  bool isClosed = true;
  if (parser.parseCommaSeparatedList(Delimiter::Braces, [&] {
        isClosed = failed(parser.parseOptionalQuestion());
        return success(!isClosed || axes.emplace_back(parseAxis(parser)));
      }))
    return {};
  // The lowest bit says whether there is a priority.
  int64_t flagged = 0;
  SMLoc start = parser.getCurrentLocation();
  if (StringRef word; succeeded(parser.parseOptionalKeyword(&word))) {
    int32_t priority = 0;
    if (!word.consume_front("p") || word.getAsInteger(10, priority)) {
      parser.emitError(start, "expected a priority, such as 'p1'");
      return {};
    }
    flagged = 2 * int64_t(priority) + 1;
  }
  Builder &builder = parser.getBuilder();
  return getRecord({builder.getArrayAttr(axes), builder.getBoolAttr(isClosed),
                    builder.getI64IntegerAttr(flagged)});
}

/// `<@mesh, [{"x"}, {}], replicated={"y"}, unreduced={"z"}>`
Attribute parseSharding(AsmParser &parser) {
  Attribute mesh;
  if (parser.parseLess())
    return {};
  if (succeeded(parser.parseOptionalKeyword("mesh")))
    mesh = parseMesh(parser);
  else if (parser.parseAttribute(mesh))
    return {};
  if (!mesh || parser.parseComma())
    return {};
  SmallVector<Attribute> fields = {
      mesh, parseList(parser, Delimiter::Square, parseDimension),
      parser.getBuilder().getArrayAttr({})};
  while (getRecord(fields) && succeeded(parser.parseOptionalComma())) {
    bool isReplicated = succeeded(parser.parseOptionalKeyword("replicated"));
    if ((!isReplicated && parser.parseKeyword("unreduced")) ||
        parser.parseEqual())
      return {};
    fields.resize(isReplicated ? fields.size() : 4);
    fields[isReplicated ? 2 : 3] =
        parseList(parser, Delimiter::Braces, parseAxis);
  }
  return !getRecord(fields) || parser.parseGreater() ? Attribute()
                                                     : getRecord(fields);
}

Attribute parseShardings(AsmParser &parser) {
  return parseList(parser, Delimiter::Square, parseSharding);
}

Attribute parseManualAxes(AsmParser &parser) {
  return parseList(parser, Delimiter::Braces, parseName);
}

Attribute parseShardyAttribute(DialectAsmParser &parser) {
  StringRef kind;
  if (parser.parseKeyword(&kind))
    return {};
  if (kind == "mesh")
    return parseMesh(parser);
  if (kind == "sharding")
    return parseSharding(parser);
  if (kind == "sharding_per_value")
    return parser.parseLess() ? Attribute() : parseShardings(parser);
  if (kind == "manual_axes")
    return parseManualAxes(parser);
  // The conversion reads no other attribute, so the rest are kept as text.
  return parser.getBuilder().getStringAttr(parser.getFullSymbolSpec());
}

} // namespace treadle
