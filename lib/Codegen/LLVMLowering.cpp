//===- LLVMLowering.cpp - Lower scalar and vector code to LLVM ------------===//

#include "Codegen/LLVMLowering.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

/// Lowering a structured op moves the rest of its block, so going forwards, as
/// the conversion driver does, would take quadratic time.
static void lowerStructuredOps(Operation *module,
                               const FrozenRewritePatternSet &patterns) {
  SmallVector<Operation *> structured;
  module->walk([&](Operation *op) {
    if (op->getNumRegions() != 0 && isa<scf::SCFDialect>(op->getDialect()))
      structured.push_back(op);
  });
  PatternApplicator applicator(patterns);
  applicator.applyDefaultCostModel();
  PatternRewriter rewriter(module->getContext());
  for (Operation *op : llvm::reverse(structured))
    (void)applicator.matchAndRewrite(op, rewriter);
}

LLVMLowering::LLVMLowering(MLIRContext *context, AddPatterns addOwn)
    : converter(context) {
  RewritePatternSet structured(context);
  populateSCFToControlFlowConversionPatterns(structured);
  structuredPatterns = std::move(structured);

  RewritePatternSet rest(context);
  if (addOwn)
    addOwn(converter, rest);
  arith::populateArithToLLVMConversionPatterns(converter, rest);
  cf::populateControlFlowToLLVMConversionPatterns(converter, rest);
  ub::populateUBToLLVMConversionPatterns(converter, rest);
  vector::populateVectorBroadcastLoweringPatterns(rest);
  vector::populateVectorStepLoweringPatterns(rest);
  populateMathToLLVMConversionPatterns(converter, rest,
                                       /*approximateLog1p=*/false);
  populateVectorToLLVMConversionPatterns(converter, rest);
  patterns = std::move(rest);
}

LogicalResult LLVMLowering::run(Operation *module,
                                ArrayRef<StringRef> kept) const {
  lowerStructuredOps(module, structuredPatterns);

  ConversionTarget target(*module->getContext());
  target.addLegalDialect<LLVM::LLVMDialect>();
  for (StringRef dialect : kept)
    target.addLegalDialect(dialect);
  target.addLegalOp(module->getName());
  ConversionConfig config;
  config.allowPatternRollback = false;
  config.foldingMode = DialectConversionFoldingMode::AfterPatterns;
  return applyFullConversion(module, target, patterns, config);
}

LLVM::LLVMFuncOp treadle::codegen::createFunction(Location loc, Type result,
                                                  ArrayRef<Type> arguments) {
  OpBuilder builder(loc.getContext());
  auto function = LLVM::LLVMFuncOp::create(
      builder, loc, "unnamed",
      LLVM::LLVMFunctionType::get(
          result ? result : builder.getType<LLVM::LLVMVoidType>(), arguments),
      LLVM::Linkage::Internal);
  function.addEntryBlock(builder);
  return function;
}
