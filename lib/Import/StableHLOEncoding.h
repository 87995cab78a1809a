//===- StableHLOEncoding.h - Attributes and types in bytecode -------------===//
//
// Both dialects are decoded to builtin attributes and types. Enums become their
// numbers, and a record becomes the array of its fields.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_IMPORT_STABLEHLOENCODING_H
#define TREADLE_IMPORT_STABLEHLOENCODING_H

#include "mlir/Bytecode/BytecodeImplementation.h"

namespace treadle {

struct VHLODecoder : mlir::BytecodeDialectInterface {
  explicit VHLODecoder(mlir::Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}
  mlir::Attribute
  readAttribute(mlir::DialectBytecodeReader &reader) const override;
  mlir::Type readType(mlir::DialectBytecodeReader &reader) const override;
};

/// Shardy's ops use StableHLO's own token type, even in a portable artifact
/// whose other types are VHLO's.
struct TokenDecoder : mlir::BytecodeDialectInterface {
  explicit TokenDecoder(mlir::Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}
  mlir::Type readType(mlir::DialectBytecodeReader &reader) const override;
};

struct ShardyDecoder : mlir::BytecodeDialectInterface {
  explicit ShardyDecoder(mlir::Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}
  mlir::Attribute
  readAttribute(mlir::DialectBytecodeReader &reader) const override;
};

} // namespace treadle

#endif // TREADLE_IMPORT_STABLEHLOENCODING_H
