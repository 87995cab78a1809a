//===- ModuleConverter.h - Functions, regions and values ------------------===//

#ifndef TREADLE_CONVERSION_STABLEHLO_MODULECONVERTER_H
#define TREADLE_CONVERSION_STABLEHLO_MODULECONVERTER_H

#include "Conversion/StableHLO/Converter.h"
#include "Conversion/StableHLO/Shardings.h"
#include "Dialect/Treadle/Arrays/Evaluator.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace treadle::stablehlo {

/// Replaces the imported functions of a module by `func` and `treadle` ops.
class ModuleConverter {
public:
  explicit ModuleConverter(mlir::ModuleOp module)
      : module(module), builder(module.getContext()) {}

  mlir::LogicalResult run();

  bool hasFunction(llvm::StringRef name) const {
    return functions.contains(name);
  }
  /// Declares the converted function, whose body is converted later. Null after
  /// an error.
  mlir::func::FuncOp require(llvm::StringRef name, mlir::LocationAttr caller);

  mlir::LogicalResult convertRegion(mlir::Region &source, mlir::Region &target);
  /// Converts a region's ops at the insertion point.
  mlir::FailureOr<Values> inlineRegion(mlir::Region &source,
                                       mlir::ValueRange arguments);

  /// Whether there are dynamic sizes. Each call is then converted in place, for
  /// the shapes and constants that it is given.
  bool isPolymorphic() const { return polymorphic; }
  /// Whether any op sets a size, which a loop may then change.
  bool maySetSizes() const { return setsSizes; }
  mlir::FailureOr<Values> inlineCall(llvm::StringRef name,
                                     mlir::ValueRange arguments,
                                     mlir::Location loc);

  /// Null unless the tensor is small, and depends only on constants.
  mlir::DenseElementsAttr findConstant(mlir::Value tensor);
  std::unique_ptr<BoundedShapes> createShapes() {
    return std::make_unique<BoundedShapes>(
        [this](mlir::Value tensor) { return findConstant(tensor); });
  }

  Evaluator evaluator;
  /// The dynamic sizes of the current function.
  std::unique_ptr<BoundedShapes> shapes = createShapes();
  ShardingReader shardings;

private:
  struct Function {
    mlir::Operation *source = nullptr;
    mlir::func::FuncOp target;
    /// The calls that first led to it. Null for an entry point.
    mlir::LocationAttr callers;
    /// The least shape of each argument, whose type has the greatest.
    llvm::SmallVector<Integers> leastShapes;
    int numCallers = 0;
    bool isReached = false;
    bool isBeingInlined = false;
  };

  mlir::Location withCallers(mlir::Location loc) const;
  std::string nameSourceOp(llvm::StringRef message) const;
  mlir::LogicalResult refuseUnsupportedOps(Function &root,
                                           mlir::LocationAttr caller);

  bool survey();
  mlir::LogicalResult collectFunctions();
  mlir::LogicalResult specialize(Function &function,
                                 llvm::MutableArrayRef<mlir::Type> inputs);
  mlir::LogicalResult convertOp(mlir::Operation *op);
  mlir::LogicalResult lookUpOperands(mlir::Operation *op, Values &operands);
  mlir::LogicalResult bind(mlir::ValueRange sources, mlir::ValueRange targets,
                           mlir::Location loc);

  mlir::ModuleOp module;
  mlir::OpBuilder builder;
  llvm::MapVector<llvm::StringRef, Function> functions;
  llvm::SmallVector<Function *> pending;
  /// The function that is being checked or converted.
  Function *current = nullptr;
  /// The imported op that is being converted.
  mlir::Operation *currentOp = nullptr;
  bool polymorphic = false, setsSizes = false;
  /// The nesting depth of the regions that are being converted.
  int depth = 0;
  /// The number of ops, regions and values in the source, minus those converted
  /// so far. It bounds how much the program grows.
  int64_t valuesLeft = 0;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Value, 1>> leaves;
};

// Types.cpp

/// Appends the tensors in `type`, or refuses it. They may have dynamic sizes.
mlir::LogicalResult flatten(mlir::Type type, mlir::Location loc,
                            llvm::SmallVectorImpl<mlir::Type> &tensors);
/// The same for the arguments of a region, which must have one block.
mlir::LogicalResult
flattenArguments(mlir::Region &region,
                 llvm::SmallVectorImpl<mlir::Type> &tensors);

// Signature.cpp

/// Gives `target` the tuples, donations and memory kinds of the function that
/// it came from, and gives the module its layouts.
mlir::LogicalResult convertSignature(mlir::Operation *source,
                                     mlir::func::FuncOp target);

} // namespace treadle::stablehlo

#endif // TREADLE_CONVERSION_STABLEHLO_MODULECONVERTER_H
