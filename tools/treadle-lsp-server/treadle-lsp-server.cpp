//===- treadle-lsp-server.cpp - MLIR's language server --------------------===//

#include "Compiler/Tool.h"
#include "Registration.h"

#include "mlir/Support/LLVM.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "llvm/Support/CommandLine.h"

int main(int argc, char **argv) {
  llvm::cl::HideUnrelatedOptions({});
  llvm::cl::SetVersionPrinter(treadle::printVersion);
  mlir::DialectRegistry registry;
  treadle::registerToolDialects(registry);
  return failed(mlir::MlirLspServerMain(argc, argv, registry));
}
