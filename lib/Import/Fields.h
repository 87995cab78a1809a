//===- Fields.h - The fields of an attribute or type in bytecode ----------===//
//
// MLIR's reader makes a deeply nested read fail without an error, and retries
// it later. So a failed read must give null and report nothing of its own.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_IMPORT_FIELDS_H
#define TREADLE_IMPORT_FIELDS_H

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace treadle {

/// Reads the fields of one attribute or type. After a failure every read gives
/// a harmless value, and `finish` gives null.
class Fields : public mlir::Builder {
public:
  explicit Fields(mlir::DialectBytecodeReader &reader)
      : Builder(reader.getContext()), reader(reader) {}

  uint64_t natural() { return read<uint64_t>(&Reader::readVarInt); }
  int64_t integer() { return read<int64_t>(&Reader::readSignedVarInt); }
  llvm::StringRef string() {
    return read<llvm::StringRef>(&Reader::readString);
  }
  llvm::ArrayRef<char> blob() {
    return read<llvm::ArrayRef<char>>(&Reader::readBlob);
  }
  mlir::Attribute attribute() {
    return read<mlir::Attribute>(&Reader::readAttribute, getUnitAttr());
  }
  mlir::Type type() {
    return read<mlir::Type>(&Reader::readType, getNoneType());
  }

  /// This does not reserve memory, because the length may be corrupt.
  template <typename T>
  llvm::SmallVector<T> list(T (Fields::*element)()) {
    llvm::SmallVector<T> elements;
    for (uint64_t left = natural(); ok && left > 0; --left)
      elements.push_back((this->*element)());
    return elements;
  }

  mlir::Attribute record(llvm::StringRef layout);
  mlir::Attribute number();
  mlir::Attribute dictionary();
  mlir::Attribute tensor();
  mlir::Type complex();
  mlir::Type function();
  mlir::Type shaped(bool isBuffer = false, mlir::Attribute encoding = {});
  mlir::Type element();
  mlir::Type quantized(bool isPerAxis);
  mlir::Type opaque(llvm::StringRef name) {
    return mlir::OpaqueType::get(getStringAttr("vhlo"), name);
  }

  template <typename T>
  T finish(T result) const {
    return ok ? result : T();
  }

  template <typename... Parts>
  std::nullptr_t refuse(Parts... parts) {
    if (ok)
      (reader.emitError() << ... << parts);
    ok = false;
    return nullptr;
  }

private:
  using Reader = mlir::DialectBytecodeReader;

  template <typename T>
  T read(mlir::LogicalResult (Reader::*method)(T &), T fallback = {}) {
    T value{};
    ok = ok && succeeded((reader.*method)(value));
    return ok ? value : fallback;
  }

  mlir::Attribute field(char kind);
  mlir::Attribute real(mlir::FloatType type);
  mlir::Attribute float64() { return real(getF64Type()); }
  double scale();
  mlir::NamedAttribute entry();

  Reader &reader;
  bool ok = true;
};

} // namespace treadle

#endif // TREADLE_IMPORT_FIELDS_H
