//===- MachineCode.cpp - From the LLVM dialect to an object file ----------===//

#include "Codegen/Host/MachineCode.h"

#include "Codegen/Host/IdlePool.h"
#include "Codegen/Host/SlowInstructions.h"
#include "Codegen/LLVMErrors.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/PassInfo.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace treadle::codegen::host {
namespace {

/// The emitters have already unrolled, vectorised and hoisted.
constexpr StringLiteral kKernelPasses =
    "lower-expect,sroa,early-cse,simplifycfg,adce";

/// For a loop into which kernels are inlined. Their loop bounds are then
/// constant, and their buffers' addresses can be forwarded from the table that
/// the caller has just stored.
constexpr StringLiteral kCallerPasses =
    "lower-expect,sroa,early-cse,simplifycfg,loop(loop-rotate,loop-deletion),"
    "instsimplify,simplifycfg,sroa,early-cse<memssa>,gvn,dse,loop-mssa(licm),"
    "adce,simplifycfg";

/// Leaves a pass out of LLVM's pipeline for machine code. MergeICmps costs
/// compile time and finds nothing in a kernel, and LLVM's own switch for it is
/// global to the process.
class TrimmedPassManager : public legacy::PassManager {
public:
  void add(Pass *pass) override {
    std::unique_ptr<Pass> owner(pass);
    const PassInfo *info = Pass::lookupPassInfo(pass->getPassID());
    if (!info || info->getPassArgument() != "mergeicmps")
      PassManager::add(owner.release());
  }
};

std::unique_ptr<TargetMachine> createMachine(const Target &target,
                                             bool isCold) {
  [[maybe_unused]] static const bool isInitialized =
      !InitializeNativeTarget() && !InitializeNativeTargetAsmPrinter();
  Triple triple(target.triple);
  std::string error;
  return std::unique_ptr<TargetMachine>(
      TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, target.cpu, target.features,
                                TargetOptions(), Reloc::PIC_, CodeModel::Small,
                                isCold ? CodeGenOptLevel::None
                                       : CodeGenOptLevel::Default));
}

/// A target machine with its pipelines. Setting one up takes longer than
/// compiling a small kernel, so they are reused, by one thread at a time.
class CodeGenerator {
public:
  CodeGenerator(const Target &target, CodeOptions options)
      : machine(createMachine(target, options.isCold)), builder(machine.get()),
        format(options.format),
        vectorBits(std::to_string(target.vectorBytes * 8)),
        hasMaskRegisters(target.hasMaskRegisters) {
    builder.registerModuleAnalyses(moduleAnalyses);
    builder.registerFunctionAnalyses(functionAnalyses);
    builder.registerLoopAnalyses(loopAnalyses);
    builder.crossRegisterProxies(loopAnalyses, functionAnalyses,
                                 callGraphAnalyses, moduleAnalyses);
    cantFail(builder.parsePassPipeline(inliner, "always-inline"));
    cantFail(builder.parsePassPipeline(kernelPasses, kKernelPasses));
    cantFail(builder.parsePassPipeline(callerPasses, kCallerPasses));
    machine->addPassesToEmitFile(machinePasses, stream, nullptr,
                                 format == CodeFormat::Assembly
                                     ? CodeGenFileType::AssemblyFile
                                     : CodeGenFileType::ObjectFile);
  }

  DataLayout getDataLayout() const { return machine->createDataLayout(); }

  std::string compile(Module &module) {
    module.setTargetTriple(machine->getTargetTriple());
    module.setPICLevel(PICLevel::BigPIC);
    for (Function &function : module) {
      // No unwind tables, which the JIT would have to register.
      function.setDoesNotThrow();
      // Some CPUs prefer half their width unless told otherwise.
      if (!function.isDeclaration())
        function.addFnAttr("prefer-vector-width", vectorBits);
    }
    optimize(module);
    if (format == CodeFormat::LLVMIR)
      module.print(stream, /*AAW=*/nullptr);
    else
      machinePasses.run(module);
    std::string result(object.data(), object.size());
    object = SmallVector<char, 0>();
    return result;
  }

private:
  void optimize(Module &module) {
    SmallPtrSet<Function *, 4> callers;
    for (Function &function : module)
      if (function.hasFnAttribute(Attribute::AlwaysInline))
        for (User *user : function.users())
          if (auto *call = dyn_cast<CallBase>(user))
            callers.insert(call->getFunction());
    if (!callers.empty())
      inliner.run(module, moduleAnalyses);

    for (Function &function : module) {
      if (function.isDeclaration() || function.hasOptNone())
        continue;
      (callers.contains(&function) ? callerPasses : kernelPasses)
          .run(function, functionAnalyses);
      avoidSlowInstructions(function, hasMaskRegisters);
    }
    loopAnalyses.clear();
    functionAnalyses.clear();
    moduleAnalyses.clear();
  }

  std::unique_ptr<TargetMachine> machine;
  PassBuilder builder;
  CodeFormat format;
  std::string vectorBits;
  bool hasMaskRegisters;

  LoopAnalysisManager loopAnalyses;
  FunctionAnalysisManager functionAnalyses;
  CGSCCAnalysisManager callGraphAnalyses;
  ModuleAnalysisManager moduleAnalyses;
  ModulePassManager inliner;
  FunctionPassManager kernelPasses;
  FunctionPassManager callerPasses;

  SmallVector<char, 0> object;
  raw_svector_ostream stream{object};
  TrimmedPassManager machinePasses;
};

} // namespace

mlir::FailureOr<std::string>
generateMachineCode(mlir::OwningOpRef<mlir::ModuleOp> module,
                    const Target &target, CodeOptions options) {
  static auto &generators = *new IdlePool<CodeGenerator>;
  // The writer of assembly keeps state from one module to the next.
  bool isReusable = options.format == CodeFormat::Object;
  std::string key =
      (options.isCold ? "cold " : "hot ") + target.cpu + target.features;
  std::unique_ptr<CodeGenerator> generator =
      isReusable ? generators.take(key) : nullptr;
  if (!generator)
    generator = std::make_unique<CodeGenerator>(target, options);

  std::string errors;
  LLVMContext context;
  context.setDiscardValueNames(true);
  context.setDiagnosticHandlerCallBack(recordError, &errors);

  mlir::Location location = module->getLoc();
  (*module)->setAttr(mlir::LLVM::LLVMDialect::getDataLayoutAttrName(),
                     mlir::StringAttr::get(
                         location.getContext(),
                         generator->getDataLayout().getStringRepresentation()));
  std::unique_ptr<Module> translated = mlir::translateModuleToLLVMIR(
      *module, context, "treadle", /*disableVerification=*/true);
  if (!translated)
    return failure();
  module = nullptr;
  if (raw_string_ostream stream(errors);
      options.verifies && verifyModule(*translated, &stream))
    return mlir::emitError(location, "generated invalid LLVM IR: ") << errors;

  std::string object = generator->compile(*translated);
  if (!errors.empty())
    return mlir::emitError(location, "cannot generate machine code: ")
           << errors;
  if (isReusable)
    generators.put(key, std::move(generator));
  return object;
}

} // namespace treadle::codegen::host
