//===- BytecodeVersion.h - The version in a dialect's bytecode ------------===//

#ifndef TREADLE_DIALECT_BYTECODEVERSION_H
#define TREADLE_DIALECT_BYTECODEVERSION_H

#include "mlir/Bytecode/BytecodeImplementation.h"

namespace treadle {

/// Of all three dialects. It goes up whenever an op, attribute or type is added
/// or changed. A change also needs a step in the pass `treadle-upgrade`, as
/// every later build reads test/Stored.
constexpr uint64_t kBytecodeVersion = 3;

struct StoredVersion : mlir::DialectVersion {
  explicit StoredVersion(uint64_t number) : number(number) {}
  uint64_t number;
};

/// The version of `Dialect` in the file that is being read.
template <typename Dialect>
uint64_t getStoredVersion(mlir::DialectBytecodeReader &reader) {
  auto version = reader.getDialectVersion<Dialect>();
  return mlir::succeeded(version)
             ? static_cast<const StoredVersion *>(*version)->number
             : kBytecodeVersion;
}

struct VersionedBytecode : mlir::BytecodeDialectInterface {
  explicit VersionedBytecode(mlir::Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(mlir::DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(kBytecodeVersion);
  }

  std::unique_ptr<mlir::DialectVersion>
  readVersion(mlir::DialectBytecodeReader &reader) const override {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version == 0 || version > kBytecodeVersion) {
      reader.emitError("the program has version ")
          << version << " of the dialect '" << getDialect()->getNamespace()
          << "', but this Treadle reads only up to version "
          << kBytecodeVersion;
      return nullptr;
    }
    return std::make_unique<StoredVersion>(version);
  }
};

} // namespace treadle

#endif // TREADLE_DIALECT_BYTECODEVERSION_H
