#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <mlir/IR/DialectRegistry.h>

namespace example {
void registerDialect(mlir::DialectRegistry &registry);
} // namespace example

#endif // EXAMPLE_H
