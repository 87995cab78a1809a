//===- Passes.h - Conversions to the treadle dialect ----------------------===//

#ifndef TREADLE_CONVERSION_PASSES_H
#define TREADLE_CONVERSION_PASSES_H

#include "mlir/Pass/Pass.h"

namespace treadle {

/// On a module: the shape of each argument of `main`, as an array of arrays of
/// i64. A program with dynamic sizes is specialised to these. An empty entry
/// for an argument that has dimensions gives no shape.
inline constexpr llvm::StringLiteral kInputShapesAttrName =
    "treadle.input_shapes";
/// On a module, in the same form: the least shape of each argument. Where it
/// gives one, the attribute above holds the greatest.
inline constexpr llvm::StringLiteral kLeastInputShapesAttrName =
    "treadle.least_input_shapes";
/// On a module: the order in memory of the dimensions of each argument, or each
/// result, of `main`, fastest first. An empty or missing one is row-major,
/// and a unit attribute leaves the choice to the compiler.
inline constexpr llvm::StringLiteral kArgumentLayoutsAttrName =
    "treadle.argument_layouts";
inline constexpr llvm::StringLiteral kResultLayoutsAttrName =
    "treadle.result_layouts";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Conversion/Passes.h.inc"

} // namespace treadle

#endif // TREADLE_CONVERSION_PASSES_H
