// Runs Treadle's passes on our ops. This links only Treadle::Dialect.

#include "Example.h"

#include <mlir/Tools/mlir-opt/MlirOptMain.h>
#include <treadle/Dialect/Registration.h>

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  example::registerDialect(registry);
  treadle::registerDialects(registry);
  treadle::registerDialectPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "The example compiler\n", registry));
}
