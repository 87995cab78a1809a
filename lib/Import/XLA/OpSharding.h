//===- OpSharding.h - To and from XLA's OpSharding ------------------------===//

#ifndef TREADLE_IMPORT_XLA_OPSHARDING_H
#define TREADLE_IMPORT_XLA_OPSHARDING_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "llvm/Support/Error.h"

namespace treadle {

/// One sharding for every value, or a tuple with one for each.
struct OpSharding {
  /// Reads the message's bytes or, failing that, HLO's text for a sharding.
  static llvm::Expected<OpSharding> decode(llvm::StringRef bytes,
                                           mlir::MLIRContext *context);
  /// OpSharding has no open dimensions, so one is written as if it were closed.
  std::string encode() const;

  /// In pre-order.
  llvm::SmallVector<ShardingAttr, 1> leaves;
  bool isTuple = false;
};

} // namespace treadle

#endif // TREADLE_IMPORT_XLA_OPSHARDING_H
