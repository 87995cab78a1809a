//===- StableHLO.cpp - Reading StableHLO ----------------------------------===//
//
// These dialects declare no ops. Bytecode stores an op's attributes without
// their names, so each op name gets a reader that takes them from the table.
//
//===----------------------------------------------------------------------===//

#include "Import/StableHLO.h"
#include "Import/Bytecode.h"
#include "Import/StableHLOSyntax.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Quant/IR/Quant.h"

using namespace mlir;

namespace treadle {
namespace {

struct AttributeReader : BytecodeOpInterface::FallbackModel<AttributeReader> {
  static LogicalResult readProperties(DialectBytecodeReader &reader,
                                      OperationState &state) {
    for (const ImportedAttribute &attribute :
         getImportedOps().at(state.name.getStringRef()).attributes) {
      Attribute value;
      if (failed(reader.readAttribute(value)))
        return failure();
      state.attributes.set(attribute.name, value);
    }
    return success();
  }
  /// The attributes are in the op's dictionary, which is written anyway.
  void writeProperties(Operation *, DialectBytecodeWriter &) const {}
};

template <typename Concrete>
struct ImportedDialect : Dialect {
  explicit ImportedDialect(MLIRContext *context)
      : Dialect(Concrete::getDialectNamespace(), context,
                TypeID::get<Concrete>()) {
    allowUnknownOperations();
    allowUnknownTypes();
  }

  static void attachReaders(MLIRContext *context, Concrete *dialect) {
    addDecoder(*dialect);
    for (const auto &[name, op] : getImportedOps())
      if (!op.attributes.empty() && name.starts_with(dialect->getNamespace()))
        OperationName(name, context).attachInterface<AttributeReader>();
  }
};

struct VHLODialect : ImportedDialect<VHLODialect> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(VHLODialect)
  using ImportedDialect::ImportedDialect;
  static constexpr StringLiteral getDialectNamespace() { return "vhlo"; }
};

template <typename Concrete>
struct TextDialect : ImportedDialect<Concrete> {
  explicit TextDialect(MLIRContext *context)
      : ImportedDialect<Concrete>(context) {}

  std::optional<Dialect::ParseOpHook>
  getParseOperationHook(StringRef name) const override {
    return Dialect::ParseOpHook(parseImportedOp);
  }
  Attribute parseAttribute(DialectAsmParser &parser, Type) const override {
    return parseStableHLOAttribute(parser);
  }
};

struct StableHLODialect : TextDialect<StableHLODialect> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StableHLODialect)
  using TextDialect::TextDialect;
  static constexpr StringLiteral getDialectNamespace() { return "stablehlo"; }

  Type parseType(DialectAsmParser &parser) const override {
    if (succeeded(parser.parseOptionalKeyword("future"))) {
      SmallVector<Type> values;
      if (parser.parseLess() || parser.parseTypeList(values) ||
          parser.parseGreater())
        return {};
      return TupleType::get(getContext(), values);
    }
    getContext()->loadDialect<VHLODialect>();
    return OpaqueType::get(StringAttr::get(getContext(), "vhlo"),
                           parser.getFullSymbolSpec());
  }
};

struct CHLODialect : TextDialect<CHLODialect> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CHLODialect)
  using TextDialect::TextDialect;
  static constexpr StringLiteral getDialectNamespace() { return "chlo"; }
};

struct ShardyDialect : TextDialect<ShardyDialect> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ShardyDialect)
  using TextDialect::TextDialect;
  static constexpr StringLiteral getDialectNamespace() { return "sdy"; }

  Attribute parseAttribute(DialectAsmParser &parser, Type) const override {
    return parseShardyAttribute(parser);
  }
};

/// Frameworks attach `mhlo` attributes of their own to ops. This dialect lets
/// them be parsed and ignored. TensorFlow also leaves a few of its ops.
struct MHLODialect : TextDialect<MHLODialect> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(MHLODialect)
  using TextDialect::TextDialect;
  static constexpr StringLiteral getDialectNamespace() { return "mhlo"; }

  Attribute parseAttribute(DialectAsmParser &parser, Type) const override {
    return StringAttr::get(getContext(), parser.getFullSymbolSpec());
  }
};

} // namespace

void registerStableHLOReader(DialectRegistry &registry) {
  auto isTaken = [&](StringRef name) {
    return static_cast<bool>(registry.getDialectAllocator(name));
  };
  if (llvm::any_of(
          ArrayRef<StringRef>{"chlo", "mhlo", "sdy", "stablehlo", "vhlo"},
          isTaken))
    return;
  registry.insert<VHLODialect, StableHLODialect, CHLODialect, ShardyDialect,
                  MHLODialect, arith::ArithDialect, func::FuncDialect,
                  quant::QuantDialect>();
  registry.addExtension(&VHLODialect::attachReaders);
  registry.addExtension(&ShardyDialect::attachReaders);
  registry.addExtension(
      +[](MLIRContext *, StableHLODialect *dialect) { addDecoder(*dialect); });
}

bool isImported(Operation *op) {
  return isa_and_present<VHLODialect, StableHLODialect, CHLODialect,
                         ShardyDialect, MHLODialect>(op->getDialect());
}

void flattenTextAttributes(Operation *op) {
  if (!isa_and_present<StableHLODialect, CHLODialect, ShardyDialect,
                       MHLODialect>(op->getDialect()))
    return;
  NamedAttrList flat(op->getAttrDictionary());
  auto merge = [&](Attribute group) {
    if (auto fields = dyn_cast_if_present<DictionaryAttr>(group))
      for (NamedAttribute field : fields)
        flat.set(field.getName(), field.getValue());
  };
  merge(op->getPropertiesAsAttribute());
  for (StringRef name : {"algorithm", "dimension_numbers",
                         "dot_dimension_numbers", "scatter_dimension_numbers"})
    merge(flat.get(name));
  if (auto channel =
          dyn_cast_if_present<DictionaryAttr>(flat.get("channel_handle")))
    for (auto [from, to] :
         {std::pair("handle", "channel_id"), {"type", "channel_type"}})
      if (Attribute value = channel.get(from))
        flat.set(to, value);

  Builder builder(op);
  auto row = getImportedOps().find(op->getName().getStringRef());
  if (row != getImportedOps().end())
    for (const ImportedAttribute &attribute : row->second.attributes)
      if (attribute.fallback && !flat.get(attribute.name))
        flat.set(attribute.name,
                 builder.getI64IntegerAttr(*attribute.fallback));
  op->setAttrs(flat.getDictionary(op->getContext()));
}

} // namespace treadle
