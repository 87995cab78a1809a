//===- Target.cpp - The CPU that code is generated for --------------------===//

#include "Codegen/CPU/Target.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <unistd.h>

using namespace llvm;

namespace treadle::codegen::cpu {

static Target describe(StringRef cpu, const StringMap<bool> &features) {
  SmallVector<std::string> spellings;
  for (const auto &feature : features)
    spellings.push_back((feature.second ? "+" : "-") + feature.first().str());
  llvm::sort(spellings);

  Target target;
  target.cpu = cpu;
  target.features = join(spellings, ",");
  target.hasFma = features.lookup("fma");
  if (features.lookup("avx512bw") && features.lookup("avx512dq") &&
      features.lookup("avx512vl")) {
    target.vectorBytes = 64;
    target.vectorRegisters = 32;
    target.hasMaskRegisters = true;
    target.hasBf16 = features.lookup("avx512bf16");
    target.l2Bytes = int64_t{1024} * 1024;
  } else if (features.lookup("avx2") && target.hasFma) {
    target.vectorBytes = 32;
  }
  return target;
}

static Target describeHost() {
  // The absent features count too: a hypervisor can hide some that the name of
  // the CPU implies.
  StringRef cpu = sys::getHostCPUName();
  Target target =
      describe(cpu == "generic" ? "x86-64" : cpu, sys::getHostCPUFeatures());
  if (int64_t bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0)
    target.l1Bytes = bytes;
  if (int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0)
    target.l2Bytes = bytes;
  return target;
}

Expected<Target> Target::get(StringRef cpu) {
  Triple triple(sys::getProcessTriple());
  if (triple.getArch() != Triple::x86_64)
    return createStringError(
        "the CPU backend needs an x86-64 host, but this one is " +
        triple.getArchName());

  if (cpu.empty()) {
    static const Target host = describeHost();
    return host;
  }

  SmallVector<StringRef> known;
  X86::fillValidCPUArchList(known, /*Only64Bit=*/true);
  if (!is_contained(known, cpu))
    return createStringError("unknown target CPU '" + cpu +
                             "'; expected one of " + join(known, ", "));
  SmallVector<StringRef> names;
  X86::getFeaturesForCPU(cpu, names);
  StringMap<bool> features;
  for (StringRef name : names) {
    features[name] = true;
    X86::updateImpliedFeatures(name, /*Enabled=*/true, features);
  }
  return describe(cpu, features);
}

} // namespace treadle::codegen::cpu
