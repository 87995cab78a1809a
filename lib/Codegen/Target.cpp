//===- Target.cpp - The machine that code is generated for ----------------===//

#include "Codegen/Target.h"

#include "Dialect/Exec/IR/Ops.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <mutex>
#include <set>
#include <unistd.h>

using namespace mlir;
using llvm::Expected;

namespace treadle::codegen {

static Expected<std::set<std::string>> getFeaturesOfCpu(StringRef cpu) {
  SmallVector<StringRef> known;
  llvm::X86::fillValidCPUArchList(known, /*Only64Bit=*/true);
  if (!llvm::is_contained(known, cpu))
    return llvm::createStringError("unknown target CPU '" + cpu +
                                   "'; expected one of " +
                                   llvm::join(known, ", "));
  SmallVector<StringRef> names;
  llvm::X86::getFeaturesForCPU(cpu, names);
  // Every x86-64 has SSE2, but LLVM's list for "x86-64" leaves it out.
  names.push_back("sse2");
  llvm::StringMap<bool> implied;
  for (StringRef name : names) {
    implied[name] = true;
    llvm::X86::updateImpliedFeatures(name, /*Enabled=*/true, implied);
  }
  return std::set<std::string>(implied.keys().begin(), implied.keys().end());
}

static Expected<Target> deriveTarget(StringRef cpu, StringRef features) {
  Target target;
  target.triple = llvm::sys::getProcessTriple();
  if (llvm::Triple triple(target.triple);
      triple.getArch() != llvm::Triple::x86_64)
    return llvm::createStringError(
        "the CPU backend needs an x86-64 host, but this one is " +
        triple.getArchName());
  target.cpu = cpu;
  target.features = features;
  Expected<std::set<std::string>> enabled = getFeaturesOfCpu(cpu);
  if (!enabled)
    return enabled.takeError();
  for (StringRef change : llvm::split(features, ',')) {
    if (change.consume_front("+"))
      enabled->insert(change.str());
    else if (change.consume_front("-"))
      enabled->erase(change.str());
  }
  target.enabledFeatures = "+" + llvm::join(*enabled, ",+");

  target.hasFma = target.hasFeature("fma");
  if (target.hasFeature("avx512bw") && target.hasFeature("avx512dq") &&
      target.hasFeature("avx512vl")) {
    target.vectorBytes = 64;
    target.vectorRegisters = 32;
    target.hasMaskRegisters = true;
    target.hasBf16 = target.hasFeature("avx512bf16");
    target.l2Bytes = int64_t{1024} * 1024;
  } else if (target.hasFeature("avx2") && target.hasFma) {
    target.vectorBytes = 32;
  }
  return target;
}

/// Several passes ask for the target, and deriving it takes longer than they do
/// on a small program.
static Expected<Target> getCachedTarget(StringRef cpu, StringRef features) {
  static std::mutex mutex;
  static auto &targets = *new llvm::StringMap<Target>;
  std::string key = (cpu + " " + features).str();
  std::scoped_lock lock(mutex);
  if (auto known = targets.find(key); known != targets.end())
    return known->second;
  Expected<Target> target = deriveTarget(cpu, features);
  if (target)
    targets[key] = *target;
  return target;
}

/// A hypervisor can hide features that the name of the CPU implies.
static std::string findHostDifferences(const Target &named) {
  SmallVector<std::string> changes;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    if (feature.second != named.hasFeature(feature.first()))
      changes.push_back((feature.second ? "+" : "-") + feature.first().str());
  llvm::sort(changes);
  return llvm::join(changes, ",");
}

Expected<Target> Target::get(StringRef cpu) {
  if (!cpu.empty() && cpu != "native")
    return getCachedTarget(cpu, "");
  static const StringRef name = llvm::sys::getHostCPUName();
  Expected<Target> named =
      getCachedTarget(name == "generic" ? "x86-64" : name, "");
  if (!named)
    return named;
  static const auto &host = *new Target([&] {
    Target target = llvm::cantFail(
        getCachedTarget(named->cpu, findHostDifferences(*named)));
    if (int64_t bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0)
      target.l1Bytes = bytes;
    if (int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0)
      target.l2Bytes = bytes;
    return target;
  }());
  return host;
}

static Expected<Target> readTarget(StringRef triple, StringRef cpu,
                                   StringRef features) {
  Expected<Target> target = getCachedTarget(cpu, features);
  if (target &&
      !llvm::Triple(triple).isCompatibleWith(llvm::Triple(target->triple)))
    return llvm::createStringError("cannot generate code for '" + triple +
                                   "'; expected '" + target->triple + "'");
  return target;
}

static Expected<Target> readTarget(Operation *module) {
  if (auto own = module->getAttrOfType<exec::TargetAttr>(
          exec::TargetAttr::kAttributeName)) {
    Expected<Target> target =
        readTarget(own.getTriple(), own.getCpu(), own.getFeatures());
    if (target) {
      target->gpu = own.getGpu();
      target->l1Bytes = own.getL1Bytes();
      target->l2Bytes = own.getL2Bytes();
    }
    return target;
  }
  auto lowered = module->getAttrOfType<LLVM::TargetAttr>(
      LLVM::LLVMDialect::getTargetAttrName());
  if (!lowered)
    return Target::get("");
  LLVM::TargetFeaturesAttr features = lowered.getFeatures();
  return readTarget(lowered.getTriple(), lowered.getChip(),
                    features ? features.getFeaturesString() : "");
}

FailureOr<Target> Target::of(Operation *op, StringRef cpu) {
  Operation *module = op;
  while (!isa<ModuleOp>(module) && module->getParentOp())
    module = module->getParentOp();
  Expected<Target> target = cpu.empty() ? readTarget(module) : get(cpu);
  if (!target)
    return emitError(op->getLoc(), toString(target.takeError()));
  return std::move(*target);
}

void Target::attachTo(Operation *module) const {
  module->setAttr(exec::TargetAttr::kAttributeName,
                  exec::TargetAttr::get(module->getContext(), triple, cpu,
                                        features, l1Bytes, l2Bytes, gpu));
}

void Target::attachForLLVM(Operation *module) const {
  Builder b(module);
  module->removeAttr(exec::TargetAttr::kAttributeName);
  module->setAttr(LLVM::LLVMDialect::getTargetAttrName(),
                  b.getAttr<LLVM::TargetAttr>(
                      b.getStringAttr(triple), b.getStringAttr(cpu),
                      features.empty()
                          ? nullptr
                          : b.getAttr<LLVM::TargetFeaturesAttr>(features)));
}

bool Target::hasFeature(StringRef name) const {
  return llvm::any_of(llvm::split(enabledFeatures, ','), [&](StringRef entry) {
    return entry.drop_front() == name;
  });
}

} // namespace treadle::codegen
