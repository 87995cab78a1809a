//===- MachineCode.cpp - From the LLVM dialect to an object file ----------===//

#include "Codegen/Host/MachineCode.h"

#include "Codegen/Host/IdlePool.h"
#include "Codegen/Host/MachinePasses.h"
#include "Codegen/Host/SlowInstructions.h"
#include "Codegen/LLVMErrors.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Object/ObjectFile.h"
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

/// Writes to a string, which can then be moved to the caller. LLVM's own
/// seekable stream writes to a vector, which would have to be copied.
class SeekableStringStream : public raw_pwrite_stream {
public:
  SeekableStringStream() : raw_pwrite_stream(/*Unbuffered=*/true) {}

  std::string text;

private:
  void write_impl(const char *data, size_t size) override {
    text.append(data, size);
  }
  void pwrite_impl(const char *data, size_t size, uint64_t offset) override {
    text.replace(offset, size, data, size);
  }
  uint64_t current_pos() const override { return text.size(); }
};

/// The large constants of an object file are compiled as zeros, each in a
/// section of its own, and filled in afterwards.
class DeferredConstants {
public:
  void takeFrom(mlir::ModuleOp module) {
    for (auto global : module.getOps<mlir::LLVM::GlobalOp>()) {
      std::optional<ArrayRef<char>> bytes = getLargeConstant(global);
      if (!bytes)
        continue;
      std::string section = ".rodata.treadle." + utostr(bySection.size());
      bySection[section] = *bytes;
      numBytes += bytes->size();
      global.setSection(section);
      // Otherwise LLVM would fold loads from it to zero.
      global.setExternallyInitialized(true);
      global.setValueAttr(mlir::LLVM::ZeroAttr::get(module.getContext()));
    }
  }

  void writeTo(std::string &code) const {
    if (bySection.empty())
      return;
    auto file = cantFail(object::ObjectFile::createObjectFile({code, ""}));
    for (const object::SectionRef &section : file->sections())
      if (auto found = bySection.find(cantFail(section.getName()));
          found != bySection.end())
        copy(found->second,
             &code[cantFail(section.getContents()).data() - code.data()]);
  }

  size_t numBytes = 0;

private:
  StringMap<ArrayRef<char>> bySection;
};

/// A target machine with its pipelines. Setting one up takes longer than
/// compiling a small kernel, so they are reused, by one thread at a time.
class CodeGenerator {
public:
  CodeGenerator(const Target &target, CodeOptions options)
      : machine(createMachine(target, options.isCold)), builder(machine.get()),
        format(options.format),
        vectorBits(std::to_string(target.vectorBytes * 8)),
        hasMaskRegisters(target.hasMaskRegisters), machinePasses(target) {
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

  /// The code is expected to be somewhat larger than `dataBytes`.
  std::string compile(Module &module, size_t dataBytes) {
    stream.text.reserve(dataBytes + dataBytes / 2);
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
    return std::exchange(stream.text, {});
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

  SeekableStringStream stream;
  MachinePasses machinePasses;
};

} // namespace

std::optional<ArrayRef<char>> getLargeConstant(mlir::LLVM::GlobalOp global) {
  auto value = dyn_cast_if_present<mlir::DenseResourceElementsAttr>(
      global.getValueOrNull());
  auto type = dyn_cast<mlir::LLVM::LLVMArrayType>(global.getType());
  if (!value || !type || !type.getElementType().isInteger(8) ||
      type.getNumElements() != value.getData().size() ||
      !global.getConstant() || global.getSection())
    return std::nullopt;
  return value.getData();
}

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
  DeferredConstants constants;
  if (options.format == CodeFormat::Object)
    constants.takeFrom(*module);
  std::unique_ptr<Module> translated = mlir::translateModuleToLLVMIR(
      *module, context, "treadle", /*disableVerification=*/true);
  if (!translated)
    return failure();
  module = nullptr;
  if (raw_string_ostream stream(errors);
      options.verifies && verifyModule(*translated, &stream))
    return mlir::emitError(location, "generated invalid LLVM IR: ") << errors;

  std::string object = generator->compile(*translated, constants.numBytes);
  if (!errors.empty())
    return mlir::emitError(location, "cannot generate machine code: ")
           << errors;
  constants.writeTo(object);
  if (isReusable)
    generators.put(key, std::move(generator));
  return object;
}

} // namespace treadle::codegen::host
