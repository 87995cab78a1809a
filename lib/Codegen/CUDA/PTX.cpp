//===- PTX.cpp - From NVVM to PTX -----------------------------------------===//

#include "Codegen/CUDA/PTX.h"

#include "Codegen/LLVMErrors.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using namespace treadle;
using namespace treadle::codegen;

/// Libdevice.c holds the toolkit's file. Without a toolkit the size is 0.
extern "C" const char treadleLibdevice[];
extern "C" const size_t treadleLibdeviceBytes;

/// The emitters have hoisted and vectorised. What is left is to inline
/// libdevice, unroll the short loops and clean up after both.
static constexpr StringLiteral kPasses =
    "nvvm-reflect,always-inline,globaldce,"
    "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,"
    "loop-mssa(loop-rotate,licm),loop(indvars,loop-unroll-full),"
    "loop-unroll<O2>,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "adce)";

static std::unique_ptr<TargetMachine> createMachine(StringRef architecture) {
  static const Triple triple = [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    return Triple("nvptx64-nvidia-cuda");
  }();
  // treadle-fuse-multiply-add has already formed the FMAs that are allowed.
  TargetOptions options;
  options.AllowFPOpFusion = FPOpFusion::Strict;
  std::string error;
  return std::unique_ptr<TargetMachine>(
      TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, architecture, "+ptx81", options,
                                std::nullopt));
}

static Error linkLibdevice(Module &module) {
  if (none_of(module, [](Function &function) {
        return function.getName().starts_with("__nv_");
      }))
    return Error::success();
  Expected<std::unique_ptr<Module>> library = getLazyBitcodeModule(
      {{treadleLibdevice, treadleLibdeviceBytes}, "libdevice"},
      module.getContext());
  if (!library)
    return library.takeError();
  (*library)->setTargetTriple(module.getTargetTriple());
  (*library)->setDataLayout(module.getDataLayout());
  module.addModuleFlag(Module::Override, "nvvm-reflect-prec-sqrt", 1);
  if (Linker::linkModules(module, std::move(*library), Linker::LinkOnlyNeeded))
    return createStringError("libdevice does not link");
  for (GlobalValue &value : module.global_values()) {
    auto *function = dyn_cast<Function>(&value);
    if (!value.isDeclaration() && !value.hasAppendingLinkage() &&
        (!function || function->getCallingConv() != CallingConv::PTX_Kernel))
      value.setLinkage(GlobalValue::InternalLinkage);
  }
  return Error::success();
}

static void optimize(Module &module, TargetMachine &machine) {
  PassBuilder builder(&machine);
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager calls;
  ModuleAnalysisManager modules;
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  ModulePassManager passes;
  cantFail(builder.parsePassPipeline(passes, kPasses));
  passes.run(module, modules);
}

mlir::FailureOr<std::string> cuda::generatePTX(mlir::gpu::GPUModuleOp kernels,
                                               StringRef architecture) {
  auto refuse = [&](const Twine &reason) {
    return mlir::emitError(kernels.getLoc(), "cannot generate PTX: " + reason);
  };
  if (treadleLibdeviceBytes == 0)
    return refuse("Treadle was built without the CUDA Toolkit");
  if (!is_contained(kArchitectures, architecture))
    return refuse("unknown GPU architecture '" + architecture +
                  "'; expected one of " + join(ArrayRef(kArchitectures), ", "));
  std::string errors;
  LLVMContext context;
  context.setDiagnosticHandlerCallBack(recordError, &errors);
  std::unique_ptr<TargetMachine> machine = createMachine(architecture);
  std::unique_ptr<Module> module = mlir::translateModuleToLLVMIR(
      kernels, context, "treadle", /*disableVerification=*/true);
  if (!module)
    return mlir::failure();
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
  if (Error error = linkLibdevice(*module))
    return refuse(toString(std::move(error)) + errors);
  optimize(*module, *machine);

  SmallString<0> ptx;
  {
    raw_svector_ostream stream(ptx);
    legacy::PassManager passes;
    machine->addPassesToEmitFile(passes, stream, nullptr,
                                 CodeGenFileType::AssemblyFile);
    passes.run(*module);
  }
  if (!errors.empty())
    return refuse(errors);
  return std::string(ptx);
}
