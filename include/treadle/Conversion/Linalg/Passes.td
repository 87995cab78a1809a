//===- Passes.td - The way out to upstream -----------------*- tablegen -*-===//

#ifndef TREADLE_CONVERSION_LINALG_PASSES_TD
#define TREADLE_CONVERSION_LINALG_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertTreadleToLinalgPass
    : Pass<"convert-treadle-to-linalg", "::mlir::ModuleOp"> {
  let summary = "Lower to `linalg`, `tensor`, `scf`, `arith`, `math` and `complex`";
  let description = [{
    Lowers the ops of the dialect, and those of any other that build their
    elements through `IndexingOpInterface`. The rest of the module stays as it
    is. External calls and collectives are refused by name.

    Functions keep their signatures, except that integers become signless, and
    an element of a small type becomes the `i8` that holds it. Shardings are
    dropped.
  }];
  let dependentDialects = ["::mlir::complex::ComplexDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::tensor::TensorDialect",
                           "::treadle::TreadleDialect"];
}

#endif // TREADLE_CONVERSION_LINALG_PASSES_TD
