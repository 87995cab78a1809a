//===- StableHLOEncoding.cpp - Attributes and types in bytecode -----------===//
//
// VHLO and Shardy are decoded to builtin attributes and types. Enums become
// their numbers, and a record becomes the array of its fields.
//
//===----------------------------------------------------------------------===//

#include "Import/Bytecode.h"
#include "Import/Fields.h"

using namespace mlir;

namespace treadle {

static Attribute readVHLOAttribute(Fields &in) {
  switch (uint64_t code = in.natural()) {
  case 1:
    return in.record("A");
  case 2:
    return in.getBoolAttr(in.natural());
  case 3:  // Comparison direction
  case 4:  // Comparison type
  case 5:  // Custom call API version
  case 7:  // FFT type
  case 11: // Precision
  case 12: // Random algorithm
  case 13: // Random distribution
  case 16: // Transpose
  case 19: // Result accuracy mode
    return in.record("n");
  case 6:
    return in.dictionary();
  case 8:
  case 9:
    return in.number();
  case 10: // Output-operand alias
    return in.record("IiI");
  case 14:
    return in.record("s");
  case 15:
    return in.tensor();
  case 17:
    return in.record("t");
  case 18: // Bounds of a dynamic shape
    return in.record("I");
  case 20: // Result accuracy
    return in.record("ddia");
  case 21: // Sub-axis
    return in.record("ii");
  case 22: // Axis reference
    return in.record("a?");
  case 23: // Replica groups as mesh axes
    return in.record("aa");
  case 24: // Mesh axis
    return in.record("ai");
  case 25: // Mesh
    return in.record("ao");
  default:
    return in.refuse("unknown VHLO attribute code ", code);
  }
}

static Type getVHLOScalar(Builder &b, uint64_t code) {
  switch (code) {
    // clang-format off
  case 0: return b.getI1Type();
  case 2: return b.getBF16Type();
  case 3: return b.getF16Type();
  case 4: return b.getF32Type();
  case 5: return b.getF64Type();
  case 6: return b.getType<Float8E4M3FNType>();
  case 7: return b.getType<Float8E5M2Type>();
  case 9: return b.getIndexType();
  case 10: case 11: case 12: case 13: case 14:
    return b.getIntegerType(4 << (code - 10));
  case 15: case 16: case 17: case 18: case 19:
    return b.getIntegerType(4 << (code - 15), /*isSigned=*/false);
  case 27: return b.getType<Float8E4M3FNUZType>();
  case 28: return b.getType<Float8E5M2FNUZType>();
  case 29: return b.getType<Float8E4M3B11FNUZType>();
  case 31: return b.getIntegerType(2);
  case 32: return b.getIntegerType(2, /*isSigned=*/false);
  case 33: return b.getNoneType();
  case 34: return b.getTF32Type();
  case 35: return b.getType<Float8E4M3Type>();
  case 36: return b.getType<Float8E3M4Type>();
  case 37: return b.getType<Float4E2M1FNType>();
  case 38: return b.getType<Float6E2M3FNType>();
  case 39: return b.getType<Float6E3M2FNType>();
  case 40: return b.getType<Float8E8M0FNUType>();
  default: return {};
    // clang-format on
  }
}

/// A type that has no builtin counterpart keeps only its name, for errors.
static Type readVHLOType(Fields &in) {
  uint64_t code = in.natural();
  switch (code) {
  case 1:
    return in.complex();
  case 8:
    return in.function();
  case 20:
    return in.shaped();
  case 21:
    return in.shaped(/*isBuffer=*/false, in.attribute());
  case 22:
    return in.opaque("token");
  case 23:
  case 42: // Future
    return in.getTupleType(in.list(&Fields::type));
  case 24:
    return in.quantized(/*isPerAxis=*/false);
  case 25:
    return UnrankedTensorType::get(in.element());
  case 26:
    return in.opaque("witness");
  case 30:
    return in.quantized(/*isPerAxis=*/true);
  case 41:
    return in.shaped(/*isBuffer=*/true);
  }
  if (Type scalar = getVHLOScalar(in, code))
    return scalar;
  return in.refuse("unknown VHLO type code ", code);
}

/// Shardy's ops use StableHLO's own token type, even in a portable artifact
/// whose other types are VHLO's.
static Type readTokenType(Fields &in) {
  if (uint64_t code = in.natural(); code != 0)
    return in.refuse("unknown StableHLO type code ", code);
  return in.opaque("token");
}

static Attribute readShardyAttribute(Fields &in) {
  // The layout of each attribute, as `Fields::record` takes it, indexed by the
  // attribute's code.
  static constexpr StringRef kLayouts[] = {
      "A",        // Manual axes
      "si",       // Mesh axis: name, size
      "AI",       // Mesh: axes, devices
      "ii",       // Sub-axis
      "so",       // Axis reference
      "Abn",      // Dimension sharding: axes, closed, flagged priority
      "aAA",      // Tensor sharding: mesh, dimensions, replicated axes
      "A",        // Sharding of each value
      "I",        // Factors of a dimension
      "A",        // Factors of a tensor
      "IAAIIIIb", // Sharding rule
      "A",        // Axis references
      "A",        // Lists of them
      "Aii",      // All-to-all parameter
      "A",        // List of them
      "aAAA",     // Tensor sharding with unreduced axes
      "A",        // Such a sharding of each value
      "aAAAi",    // The same with a kind of reduction
  };
  uint64_t code = in.natural();
  if (code >= std::size(kLayouts))
    return in.refuse("unknown Shardy attribute code ", code);
  return in.record(kLayouts[code]);
}

namespace {
struct Decoder : BytecodeDialectInterface {
  explicit Decoder(Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  Attribute readAttribute(DialectBytecodeReader &reader) const override {
    Fields in(reader);
    StringRef name = getDialect()->getNamespace();
    return name == "vhlo"  ? in.finish(readVHLOAttribute(in))
           : name == "sdy" ? in.finish(readShardyAttribute(in))
                           : BytecodeDialectInterface::readAttribute(reader);
  }
  Type readType(DialectBytecodeReader &reader) const override {
    Fields in(reader);
    StringRef name = getDialect()->getNamespace();
    return name == "vhlo"        ? in.finish(readVHLOType(in))
           : name == "stablehlo" ? in.finish(readTokenType(in))
                                 : BytecodeDialectInterface::readType(reader);
  }
};
} // namespace

void addDecoder(Dialect &dialect) { dialect.addInterfaces<Decoder>(); }

} // namespace treadle
