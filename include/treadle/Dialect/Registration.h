//===- Registration.h - The dialects and their passes, all at once --------===//

#ifndef TREADLE_DIALECT_REGISTRATION_H
#define TREADLE_DIALECT_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace treadle {

/// Adds `treadle`, `graph`, and `func`, in whose functions their ops live.
void registerDialects(mlir::DialectRegistry &registry);

/// Registers every pass that needs only MLIR.
void registerDialectPasses();

} // namespace treadle

#endif // TREADLE_DIALECT_REGISTRATION_H
