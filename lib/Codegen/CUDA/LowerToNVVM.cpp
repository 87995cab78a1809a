//===- LowerToNVVM.cpp - Leave only the LLVM and NVVM dialects ------------===//

#include "Codegen/CUDA/Passes.h"
#include "Codegen/LLVMLowering.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace treadle::codegen::cuda {
#define GEN_PASS_DEF_LOWERTONVVMPASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::codegen::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

/// Its name in the C library, or nothing if LLVM computes it exactly.
static StringRef getLibraryName(Operation *op) {
  return TypeSwitch<Operation *, StringRef>(op)
      .Case([](math::PowFOp) { return "pow"; })
      .Case([](arith::RemFOp) { return "fmod"; })
      .Case<math::Atan2Op, math::CbrtOp, math::CosOp, math::ErfOp, math::ErfcOp,
            math::ExpOp, math::ExpM1Op, math::LogOp, math::Log1pOp,
            math::RsqrtOp, math::SinOp, math::TanOp, math::TanhOp>(
          [&](auto) { return op->getName().stripDialect(); })
      .Default(StringRef());
}

/// libdevice takes one f32 or f64 at a time.
static Value callLibrary(Operation *op, StringRef name, SymbolTable &symbols) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Type type = op->getResult(0).getType(), element = getElementTypeOrSelf(type);
  Type wide = element.isF64() ? element : b.getF32Type();
  std::string symbol = ("__nv_" + name + (wide.isF32() ? "f" : "")).str();
  auto callee = symbols.lookup<LLVM::LLVMFuncOp>(symbol);
  if (!callee) {
    OpBuilder detached(b.getContext());
    callee = LLVM::LLVMFuncOp::create(
        detached, b.getLoc(), symbol,
        LLVM::LLVMFunctionType::get(
            wide, SmallVector<Type>(op->getNumOperands(), wide)));
    symbols.insert(callee);
  }
  auto call = [&](SmallVector<Value> operands) -> Value {
    if (wide == element)
      return LLVM::CallOp::create(b, callee, operands).getResult();
    for (Value &operand : operands)
      operand = arith::ExtFOp::create(b, wide, operand);
    return arith::TruncFOp::create(
        b, element, LLVM::CallOp::create(b, callee, operands).getResult());
  };
  auto vector = dyn_cast<VectorType>(type);
  if (!vector)
    return call(op->getOperands());
  Value result = op->getOperand(0);
  for (int64_t lane : llvm::seq(vector.getNumElements())) {
    Value scalar = call(
        llvm::map_to_vector(op->getOperands(), [&](Value operand) -> Value {
          return vector::ExtractOp::create(b, operand, lane);
        }));
    result = vector::InsertOp::create(b, scalar, result, lane);
  }
  return result;
}

namespace {
struct LowerToNVVMPass : cuda::impl::LowerToNVVMPassBase<LowerToNVVMPass> {
  LogicalResult initialize(MLIRContext *context) override {
    lowering = std::make_shared<LLVMLowering>(
        context, [](LLVMTypeConverter &converter, RewritePatternSet &patterns) {
          // Its patterns for math would send even `sqrt` to libdevice.
          populateGpuToNVVMConversionPatterns(converter, patterns,
                                              /*benefit=*/0);
        });
    return success();
  }

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    getOperation().walk([&](Operation *op) {
      if (StringRef name = getLibraryName(op); !name.empty()) {
        op->getResult(0).replaceAllUsesWith(callLibrary(op, name, symbols));
        op->erase();
      }
    });
    if (failed(lowering->run(getOperation(), {"nvvm"})))
      signalPassFailure();
  }

  std::shared_ptr<LLVMLowering> lowering;
};
} // namespace
